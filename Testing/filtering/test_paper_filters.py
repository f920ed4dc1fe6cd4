"""The paper's steps, against its equations written out the slow way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, optimize
from scipy.spatial.distance import cdist

from pcflow import filter_velocity
from pcflow.filtering import favmf as paper
from pcflow.filtering import filter_with_membership
from pcflow.filtering.field import Field, windows
from pcflow.filtering.vmf import vector_median
from pcflow.measurement.shear import nmse
from Testing.validation._flow_fields import vortex_slice, with_wall_noise


@pytest.mark.parametrize(
    ("space", "window", "norm"),
    [((8, 9), 3, 2), ((8, 9), 5, 1), ((8, 9), 3, 3.5), ((8, 9), 3, np.inf), ((4, 5, 6), 3, 2)],
)
def test_vmf_picks_the_vector_nearest_to_all_others_in_the_mask(space, window, norm):
    rng = np.random.default_rng(0)
    vectors, mask = rng.normal(size=(*space, 3)), rng.random(space) < 0.8
    result = filter_velocity(
        vectors, mask=mask, method="vmf", window=window, norm=norm, spatial_dims=len(space)
    )
    for pixel in np.argwhere(mask):
        box = tuple(slice(max(i - window // 2, 0), i + window // 2 + 1) for i in pixel)
        candidates = vectors[box][mask[box]]
        sums = cdist(candidates, candidates, "minkowski", p=norm).sum(axis=1)
        (chosen,) = np.flatnonzero((candidates == result[*pixel]).all(axis=1))
        assert sums[chosen] == pytest.approx(sums.min(), rel=1e-5)


def test_vmf_of_one_component_is_the_median():
    image = np.random.default_rng(0).normal(size=(12, 12))
    result = filter_velocity(image[..., None], method="vmf")[..., 0]
    assert_array_equal(result[1:-1, 1:-1], ndimage.median_filter(image, 3)[1:-1, 1:-1])


def test_features_of_one_reversed_vector():
    vectors = np.zeros((3, 1, 3, 3))
    vectors[0] = 1
    vectors[0, 0, 1, 1] = -2
    (batch,) = windows(Field(vectors, np.ones((1, 3, 3), bool)), 3)
    assert paper.distance_from_vector_median(batch, vector_median(batch, 2), 2)[4] == 3
    assert paper.vector_direction_homogeneity(batch)[4] == pytest.approx(-7 / 9)
    assert paper.vector_field_standard_deviation(batch)[4] == pytest.approx((2 + 6 / 9) / 3**0.5)


def test_fuzzy_c_means_minimises_equation_13():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(0.2, 0.1, (70, 2)), rng.normal(0.7, 0.15, (30, 2))])

    def cost(centroids):  # equation 13 with equation 15 put in
        return (1 / (1 / cdist(points, centroids.reshape(2, 2), "sqeuclidean")).sum(axis=1)).sum()

    best = optimize.minimize(cost, [0, 0, 1, 1]).x.reshape(2, 2)
    assert_allclose(paper.fuzzy_c_means(points.T, 1.0 * (points[:, 0] < 0.3)), best, atol=2e-3)


@pytest.mark.parametrize("flow_count", [10, 90])
def test_the_rules_and_not_the_size_pick_the_flow_cluster(flow_count):
    is_flow = np.arange(100) < flow_count
    features = np.where(is_flow, [[0.01], [0.95], [0.02], [0.9]], [[0.8], [0.1], [0.6], [0.1]])
    assert_allclose(paper.flow_membership(features), is_flow, atol=0.01)


def test_favmf_is_equation_2_and_beats_vmf():
    field = vortex_slice(2)
    noisy = with_wall_noise(field, 0.3, np.random.default_rng(0))
    result = filter_with_membership(noisy, mask=field.mask, method="favmf")
    medians = filter_velocity(noisy, mask=field.mask, method="vmf")
    alpha = result.membership[..., None]
    assert_allclose(result.vectors, alpha * noisy + (1 - alpha) * medians, atol=1e-4)
    assert result.membership[field.core].mean() > 0.95
    assert result.membership[field.mask & ~field.core].mean() < 0.5
    for region, share in ((field.mask, 1), (field.core, 1 / 3)):
        ours, theirs = (nmse(v, field.vectors, region) for v in (result.vectors, medians))
        assert ours < share * theirs


def test_favmf_trusts_dim_pixels_less():
    vectors = np.random.default_rng(0).normal(30, 10, (30, 30, 3))
    dim = np.indices((30, 30))[1] < 15
    alpha = filter_with_membership(vectors, magnitude=1 - 0.9 * dim, method="favmf").membership
    assert alpha[dim].mean() < alpha[~dim].mean() - 0.1


@pytest.mark.parametrize("jet", [False, True])
def test_favmf_leaves_a_clean_field(jet):
    field = vortex_slice(3, jet)
    result = filter_velocity(field.vectors, mask=field.mask, method="favmf")
    assert nmse(result, field.vectors, field.mask) < 0.003


def test_gaussian_is_the_papers_kernel_and_keeps_a_constant_at_the_wall():
    image = np.random.default_rng(0).normal(size=(20, 20))
    bell = np.exp(-(np.arange(-7, 8) ** 2) / (2 * 1.5**2))
    expected = bell @ image[3:18, 2:17] @ bell / bell.sum() ** 2
    assert filter_velocity(image[..., None], method="gaussian")[10, 9, 0] == pytest.approx(expected)
    mask = image > 0
    assert_allclose(filter_velocity(7.0 * mask[..., None], mask=mask, method="gaussian")[mask], 7)


def test_walker_removes_only_the_component_that_scatters():
    vectors = np.full((9, 9, 3), 10.0)
    vectors[4, 4, 0] = -90
    expected = np.full((9, 9, 3), 10.0)
    expected[3:6, 3:6, 0] = 0
    assert_array_equal(filter_velocity(vectors, method="walker"), expected)
