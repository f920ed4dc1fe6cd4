"""From masks to the polygons that enclose the same area."""

import numpy as np
from numpy.typing import ArrayLike

from pcflow.values import polygons
from pcflow.values.arrays import BoolArray, FloatArray, IntArray, frozen_array
from pcflow.values.contours import MAX_NODES, Contours
from pcflow.values.errors import PCFlowError
from pcflow.values.quality import describe_frames

MIN_NODES = 80
MAX_SPECK_SHARE = 0.1
# In pixels, because what is smoothed away is the pixel grid's staircase. A width is used only
# if it leaves the outline simple.
SMOOTHING_WIDTHS = (1.5, 0.7)


def contours_from_masks(masks: ArrayLike, what: str = "The mask") -> Contours:
    """The contours of (frame, row, column) masks: booleans, or each pixel's share from 0 to 1.

    Each encloses its mask's area, whatever the shape. Holes are filled and specks dropped; a mask
    in several sizeable pieces is refused.
    """
    shares = frozen_array(masks, what)
    if shares.ndim != 3:
        raise PCFlowError(f"{what} must be a (frame, row, column) array, not {shares.shape}.")
    if empty := np.flatnonzero(~(shares >= 0.5).any(axis=(1, 2))).tolist():
        raise PCFlowError(f"{what} is empty in {describe_frames(empty)}. Mark every frame.")
    traced = [_trace(image, f"{what} of frame {frame}") for frame, image in enumerate(shares)]
    node_count = min(max(MIN_NODES, *(len(border) for border, _ in traced)), MAX_NODES)
    return Contours(np.stack([_smooth(border, area, node_count) for border, area in traced]))


def _trace(shares: FloatArray, what: str) -> tuple[FloatArray, float]:
    """The points between pixel centres where the wall passes, in order, and the area."""
    from scipy import ndimage

    rows, columns = np.nonzero(shares > 0)
    window = shares[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    window = np.pad(window.clip(0, 1).astype(float), 1)
    # Pixels that meet only at a corner are joined, so that a thin oblique arm stays attached.
    pieces, _ = ndimage.label(window >= 0.5, np.ones((3, 3)))
    sizes = np.bincount(pieces.ravel())[1:]
    if sizes.max() < (1 - MAX_SPECK_SHARE) * sizes.sum():
        raise PCFlowError(
            f"{what} is in {len(sizes)} separate pieces. Give each vessel a label of its own."
        )
    lumen = ndimage.binary_fill_holes(pieces == sizes.argmax() + 1)
    window[lumen & (window < 0.5)] = 1
    inner, outer = _border_pixels(lumen)
    inner_share, outer_share = window[inner[:, 1], inner[:, 0]], window[outer[:, 1], outer[:, 0]]
    # Exact for a straight wall: the two shares add up to the length of lumen along the pair.
    along = (inner_share + outer_share - 0.5).clip(0.05, 0.95)
    border = inner + along[:, None] * (outer - inner) + (columns.min() - 1, rows.min() - 1)
    return border, float(window[ndimage.binary_dilation(lumen, np.ones((3, 3)))].sum())


def _border_pixels(lumen: BoolArray) -> tuple[IntArray, IntArray]:
    """Walk once round the lumen: the (x, y) of the pixel inside and outside each pixel edge."""
    y, x = divmod(int(lumen.argmax()), lumen.shape[1])
    start = state = (x, y, 0, -1)
    states: list[tuple[int, int, int, int]] = []
    while not states or state != start:
        states.append(state)
        x, y, out_x, out_y = state
        ahead_x, ahead_y = -out_y, out_x
        if lumen[y + ahead_y + out_y, x + ahead_x + out_x]:
            state = (x + ahead_x + out_x, y + ahead_y + out_y, -ahead_x, -ahead_y)
        elif lumen[y + ahead_y, x + ahead_x]:
            state = (x + ahead_x, y + ahead_y, out_x, out_y)
        else:
            state = (x, y, ahead_x, ahead_y)
    edges = np.array(states)
    return edges[:, :2], edges[:, :2] + edges[:, 2:]


def _smooth(border: FloatArray, area: float, node_count: int) -> FloatArray:
    from scipy.ndimage import gaussian_filter1d

    # Starting at the rightmost point keeps nodes roughly in step from frame to frame.
    spokes = border - border.mean(axis=0)
    border = np.roll(border, -np.argmax(spokes[:, 0] - np.abs(spokes[:, 1])), axis=0)
    for width in SMOOTHING_WIDTHS:
        width = min(width, len(border) / 12)
        once = gaussian_filter1d(border, width, axis=0, mode="wrap")
        # Adding back the smoothed residue undoes the shrinking of tight bends.
        outline = once + gaussian_filter1d(border - once, width, axis=0, mode="wrap")
        outline = _with_area(polygons.resample(outline, node_count), area)
        if not polygons.crosses_itself(outline[None])[0]:
            return outline
    outline = polygons.resample(border, node_count)
    centre = polygons.centroid(outline)
    scaled: FloatArray = centre + (outline - centre) * np.sqrt(area / polygons.signed_area(outline))
    return scaled


def _with_area(outline: FloatArray, area: float) -> FloatArray:
    """Move the outline along its normals until it encloses `area`."""
    normals = polygons.outward_normals(outline)
    for _ in range(5):
        length = np.linalg.norm(outline - np.roll(outline, 1, axis=0), axis=1).sum()
        outline = outline + normals * (area - polygons.signed_area(outline)) / length
    return outline
