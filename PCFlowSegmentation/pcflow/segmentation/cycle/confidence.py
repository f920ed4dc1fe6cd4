"""How far each frame's contour can be trusted."""

import numpy as np
from scipy.special import expit

from pcflow.segmentation.cycle.refinement import Wall
from pcflow.values import FloatArray

# On degraded simulated scans, this much doubt divides a Dice over 0.95 from one under 0.85.
DOUBT_AT_HALF_CONFIDENCE = 1.6
# Phases that background offset and noise alone reach, in radians: 5 and 0.7 cm/s at VENC 150.
STILL_PHASE, STILL_PHASE_SWING = 0.1, 0.015


def doubt(wall: Wall) -> FloatArray:
    """Each frame's weighted sum of the signs of a wrong contour.

    The wall misses the edges that were seen, or there were none; it is few pixels across; or
    its inside is uneven even when fresh blood fills it, as when it holds more than the vessel.
    """
    radius_mm = wall.radii_mm.mean(axis=1)
    misfit_mm = np.sqrt((wall.misfit_mm**2).mean(axis=1))
    magnitude = wall.inside[0]
    means = magnitude.mean(axis=(0, 2)) + 1e-12
    is_bright = means >= np.quantile(means, 0.7)
    unevenness = np.min((magnitude.std(axis=(0, 2)) / means)[is_bright])
    signs = (
        misfit_mm / wall.pixel_mm
        + 3 * misfit_mm / radius_mm
        + 0.3 * (1 - wall.clarity.mean(axis=1))
        + wall.pixel_mm / radius_mm
        + 2.5 * unevenness
    )
    # Frames are fitted together, so each shares in the doubt about the others.
    shared: FloatArray = (signs + signs.mean()) / 2
    return shared


def is_still(samples: FloatArray) -> bool:
    """Whether nothing flows in a Region's (channel, ring, frame, ray) samples."""
    magnitude, real_change, imaginary = samples.mean(axis=(1, 3))
    phase = np.arctan2(imaginary, magnitude + real_change)
    swing = phase - phase.mean()
    # Noise differs from one frame to the next, and a pulse does not.
    pulse = np.mean(swing * np.roll(swing, 1))
    return bool(abs(phase.mean()) < STILL_PHASE and pulse < STILL_PHASE_SWING**2)


def confidence(wall: Wall) -> FloatArray:
    """From 0 to 1 for each frame. Under 0.5 a person should look at it."""
    total = doubt(wall) + 0.8 * is_still(wall.inside)
    return np.asarray(expit(6 * (DOUBT_AT_HALF_CONFIDENCE - total)))
