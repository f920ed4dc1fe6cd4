"""Step 3: shape-constrained reconstruction (Appendix A)."""

import numpy as np
from scipy.spatial.distance import cdist

from pcflow.segmentation.shape_model import ANGLE_COUNT, Resampling, ShapeModel
from pcflow.values import FloatArray, polygons

# In cells.
EROSION_RADIUS = 4.0
SMALLEST_RADIUS = 0.5
_ANGLES = np.linspace(0, 2 * np.pi, ANGLE_COUNT, endpoint=False)


def eroded_centroid(nodes: FloatArray) -> FloatArray:
    """The centre of mass of a contour's mask once a disc has eroded its outlying nodes away.

    The disc's radius is 4 cells, or half the mask's depth if that is less, so that something is
    always left. Cells on the eroded edge count in part, which makes the centre sub-pixel.
    """
    middle = nodes.mean(axis=0)
    half_x, half_y = np.abs(nodes - middle).max(axis=0).astype(int)
    offsets = np.indices((2 * half_x + 1, 2 * half_y + 1)).reshape(2, -1).T - (half_x, half_y)
    rim = _radii_at(np.arctan2(offsets[:, 1], offsets[:, 0]), nodes - middle)
    cells = middle + offsets[np.hypot(*offsets.T) <= rim]
    depths = np.sqrt(cdist(polygons.resample(nodes, len(nodes)), cells, "sqeuclidean").min(axis=0))
    shares = (depths - min(EROSION_RADIUS, depths.max() / 2) + 0.5).clip(0, 1)
    centre: FloatArray = shares @ cells / shares.sum()
    return centre


def radial_distances(nodes: FloatArray, centre: FloatArray) -> FloatArray:
    """The contour's distance from `centre` at the shape model's 80 angles."""
    return np.maximum(_radii_at(_ANGLES, nodes - centre), SMALLEST_RADIUS)


def shape_constrained_reconstruction(
    radii: FloatArray, model: ShapeModel, resampling: Resampling
) -> FloatArray:
    """The whole beat's (frame, angle) radii, rebuilt from their weights: equations 5 and 1."""
    return resampling.to_frames(model.constrain_sampled(resampling.to_model(radii)))


def _radii_at(angles: FloatArray, spokes: FloatArray) -> FloatArray:
    """Interpolates between the nodes in order of angle, so a tangled contour has radii too."""
    x, y = spokes.T
    radii: FloatArray = np.interp(angles, np.arctan2(y, x), np.hypot(x, y), period=2 * np.pi)
    return radii
