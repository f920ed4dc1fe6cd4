import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcflow import Contours, PCFlowError, ShapeModel
from pcflow.segmentation.shape_model import Resampling, shape_profile
from pcflow.simulation import random_case
from pcflow.values import polygons
from Testing.segmentation.phantoms import horseshoe

PHASES = np.arange(40) / 40
ANGLES = np.linspace(0, 2 * np.pi, 80, endpoint=False)


def profile(swell=0.0, oval=0.0, angle=0.0):
    return 1 + swell * np.sin(2 * np.pi * PHASES)[:, None] + oval * np.cos(2 * (ANGLES - angle))


@pytest.fixture(scope="module")
def model():
    return ShapeModel.train([profile(0.1, 0.1), profile(0.0, 0.2), profile(0.2, 0.05)])


def archive(model, **changes):
    with np.load(io.BytesIO(model.to_bytes())) as arrays:
        stream = io.BytesIO()
        np.savez_compressed(stream, **(dict(arrays) | changes))
    return stream.getvalue()


def test_training_finds_the_ways_in_which_shapes_vary(model):
    assert len(model.components) == 3  # swelling, and an oval at two angles
    np.testing.assert_allclose(model.mean, profile(0.1), atol=1e-6)


def test_training_is_the_principal_component_analysis_of_the_turned_profiles():
    profiles = np.random.default_rng(0).uniform(0.5, 1.5, (4, 40, 80))
    rows = np.reshape([np.roll(profiles, turn, axis=-1) for turn in range(0, 80, 5)], (64, -1))
    trained = ShapeModel.train(list(profiles), 12)
    found = trained.components.reshape(len(trained.components), -1)
    expected = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False).Vh[: len(found)]
    np.testing.assert_allclose(trained.mean.ravel(), rows.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(found @ expected.T @ expected, found, atol=1e-6)


def test_a_pair_of_turned_components_is_not_split():
    assert len(ShapeModel.train([profile(0.01, 0.2), profile(0, 0.1)], 1).components) == 2


def test_the_weights_are_the_least_squares_solution_of_equation_5(model):
    shape = np.random.default_rng(0).uniform(0.5, 1.5, (40, 80))
    basis = model.components.reshape(3, -1).T
    expected = np.linalg.lstsq(basis, (shape - model.mean).ravel())[0]
    np.testing.assert_allclose(model.weights(shape), expected, atol=1e-5)


@given(st.floats(1, 40), st.floats(0, 0.3), st.floats(0, np.pi))
def test_known_shapes_pass_at_any_size_and_angle_and_others_do_not(model, size_mm, oval, angle):
    known_mm = size_mm * profile(0.15, oval, angle)
    rippled_mm = known_mm + 0.1 * size_mm * np.cos(5 * ANGLES)
    np.testing.assert_allclose(model.constrain(rippled_mm, PHASES), known_mm, rtol=1e-4)


def test_any_frame_times_and_number_of_rays(model):
    phases = np.sort(np.random.default_rng(0).uniform(0, 0.04, 23) + np.arange(23) / 23) + 0.3
    radii_mm = 12 + np.sin(2 * np.pi * phases)[:, None] + np.cos(np.arange(48) * np.pi / 12)
    np.testing.assert_allclose(model.constrain(radii_mm, phases), radii_mm, atol=0.04)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12, unique=True))
def test_resampling_is_periodic_linear_interpolation(times):
    phases = np.unique(np.round(times, 3) % 1)
    radii = np.random.default_rng(0).random(len(phases))
    sampled = Resampling(phases, 80).to_model(np.tile(radii[:, None], 80))
    np.testing.assert_allclose(sampled[:, 7], np.interp(PHASES, phases, radii, period=1))


def test_a_profile_is_in_millimetres_whatever_the_pixels_and_the_motion():
    walls_mm = polygons.from_polar(50 + 8 * PHASES[:, None] * (1, -1), 14 * profile(0.1, 0.1))
    found = shape_profile(Contours(walls_mm / (2.0, 0.7)), (2.0, 0.7), PHASES)
    np.testing.assert_allclose(found, profile(0.1, 0.1), atol=1e-9)


def test_the_bundled_model_rebuilds_vessels_it_has_not_seen():
    walls_mm = random_case(10_000, "pulmonary").vessels[0].walls_mm(PHASES)
    shape = shape_profile(Contours(walls_mm), (1, 1), PHASES)
    noisy = shape + np.random.default_rng(0).normal(0, 0.1, shape.shape)
    assert np.abs(ShapeModel.bundled().constrain(noisy, PHASES) - shape).mean() < 0.015


def test_what_cannot_be_learned_is_refused():
    with pytest.raises(PCFlowError, match="at least 2"):
        ShapeModel.train([profile(0.1)])
    with pytest.raises(PCFlowError, match="one shape"):
        ShapeModel.train([profile(0.1)] * 2)
    with pytest.raises(PCFlowError, match="1 to 200 components"):
        ShapeModel.train([profile(0.1), profile(0.2)], 0)
    with pytest.raises(PCFlowError, match="round its own centre"):
        shape_profile(Contours(horseshoe()[None]), (1, 1), [0])


def test_a_saved_model_is_the_same_model(model, tmp_path):
    model.save(tmp_path / "lab")
    loaded = ShapeModel.load(tmp_path / "lab")
    np.testing.assert_array_equal(loaded.components, model.components)
    assert loaded.vessel_count == 3
    assert loaded.fingerprint == model.fingerprint != ShapeModel.bundled().fingerprint


def test_a_file_of_format_1_opens():
    loaded = ShapeModel.load(Path(__file__).with_name("shape-model-v1.npz"))
    np.testing.assert_allclose(loaded.constrain(profile(0.3, 0.2), PHASES), profile(0.3), atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2}, "format 2.*Update PCFlow"),
        ({"mean": np.array([{}], dtype=object)}, "not a shape model"),
        ({"mean": np.ones((4, 8))}, "40 phases"),
        ({"mean": np.full((40, 80), np.nan)}, "NaN"),
        ({"components": np.ones((2, 40, 80))}, "orthonormal"),
        ({"components": np.zeros((300, 40, 80))}, "too large"),
    ],
)
def test_a_wrong_archive_is_refused(model, changes, message):
    with pytest.raises(PCFlowError, match=message):
        ShapeModel.from_bytes(archive(model, **changes))


@given(st.data())
def test_a_damaged_file_is_refused_or_unharmed(model, data):
    content = bytearray(model.to_bytes())
    place = data.draw(st.integers(0, 80) | st.integers(-300, -1))
    content[place] ^= data.draw(st.integers(1, 255))
    try:
        loaded = ShapeModel.from_bytes(bytes(content))
    except PCFlowError:
        return
    assert loaded.fingerprint == model.fingerprint


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(PCFlowError, match=r"no shape model file at .*absent"):
        ShapeModel.load(tmp_path / "absent.npz")
