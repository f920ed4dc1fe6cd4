"""The pixels inside a vessel's contours, and which of them have a velocity worth believing."""

from dataclasses import dataclass

import numpy as np

from pcflow.values.arrays import BoolArray, FloatArray, IntArray
from pcflow.values.coverage import Coverage
from pcflow.values.noise import noise_level
from pcflow.values.scan import Scan

# Shares of the lumen's mean magnitude. A turbulent jet may be dim; below dark there is no blood.
DIM = 0.5
DARK = 0.15
# As a share of the VENC. The magnitude of pure noise, as in lung, implies about 0.35.
MAX_CLEAR_NOISE = 0.13
# Lung never reaches this share of the lumen's magnitude in its brightest frame.
BRIGHT = 0.7


@dataclass(frozen=True, kw_only=True, eq=False)
class Lumen:
    """(frame, row, column) arrays in the window of `coverage`.

    Attributes
    ----------
    brightness
        Magnitude over the frame's mean magnitude in the lumen.
    noise_cm_s
        The standard deviation of velocity that the pixel's magnitude implies.
    inside, core
        Pixels at least half inside the contour, and those whose eight neighbours are too.
    believable
        Inside, and neither dark, nor dim and at the wall, nor dim and alone.
    clear
        Believable, and so far above the noise that a jump in velocity is not chance.
    """

    coverage: Coverage
    venc_cm_s: float
    velocity_cm_s: FloatArray
    brightness: FloatArray
    noise_cm_s: FloatArray
    inside: BoolArray
    core: BoolArray
    believable: BoolArray
    clear: BoolArray


def lumen_pixels(scan: Scan, coverage: Coverage) -> Lumen:
    """Sort the pixels that `coverage` touches."""
    shares = coverage.shares
    magnitude = np.maximum(coverage.crop(scan.magnitude).astype(np.float32), 1e-12)
    level = (shares * magnitude).sum(axis=(1, 2)) / shares.sum(axis=(1, 2))
    brightness = magnitude / level.astype(np.float32)[:, None, None]
    inside = shares >= np.minimum(shares.max(axis=(1, 2), keepdims=True), 0.5)
    core = _count_around(inside) == 9
    dim_core = core & (brightness > DARK) & (brightness < DIM)
    believable = (inside & (brightness >= DIM)) | (dim_core & (_count_around(dim_core) > 1))
    noise_cm_s = noise_level(scan) * scan.venc_cm_s / np.pi / magnitude
    strong = (noise_cm_s < MAX_CLEAR_NOISE * scan.venc_cm_s) | (magnitude > BRIGHT * level.max())
    return Lumen(
        coverage=coverage,
        venc_cm_s=scan.venc_cm_s,
        velocity_cm_s=coverage.crop(scan.velocity).astype(np.float32),
        brightness=brightness,
        noise_cm_s=noise_cm_s,
        inside=inside,
        core=core,
        believable=believable,
        clear=believable & strong,
    )


def _count_around(mask: BoolArray) -> IntArray:
    """How many pixels are set in each 3 x 3 neighbourhood."""
    padded = np.pad(mask, ((0, 0), (1, 1), (1, 1))).view(np.uint8)
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    counts: IntArray = rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
    return counts
