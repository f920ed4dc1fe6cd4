"""Velocity fields with known truth, and the noise that Sundareswaran et al. add to them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

import pcflow
from pcflow.values.polygons import from_polar

VENC_CM_S = 100.0
NOISY_DEPTH_PIXELS = 5


@dataclass(frozen=True)
class Slice:
    vectors: np.ndarray  # (row, column, component), cm/s
    mask: np.ndarray

    @property
    def core(self):
        return ndimage.distance_transform_edt(self.mask) > NOISY_DEPTH_PIXELS

    def through_plane(self):
        return Slice(self.vectors[..., 2:], self.mask)


def with_wall_noise(field, level, rng, scale_signal=True):
    """Equation 16, within 5 pixels of the wall on either side."""
    outside = ndimage.distance_transform_edt(~field.mask)
    band = ~field.core & (outside <= NOISY_DEPTH_PIXELS)
    noise = rng.uniform(-VENC_CM_S, VENC_CM_S, field.vectors.shape)
    noisy = (1 - level * scale_signal) * field.vectors + level * noise
    return np.where(band[..., None], noisy, field.vectors)


def cfd_slices(folder, first, step):
    """Every `step`th slice along each axis, among those whose lumen has a noise-free core."""
    truth = np.load(folder / "cfd-vessel" / "truth.npz")
    vectors, mask = truth["velocity_cm_s"], truth["mask"]
    slices = []
    for axis in range(3):
        row_axis, column_axis = (other for other in range(3) if other != axis)
        for index in range(first, mask.shape[axis], step):
            cut = vectors.take(index, axis)[..., [column_axis, row_axis, axis]]
            slices.append(Slice(cut.astype(float), mask.take(index, axis)))
    return [field for field in slices if field.core.sum() >= 10]


def vortex_slice(seed, jet=False):
    """An oval lumen 20 to 56 pixels wide: a skewed profile or a jet, and one to three vortices."""
    rng = np.random.default_rng(seed)
    radius = rng.uniform(10, 28)
    rows, columns = np.indices((72, 72)) - rng.uniform(35, 36, (2, 1, 1))
    x, y = columns / radius, rows / (radius * rng.uniform(0.85, 1.15))
    r = np.hypot(x, y)
    no_slip = np.maximum(1 - r ** rng.choice([2, 2, 4, 6]), 0)
    through = rng.uniform(40, 80) * (1 + rng.uniform(-0.4, 0.4) * x)
    if jet:
        from_axis = np.hypot(x - rng.uniform(-0.5, 0.5), y) / rng.uniform(0.2, 0.35)
        through = 95 * np.exp(-(from_axis**2)) - 5
    swirl = np.zeros_like(x, dtype=complex)
    for _ in range(rng.integers(1, 4)):
        spoke = (x + 1j * y - complex(*rng.uniform(-0.45, 0.45, 2))) / rng.uniform(0.25, 0.6)
        peak = rng.choice([-1, 1]) * rng.uniform(20, 45)
        swirl += peak * 1j * spoke * np.exp((1 - np.abs(spoke) ** 2) / 2)
    return Slice(np.stack([swirl.real, swirl.imag, through], axis=-1) * no_slip[..., None], r < 1)


def womersley(r, alpha, phases):
    """Oscillating flow in a tube of radius 1: velocity (phase, *r.shape), and its wall slope."""
    k = alpha * 1j**1.5
    turn = np.exp(2j * np.pi * np.asarray(phases))
    profile = np.where(r < 1, 1 - special.jv(0, k * np.minimum(r, 1)) / special.jv(0, k), 0)
    slope = -k * special.jv(1, k) / special.jv(0, k)
    return np.multiply.outer(turn, profile).real, (turn * slope).real


@dataclass(frozen=True)
class Tube:
    scan: pcflow.Scan
    contours: pcflow.Contours
    mask: np.ndarray
    wall_shear_per_s: np.ndarray  # (frame,), signed


def tube(pixels_across=16, alpha=None, *, centre=(0.2, 0.35), subsamples=1, wall_error_pixels=0.0):
    """A 24 mm tube in which the flow is steady (Poiseuille) or oscillates (Womersley's `alpha`).

    A pixel holds the velocity at its centre, or the mean of `subsamples` squared points.
    """
    radius_mm, peak_cm_s, size = 12.0, 80.0, pixels_across + 14
    pixel_mm, middle = 2 * radius_mm / pixels_across, size // 2 + np.array(centre)
    fine = (np.arange(size * subsamples) + 0.5) / subsamples - 0.5
    r = np.hypot(fine - middle[0], fine[:, None] - middle[1]) / (pixels_across / 2)
    phases = np.arange(12) / 12
    if alpha is None:
        profile, slope = np.tile(np.maximum(1 - r**2, 0), (12, 1, 1)), np.full(12, 2.0)
    else:
        profile, slope = womersley(r, alpha, phases)
    velocity = peak_cm_s * profile.reshape(12, size, subsamples, size, subsamples).mean(axis=(2, 4))
    scan = pcflow.Scan(
        magnitude=np.ones_like(velocity),
        velocity=velocity,
        spacing_mm=(pixel_mm, pixel_mm),
        times_ms=phases * 1000,
        rr_ms=1000,
        venc_cm_s=VENC_CM_S,
    )
    outline = from_polar(middle, np.full((12, 96), pixels_across / 2 + wall_error_pixels))
    y, x = np.indices((size, size))
    mask = np.hypot(x - middle[0], y - middle[1]) < pixels_across / 2
    return Tube(scan, pcflow.Contours(outline), mask, slope * peak_cm_s * 10 / radius_mm)
