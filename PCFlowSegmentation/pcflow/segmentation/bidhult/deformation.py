"""Step 2: active contour deformation, guided by edges in the magnitude (Appendix B)."""

import numpy as np
from scipy import ndimage
from scipy.linalg import circulant

from pcflow.values import FloatArray, IntArray, polygons
from pcflow.values.algebra import matmul

SMOOTHING_KERNEL = (0.25, 0.5, 0.25)
# The (x, y) step between the taps of [-1 2 -1], at 0, 45, 90 and 135 degrees.
ORIENTATIONS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1)])
_TAP_DISTANCES = np.linalg.norm(ORIENTATIONS, axis=1)
# Cells moved in one iteration by a response as large as the lumen's brightness, and at most.
GAIN = 2.0
MAX_STEP = 0.5


def detect_edges(magnitude: FloatArray) -> FloatArray:
    """The four oriented [-1 2 -1] detectors on smoothed frames: (frame, orientation, row, column).

    Being second derivatives, they are positive just inside a bright vessel, zero on its edge and
    negative just outside: a force along the outward normal, towards the edge.
    """
    smooth = ndimage.correlate1d(magnitude, SMOOTHING_KERNEL, axis=1, mode="nearest")
    smooth = ndimage.correlate1d(smooth, SMOOTHING_KERNEL, axis=2, mode="nearest")
    padded = np.pad(smooth, ((0, 0), (1, 1), (1, 1)), mode="edge")
    rows, columns = smooth.shape[1:]

    def neighbour(x: int, y: int) -> FloatArray:
        return padded[:, 1 + y : 1 + y + rows, 1 + x : 1 + x + columns]

    responses = [2 * smooth - neighbour(x, y) - neighbour(-x, -y) for x, y in ORIENTATIONS]
    per_square_cell: FloatArray = np.stack(responses, axis=1) / _TAP_DISTANCES[:, None, None] ** 2
    return per_square_cell


def closest_orientations(normals: FloatArray) -> tuple[IntArray, FloatArray]:
    """The two detectors with the largest scalar product with each normal, and their weights.

    Both are (2, node). A weight falls to 0 at 45 degrees, where its detector gives way to another.
    """
    products = np.abs(ORIENTATIONS / _TAP_DISTANCES[:, None] @ normals.T)
    closest = np.argsort(products, axis=0)[-2:]
    weights = np.maximum(np.take_along_axis(products, closest, axis=0) - np.sqrt(0.5), 1e-12)
    return closest, weights / weights.sum(axis=0)


def external_force(
    edges: FloatArray, nodes: FloatArray, orientations: IntArray, weights: FloatArray
) -> FloatArray:
    """f(u) of equation 7, along each node's outward normal, from one frame's `detect_edges`."""
    coordinates, responses = np.empty((3, *weights.shape)), np.empty(weights.shape)
    coordinates[0], coordinates[1], coordinates[2] = orientations, nodes[:, 1], nodes[:, 0]
    ndimage.map_coordinates(edges, coordinates, responses, order=1, mode="nearest")
    force: FloatArray = weights[0] * responses[0] + weights[1] * responses[1]
    return force


def stiffness_matrix(node_count: int) -> FloatArray:
    """K of equation 7 for the curvature force, which evens out curvature along the contour.

    Its nodes' fourth difference is combined with the second so that a circle feels no force:
    otherwise the force would shrink the contour wherever edges are weak.
    """
    second_difference = np.zeros(node_count)
    second_difference[[-1, 0, 1]] = 1, -2, 1
    bending = circulant(second_difference)
    of_a_circle = 2 * np.cos(2 * np.pi / node_count) - 2
    stiffness: FloatArray = matmul(bending, bending) - of_a_circle * bending
    return stiffness


def relaxation_matrix(node_count: int, stiffness: float) -> FloatArray:
    """The inverse of I + K, which applies the curvature force as one stable, implicit step."""
    return np.linalg.inv(np.eye(node_count) + stiffness * stiffness_matrix(node_count))


def deform(
    nodes: FloatArray, edges: FloatArray, iterations: int, relaxation: FloatArray | None = None
) -> FloatArray:
    """Iterate equation 7, K u + f(u) = 0, towards a minimum of equation 6.

    `edges` is one frame's `detect_edges` over the lumen's brightness. Without a
    `relaxation_matrix` the internal force is zero.
    """
    # With no internal force the contour roughens, so the normals stay those of the smooth start.
    normals = polygons.outward_normals(nodes)
    detectors = closest_orientations(normals)
    for _ in range(iterations):
        steps = (GAIN * external_force(edges, nodes, *detectors)).clip(-MAX_STEP, MAX_STEP)
        nodes = nodes + steps[:, None] * normals
        if relaxation is not None:
            nodes = relaxation @ nodes
    return nodes
