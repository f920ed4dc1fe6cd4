from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import pcflow
from pcflow.simulation import Waveform, chest_case, random_case, simulate, tube_case
from pcflow.values.noise import noise_level


def tube(**changes):
    """Blood and water equally bright and no wall, so that partial volume biases nothing."""
    case = tube_case(70)
    vessel = replace(
        case.vessels[0], signal=0.45, slow_signal=1, patchiness=0, wall_mm=0, wall_signal=0.45
    )
    vessel = replace(vessel, bluntness=changes.pop("bluntness", 2))
    return replace(case, **{"vessels": (vessel,), "frame_count": 20, "snr": np.inf} | changes)


def test_the_image_carries_the_flow_that_was_asked_for():
    simulation = simulate(tube(spacing_mm=(1.0, 1.4)))
    truth = simulation.truth["Tube"]
    flow = pcflow.measure(simulation.scan, truth.contours)
    assert truth.net_ml == pytest.approx(70)
    assert flow.curve_ml_s == pytest.approx(truth.curve_ml_s, rel=0.01, abs=0.1)
    assert flow.area_mm2 == pytest.approx(np.pi * 13**2, rel=1e-3)


def test_a_parabolic_peak_is_twice_the_mean():
    simulation = simulate(tube())
    truth = simulation.truth["Tube"]
    mean_cm_s = truth.curve_ml_s.max() / (np.pi * 1.3**2)
    assert truth.peak_velocity_cm_s == pytest.approx(2 * mean_cm_s, rel=0.01)
    assert simulation.scan.velocity[:, 40:60, 50:70].max() == pytest.approx(2 * mean_cm_s, rel=0.02)


def test_velocity_over_the_venc_wraps():
    fast, slow = (simulate(tube(venc_cm_s=venc)).scan.velocity[4, 50, 60] for venc in (300, 80))
    assert fast > 80
    assert slow == pytest.approx(fast - 160, abs=1)


@pytest.mark.parametrize("interpolation", [1, 2])
def test_velocity_noise_follows_the_textbook(interpolation):
    case = tube(snr=40, offset_cm_s=3, interpolation=interpolation)
    scan = simulate(replace(case, body=replace(case.body, coil_gain=1))).scan
    water = scan.velocity[:, 35:65, 20:40]
    assert water.mean() == pytest.approx(3, abs=0.2)
    assert water.std() == pytest.approx(np.sqrt(2) / np.pi * 150 / (0.45 * 40), rel=0.05)
    estimate_cm_s = noise_level(scan) / scan.magnitude[:, 35:65, 20:40].mean() * 150 / np.pi
    assert estimate_cm_s == pytest.approx(water.std(), rel=0.1)


def test_phase_in_air_is_uniformly_random():
    air = simulate(tube(snr=40)).scan.velocity[:, :4, :10]
    assert air.std() == pytest.approx(150 / np.sqrt(3), rel=0.08)


@pytest.mark.parametrize("share", [0.05, 0.3, 0.6])
def test_a_leaking_valve_returns_its_share(share):
    flow = Waveform(forward_ml=90, regurgitation=share).flow_ml_s(np.arange(4000) / 4000, 1000)
    assert np.maximum(flow, 0).mean() == pytest.approx(90, rel=1e-3)
    assert np.minimum(flow, 0).mean() == pytest.approx(-90 * share, rel=1e-2)


def test_a_neighbour_comes_as_close_as_asked():
    vessel, other = random_case(3).vessels[:2]
    other = replace(other, centre_mm=vessel.centre_mm).beside([vessel], 1.0, 1.5)
    phases = np.arange(24) / 24
    pairs = zip(vessel.walls_mm(phases, 400), other.walls_mm(phases, 400), strict=True)
    assert min(cdist(*pair).min() for pair in pairs) == pytest.approx(1.5, abs=0.3)


def test_a_chest_conserves_flow_and_repeats_from_its_seed():
    case = replace(chest_case(1, qp_qs=2), spacing_mm=(2.5, 2.5), interpolation=1, frame_count=6)
    first, again = simulate(case), simulate(case)
    net_ml = {name: truth.net_ml for name, truth in first.truth.items()}
    assert net_ml["DAo"] + net_ml["SVC"] == pytest.approx(net_ml["AAo"])
    assert net_ml["MPA"] == pytest.approx(2 * net_ml["AAo"])
    assert np.array_equal(first.scan.velocity, again.scan.velocity)
