"""From a seed to a first contour, and from that to every frame."""

import numpy as np
from scipy import ndimage

from pcflow.segmentation.closeup import Closeup
from pcflow.segmentation.gvf.lumen import isolate_lumen
from pcflow.segmentation.gvf.snake import follow_wall, seek_lumen, subdivide
from pcflow.segmentation.request import Request
from pcflow.segmentation.seeding import initial_outline
from pcflow.values import (
    Box,
    Contours,
    FloatArray,
    Outline,
    PCFlowError,
    Point,
    Scan,
    Seed,
    pixel_coverage,
    polygons,
)

NODE_COUNT = 128
# From a click, the lumen goes on while it keeps this share of its brightness, up to this far.
UNBROKEN_BRIGHTNESS = 0.8
LARGEST_REACH_MM = 60.0


def gvf_snake(request: Request) -> Contours:
    """Segment the seed's frame, then start each frame from the result in the one beside it."""
    scan, keep = request.scan, request.keep
    seed = _first_contour(scan, request.seed)
    kept = {frame: keep.points[frame] for frame in keep.edited} if keep else {}
    closeup = Closeup.around(scan, [seed.points, *kept.values()])

    def in_cells(wall: FloatArray) -> FloatArray:
        return closeup.to_cells(polygons.resample(wall, 4 * NODE_COUNT))

    seed_frame = seed.frame or 0
    walls = {seed_frame: follow_wall(in_cells(seed.points), closeup.magnitude[seed_frame])}
    walls |= {frame: in_cells(wall) for frame, wall in kept.items()}
    # Spreading from the seed and all kept frames at once gives each frame to the nearest.
    reached = [*kept, seed_frame]
    for source in reached:
        for frame in (source + 1, source - 1):
            if 0 <= frame < scan.frame_count and frame not in walls:
                walls[frame] = follow_wall(walls[source], closeup.magnitude[frame])
                reached.append(frame)
    return Contours(closeup.to_pixels(_with_equal_nodes([walls[f] for f in sorted(walls)])))


def largest_circle(box: Box, spacing_xy_mm: FloatArray) -> FloatArray:
    """The paper's initial contour: the largest circle that fits in the box, in pixels."""
    radii_mm = np.full(NODE_COUNT, (box.size * spacing_xy_mm).min() / 2)
    return box.centre + polygons.from_polar((0, 0), radii_mm) / spacing_xy_mm


def _first_contour(scan: Scan, seed: Seed) -> Outline:
    """A contour near the wall, on a definite frame."""
    if isinstance(seed, Box):
        return _contour_in_box(scan, seed)
    outline = initial_outline(scan, seed)
    if isinstance(seed, Point) and (box := _box_round_branches(scan, outline)):
        return _contour_in_box(scan, box)
    return outline


def _contour_in_box(scan: Scan, box: Box) -> Outline:
    circle = largest_circle(box, scan.spacing_xy_mm)
    corners = box.centre + np.outer((-0.5, 0.5), box.size)
    closeup = Closeup.around(scan, [circle, corners])
    corners = closeup.to_cells(corners)
    frame = box.frame
    if frame is None:
        (left, top), (right, bottom) = corners.astype(int)
        in_box = closeup.magnitude[:, top : bottom + 1, left : right + 1]
        frame = int(in_box.sum(axis=(1, 2)).argmax())
    lumen = isolate_lumen(closeup.magnitude[frame], corners)
    nodes = None if lumen is None else seek_lumen(closeup.to_cells(circle), lumen)
    if nodes is None:
        raise PCFlowError(
            f"Nothing in the box on frame {frame} is brighter than its surroundings. Draw it "
            "round the whole vessel, on a frame where the blood is bright."
        )
    return Outline(closeup.to_pixels(nodes), frame)


def _box_round_branches(scan: Scan, outline: Outline) -> Box | None:
    """A box round the lumen, if it goes well beyond the rounded outline that a click gives."""
    margin = int(LARGEST_REACH_MM / scan.spacing_xy_mm.min())
    coverage = pixel_coverage(outline.points[None], scan.image_shape, margin)
    inside = coverage.shares[0] >= coverage.shares.max() / 2
    magnitude = ndimage.gaussian_filter(coverage.crop(scan.magnitude)[outline.frame or 0], 0.5)
    labels, _ = ndimage.label(magnitude >= UNBROKEN_BRIGHTNESS * np.median(magnitude[inside]))
    lumen = labels == np.bincount(labels[inside], labels[inside] > 0).argmax()
    has_no_end = lumen.sum() > lumen[1:-1, 1:-1].sum()
    if has_no_end or (lumen & ~inside).sum() < inside.sum() / 4:
        return None
    rows, columns = np.nonzero(lumen | inside)
    x, y = columns + coverage.columns.start, rows + coverage.rows.start
    return Box(x.min() - 1.5, y.min() - 1.5, x.max() + 1.5, y.max() + 1.5, outline.frame)


def _with_equal_nodes(walls: list[FloatArray]) -> FloatArray:
    """(frame, node, 2). Resampling can cross a narrow neck; then the nearest sound frame serves."""
    points = np.stack([polygons.resample(subdivide(wall), NODE_COUNT) for wall in walls])
    sound = np.flatnonzero(~polygons.crosses_itself(points))
    if len(sound) == 0:
        raise PCFlowError("The contour collapsed in every frame. Draw an outline along the wall.")
    nearest: FloatArray = points[sound[np.abs(np.arange(len(walls))[:, None] - sound).argmin(1)]]
    return nearest
