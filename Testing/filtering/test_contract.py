"""What holds for every filter."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pcflow import PCFlowError, filter_velocity
from pcflow.filtering import METHODS, filter_with_membership
from Testing.validation._flow_fields import vortex_slice, with_wall_noise

every_method = pytest.mark.parametrize("method", METHODS)
FIELD = vortex_slice(1)
NOISY = with_wall_noise(FIELD, 0.3, np.random.default_rng(0))


@every_method
@given(
    shape=st.lists(st.integers(1, 9), min_size=3, max_size=4),
    dims=st.sampled_from([2, 3]),
    components=st.sampled_from([1, 3]),
    density=st.floats(0, 1),
    scale=st.sampled_from([0, 1e-30, 1, 1e30]),
    brightness=st.sampled_from([None, 0, 500]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_any_field_gives_bounded_values_and_changes_only_the_mask(
    method, shape, dims, components, density, scale, brightness, dtype
):
    rng = np.random.default_rng(0)
    vectors = (rng.uniform(-1, 1, (*shape, components)) * scale).astype(dtype)
    vectors.flags.writeable = False
    mask = rng.random(shape) < density
    mask.flat[0] = True
    magnitude = None if brightness is None else brightness * rng.random(shape)
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        result = filter_with_membership(
            vectors, magnitude=magnitude, mask=mask, method=method, spatial_dims=dims
        )
    assert (result.vectors.shape, result.vectors.dtype) == (vectors.shape, dtype)
    assert np.abs(result.vectors).max() <= 2 * scale
    assert_array_equal(result.vectors[~mask], vectors[~mask])
    assert ((result.membership >= -1e-6) & (result.membership <= mask + 1e-6)).all()


@every_method
def test_units_do_not_matter(method):
    in_cm_s = filter_velocity(NOISY, mask=FIELD.mask, method=method)
    in_m_s = filter_velocity(NOISY / 100, mask=FIELD.mask, method=method)
    assert_allclose(in_m_s * 100, in_cm_s, atol=0.05)


@every_method
def test_what_lies_outside_the_mask_is_not_used(method):
    lung = np.where(FIELD.mask[..., None], NOISY, 1e4)
    first, second = (filter_velocity(v, mask=FIELD.mask, method=method) for v in (NOISY, lung))
    assert_array_equal(first[FIELD.mask], second[FIELD.mask])


@every_method
def test_each_frame_is_filtered_alone_under_its_own_mask(method):
    frames = np.stack([NOISY, NOISY, 0.1 * np.roll(NOISY, 3, axis=0)])
    masks = np.stack([FIELD.mask, np.zeros_like(FIELD.mask), np.roll(FIELD.mask, 3, axis=0)])
    result = filter_velocity(frames[[0, 2, 1]], mask=masks[[0, 2, 1]], method=method)[[0, 2, 1]]
    assert_array_equal(result[1], NOISY)
    for frame in (0, 2):
        alone = filter_velocity(frames[frame], mask=masks[frame], method=method)
        assert_allclose(result[frame], alone, atol=0.05)


def test_one_mask_and_magnitude_serve_all_frames_of_any_layout():
    frames = np.asfortranarray(np.broadcast_to(NOISY.round().astype(np.int16), (2, 2, 72, 72, 3)))
    options = {"mask": FIELD.mask.astype(np.uint8) * 255, "magnitude": FIELD.mask * 90 + 10}
    result = filter_velocity(frames, **options)
    assert_allclose(result[1, 1], filter_velocity(NOISY.round(), **options), atol=0.05)


def test_dilation_widens_each_frame_in_space_only():
    mask = np.zeros((2, 9, 9), bool)
    mask[0, 4, 4] = True
    widened = filter_with_membership(np.ones((2, 9, 9, 1)), mask=mask, dilate_pixels=2).mask
    assert widened.sum(axis=(1, 2)).tolist() == [13, 0]
    assert mask.sum() == 1


def test_progress_rises_to_the_number_of_frames():
    reports = []
    filter_velocity(
        np.ones((3, 12, 50, 50, 1)), spatial_dims=3, progress=lambda *pair: reports.append(pair)
    )
    assert reports == [(1, 3), (2, 3), (3, 3)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mask": np.zeros((72, 72))}, "mask is empty"),
        ({"mask": np.ones((72, 71))}, r"mask has shape \(72, 71\)"),
        ({"magnitude": np.ones((2, 72, 72))}, "magnitude has shape"),
        ({"magnitude": np.full((72, 72), np.nan)}, "magnitude holds NaN"),
        ({"vectors": np.where(FIELD.mask[..., None], NOISY, np.inf)}, r"index \(0, 0, 0\)"),
        ({"vectors": NOISY[..., 0]}, r"velocity\[\.\.\., None\]"),
        ({"vectors": NOISY[..., :2]}, "1 or 3 components"),
        ({"vectors": NOISY[:0]}, "must have shape"),
        ({"vectors": NOISY * 1j}, "real numbers"),
        ({"vectors": [[1], [1, 2]]}, "equally long"),
        ({"spatial_dims": 3}, "slice, row, column"),
        ({"spatial_dims": 4}, "2 for slices"),
        ({"method": "median"}, "adaptive, favmf"),
        ({"window": 4}, "3, 5, 7"),
        ({"norm": 0.5}, "1 or more"),
        ({"norm": np.nan}, "1 or more"),
        ({"dilate_pixels": -1}, "0 to 20"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(PCFlowError, match=message):
        filter_velocity(**{"vectors": NOISY, **changes})
