"""The external force of equation 1: the gradient vector flow of an edge map. Units are cells."""

from statistics import median

import numpy as np
from scipy import ndimage, sparse
from scipy.linalg import solveh_banded
from scipy.sparse.linalg import splu

from pcflow.segmentation.closeup import sample
from pcflow.values import FloatArray

# Xu and Prince's mu. More carries strong edges farther, until they overrun weak ones.
SMOOTHNESS = 0.001
BLUR_SIGMA = 0.5
LUMEN_DEPTH = 2.5
DARKEST = 0.2  # as a share of the lumen's brightness
# LAPACK factors wider bands in blocks, and each block would wake the BLAS threads.
_WIDEST_BAND = 64


def gradient_vector_flow(edge_map: FloatArray, smoothness: float = SMOOTHNESS) -> FloatArray:
    """The (2, row, column) field v, as x and y, that solves mu Δv = |∇f|² (v - ∇f).

    It is the gradient of the edge map f near edges, and spreads smoothly from there into flat
    regions and concavities. The equation is linear, so one banded solve replaces the usual
    thousands of diffusion steps.
    """
    rows, columns = edge_map.shape
    if columns > rows:  # the band is as wide as a row
        return gradient_vector_flow(edge_map.T, smoothness)[::-1].mT
    gradient = np.array(np.gradient(edge_map)[::-1]).reshape(2, -1)
    # The small constant keeps the system solvable on an image without edges.
    strength = (gradient**2).sum(axis=0) + 1e-9 * smoothness
    neighbour_counts = np.full((rows, columns), 4.0)
    neighbour_counts[[0, -1]] -= 1
    neighbour_counts[:, [0, -1]] -= 1
    bands = np.zeros((columns + 1, rows * columns), order="F")
    bands[0] = strength + smoothness * neighbour_counts.ravel()
    bands[[1, columns]] = -smoothness
    bands[1, columns - 1 :: columns] = 0
    return _solve_grid(bands, (strength * gradient).T).T.reshape(2, rows, columns)


def _solve_grid(bands: FloatArray, right: FloatArray) -> FloatArray:
    """Solve a positive definite system whose lower bands are zero but for 0, 1 and the last."""
    width = len(bands) - 1
    if width <= _WIDEST_BAND:
        return np.asarray(
            solveh_banded(bands, right, lower=True, overwrite_ab=True, check_finite=False)
        )
    offsets = (-width, -1, 0, 1, width)
    diagonals = [bands[abs(offset), : len(right) - abs(offset)] for offset in offsets]
    matrix = sparse.diags_array(diagonals, offsets=offsets, format="csc")
    # A grid this small has too few alike columns for grouping them to pay.
    factors = splu(matrix, permc_spec="MMD_AT_PLUS_A", panel_size=1, relax=1)
    return np.asarray(factors.solve(right))


def wall_edge_map(magnitude: FloatArray, nodes: FloatArray, normals: FloatArray) -> FloatArray:
    """How steeply one frame darkens outwards from a contour that lies near the wall.

    The near wall of a neighbour brightens outwards, so it is no edge here. Brightness is capped
    at the lumen's, which silences fat and jets, and its square root is taken, which moves the
    edge out into the dim blood along the wall.
    """
    lumen = median(sample(magnitude, nodes - LUMEN_DEPTH * normals).tolist())
    relative = np.clip(magnitude / (lumen if lumen > 0 else 1), DARKEST, 1)
    down, right = np.gradient(ndimage.gaussian_filter(2 * np.sqrt(relative), BLUR_SIGMA))
    rows, columns = (np.arange(size)[:, None] for size in magnitude.shape)
    nearest = (((rows - nodes[:, 1]) ** 2)[:, None] + (columns - nodes[:, 0]) ** 2).argmin(axis=2)
    darkening = -(right * normals[:, 0][nearest] + down * normals[:, 1][nearest])
    edge_map: FloatArray = np.maximum(darkening, 0)
    return edge_map
