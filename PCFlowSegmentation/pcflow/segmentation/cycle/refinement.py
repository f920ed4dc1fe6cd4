"""Placing the wall to a fraction of a pixel, in all frames at once."""

from dataclasses import dataclass

import numpy as np

from pcflow.segmentation.cycle.region import FLOW_WEIGHT, Region, flow_like
from pcflow.segmentation.cycle.surface import Surface
from pcflow.segmentation.cycle.tracking import Track
from pcflow.values import FloatArray
from pcflow.values.polygons import from_polar, ray_directions, to_polar

RAY_COUNT = 40
# Where the profile across the wall is sampled, in acquired pixels outwards.
OFFSETS = np.arange(-3, 3.1, 0.5)
# How far from the present wall an edge may be, in acquired pixels, in each pass.
WINDOWS = (1.8, 1.3, 1.0, 0.9)
PRM = dict(clear=0.15, sd=0.35, g=2)


@dataclass(frozen=True, eq=False)
class Wall:
    centres_mm: FloatArray
    radii_mm: FloatArray
    support: FloatArray
    profiles: FloatArray

    @property
    def walls_mm(self) -> FloatArray:
        return from_polar(self.centres_mm, self.radii_mm)


def refine(region: Region, track: Track) -> Wall:
    radius_mm = float(track.radii_mm.mean())
    surface = Surface(region.phases, RAY_COUNT, radius_mm)
    directions = ray_directions(RAY_COUNT)
    home_mm = track.centres_mm.mean(axis=0)
    centres_mm = track.centres_mm
    turns = np.arange(track.radii_mm.shape[1]) / track.radii_mm.shape[1]
    radii_mm = np.stack(
        [np.interp(np.arange(RAY_COUNT) / RAY_COUNT, turns, r, period=1) for r in track.radii_mm]
    )
    pixel_mm = max(region.resolution_mm, min(1.2, radius_mm / 8))
    if pixel_mm > region.resolution_mm:
        region = region.smoothed(0.4 * np.sqrt(pixel_mm**2 - region.resolution_mm**2))

    def fit(observed_mm: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        moved_mm, radii_mm = surface.fit(
            observed_mm + (centres_mm - home_mm) @ directions.T, weights
        )
        return home_mm + moved_mm, np.maximum(radii_mm, 0.3 * pixel_mm)

    centres_mm, radii_mm = fit(radii_mm, np.full_like(radii_mm, 0.1 / pixel_mm**2))
    for window in WINDOWS:
        steps_mm = np.maximum(radii_mm + pixel_mm * OFFSETS[:, None, None], 0)
        samples = region.along_rays(centres_mm, directions, steps_mm)
        lumen_flow = samples[1:, :4].mean(axis=1, keepdims=True)
        signal = samples[0] + FLOW_WEIGHT * flow_like(samples[1:], lumen_flow)
        profiles = signal / np.maximum(np.median(signal[2], axis=-1, keepdims=True), 1e-12)
        falls = np.maximum(profiles[:-2] - profiles[2:], 0)
        offsets = OFFSETS[1:-1, None, None].astype(np.float32)
        likelihood = falls ** PRM["g"] * np.exp(-0.5 * (offsets / window) ** 2) + 1e-12
        likelihood /= likelihood.sum(axis=0)
        shift = (likelihood * offsets).sum(axis=0)
        spread = (likelihood * (offsets - shift) ** 2).sum(axis=0)
        fall = (likelihood * falls).sum(axis=0)
        shift /= np.maximum(1 - spread / window**2, 0.6)
        support = fall**2 / (fall**2 + PRM["clear"] ** 2) / (1 + (shift / (0.7 * window)) ** 2) ** 2
        centres_mm, radii_mm = fit(
            radii_mm + pixel_mm * shift, support / (PRM["sd"] * pixel_mm) ** 2 + 1e-3
        )
    return Wall(centres_mm, radii_mm, support, profiles)
