"""The default method: outline, track and refine the wall over the whole beat at once."""

import numpy as np

from pcflow.segmentation.cycle.confidence import confidence, doubt, is_still
from pcflow.segmentation.cycle.locating import locate
from pcflow.segmentation.cycle.refinement import refine
from pcflow.segmentation.request import Request
from pcflow.values import Contours, FloatArray, Outline, PCFlowError, Point, Scan, Seed, polygons

NODE_COUNT = 80
# The share of the beat over which a correction fades to 1/e in the frames round it.
FOLLOWING = 0.07


def whole_cycle(request: Request) -> Contours:
    """Segment every frame at once; docs/methods.md describes the steps."""
    scan, keep = request.scan, request.keep
    wall = refine(locate(request), request.shape_model)
    if (
        isinstance(request.seed, Point)
        and keep is None
        and is_still(wall)
        and doubt(wall).mean() > 0.9
    ):
        raise PCFlowError(
            f"There is no vessel at x={request.seed.x:g}, y={request.seed.y:g}: nothing flows "
            "there and it has no clear wall. Put the seed inside the vessel, or draw its outline."
        )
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
    return Contours(walls_mm / scan.spacing_xy_mm, confidence=confidence(wall))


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
