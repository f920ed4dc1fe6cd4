"""A three-component scan of swirling flow, on an oblique slice with oblong pixels."""

import numpy as np
from scipy.spatial.transform import Rotation

import pcflow
from pcflow.values.polygons import from_polar

SPACING_MM = (1.2, 1.5)
RADIUS_MM = 12.0
CENTRE = np.array([20.3, 24.6])
AXES = Rotation.from_euler("xyz", (25, -35, 50), degrees=True).as_matrix()  # rows: x, y, normal
PULSE = np.array([0.3, 1.0, 0.8, 0.5, 0.3, 0.2, 0.2, 0.2])


def swirl(noise_cm_s=0.0, **fields):
    """The scan, its contours and the true vectors. Blood turns from +x towards +y."""
    rows, columns = np.indices((50, 42))
    x = (columns - CENTRE[0]) * SPACING_MM[1] / RADIUS_MM
    y = (rows - CENTRE[1]) * SPACING_MM[0] / RADIUS_MM
    profile = np.maximum(1 - x**2 - y**2, 0)
    shape = np.stack([-60 * y, 60 * x, np.full_like(x, 80)], axis=-1) * profile[..., None]
    truth = np.multiply.outer(PULSE, shape)
    vectors = truth + np.random.default_rng(0).normal(0, noise_cm_s, truth.shape)
    scan = pcflow.Scan(
        magnitude=np.broadcast_to(100 + 200 * (profile > 0), truth.shape[:-1]),
        velocity=vectors[..., 2],
        vectors=vectors,
        spacing_mm=SPACING_MM,
        times_ms=np.arange(len(PULSE)) * 100.0,
        rr_ms=100 * len(PULSE),
        venc_cm_s=120,
        placement=pcflow.Placement((10, -20, 30), tuple(AXES[0]), tuple(AXES[1])),
        **fields,
    )
    circle_mm = from_polar((0, 0), np.full((len(PULSE), 64), RADIUS_MM))
    return scan, pcflow.Contours(CENTRE + circle_mm / SPACING_MM[::-1]), truth
