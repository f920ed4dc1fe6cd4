"""Rough outlines round a point, each the best closed path through one frame in polar form."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcflow.segmentation.cycle.region import FLOW_WEIGHT, Region, blood_signal, flow_like
from pcflow.values import FloatArray, IntArray
from pcflow.values.polygons import centroid, contains, from_polar, ray_directions, to_polar

RAY_COUNT = 24
TRIED_FRAMES = 10
RECENTRINGS = 3
# The price of a change in log radius between neighbouring rays, against an edge worth at most 1.
BENDING = 3.0
POOLED_BENDING = 2.0
OFF_CENTRE_BENDING_SHARE = 0.4  # seen from off its centre, even a circle's radius changes fast
STRAY_STRENGTH_SHARE = 0.3  # recentring can walk into a brighter neighbour
BLUR_MM = 0.6
# Shares of a radius: the step between samples, and the shortest ray of a drawn outline.
RADIAL_STEP, SHORTEST_RAY = 0.06, 0.1
LUMEN_STEPS = 4  # from the centre
# Like guesses differ by less than this in log radius, and by this many radii in position.
ALIKE_SIZE, ALIKE_CENTRE = 0.2, 0.6
MOST_GUESSES, WEAKEST_GUESS_SHARE = 3, 0.5


@dataclass(frozen=True, eq=False)
class Guess:
    """A star-shaped outline on one frame. `strength` is the mean fall in signal across it."""

    frame: int
    centre_mm: FloatArray
    radii_mm: FloatArray
    strength: float = 0.0

    @classmethod
    def drawn(cls, frame: int, wall_mm: FloatArray) -> Self:
        centre_mm = centroid(wall_mm)
        radii_mm = to_polar(wall_mm, centre_mm, RAY_COUNT)
        return cls(frame, centre_mm, np.maximum(radii_mm, SHORTEST_RAY * radii_mm.max()))

    @property
    def radius_mm(self) -> float:
        return float(self.radii_mm.mean())


def guess_outlines(
    region: Region, point_mm: FloatArray, first_frame: int, largest_radius_mm: float
) -> list[Guess]:
    """Outlines round `point_mm` on frames spread over the beat, starting with `first_frame`."""
    frame_count = len(region.phases)
    count = min(TRIED_FRAMES, frame_count)
    frames = (first_frame + np.arange(count) * frame_count // count) % frame_count
    region = region.averaged_round(frames).smoothed(BLUR_MM)

    radii_mm, edges_mm, bending = _polar_grid(region.resolution_mm, largest_radius_mm)
    centres_mm = np.tile(point_mm, (count, 1))
    for recentring in range(RECENTRINGS):
        samples = region.along_rays(centres_mm, ray_directions(RAY_COUNT), radii_mm[:, None, None])
        falls = _first_falls(samples)
        share = 1 if recentring else OFF_CENTRE_BENDING_SHARE
        path = _best_closed_paths(falls, bending * BENDING * share)
        walls_mm = from_polar(centres_mm, edges_mm[path])
        if recentring < RECENTRINGS - 1:
            centres_mm = centroid(walls_mm)
    areas = (np.arange(len(radii_mm))[:, None, None] <= path) * radii_mm[:, None, None] + 1e-9
    brightness = np.average(blood_signal(samples), axis=(0, 2), weights=areas)
    strengths = brightness * np.take_along_axis(falls, path[None], axis=0)[0].mean(axis=-1)
    strengths *= np.where(contains(walls_mm, point_mm), 1, STRAY_STRENGTH_SHARE)
    return [
        Guess(int(frames[i]), centres_mm[i], edges_mm[path[i]], float(strengths[i]))
        for i in range(count)
    ]


def outline_all_frames(
    region: Region, centres_mm: FloatArray, sizes_mm: FloatArray, ray_count: int
) -> FloatArray:
    """(frame, ray) radii of the one shape that best fits all frames, given centres and sizes.

    The frames together are so much less noisy than one that the outline may bend freely, into the
    corners of a flattened vein.
    """
    size_mm = float(sizes_mm.mean())
    scales = sizes_mm[:, None] / size_mm
    radii_mm, edges_mm, bending = _polar_grid(
        region.resolution_mm, 2 * size_mm + region.resolution_mm
    )
    samples = region.along_rays(
        centres_mm, ray_directions(ray_count), radii_mm[:, None, None] * scales
    )
    brightness = blood_signal(samples[:, :LUMEN_STEPS]).mean(axis=(0, 2)) + 1e-12
    falls = np.average(_first_falls(samples), axis=1, weights=brightness**2, keepdims=True)
    shape_mm: FloatArray = edges_mm[_best_closed_paths(falls, bending * POOLED_BENDING)]
    return scales * shape_mm


def _polar_grid(resolution_mm: float, reach_mm: float) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Radii to sample, the radii of the falls between them, and the bends from fall to fall."""
    steps_mm = [0.0]
    while steps_mm[-1] < reach_mm or len(steps_mm) < 5:
        steps_mm.append(steps_mm[-1] + max(resolution_mm / 2, RADIAL_STEP * steps_mm[-1]))
    radii_mm = np.array(steps_mm)
    edges_mm = radii_mm[1:-1]
    return radii_mm, edges_mm, np.subtract.outer(np.log(edges_mm), np.log(edges_mm)) ** 2


