from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcflow import PCFlowError
from pcflow.measurement.pulse_wave import fit_upstroke, transit_time_ms

RR_MS = 900.0


def wave(foot_ms, rise_ms=100.0, baseline=0.0, times_ms=None, noise=0.0, seed=0):
    """A straight upstroke, whose foot is known exactly, then a plateau and a slow fall."""
    times_ms = np.arange(0, RR_MS, 10.0) if times_ms is None else times_ms
    corners_ms = foot_ms + np.array([0, rise_ms, rise_ms + 40, 380])
    curve = baseline + np.interp(times_ms, corners_ms, [0, 400, 400, 0], period=RR_MS)
    curve += np.random.default_rng(seed).normal(0, noise, len(curve))
    return SimpleNamespace(times_ms=times_ms, curve_ml_s=curve, heart_rate_bpm=60_000 / RR_MS)


@given(st.floats(0, RR_MS), st.floats(5, 80), st.floats(70, 140), st.floats(-60, 60))
def test_the_delay_is_that_of_the_feet_anywhere_in_the_beat(foot_ms, delay_ms, rise_ms, baseline):
    upstream, downstream = wave(foot_ms), wave(foot_ms + delay_ms, rise_ms, baseline)
    found_ms, _ = transit_time_ms(fit_upstroke(upstream), fit_upstroke(downstream))
    assert found_ms == pytest.approx(delay_ms, abs=0.01)


def test_the_standard_error_covers_the_scatter_under_noise():
    found = np.array(
        [
            transit_time_ms(
                fit_upstroke(wave(50, noise=4, seed=seed)),
                fit_upstroke(wave(73, noise=4, seed=100 + seed)),
            )
            for seed in range(60)
        ]
    )
    assert found[:, 0].mean() == pytest.approx(23, abs=0.5)
    assert found[:, 0].std() < found[:, 1].mean() < 3 * found[:, 0].std()


def test_frames_30_ms_apart_will_do_but_not_40():
    assert fit_upstroke(wave(60, 120, times_ms=np.arange(0, RR_MS, 30.0))).foot_ms == pytest.approx(
        60
    )
    with pytest.raises(PCFlowError, match="40 ms apart"):
        fit_upstroke(wave(60, times_ms=np.arange(0, RR_MS, 40.0)))


def test_a_foot_in_the_gap_of_prospective_gating_is_refused():
    times_ms = np.arange(40, 750, 10.0)
    assert fit_upstroke(wave(60, times_ms=times_ms)).foot_ms == pytest.approx(60)
    with pytest.raises(PCFlowError, match="apart"):
        fit_upstroke(wave(5, times_ms=times_ms))


@pytest.mark.parametrize("baseline", [2000, -2000])
def test_nearly_steady_flow_has_no_upstroke(baseline):
    with pytest.raises(PCFlowError, match="no systolic upstroke"):
        fit_upstroke(wave(60, baseline=baseline))
