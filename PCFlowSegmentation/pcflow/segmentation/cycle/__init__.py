"""The default method: outline, track and refine the wall over the whole beat at once."""

import numpy as np

from pcflow.segmentation.cycle.outlining import Guess, guess_outlines
from pcflow.segmentation.cycle.refinement import refine
from pcflow.segmentation.cycle.region import Region
from pcflow.segmentation.cycle.tracking import Track, track
from pcflow.segmentation.request import Request
from pcflow.values import Box, Contours, Outline, Scan, Seed, polygons

LARGEST_RADIUS_MM = 50.0


def _tracks(scan: Scan, seed: Seed) -> tuple[Region, Guess, Track]:
    point_mm = seed.centre * scan.spacing_xy_mm
    region = Region.around(scan, point_mm, LARGEST_RADIUS_MM + 10)
    guesses = guess_outlines(region, point_mm, seed.frame or 0, LARGEST_RADIUS_MM)
    distinct: list[Guess] = []
    sizes = np.array([g.radii_mm.mean() for g in guesses])
    centres = np.array([g.centre_mm for g in guesses])
    strengths = np.array([g.strength for g in guesses])
    alike = (np.abs(np.log(sizes / sizes[:, None])) < 0.2) & (
        np.linalg.norm(centres - centres[:, None], axis=-1) < 0.6 * sizes
    )
    left = np.ones(len(guesses), bool)
    while left.any() and len(distinct) < 3:
        votes = (alike * left) @ strengths**2 * left
        group = alike[votes.argmax()] & left
        best = np.flatnonzero(group)[strengths[group].argmax()]
        distinct.append(guesses[best])
        left &= ~group
    tracks = [track(region, g) for g in distinct]
    scores = []
    for t in tracks:
        inside = polygons.contains(t.walls_mm, point_mm)
        scores.append(t.fit + (inside.any() if seed.frame is None else inside[seed.frame]))
    best = int(np.argmax(scores))
    return region, distinct[best], tracks[best]


def whole_cycle(request: Request) -> Contours:
    region, _, path = _tracks(request.scan, request.seed)
    wall = refine(region, path)
    return Contours(
        wall.walls_mm / request.scan.spacing_xy_mm, confidence=np.ones(len(wall.support))
    )


def first_outline(scan: Scan, seed: Seed) -> Outline:
    _, guess, _ = _tracks(scan, seed)
    if isinstance(seed, Outline):
        return Outline(seed.points, frame=guess.frame)
    return Outline(guess.wall_mm / scan.spacing_xy_mm, frame=guess.frame)
