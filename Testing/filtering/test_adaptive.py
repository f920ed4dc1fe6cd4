import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from pcflow import filter_velocity
from pcflow.filtering.field import Field
from pcflow.filtering.local_fit import predict
from pcflow.filtering.noise import noise_level
from pcflow.measurement.shear import nmse
from Testing.shared_data import REAL_CINE_CLICKS
from Testing.validation._flow_fields import cfd_slices, vortex_slice, with_wall_noise


@pytest.mark.parametrize("space", [(70, 20), (7, 30, 9)])
def test_a_prediction_is_weighted_least_squares_without_the_pixel(space):
    rng = np.random.default_rng(0)
    values, weights = rng.random((2, *space), np.float32)
    predictions, _ = predict(values[None, None], weights[None], 2.0, degree=2)
    pixel = np.array(space) // 2  # where two tiles meet
    steps = np.argwhere(weights >= 0) - pixel
    near = (np.abs(steps).max(axis=1) <= 6) & steps.any(axis=1)
    linear = np.column_stack([np.ones(len(steps)), steps])[near]
    terms = (linear[:, :, None] * linear[:, None]).reshape(len(linear), -1)
    roots = np.sqrt(weights.ravel() * np.exp(-(steps**2).sum(axis=1) / 8))[near]
    expected = np.linalg.lstsq(terms * roots[:, None], values.ravel()[near] * roots)[0][0]
    assert predictions[0, 0, *pixel] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("components", [1, 3])
@pytest.mark.parametrize("space", [(60, 60), (20, 20, 20)])
def test_noise_level_reads_white_noise_on_a_steep_parabola(space, components):
    noise = np.random.default_rng(0).normal(0, 2, (components, 1, *space))
    field = Field(noise + np.arange(space[-1]) ** 2, np.ones((1, *space), bool))
    assert noise_level(field).mean() == pytest.approx(2, rel=0.15)


def errors(slices, level, scale_signal, method):
    rng = np.random.default_rng(0)
    results = (
        filter_velocity(with_wall_noise(f, level, rng, scale_signal), mask=f.mask, method=method)
        for f in slices
    )
    return np.mean([nmse(r, f.vectors, f.mask) for r, f in zip(results, slices, strict=True)])


@pytest.mark.parametrize("kind", ["vortices", "through-plane", "cfd"])
def test_it_beats_the_papers_filters(kind, request):
    slices = [vortex_slice(seed) for seed in range(30, 36)]
    if kind == "through-plane":
        slices = [field.through_plane() for field in slices]
    elif kind == "cfd":
        slices = cfd_slices(request.getfixturevalue("data_folder"), first=3, step=20)
    assert errors(slices, 0, True, "adaptive") < 0.01
    assert errors(slices, 0.3, False, "adaptive") < errors(slices, 0.3, False, "favmf") / 2
    assert errors(slices, 0.3, True, "adaptive") < errors(slices, 0.3, True, "gaussian")


def test_it_improves_the_simulated_volume(data_folder):
    scan = np.load(data_folder / "cfd-vessel" / "noisy.npz")
    truth = np.load(data_folder / "cfd-vessel" / "truth.npz")["velocity_cm_s"][::2, ::2, ::2]
    before, mask = scan["velocity_cm_s"], scan["mask"]
    after = filter_velocity(before, magnitude=scan["magnitude"], mask=mask, spatial_dims=3)
    assert nmse(after, truth, mask) < 0.95 * nmse(before, truth, mask)


@pytest.mark.parametrize("noise_cm_s", [0, 4])
@pytest.mark.parametrize("radius_pixels", [2, 3, 5])
def test_a_narrow_jet_keeps_its_peak(radius_pixels, noise_cm_s):
    r = np.hypot(*np.indices((40, 40)) - 20)
    jet = 300 * np.exp(-((r / radius_pixels) ** 4))
    noisy = jet + np.random.default_rng(0).normal(0, noise_cm_s, jet.shape)
    assert filter_velocity(noisy[..., None], mask=r < 15).max() == pytest.approx(300, rel=0.04)


@pytest.mark.parametrize("components", [slice(3), slice(2, 3)])
def test_wild_wall_pixels_go_and_their_neighbours_stay(components):
    field, rng = vortex_slice(4), np.random.default_rng(0)
    truth = field.vectors[..., components]
    wall = field.mask & ~ndimage.binary_erosion(field.mask, iterations=2)
    wild = wall & (rng.random(wall.shape) < 0.2)
    noisy = np.where(wild[..., None], rng.uniform(-150, 150, truth.shape), truth)
    result = filter_velocity(noisy, mask=field.mask)
    assert nmse(result, truth, field.mask) < nmse(noisy, truth, field.mask) / 10
    assert_allclose(result[field.core], truth[field.core], atol=0.5)


def test_net_flow_and_circulation_survive():
    field, rng = vortex_slice(5), np.random.default_rng(0)
    noisy = np.array([with_wall_noise(field, 0.3, rng, scale_signal=False) for _ in range(8)])
    mean = filter_velocity(noisy, mask=field.mask).mean(axis=0)[field.mask]
    truth = field.vectors[field.mask]
    assert mean[:, 2].sum() == pytest.approx(truth[:, 2].sum(), rel=0.02)
    assert (mean * truth)[:, :2].sum() == pytest.approx((truth[:, :2] ** 2).sum(), rel=0.05)


@pytest.mark.parametrize(("name", "radius"), [("AAo", 9), ("DAo", 7)])
def test_the_real_cine_is_smoothed_and_keeps_its_flow(real_cine, name, radius):
    y, x = np.indices(real_cine.image_shape)
    mask = np.hypot(x - REAL_CINE_CLICKS[name][0], y - REAL_CINE_CLICKS[name][1]) < radius
    before = real_cine.velocity
    after = filter_velocity(before[..., None], magnitude=real_cine.magnitude, mask=mask)[..., 0]
    assert after[:, mask].sum() == pytest.approx(before[:, mask].sum(), rel=0.02)
    # Diastolic flow hardly changes from frame to frame, so what does change is noise.
    flicker_before, flicker_after = (np.diff(v[16:, mask], axis=0).var() for v in (before, after))
    assert flicker_after < flicker_before / 2


def test_smoothing_a_noisy_peak_adds_and_removes_no_flow():
    radius = np.hypot(*np.indices((20, 20)) - 9.5)
    mask = radius < 7
    noise = np.random.default_rng(0).normal(0, 8, (30, 20, 20))
    before = 60 * np.exp(-((radius / 3.5) ** 2)) + noise
    after = filter_velocity(before[..., None], mask=mask)[..., 0]
    change = (after - before)[:, mask].sum(axis=1) / before[:, mask].sum(axis=1)
    assert np.sqrt(np.mean(change**2)) < 0.015
