import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path
from scipy.spatial.transform import Rotation

import pcflow
from pcflow.values import pixel_coverage, polygons

SQUARE = np.array([[1.0, 1.0], [4.0, 1.0], [4.0, 3.0], [1.0, 3.0]])
HORSESHOE = np.array([[1, 1], [9, 1], [9, 9], [7, 9], [7, 3], [3, 3], [3, 9], [1, 9]]) + 0.3


@st.composite
def stars(draw, reach=30):
    rng = np.random.default_rng(draw(st.integers(0, 2**31)))
    radii = rng.uniform(0.3, 9, draw(st.integers(3, 40)))
    polygon = polygons.from_polar(rng.uniform(15 - reach / 2, 15 + reach / 2, 2), radii)
    return polygon[:: draw(st.sampled_from([1, -1]))]


def sampled_coverage(polygon, shape, per_pixel=24):
    ys, xs = ((np.arange(n * per_pixel) + 0.5) / per_pixel - 0.5 for n in shape)
    inside = Path(polygon).contains_points(np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2))
    return inside.reshape(shape[0], per_pixel, shape[1], per_pixel).mean(axis=(1, 3))


@given(stars(reach=8))
def test_shares_add_up_to_the_area(polygon):
    shares = pixel_coverage(polygon[None], (31, 31)).full()
    assert shares.sum() == pytest.approx(abs(polygons.signed_area(polygon)), abs=1e-9)


@given(stars(reach=40))
def test_shares_match_point_sampling_even_off_the_edge(polygon):
    shares = pixel_coverage(polygon[None], (22, 26)).full()[0]
    assert np.abs(shares - sampled_coverage(polygon, (22, 26), 12)).max() < 0.09


def test_shares_of_a_shape_that_is_not_a_star():
    shares = pixel_coverage(HORSESHOE[None], (12, 12)).full()[0]
    assert np.abs(shares - sampled_coverage(HORSESHOE, (12, 12), 20)).max() < 1e-9


def test_corners_at_pixel_centres_cover_halves_and_quarters():
    shares = pixel_coverage(SQUARE[None], (5, 6)).full()[0]
    assert shares[1:4, 1:5].tolist() == np.outer([0.5, 1, 0.5], [0.5, 1, 1, 0.5]).tolist()


def test_area_centroid_and_normals_of_a_rectangle():
    assert polygons.signed_area(SQUARE) == 6
    assert polygons.centroid(SQUARE[::-1]) == pytest.approx([2.5, 2])
    for polygon in (SQUARE, SQUARE[::-1]):
        assert np.all(((polygon - (2.5, 2)) * polygons.outward_normals(polygon)).sum(-1) > 0)


@given(st.integers(0, 2**31), st.integers(3, 60))
def test_polar_form_round_trips(seed, count):
    radii = np.random.default_rng(seed).uniform(1, 9, count)
    assert polygons.to_polar(polygons.from_polar((3, 4), radii), (3, 4), count) == pytest.approx(
        radii
    )


def test_resampled_radii_follow_the_same_curve():
    def radii(count):
        return 5 + np.cos(3 * np.linspace(0, 2 * np.pi, count, endpoint=False) + 1)

    assert polygons.resample_radii(radii(16), 50) == pytest.approx(radii(50))


def test_resampled_nodes_are_even_along_the_outline():
    nodes = polygons.resample(SQUARE, 10)
    assert np.abs(np.diff(nodes, axis=0)).sum(axis=1) == pytest.approx(1)


@given(stars(), st.floats(0, 30), st.floats(0, 30))
def test_containment_agrees_with_matplotlib(polygon, x, y):
    assert polygons.contains(polygon, (x, y)) == Path(polygon).contains_point((x, y))


@given(stars())
def test_stars_are_simple(polygon):
    assert not polygons.crosses_itself(polygon[None])[0]


@pytest.mark.parametrize(
    ("polygon", "crosses"),
    [
        (HORSESHOE, False),
        (np.vstack([HORSESHOE, HORSESHOE[:1]]), False),
        (polygons.resample(HORSESHOE, 88), False),
        (SQUARE[[0, 2, 1, 3]], True),
        (np.array([[0, 0], [1, 1], [3, 3], [3, -1], [1, 1], [0, 2.0]]), True),
        (polygons.ray_directions(5)[[0, 2, 4, 1, 3]], True),
    ],
)
def test_self_crossing(polygon, crosses):
    assert polygons.crosses_itself(polygon[None])[0] == crosses


@given(st.integers(0, 2**31))
def test_pixels_map_to_the_patient_as_dicom_defines(seed):
    rng = np.random.default_rng(seed)
    across, down, _ = Rotation.from_rotvec(rng.normal(size=3)).as_matrix()
    origin = rng.uniform(-100, 100, 3)
    scan = pcflow.Scan(
        magnitude=np.ones((2, 3, 3)),
        velocity=np.zeros((2, 3, 3)),
        spacing_mm=(2.0, 0.5),
        times_ms=[0, 400],
        rr_ms=800,
        venc_cm_s=100,
        placement=pcflow.Placement(origin, across, down),
    )
    patient_mm = origin + 7 * 0.5 * across + 3 * 2.0 * down
    assert scan.to_patient((7, 3)) == pytest.approx(patient_mm)
    assert scan.to_pixels(patient_mm) == pytest.approx([7, 3])
