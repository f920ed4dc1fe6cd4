from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.special import erfc
from skimage.draw import polygon2mask
from skimage.morphology import disk
from sklearn.cluster import KMeans

import pcflow
from pcflow.measurement.agreement import dice
from pcflow.segmentation.bidhult import deformation, ordering, reconstruction, snakes, tracking
from pcflow.segmentation.shape_model import shape_profile
from pcflow.values import polygons
from Testing.segmentation.phantoms import disc, horseshoe, phantom

CENTRE = np.array([30.0, 28.0])


def circle(radius, centre=CENTRE):
    return polygons.from_polar(centre, np.full(80, float(radius)))


def bright_disc(radius, centre=CENTRE):
    y, x = np.indices((60, 64))
    return 0.2 + 0.4 * erfc(np.hypot(x - centre[0], y - centre[1]) - radius)


def test_tracking_finds_half_cell_shifts_whatever_the_brightness():
    path = np.array([(0, 0), (1.5, -0.5), (4, -2), (4, -2), (2.5, 1)])
    frames = [gain * bright_disc(10, CENTRE + shift) for gain, shift in enumerate(path, start=1)]
    np.testing.assert_array_equal(tracking.track_rigid_motion(np.array(frames), circle(10)), path)


def test_blank_frames_do_not_move():
    assert not tracking.track_rigid_motion(np.zeros((3, 60, 64)), circle(10)).any()


def test_the_median_velocity_ignores_what_lies_outside_and_a_stray_pixel():
    velocity = np.where(bright_disc(11) > 0.6, 40.0, -90.0)[None]
    velocity[0, 28, 30] = 1000
    walls = circle(10)[None]
    assert ordering.median_velocities(velocity, walls) == 40
    assert ordering.median_velocities(velocity, walls + 500) == 0


@given(st.integers(0, 999))
def test_k_means_is_at_least_as_tight_as_scikit_learns(seed):
    values = np.random.default_rng(seed).gamma(1.0, 20, 30)
    high = ordering.k_means_high_class(values)
    scatter = sum(values[group].var() * group.sum() for group in (high, ~high))
    assert values[high].min() > values[~high].max()
    assert scatter <= KMeans(2, n_init=3, random_state=0).fit(values[:, None]).inertia_ + 1e-6


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("seed_frame", "expected"), [(2, [2, 3, 4, 5, 6, 7, 1, 0]), (6, [3, 4, 2, 5, 6, 7, 1, 0])]
)
def test_fast_frames_go_first_then_later_ones_then_earlier_ones(sign, seed_frame, expected):
    medians = sign * np.array([0, 5, 60, 80, 55, -10, 2, 1.0])
    assert [frame for frame, _ in ordering.processing_order(medians, seed_frame)] == expected


@given(st.lists(st.integers(-150, 150), min_size=1, max_size=20), st.integers(0, 19))
def test_every_frame_is_processed_once_after_its_neighbour(medians, seed_frame):
    order = ordering.processing_order(np.array(medians, float), seed_frame % len(medians))
    frames = [frame for frame, _ in order]
    assert sorted(frames) == list(range(len(medians)))
    for index, (frame, neighbour) in enumerate(order[1:], start=1):
        assert abs(frame - neighbour) == 1
        assert neighbour in frames[:index]


def test_the_detectors_are_second_derivatives_along_their_orientations():
    y, x = np.indices((9, 9))
    edges = deformation.detect_edges((3.0 * x**2 + 2 * x * y + y**2)[None])
    hessian = np.array([[6, 2], [2, 2]])
    directions = polygons.ray_directions(8)[:4]
    np.testing.assert_allclose(edges[0, :, 4, 4], [-d @ hessian @ d for d in directions])


def test_a_normal_between_two_detectors_uses_both_equally():
    normal = np.array([[np.cos(np.pi / 8), np.sin(np.pi / 8)]])
    closest, weights = deformation.closest_orientations(-normal)
    assert set(closest.ravel()) == {0, 1}
    np.testing.assert_allclose(weights, 0.5)


