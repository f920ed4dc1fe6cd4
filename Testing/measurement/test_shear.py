import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pcflow import Contours, PCFlowError
from pcflow.measurement.shear import nmse, shear_rate_map, wall_shear, wall_shear_rates
from pcflow.measurement.shear_walls import contour_walls, mask_walls
from Testing.filtering.swirl import PULSE, RADIUS_MM, swirl
from Testing.validation._flow_fields import tube


@given(alpha=st.sampled_from([None, 3, 8, 12]), centre=st.tuples(st.floats(0, 1), st.floats(0, 1)))
def test_poiseuille_and_womersley_wherever_the_grid_falls(alpha, centre):
    case = tube(16, alpha, centre=centre)
    shear = wall_shear(case.scan.velocity[..., None], contour_walls(case.scan, case.contours))
    truth = np.abs(case.wall_shear_per_s)
    assert shear.mean_rate_per_s == pytest.approx(truth.mean(), rel=0.1)
    assert shear.peak_rate_per_s == pytest.approx(truth.max(), rel=0.1)


@pytest.mark.parametrize("order", [1, -1])
def test_swirl_adds_to_the_shear_on_oblong_pixels(order):
    scan, contours, vectors = swirl()
    walls = contour_walls(scan, Contours(contours.points[:, ::order]))
    shear = wall_shear(vectors, walls, viscosity_mpa_s=4, durations=np.eye(len(PULSE))[1])
    expected_per_s = 2 * np.hypot(800, 600) / RADIUS_MM
    assert_allclose(shear.mean_curve_per_s, PULSE * expected_per_s, rtol=0.03)
    assert shear.mean_stress_pa == pytest.approx(0.004 * expected_per_s, rel=0.03)


def test_velocity_across_the_wall_is_not_shear():
    scan, contours, vectors = swirl()
    outward = np.stack([vectors[1, ..., 1], -vectors[1, ..., 0], 0 * vectors[1, ..., 0]], axis=-1)
    assert np.abs(wall_shear_rates(outward, contour_walls(scan, contours)[1])).max() < 2


def test_a_wild_wall_pixel_shows_in_the_wall_velocity_and_ratio():
    case = tube(16, centre=(0, 0))
    velocity, walls = case.scan.velocity.copy(), contour_walls(case.scan, case.contours)
    assert wall_shear(velocity[..., None], walls).wall_to_core_ratio < 1 - (6 / 8) ** 2 + 0.01
    velocity[:, 15, 22] = -160
    shear = wall_shear(velocity[..., None], walls)
    assert (shear.peak_wall_velocity_cm_s, shear.wall_to_core_ratio) == (160, 2)


def test_a_tube_in_a_volume_has_no_wall_at_the_images_edge():
    spacing_mm = (2.0, 1.0, 1.2)
    z, y, _ = np.indices((16, 32, 6)) * np.reshape(spacing_mm, (3, 1, 1, 1))
    profile = np.maximum(1 - ((z - 15.3) ** 2 + (y - 15.6) ** 2) / 12**2, 0)
    vectors = profile[None, ..., None] * [60, 0, 0]
    walls = mask_walls(profile[None] > 0, spacing_mm)
    assert np.abs(walls[0].normals[:, 0]).max() < 1e-3
    assert wall_shear(vectors, walls).mean_rate_per_s == pytest.approx(2 * 600 / 12, rel=0.15)


def test_frames_without_a_wall_are_left_out():
    masks = np.zeros((3, 6, 6), bool)
    masks[0, 2, 2] = masks[2] = True
    walls = mask_walls(masks, (1, 1))
    shear = wall_shear(np.zeros((3, 6, 6, 1)), walls)
    assert np.isnan(shear.mean_curve_per_s).tolist() == [False, True, True]
    assert (shear.mean_rate_per_s, shear.wall_to_core_ratio) == (0, None)
    with pytest.raises(PCFlowError, match="no wall"):
        wall_shear(np.zeros((2, 6, 6, 1)), walls[1:])


@pytest.mark.parametrize(
    ("gradient", "expected_per_s"),
    [
        ([[0, 0, 0], [0, 0, 0], [3, 4, 0]], 50),
        ([[0, 0, 2], [0, 0, 0], [0, 0, 0]], 20),
        ([[0, -5, 0], [5, 0, 0], [0, 0, 0]], 0),
        ([[1, 0, 0], [0, -1, 0], [0, 0, 0]], 20),
    ],
)
def test_shear_rate_of_linear_fields_up_to_the_masks_edge(gradient, expected_per_s):
    spacing_mm = (2.0, 0.5, 1.5)
    xyz_mm = (np.moveaxis(np.indices((5, 6, 7)), 0, -1) * spacing_mm)[..., ::-1]
    mask = np.ones((5, 6, 7), bool)
    mask[:2, :3, :3] = False
    vectors = np.where(mask[..., None], xyz_mm @ np.transpose(gradient), 999)
    rates = shear_rate_map(vectors[None], mask[None], spacing_mm)[0]
    assert_allclose(rates, expected_per_s * mask, atol=1e-3)


def test_nmse_is_a_ratio_of_norms_over_the_mask():
    reference, mask = np.array([[3.0, 0, 4], [9, 9, 9]]), np.array([True, False])
    assert nmse(reference + np.array([0, 1, 0]), reference, mask) == pytest.approx(1 / 5)
    assert nmse(0 * reference, 0 * reference, mask) == 0
