"""Images with contours on them. Pixels stay as acquired; the browser scales them, and draws the
contours as vectors, so a page is small, quick to make and sharp in print.
"""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from pcflow.outputs.report.charts import svg_points
from pcflow.pipeline import Vessel
from pcflow.values import Coverage, FloatArray, Scan, polygons

FRAMES_PER_ROW = 10
TILE = 100  # SVG units across one frame
MARGIN_SHARE = 0.22
GAMMA = 0.75  # lifts the dim lumen of diastole without a window for each frame
# Backward in blue, forward in red: ColorBrewer's RdBu, which the colour-blind can read.
VELOCITY_COLOURS = (
    (33, 102, 172),
    (146, 197, 222),
    (247, 247, 247),
    (244, 165, 130),
    (178, 24, 43),
)
_PALETTE = np.column_stack(
    [np.interp(np.linspace(0, 4, 256), range(5), part) for part in np.transpose(VELOCITY_COLOURS)]
).astype(np.uint8)


@dataclass(frozen=True)
class Tile:
    """One frame: its contour within a TILE x TILE square, and what to say about it."""

    frame: int
    time_ms: float
    contour: str
    edited: bool
    flagged: bool


@dataclass(frozen=True)
class Strip:
    """Frames side by side, as one magnitude and one velocity image (data URIs)."""

    magnitude: str
    velocity: str
    tiles: list[Tile]


@dataclass(frozen=True)
class Cine:
    """A vessel in every frame. Each tile is `width_mm` across; red is `top_speed_cm_s` forward."""

    strips: list[Strip]
    width_mm: float
    top_speed_cm_s: float


@dataclass(frozen=True)
class LabelledOutline:
    """A contour, and where beside it its name starts or ends."""

    points: str
    label_x: float
    label_y: float
    anchor: str


@dataclass(frozen=True)
class Overview:
    """The whole slice in one frame, in mm."""

    image: str
    frame: int
    width_mm: float
    height_mm: float
    outlines: dict[str, LabelledOutline]


def cine(vessel: Vessel) -> Cine:
    """The vessel's surroundings in a window that stays still, so that its motion shows."""
    scan, points = vessel.corrected, vessel.contours.points
    low, high = points.min(axis=(0, 1)), points.max(axis=(0, 1))
    width_mm = float(((high - low) * scan.spacing_xy_mm).max()) * (1 + 2 * MARGIN_SHARE)
    size = np.maximum(np.rint(width_mm / scan.spacing_xy_mm), 8).astype(int)
    size = np.minimum(size, 2 * max(scan.image_shape))
    corner = np.rint((low + high - size + 1) / 2).astype(int)

    white = _white_level(scan, vessel.contours.coverage(scan))
    flow = vessel.flow
    top_speed = max(flow.peak_velocity_cm_s, flow.peak_backward_velocity_cm_s, 1.0)
    grey = _to_bytes(_window(scan.magnitude, corner, size) / white, GAMMA)
    forward = _window(scan.velocity, corner, size) * (flow.forward_sign / top_speed)
    colour = _to_bytes((forward + 1) / 2)

    walls = (points - corner + 0.5) / size * TILE
    flagged = {frame for warning in vessel.warnings for frame in warning.frames}
    edited = vessel.contours.edited
    tiles = [
        Tile(frame, time_ms, svg_points(walls[frame]), frame in edited, frame in flagged)
        for frame, time_ms in enumerate(scan.times_ms.tolist())
    ]
    rows = (slice(first, first + FRAMES_PER_ROW) for first in range(0, len(tiles), FRAMES_PER_ROW))
    strips = [
        Strip(
            _data_uri(np.concatenate(grey[row], axis=1)),
            _data_uri(np.concatenate(colour[row], axis=1), _PALETTE),
            tiles[row],
        )
        for row in rows
    ]
    return Cine(strips, float(size[0] * scan.spacing_xy_mm[0]), top_speed)


def overview(scan: Scan, vessels: Mapping[str, Vessel]) -> Overview:
    """The frame of greatest flow, in which to check that each vessel is the one it is called."""
    frame = int(np.sum([np.abs(v.flow.curve_ml_s) for v in vessels.values()], axis=0).argmax())
    white = max(_white_level(scan, v.contours.coverage(scan)) for v in vessels.values())
    walls_mm = [(v.contours.points[frame] + 0.5) * scan.spacing_xy_mm for v in vessels.values()]
    middle_mm = np.mean([polygons.centroid(wall_mm) for wall_mm in walls_mm], axis=0)
    outlines = {
        name: _labelled(wall_mm, middle_mm) for name, wall_mm in zip(vessels, walls_mm, strict=True)
    }
    height_mm, width_mm = np.multiply(scan.image_shape, scan.spacing_mm).round(2).tolist()
    image = _data_uri(_to_bytes(scan.magnitude[frame] / (1.25 * white), GAMMA))
    return Overview(image, frame, width_mm, height_mm, outlines)


def _labelled(wall_mm: FloatArray, middle_mm: FloatArray) -> LabelledOutline:
    """The name goes on the side away from the other vessels, where it hides none of them."""
    centre_mm = polygons.centroid(wall_mm)
    outwards = centre_mm - middle_mm + (1e-3, 0)
    edge_mm = wall_mm[(wall_mm @ outwards).argmax()]
    x_mm, y_mm = (edge_mm + 0.35 * (edge_mm - centre_mm)).round(1).tolist()
    return LabelledOutline(svg_points(wall_mm), x_mm, y_mm, "start" if outwards[0] > 0 else "end")


def _white_level(scan: Scan, coverage: Coverage) -> float:
    """The lumen's brightest blood, so that a brighter chest wall does not leave it dark."""
    lumen = coverage.crop(scan.magnitude)[coverage.shares >= coverage.shares.max() / 2]
    return float(np.quantile(lumen, 0.98)) or 1.0


def _window(images: FloatArray, corner: NDArray[np.int_], size: NDArray[np.int_]) -> FloatArray:
    """`size` (x, y) pixels of each frame from `corner`, with zeros beyond the image."""
    start, shape = (0, *corner[::-1]), (len(images), *size[::-1])
    return np.asarray(ndimage.affine_transform(images, np.eye(3), start, shape, order=0))


def _to_bytes(shares: FloatArray, gamma: float = 1.0) -> NDArray[np.uint8]:
    return np.rint(np.clip(shares, 0, 1) ** gamma * 255).astype(np.uint8)


def _data_uri(levels: NDArray[np.uint8], palette: NDArray[np.uint8] | None = None) -> str:
    image = Image.fromarray(levels)
    if palette is not None:
        image.putpalette(palette.tobytes())
    stream = io.BytesIO()
    image.save(stream, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"
