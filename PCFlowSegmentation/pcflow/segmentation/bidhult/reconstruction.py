"""Step 3: shape-constrained reconstruction (Appendix A)."""

import numpy as np
from scipy.spatial.distance import cdist

from pcflow.segmentation.shape_model import ANGLE_COUNT, Resampling, ShapeModel
from pcflow.values import FloatArray

# In cells.
EROSION_RADIUS = 4.0
SMALLEST_RADIUS = 0.5


def eroded_centroid(nodes: FloatArray) -> FloatArray:
    """The centre of mass of a contour's mask once a disc has eroded its outlying nodes away.

    The disc's radius is 4 cells, or half the mask's depth if that is less, so that something is
    always left. Cells on the eroded edge count in part, which makes the centre sub-pixel.
    """
    middle = nodes.mean(axis=0)
    half_x, half_y = np.abs(nodes - middle).max(axis=0).astype(int)
    x, y = np.meshgrid(np.arange(-half_x, half_x + 1), np.arange(-half_y, half_y + 1))
    cells = middle + np.column_stack([x.ravel(), y.ravel()])
    squares = cdist(cells, nodes, "sqeuclidean")
    nearest = squares.argmin(axis=1)
    inside = x.ravel() ** 2 + y.ravel() ** 2 <= ((nodes - middle) ** 2).sum(axis=1)[nearest]
    depths = np.sqrt(squares[np.arange(len(cells)), nearest]) * inside
    shares = (depths - min(EROSION_RADIUS, depths.max() / 2) + 0.5).clip(0, 1) * inside
    centre: FloatArray = shares @ cells / shares.sum()
    return centre


def radial_distances(nodes: FloatArray, centre: FloatArray) -> FloatArray:
    """The contour's distance from `centre` at the shape model's 80 angles."""
    x, y = (nodes - centre).T
    angles = np.linspace(0, 2 * np.pi, ANGLE_COUNT, endpoint=False)
    radii: FloatArray = np.interp(angles, np.arctan2(y, x), np.hypot(x, y), period=2 * np.pi)
    return np.maximum(radii, SMALLEST_RADIUS)


def shape_constrained_reconstruction(
    radii: FloatArray, model: ShapeModel, resampling: Resampling
) -> FloatArray:
    """The whole beat's (frame, angle) radii, rebuilt from their weights: equations 5 and 1."""
    return resampling.to_frames(model.constrain_sampled(resampling.to_model(radii)))
