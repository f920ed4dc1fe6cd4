"""Telling the lumen in a box from everything else there, whatever its shape. Units are cells."""

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage.morphology import reconstruction

from pcflow.segmentation.closeup import sample
from pcflow.values import BoolArray, FloatArray, polygons

LEVEL_COUNT = 16
# A vessel spans at least about this share of the box that was drawn round it.
SMALLEST_SPAN = 0.55
CUT_DEPTH = 4.0
# A lumen goes on for as long as it keeps this share of its brightness.
UNBROKEN_BRIGHTNESS = 0.8
CUT_FRAME_SHARE = 0.9
FLOOD_BLUR, SOURCE_BLUR = 0.5, 1.5
BACKGROUND_QUANTILE = 0.1  # of the box's brightness
# What lies between these distances from the box is its surroundings.
BOX_SLACK, SURROUNDINGS = 1, 4
LEAST_CONTRAST = 0.01  # as a share of their brightness
# The powers with which a level's span and area count beside its sharpness.
SPAN_POWER, AREA_POWER = 6, 0.3


def isolate_lumen(magnitude: FloatArray, corners: FloatArray) -> FloatArray | None:
    """One frame as 1 in the vessel that a box holds and 0 outside; None if it holds none.

    `corners` is the box's lowest and highest (x, y).
    """
    rows, columns = np.indices(magnitude.shape)
    half_size = np.ptp(corners, axis=0) / 2
    offsets = np.abs(np.stack([columns, rows], axis=-1) - corners.mean(axis=0))
    beyond_box = (offsets - half_size).max(axis=-1)
    centrality = np.exp(-2 * ((offsets / half_size) ** 2).sum(axis=-1))

    smooth = ndimage.gaussian_filter(magnitude, FLOOD_BLUR)
    in_box = beyond_box <= BOX_SLACK
    blurred = ndimage.gaussian_filter(magnitude, SOURCE_BLUR)
    source = ((blurred - np.quantile(blurred[in_box], BACKGROUND_QUANTILE)) * centrality).argmax()
    flooded = _flood(smooth, int(source))
    outside = float(np.median(flooded[~in_box & (beyond_box < SURROUNDINGS)]))
    if flooded.max() <= outside + LEAST_CONTRAST * abs(outside):
        return None
    level = _sharpest_level(flooded, in_box, outside)
    softness = min(level - outside, flooded.max() - level)
    lumen: FloatArray = np.clip(0.5 + (flooded - level) / softness, 0, 1) * in_box
    return lumen


def close_open_ends(magnitude: FloatArray, nodes: FloatArray) -> FloatArray:
    """(frame, row, column) magnitude with a dark wall wherever a contour cuts across its lumen.

    Arms that run on past a box or an outline have no edge there, and a snake would creep along
    them from frame to frame. A cut is where nearly all frames stay bright across the contour.
    """
    steps = CUT_DEPTH * polygons.outward_normals(nodes)
    path = nodes + np.linspace(-0.5, 1, 7)[:, None, None] * steps
    profiles = np.array([sample(frame, path.reshape(-1, 2)) for frame in magnitude])
    profiles = profiles.reshape(len(magnitude), *path.shape[:2])
    lumen = np.median(profiles[:, 0], axis=1)[:, None, None]
    is_cut = (profiles > UNBROKEN_BRIGHTNESS * lumen).mean(axis=0).min(axis=0) > CUT_FRAME_SHARE
    cells = np.indices(magnitude.shape[1:]).reshape(2, -1).T[:, ::-1]
    is_wall = (cdist(cells, (nodes + steps)[is_cut]) < CUT_DEPTH).any(axis=1)
    return np.where(is_wall.reshape(magnitude.shape[1:]), 0, magnitude)


def _flood(image: FloatArray, source: int) -> FloatArray:
    """Each cell at the lowest brightness on the brightest path to it from the `source` cell.

    Beyond a dark wall nothing is brighter than that wall, so neighbours and fat lose their edges.
    """
    marker = np.full_like(image, image.min())
    marker.flat[source] = image.flat[source]
    flooded: FloatArray = reconstruction(
        marker, image, footprint=ndimage.generate_binary_structure(2, 1)
    )
    return flooded


def _sharpest_level(flooded: FloatArray, in_box: BoolArray, lowest: float) -> float:
    """The brightness whose outline is sharpest, among those that fit the box like a vessel."""
    levels = np.linspace(lowest, flooded.max(), LEVEL_COUNT + 2)[1:-1]
    steepness = np.hypot(*np.gradient(flooded))
    regions = (flooded > levels[:, None, None]) & in_box
    square = np.ones((1, 3, 3))
    rims = ndimage.binary_dilation(regions, square) ^ ndimage.binary_erosion(regions, square)
    sharpness = (rims * steepness).sum(axis=(1, 2)) / rims.sum(axis=(1, 2)).clip(min=1)
    # A region that lines the box has leaked into tissue; one far narrower than the box is a jet.
    border = in_box ^ ndimage.binary_erosion(in_box)
    clear_border = 1 - (regions & border).sum(axis=(1, 2)) / border.sum()
    span = np.sqrt(regions.any(axis=1).sum(axis=1) * regions.any(axis=2).sum(axis=1) / in_box.sum())
    fit = clear_border**2 * np.minimum(span / SMALLEST_SPAN, 1) ** SPAN_POWER
    return float(levels[(sharpness * fit * regions.sum(axis=(1, 2)) ** AREA_POWER).argmax()])
