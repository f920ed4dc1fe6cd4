"""The default method: outline, track and refine the wall over the whole beat at once."""

import numpy as np

from pcflow.segmentation.cycle.confidence import confidence, is_still
from pcflow.segmentation.cycle.locating import locate
from pcflow.segmentation.cycle.refinement import Wall, refine
from pcflow.segmentation.cycle.region import Region
from pcflow.segmentation.request import Request
from pcflow.values import Contours, FloatArray, Outline, PCFlowError, Point, Scan, Seed, polygons

NODE_COUNT = 80
CLICK_TOLERANCE_MM = 2.0
# The share of the beat over which a correction fades to 1/e in the frames round it.
FOLLOWING = 0.07


def whole_cycle(request: Request) -> Contours:
    """Segment every frame at once; docs/methods.md describes the steps."""
    scan, keep = request.scan, request.keep
    wall = refine(locate(request), request.shape_model)
    confidences = confidence(wall)
    if isinstance(request.seed, Point) and keep is None:
        _check_click(scan, request.seed, wall, confidences)
    centres_mm, radii_mm = wall.centres_mm, polygons.resample_radii(wall.radii_mm, NODE_COUNT)
    if keep is not None:
        kept = sorted(keep.edited)
        drawn_mm = keep.points[kept] * scan.spacing_xy_mm
        drawn_centres_mm = polygons.centroid(drawn_mm)
        drawn_radii_mm = polygons.to_polar(drawn_mm, drawn_centres_mm, NODE_COUNT)
        shares = _following(scan.times_ms / scan.rr_ms, kept)
        centres_mm = centres_mm + shares @ (drawn_centres_mm - centres_mm[kept])
        radii_mm = radii_mm + shares @ (drawn_radii_mm - radii_mm[kept])
    walls_mm = polygons.from_polar(centres_mm, np.maximum(radii_mm, 0.2 * wall.pixel_mm))
    return Contours(walls_mm / scan.spacing_xy_mm, confidence=confidences)


def _check_click(scan: Scan, click: Point, wall: Wall, confidences: FloatArray) -> None:
    """Refuse a wall that is known not to be that of a vessel at the click."""
    click_mm = click.centre * scan.spacing_xy_mm
    widened_mm = polygons.from_polar(wall.centres_mm, wall.radii_mm + CLICK_TOLERANCE_MM)
    holds_click = polygons.contains(widened_mm, click_mm)
    if not (holds_click.any() if click.frame is None else holds_click[click.frame]):
        cause = "the nearest wall is that of another vessel"
    elif np.median(confidences) < 0.5 and is_still(
        Region.around(scan, click_mm, reach_mm=2).images.transpose(0, 2, 1, 3)
    ):
        cause = "nothing flows there, and no clear wall surrounds it"
    else:
        return
    raise PCFlowError(
        f"No vessel was found at x={click.x:g}, y={click.y:g}: {cause}. "
        "Put the seed in the middle of the vessel, or draw its outline."
    )


def _following(phases: FloatArray, kept: list[int]) -> FloatArray:
    """(frame, kept frame): the share of each correction that each frame takes on.

    An exponential kernel interpolates exactly, and never overshoots between two corrections.
    """
    apart = np.abs((phases[:, None] - phases[kept] + 0.5) % 1 - 0.5)
    kernel = np.exp(-apart / FOLLOWING)
    return kernel @ np.linalg.pinv(kernel[kept])


def first_outline(scan: Scan, seed: Seed) -> Outline:
    """A rough outline of the seed's vessel, on the frame that shows it best."""
    guess = locate(Request(scan, seed)).guess
    if isinstance(seed, Outline):
        return Outline(seed.points, frame=guess.frame)
    radii_mm = np.maximum(polygons.resample_radii(guess.radii_mm, NODE_COUNT), guess.radii_mm.min())
    return Outline(polygons.from_polar(guess.centre_mm, radii_mm) / scan.spacing_xy_mm, guess.frame)
