"""The wall over the whole beat as one smooth surface, fitted to weighted observations."""

from functools import cache

import numpy as np

from pcflow.values import FloatArray, IntArray
from pcflow.values.algebra import matmul, solve_positive_definite

WALL_ORDERS = 8
TIME_ORDERS = 8
# The prior's standard deviations, as shares of the radius: for the mean wall, and for its changes.
FREE_SPREAD, SHAPE_SPREAD = 10.0, 0.2
SWELLING_SPREAD, MOTION_SPREAD, RESHAPING_SPREAD = 0.06, 0.15, 0.025
# The powers of a term's order by which they fall.
SHAPE_DECAY, RESHAPING_DECAY, TIME_DECAY = 1.8, 1.3, 1.6
# Terms that the prior all but forbids are left out, which keeps the system small.
LEAST_SPREAD = 6e-4


def _term_orders(orders: int) -> IntArray:
    """The order of each of the terms 1, cos, sin, cos 2, sin 2, ..."""
    return (np.arange(2 * orders + 1) + 1) // 2


def _fourier_basis(turns: FloatArray, orders: int) -> FloatArray:
    """(sample, term) values of those terms."""
    order = _term_orders(orders)
    is_sine = (np.arange(len(order)) % 2 == 0) & (order > 0)
    basis: FloatArray = np.cos(2 * np.pi * np.outer(turns, order) - is_sine * np.pi / 2)
    return basis


def _pair_products(basis: FloatArray) -> FloatArray:
    """(sample, pair of terms), each pair once."""
    later, earlier = np.tril_indices(basis.shape[1])
    return basis[:, later] * basis[:, earlier]


def _pair_index(first: IntArray, second: IntArray) -> IntArray:
    """Where two indices, in either order, meet in a lower triangle that is stored by rows."""
    later = np.maximum(first, second)
    index: IntArray = later * (later + 1) // 2 + np.minimum(first, second)
    return index


def _prior_spreads() -> FloatArray:
    """Each (time term, wall term)'s standard deviation, as a share of the radius."""
    wall_order, time_order = _term_orders(WALL_ORDERS), _term_orders(TIME_ORDERS)[:, None]
    lobe = np.maximum(wall_order - 1, 1)
    mean_shape = np.where(wall_order < 2, FREE_SPREAD, SHAPE_SPREAD / lobe**SHAPE_DECAY)
    change = RESHAPING_SPREAD / lobe**RESHAPING_DECAY
    change[:3] = SWELLING_SPREAD, MOTION_SPREAD, MOTION_SPREAD
    return np.where(time_order == 0, mean_shape, change / np.maximum(time_order, 1) ** TIME_DECAY)


_SPREADS = _prior_spreads()
_FREE = np.nonzero(_SPREADS > LEAST_SPREAD)


@cache
def _normal_entries() -> IntArray:
    """Where the normal matrix's lower triangle is found among (time pair, wall pair) sums."""
    rows, columns = np.tril_indices(len(_FREE[0]))
    time_pair, wall_pair = (_pair_index(terms[rows], terms[columns]) for terms in _FREE)
    wall_terms = _SPREADS.shape[1]
    entries: IntArray = time_pair * (wall_terms * (wall_terms + 1) // 2) + wall_pair
    return entries


class WallSurface:
    """A Fourier series round the wall and over the beat, with a prior on each term.

    Vessels keep their shape while they move and distend, so the prior leaves the mean shape, the
    size and the position nearly free, and holds changes of shape small. Where the image is clear
    the observations outweigh it; elsewhere the wall follows the other frames.
    """

    def __init__(self, phases: FloatArray, ray_count: int, radius_mm: float) -> None:
        self._round = _fourier_basis(np.arange(ray_count) / ray_count, WALL_ORDERS)
        self._over_time = _fourier_basis(phases, TIME_ORDERS)
        self._wall_pairs = _pair_products(self._round)
        self._time_pairs = _pair_products(self._over_time)
        self._stiffness = 1 / (radius_mm * _SPREADS[_FREE]) ** 2
        unknowns = np.arange(len(self._stiffness))
        self._diagonal = _pair_index(unknowns, unknowns)

    def fit(self, observed_mm: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The (frame, 2) displacements and (frame, ray) radii that best explain observed radii.

        `weights` are inverse variances, in 1/mm^2.
        """
        time, wall = self._over_time, self._round
        normal = matmul(self._time_pairs.T, weights, self._wall_pairs).take(_normal_entries())
        normal[self._diagonal] += self._stiffness
        right = matmul(time.T, weights * observed_mm, wall)

        coefficients = np.zeros_like(right)
        coefficients[_FREE] = solve_positive_definite(normal, right[_FREE])
        per_frame = matmul(time, coefficients)
        displacements_mm = per_frame[:, 1:3].copy()
        per_frame[:, 1:3] = 0
        return displacements_mm, matmul(per_frame, wall.T)