def distinct(guesses: list[Guess]) -> list[Guess]:
    """The strongest of each group of like guesses, the best supported groups first.

    Frames disagree: in diastole the outline may be the mediastinum's, and in systole a jet's.
    """
    if not guesses:
        return []
    sizes_mm = np.array([guess.radius_mm for guess in guesses])
    centres_mm = np.array([guess.centre_mm for guess in guesses])
    strengths = np.array([guess.strength for guess in guesses]) + 1e-12
    alike = np.abs(np.log(sizes_mm / sizes_mm[:, None])) < ALIKE_SIZE
    alike &= np.linalg.norm(centres_mm - centres_mm[:, None], axis=-1) < ALIKE_CENTRE * sizes_mm
    left = strengths >= WEAKEST_GUESS_SHARE * strengths.max()
    left[0] = True  # the seed's own frame, in case the vessel has left the seed in the others
    chosen: list[Guess] = []
    while left.any() and len(chosen) < MOST_GUESSES:
        votes = (alike & left) @ strengths**2 * left
        group = alike[votes.argmax()] & left
        chosen.append(guesses[int((strengths * group).argmax())])
        left &= ~group
    return chosen


def _first_falls(samples: FloatArray) -> FloatArray:
    """(step, frame, ray): how far each step takes the signal below its lowest so far.

    A ray has a total of 1 to give. Once it has crossed the wall, a brighter neighbour, the lung
    or the chest wall has little left, however strong its own edge.
    """
    lumen_flow = samples[1:, :LUMEN_STEPS].mean(axis=(1, 3))[:, None, :, None]
    signal = samples[0] + FLOW_WEIGHT * flow_like(samples[1:], lumen_flow)
    level = signal / np.maximum(_so_far(np.maximum, signal.copy()), 1e-12)
    lowest = _so_far(np.minimum, level)
    return lowest[:-2] - lowest[2:]


def _so_far(extreme: np.ufunc, values: FloatArray) -> FloatArray:
    """`extreme.accumulate` in place, by doubling strides, which is several times as quick."""
    for power in range(len(values).bit_length()):
        values[2**power :] = extreme(values[2**power :], values[: -(2**power)])
    return values


def _best_closed_paths(gains: FloatArray, bending: FloatArray) -> IntArray:
    """(frame, ray) steps that collect the most gain for the least bending (Viterbi).

    A quarter turn of run-in at each end closes the path without fixing its start. The number of
    rays is even.
    """
    step_count, frame_count, ray_count = gains.shape
    run_in = ray_count // 4
    rays = np.arange(-run_in, ray_count // 2)
    # The two halves run towards each other as if they were frames, which halves the loops.
    by_ray = gains.transpose(2, 0, 1)
    gains = np.concatenate([by_ray[rays], by_ray[-1 - rays]], axis=2)
    bending, steps, width = bending.astype(np.float32), np.arange(step_count), 2 * frame_count
    # numpy is quick along long rows. With each ray's totals stored twice over, the totals `jump`
    # steps further on, for all steps and frames, are one row of a view.
    totals = np.empty((len(rays), 2, step_count * width), gains.dtype)
    windows = sliding_window_view(totals.reshape(len(rays), -1), step_count * width, axis=1)
    prices = bending[(steps[:, None] + steps) % step_count, steps].repeat(width, axis=1)
    offers = np.empty(prices.shape, gains.dtype)
    totals[0] = gains[0].ravel()
    for by_jump, total, gain in zip(windows[:, :-1:width], totals[1:], gains[1:], strict=False):
        total[:] = np.maximum.reduce(np.subtract(by_jump, prices, out=offers)) + gain.ravel()

    by_frame = totals[run_in:, 0].reshape(-1, step_count, width).mT
    joined = by_frame[-1, :frame_count, :, None] + by_frame[-1, frame_count:, None] - bending
    path = [np.concatenate(np.divmod(joined.reshape(frame_count, -1).argmax(axis=1), step_count))]
    for total in by_frame[-2::-1]:
        path.append((total - bending.take(path[-1], axis=0)).argmax(axis=1))
    outwards = np.array(path).T
    return np.hstack([outwards[:frame_count, ::-1], outwards[frame_count:]])
