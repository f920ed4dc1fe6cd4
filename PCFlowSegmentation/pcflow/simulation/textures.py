"""Smooth random fields."""

import numpy as np

from pcflow.values import FloatArray


def random_field(
    seed: int, x_mm: FloatArray, y_mm: FloatArray, grain_mm: float, phase: float = 0.0
) -> FloatArray:
    """A (y, x) field of unit variance with patches about `grain_mm` wide, periodic in `phase`.

    It is a sum of plane waves, so any grid samples the same field.
    """
    rng = np.random.default_rng(seed)
    wave_count = 24
    kx, ky = rng.normal(0, 2 / grain_mm, (2, wave_count))
    starts = 2 * np.pi * (rng.random(wave_count) + rng.integers(-2, 3, wave_count) * phase)
    waves = np.exp(1j * (np.outer(y_mm, ky) + starts)) @ np.exp(1j * np.outer(kx, x_mm))
    field: FloatArray = (waves.real * np.sqrt(2 / wave_count)).astype(np.float32)
    return field