@pytest.mark.parametrize("start", [10, 14])
def test_deformation_reaches_the_edge_from_either_side(start):
    edges = deformation.detect_edges(bright_disc(12)[None])[0]
    nodes = deformation.deform(circle(start), edges, iterations=20)
    np.testing.assert_allclose(np.linalg.norm(nodes - CENTRE, axis=1), 12, atol=0.1)


def test_the_curvature_force_removes_ripple_and_does_not_shrink_a_circle():
    rippled = polygons.from_polar(CENTRE, 10 + np.cos(np.arange(80) * np.pi / 4))
    relaxation = deformation.relaxation_matrix(80, 100)
    nodes = deformation.deform(rippled, np.zeros((4, 60, 64)), 10, relaxation)
    np.testing.assert_allclose(nodes, circle(10), atol=1e-3)


def test_the_eroded_centroid_is_that_of_the_eroded_mask_and_ignores_outliers():
    radii = np.full(80, 12.0)
    radii[:4] = 22
    nodes = polygons.from_polar(CENTRE, radii)
    eroded = ndimage.binary_erosion(polygon2mask((240, 256), 4 * nodes[:, ::-1]), disk(16))
    expected = np.array(ndimage.center_of_mass(eroded))[::-1] / 4
    np.testing.assert_allclose(reconstruction.eroded_centroid(nodes), expected, atol=0.1)
    assert np.linalg.norm(expected - CENTRE) < np.linalg.norm(polygons.centroid(nodes) - CENTRE) / 5


def test_erosion_leaves_something_of_a_small_vessel():
    np.testing.assert_allclose(reconstruction.eroded_centroid(circle(1.5)), CENTRE)


def test_rescaling_multiplies_the_diameter_about_the_centre():
    np.testing.assert_allclose(snakes.rescale(circle(10)[None], 1.1)[0], circle(11))


@pytest.mark.parametrize("method", ["shape-snake", "curvature-snake"])
@pytest.mark.parametrize("frame", [3, 13], ids=["fast", "slow"])
def test_the_drawn_frame_alone_starts_from_the_outline_as_drawn(method, frame):
    scan, truth = phantom(disc())
    centre = polygons.centroid(truth.points[frame])
    oval = pcflow.Outline(centre + (truth.points[frame] - centre) * (1.1, 0.9), frame)
    with mock.patch.object(snakes, "deform", wraps=snakes.deform) as deform:
        pcflow.segment(scan, oval, method=method)
    starts = [call.args[0] for call in deform.call_args_list[-scan.frame_count :]]
    width, height = np.ptp(starts, axis=1).T
    assert np.isclose(width / height, 1.1 / 0.9, rtol=0.005).sum() == 1


def test_a_users_shape_model_limits_the_shapes_that_come_out():
    scan, truth = phantom(disc() * (1.2, 0.8))
    phases = np.arange(10) / 10
    circles = [
        pcflow.Contours(disc() * (1 + swell * np.sin(np.pi * phases)[:, None, None]))
        for swell in (0.05, 0.2)
    ]
    model = pcflow.ShapeModel.train([shape_profile(c, (1, 1), phases) for c in circles])
    seed = pcflow.Outline(truth.points[3], 3)
    walls = pcflow.segment(scan, seed, method="shape-snake", shape_model=model).points
    width, height = np.ptp(walls, axis=1).T
    np.testing.assert_allclose(width, height, rtol=0.01)
    bundled = pcflow.segment(scan, seed, method="shape-snake")
    assert dice(bundled, truth, scan.image_shape).min() > 0.95


@pytest.mark.parametrize("method", ["shape-snake", "curvature-snake"])
def test_an_outline_that_radii_cannot_describe_is_sent_to_gvf(method):
    scan, truth = phantom(horseshoe(), frames=2)
    with pytest.raises(pcflow.PCFlowError, match="gvf"):
        pcflow.segment(scan, pcflow.Outline(truth.points[0], 0), method=method)
