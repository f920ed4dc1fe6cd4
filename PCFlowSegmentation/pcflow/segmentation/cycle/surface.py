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


class Surface:
    """A Fourier series round the wall and over the beat, with a prior on each term.

    Vessels keep their shape while they move and distend, so the prior leaves the mean shape, the
    size and the position nearly free, and holds changes of shape small. Where the image is clear
    the observations outweigh it; elsewhere the wall follows the other frames.
    """

    def __init__(self, phases: FloatArray, ray_count: int, radius_mm: float) -> None:
        self._round, k = _fourier_basis(np.arange(ray_count) / ray_count, WALL_ORDERS)
        self._over_time, h = _fourier_basis(phases, TIME_ORDERS)
        lobe = np.maximum(k - 1, 1)
        mean_shape = np.where(k < 2, 10.0, 0.2 / lobe**1.8)
        change = np.select([k == 0, k == 1], [0.06, 0.15], 0.025 / lobe**1.3)
        spread = np.where(h[:, None] == 0, mean_shape, change / np.maximum(h[:, None], 1) ** 1.6)
        # Terms that the prior all but forbids are left out, which keeps the system small.
        self._free = np.flatnonzero(spread > 6e-4)
        self._stiffness = 1 / (radius_mm * spread.ravel()[self._free]) ** 2

    def fit(self, observed_mm: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The (frame, 2) displacements and (frame, ray) radii that best explain observed radii.

        `weights` are inverse variances, in 1/mm^2.
        """
        time, wall = self._over_time, self._round
        times, terms = time.shape[1], wall.shape[1]
        wall_products = weights @ (wall[:, :, None] * wall[:, None, :]).reshape(len(wall), -1)
        time_products = (time[:, :, None] * time[:, None, :]).reshape(len(time), -1)
        products = (time_products.T @ wall_products).reshape(times, times, terms, terms)
        h, k = np.divmod(self._free, terms)
        normal = products[h[:, None], h, k[:, None], k] + np.diag(self._stiffness)
        right = (time.T @ (weights * observed_mm) @ wall)[h, k]

        coefficients = np.zeros((times, terms))
        factor = linalg.cho_factor(normal, check_finite=False)
        coefficients[h, k] = linalg.cho_solve(factor, right, check_finite=False)
        per_frame = time @ coefficients
        displacements_mm = per_frame[:, 1:3].copy()
        per_frame[:, 1:3] = 0
        return displacements_mm, per_frame @ wall.T
