from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import pcflow
from pcflow.measurement.agreement import dice
from pcflow.segmentation.gvf.cine import largest_circle
from pcflow.segmentation.gvf.field import gradient_vector_flow, wall_edge_map
from pcflow.segmentation.gvf.lumen import isolate_lumen
from pcflow.segmentation.gvf.snake import untangle
from pcflow.values import polygons
from Testing.segmentation.phantoms import box_round, cross, disc, horseshoe, phantom

Y, X = np.indices((48, 56))


@pytest.mark.parametrize("shape", [(9, 12), (12, 9), (66, 70)])
def test_the_field_is_the_steady_state_of_xu_and_princes_diffusion(shape):
    edge_map = ndimage.gaussian_filter(np.random.default_rng(0).random(shape), 1) * 3
    gradient = np.array(np.gradient(edge_map)[::-1])
    strength, field = (gradient**2).sum(axis=0), gradient.copy()
    for _ in range(1500):
        laplacian = np.array([ndimage.laplace(part, mode="nearest") for part in field])
        field += 0.1 * laplacian - strength * (field - gradient)
    np.testing.assert_allclose(gradient_vector_flow(edge_map, 0.1), field, atol=1e-6)


def test_the_field_points_at_an_edge_from_far_away():
    along_x, along_y = gradient_vector_flow(np.exp(-((X - 30.0) ** 2) / 2))
    assert (along_x[:, :29] > 0.01).all()
    assert (along_x[:, 32:] < -0.01).all()
    np.testing.assert_allclose(along_y, 0, atol=1e-9)


def test_the_near_wall_of_a_neighbour_is_no_edge():
    radius = np.hypot(X - 28, Y - 24)
    magnitude = np.where(radius < 10, 1.0, np.where(radius < 14, 0.2, 3.0))
    nodes = polygons.from_polar((28, 24), np.full(40, 10.0))
    edge_map = wall_edge_map(magnitude, nodes, polygons.outward_normals(nodes))
    assert edge_map[np.abs(radius - 10) < 0.5].min() > 0.2
    assert edge_map[radius > 13].max() < 1e-3


def test_the_lumen_is_isolated_from_a_brighter_neighbour_in_the_box():
    ours, neighbour = np.hypot(X - 24, Y - 24) < 9, np.hypot(X - 42, Y - 28) < 7
    lumen = isolate_lumen(0.2 + 0.5 * ours + 2 * neighbour, np.array([(10.0, 10), (38, 38)]))
    assert (lumen[ours] > 0.5).all()
    assert not lumen[~ndimage.binary_dilation(ours, iterations=2)].any()


def test_the_first_contour_is_a_circle_in_millimetres():
    circle = largest_circle(pcflow.Box(30, 10, 10, 40), spacing_xy_mm=np.array([2.0, 1.0]))
    np.testing.assert_allclose(np.linalg.norm((circle - (20, 25)) * (2, 1), axis=1), 15)


@given(st.integers(0, 9999), st.integers(3, 30))
def test_untangling_any_scribble_leaves_one_simple_loop_or_nothing(seed, node_count):
    loop = untangle(np.random.default_rng(seed).uniform(-20, 20, (node_count, 2)))
    assert loop is None or (
        polygons.signed_area(loop) > 0 and not polygons.crosses_itself(loop[None])
    )


def test_untangling_keeps_the_larger_loop_of_a_figure_of_eight():
    loop = untangle(np.array([(0.0, 0), (30, 15), (30, 5), (0, 20)]))
    assert polygons.signed_area(loop) == pytest.approx(20 * 20 / 2, rel=0.03)


@pytest.mark.parametrize(
    "wall_mm", [cross(), cross(30, 6, offset_mm=9), horseshoe()], ids=["cross", "stagger", "arch"]
)
def test_lumens_with_concavities_from_any_seed(wall_mm):
    scan, truth = phantom(wall_mm, spacing_mm=(1.2, 1.5), frames=10, angle=0.3)
    depth = ndimage.distance_transform_edt(truth.coverage(scan).full()[2] > 0.5)
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    seeds = box_round(truth, 2), pcflow.Outline(truth.points[7], 7), pcflow.Point(column, row, 2)
    for seed in seeds:
        contours = pcflow.segment(scan, seed, method="gvf")
        assert dice(contours, truth, scan.image_shape).min() > 0.93, seed
        net_ml = pcflow.measure(scan, contours).net_ml
        assert net_ml == pytest.approx(pcflow.measure(scan, truth).net_ml, rel=0.02)


def test_arms_that_run_on_past_the_seed_stay_cut_there():
    scan, _ = phantom(cross(reach_mm=70))
    _, within = phantom(cross(reach_mm=25))
    for seed in (box_round(within, 3, slack=0), pcflow.Outline(within.points[12], 12)):
        contours = pcflow.segment(scan, seed, method="gvf")
        assert dice(contours, within, scan.image_shape).min() > 0.9


def test_a_box_round_nothing_is_refused():
    scan, truth = phantom(disc(), frames=4, snr=np.inf)
    blank = replace(scan, magnitude=np.ones_like(scan.magnitude))
    with pytest.raises(pcflow.PCFlowError, match="Nothing in the box"):
        pcflow.segment(blank, box_round(truth, 1), method="gvf")
