"""A polynomial through still tissue that fold-over and steady flow cannot pull."""

from dataclasses import dataclass

import numpy as np

from pcflow.correction.static_tissue import StillCells
from pcflow.values import BoolArray, FloatArray, IntArray, Scan
from pcflow.values.algebra import matmul

# How far real static tissue lies from any polynomial, beyond its noise; less under a low VENC.
MISFIT_CM_S = 0.25
MISFIT_SHARE_OF_VENC = 1 / 600
# Such departures hang together over about this distance, so they do not average out.
MISFIT_PATCH_MM = 30.0
TUKEY_LIMIT = 3.0
TRIALS = 200
FINALISTS = 8
REFINEMENTS = 12
MIN_CELLS_PER_TERM = 4
# The error of a term that the tissue leaves open, as a straight strip leaves the slope across it.
UNKNOWN_CM_S = 300.0


@dataclass(frozen=True, eq=False)
class OffsetSurface:
    """(row, column) maps of the fit and its standard error, and the cells that agree with it.

    `dissent` is the share of the tissue's weight that the surface fails to explain.
    """

    order: int
    value_cm_s: FloatArray
    error_cm_s: FloatArray
    inliers: BoolArray
    dissent: float


def fit_surface(scan: Scan, cells: StillCells, order: int) -> OffsetSurface | None:
    """The polynomial that most tissue agrees on, or None if too little agrees on anything."""
    powers = np.array([(i, j) for i in range(order + 1) for j in range(order + 1 - i)])
    min_cells = MIN_CELLS_PER_TERM * len(powers)
    if len(cells.x) < min_cells:
        return None
    rows, columns = scan.image_shape
    terms = _monomials(cells.y, rows, order)[:, powers[:, 0]]
    terms *= _monomials(cells.x, columns, order)[:, powers[:, 1]]
    misfit_cm_s = min(MISFIT_CM_S, MISFIT_SHARE_OF_VENC * scan.venc_cm_s)
    scale = np.hypot(cells.noise_cm_s, misfit_cm_s)

    coefficients = _consensus(terms, cells.velocity_cm_s, scale)
    residuals = cells.velocity_cm_s - matmul(terms, coefficients)
    closeness = _closeness(residuals, scale)
    inliers = closeness > 0
    if inliers.sum() < min_cells or cells.area_mm2[inliers].sum() < MISFIT_PATCH_MM**2:
        return None

    weights = (closeness / scale) ** 2
    excess = np.average(residuals**2 - cells.noise_cm_s**2, weights=inliers / scale**4)
    cells_per_patch = MISFIT_PATCH_MM**2 / cells.area_mm2[inliers].mean()
    variance = cells.noise_cm_s**2 + max(excess, misfit_cm_s**2 / 4) * cells_per_patch
    influence = _solver(terms, weights)
    left_open = UNKNOWN_CM_S * (np.eye(len(powers)) - matmul(influence, terms))
    covariance = matmul(influence * variance, influence.T) + left_open @ left_open.T
    return OffsetSurface(
        order=order,
        value_cm_s=_draw(coefficients, powers, scan.image_shape),
        error_cm_s=np.sqrt(np.abs(_draw(covariance, powers[:, None] + powers, scan.image_shape))),
        inliers=inliers,
        dissent=float(_dissent(residuals, scale)),
    )


def _consensus(terms: FloatArray, values: FloatArray, scale: FloatArray) -> FloatArray:
    """Coefficients by sample consensus, the best few refined under Tukey's biweight.

    Fischer et al. 2022, doi:10.1002/mrm.29363, use consensus against fold-over. The draw is seeded.
    """
    chances = scale**-2 / np.sum(scale**-2)
    drawn = np.random.default_rng(0).choice(len(terms), (TRIALS, terms.shape[1] + 1), p=chances)
    solvers = _solver(terms[drawn], np.ones(drawn.shape))
    trials: FloatArray = (solvers @ values[drawn, None])[..., 0]
    # Single precision ranks the trials as well, in half the time.
    fitted = matmul(trials.astype(np.float32), terms.T.astype(np.float32))
    residuals = values.astype(np.float32) - fitted
    trials = trials[np.argsort(_dissent(residuals, scale.astype(np.float32)))[:FINALISTS]]
    count = terms.shape[1]
    products = np.einsum("ci,cj->cij", terms, np.column_stack([terms, values]))
    for _ in range(REFINEMENTS):
        weights = (_closeness(values - matmul(trials, terms.T), scale) / scale) ** 2
        sums = matmul(weights, products.reshape(len(terms), -1)).reshape(-1, count, count + 1)
        normal = sums[..., :count] + np.eye(count) / UNKNOWN_CM_S**2
        trials = np.linalg.solve(normal, sums[..., count:])[..., 0]
    best: FloatArray = trials[np.argmin(_dissent(values - matmul(trials, terms.T), scale))]
    return best


def _closeness(residuals: FloatArray, scale: FloatArray) -> FloatArray:
    """From 1 on the surface to 0 for an outlier. Its square is Tukey's biweight."""
    closeness: FloatArray = np.maximum(1 - (residuals / (TUKEY_LIMIT * scale)) ** 2, 0)
    return closeness


def _dissent(residuals: FloatArray, scale: FloatArray) -> FloatArray:
    """Tukey's loss from 0 to 1, averaged over the cells by their precision."""
    closeness = _closeness(residuals, scale)
    return 1 - matmul(closeness**2 * closeness, scale**-2) / np.sum(scale**-2)


def _solver(terms: FloatArray, weights: FloatArray) -> FloatArray:
    """The (..., term, cell) matrix from values to weighted least-squares coefficients."""
    weighted = terms.mT * weights[..., None, :]
    ridge = np.eye(terms.shape[-1]) / UNKNOWN_CM_S**2
    return matmul(np.linalg.inv(matmul(weighted, terms) + ridge), weighted)


def _monomials(pixels: FloatArray, count: int, order: int) -> FloatArray:
    """(point, power) along an axis of `count` pixels that is mapped on to -1..1."""
    return np.vander((2 * pixels + 1) / count - 1, order + 1, increasing=True)


def _draw(coefficients: FloatArray, powers: IntArray, shape: tuple[int, int]) -> FloatArray:
    """The image of a polynomial whose (..., 2) powers are those of y and x."""
    order = int(powers.max())
    table = np.zeros((order + 1, order + 1))
    np.add.at(table, (powers[..., 0], powers[..., 1]), coefficients)
    along_y, along_x = (_monomials(np.arange(count, dtype=float), count, order) for count in shape)
    return matmul(along_y, table, along_x.T)
