"""The wall over the whole beat as one smooth surface, fitted to weighted observations."""

import numpy as np
from scipy import linalg

from pcflow.values import FloatArray

WALL_ORDERS = 8
TIME_ORDERS = 8


def _fourier_basis(turns: FloatArray, orders: int) -> tuple[FloatArray, FloatArray]:
    """(sample, term) values of 1, cos, sin, cos 2, sin 2, ..., and each term's order."""
    order = (np.arange(2 * orders + 1) + 1) // 2
    is_sine = (np.arange(2 * orders + 1) % 2 == 0) & (order > 0)
    return np.cos(2 * np.pi * np.outer(turns, order) - is_sine * np.pi / 2), order.astype(float)


def _pair_products(basis: FloatArray) -> FloatArray:
    """(sample, pair of terms)."""
    return (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)


class Surface:
    """A Fourier series round the wall and over the beat, with a prior on each term.

    Vessels keep their shape while they move and distend, so the prior leaves the mean shape, the
    size and the position nearly free, and holds changes of shape small. Where the image is clear
    the observations outweigh it; elsewhere the wall follows the other frames.
    """

    def __init__(self, phases: FloatArray, ray_count: int, radius_mm: float) -> None:
        self._round, wall_order = _fourier_basis(np.arange(ray_count) / ray_count, WALL_ORDERS)
        self._over_time, time_order = _fourier_basis(phases, TIME_ORDERS)
        lobe = np.maximum(wall_order - 1, 1)
        mean_shape = np.where(wall_order < 2, 10.0, 0.2 / lobe**1.8)
        change = np.select([wall_order == 0, wall_order == 1], [0.06, 0.15], 0.025 / lobe**1.3)
        time_order = time_order[:, None]
        spread = np.where(time_order == 0, mean_shape, change / np.maximum(time_order, 1) ** 1.6)
        # Terms that the prior all but forbids are left out, which keeps the system small.
        self._free = np.nonzero(spread > 6e-4)
        h, k = self._free
        self._stiffness = np.diag(1 / (radius_mm * spread[h, k]) ** 2)
        self._time_pairs, self._wall_pairs = (
            _pair_products(self._over_time),
            _pair_products(self._round),
        )
        times, terms = spread.shape
        self._free_pairs = np.ravel_multi_index(
            (h[:, None], h, k[:, None], k), (times, times, terms, terms)
        )

    def fit(self, observed_mm: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The (frame, 2) displacements and (frame, ray) radii that best explain observed radii.

        `weights` are inverse variances, in 1/mm^2.
        """
        time, wall = self._over_time, self._round
        products = self._time_pairs.T @ (weights @ self._wall_pairs)
        normal = products.take(self._free_pairs) + self._stiffness
        right = time.T @ (weights * observed_mm) @ wall

        coefficients = np.zeros_like(right)
        factor = linalg.cho_factor(normal.T, overwrite_a=True, check_finite=False)
        coefficients[self._free] = linalg.cho_solve(factor, right[self._free], check_finite=False)
        per_frame = time @ coefficients
        displacements_mm = per_frame[:, 1:3].copy()
        per_frame[:, 1:3] = 0
        return displacements_mm, per_frame @ wall.T
