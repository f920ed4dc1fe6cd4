from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcflow import Contours, PCFlowError, measure
from Testing.tubes import pulsatile_tube, pulse, tube_scan

# Poiseuille flow in the default 12 mm tube: half the central velocity times the area.
ML_S_PER_CM_S = np.pi * 1.2**2 / 2
PHASES = np.arange(40) / 40


@pytest.mark.parametrize("spacing_mm", [(1.5, 1.5), (0.7, 1.6), (1.6, 0.7)])
def test_poiseuille_flow(spacing_mm):
    flow = measure(*tube_scan([50] * 4, spacing_mm=spacing_mm, rr_ms=800))
    assert flow.curve_ml_s == pytest.approx(50 * ML_S_PER_CM_S, rel=0.015)
    assert flow.net_ml == pytest.approx(0.8 * 50 * ML_S_PER_CM_S, rel=0.015)
    assert flow.output_l_min == pytest.approx(0.06 * 50 * ML_S_PER_CM_S, rel=0.015)
    assert flow.area_mm2 == pytest.approx(np.pi * 12**2, rel=0.001)
    assert flow.regurgitant_fraction_pct == 0


@given(*[st.floats(2, 20)] * 2, *[st.floats(0.3, 20)] * 2)
def test_partly_covered_pixels_count_by_their_share(x, y, width, height):
    scan, _ = tube_scan([0], spacing_mm=(1.0, 1.5))
    scan = replace(scan, velocity=np.full_like(scan.velocity, 10))
    box = np.array([(0, 0), (width, 0), (width, height), (0, height)]) + np.array([x, y])
    flow = measure(scan, Contours([box]))
    assert flow.net_ml == pytest.approx(10 * width * height * 1.5 / 100)


def test_forward_and_backward_volumes_of_a_sine():
    flow = measure(*tube_scan(30 + 60 * np.sin(2 * np.pi * PHASES)))
    # The integral of 30 + 60 sin over the two thirds of the beat in which it is positive.
    forward = 20 + 30 * np.sqrt(3) / np.pi
    assert flow.forward_ml == pytest.approx(forward * ML_S_PER_CM_S, rel=0.015)
    assert flow.backward_ml == pytest.approx((forward - 30) * ML_S_PER_CM_S, rel=0.015)
    assert flow.regurgitant_fraction_pct == pytest.approx(100 * (1 - 30 / forward), abs=0.2)
    assert (flow.peak_velocity_cm_s, flow.peak_backward_velocity_cm_s) == pytest.approx(
        (90, 30), rel=0.01
    )
    assert flow.peak_gradient_mmhg == pytest.approx(4 * 0.9**2, rel=0.02)


def test_backward_pixels_in_a_forward_frame_are_not_regurgitation():
    scan, contours = tube_scan([50] * 4)
    velocity = scan.velocity.copy()
    velocity[:, :, :21] *= -1
    flow = measure(replace(scan, velocity=velocity), contours)
    assert flow.backward_ml == 0
    assert flow.peak_backward_velocity_cm_s > 30


def test_uneven_frames_are_weighted_by_their_real_times():
    times_ms = np.r_[np.arange(0, 400, 10), np.arange(400, 1000, 100)]
    flow = measure(*tube_scan(100 * pulse(times_ms / 1000), times_ms=times_ms))
    assert flow.net_ml == pytest.approx(100 * 0.7 / np.pi * ML_S_PER_CM_S, rel=0.015)


@given(st.integers(0, 39), st.floats(0, 200))
def test_pulse_gating_may_put_systole_anywhere(shift, first_ms):
    centre_cm_s = 100 * pulse(PHASES) - 10
    usual = measure(*tube_scan(centre_cm_s))
    flow = measure(*tube_scan(np.roll(centre_cm_s, shift), times_ms=first_ms + 1000 * PHASES))
    assert (flow.net_ml, flow.backward_ml) == pytest.approx((usual.net_ml, usual.backward_ml))
    assert flow.peak_velocity_cm_s == pytest.approx(usual.peak_velocity_cm_s)


@pytest.mark.parametrize(("frame_count", "has_fraction"), [(34, True), (28, False)])
def test_prospective_frames_are_not_stretched_over_the_beat(frame_count, has_fraction):
    phases = PHASES[:frame_count]
    flow = measure(*tube_scan(10 + 100 * pulse(phases), times_ms=1000 * phases))
    assert flow.net_ml == pytest.approx((10 + 70 / np.pi) * ML_S_PER_CM_S, rel=0.015)
    assert flow.covered_pct == pytest.approx(2.5 * frame_count)
    assert flow.gap_ml == pytest.approx(10 * (1 - frame_count / 40) * ML_S_PER_CM_S, rel=0.015)
    assert flow.heart_rate_bpm == 60
    assert (flow.regurgitant_fraction_pct is not None) == has_fraction


def test_an_unconfirmed_sign_follows_the_net_volume_and_not_the_peak():
    flow = measure(*tube_scan([-20] * 18 + [100] * 2), name="AAo")
    assert (flow.forward_sign, flow.forward_basis) == (-1, "net volume")
    assert flow.net_ml > 0
    assert flow.peak_backward_velocity_cm_s > flow.peak_velocity_cm_s


@pytest.mark.parametrize(
    ("name", "sign", "basis"),
    [
        ("AAo", 1, "anatomy"),
        ("dao", -1, "anatomy"),
        ("RPA", 1, "net volume"),  # runs along an axial slice, not through it
        ("Graft", 1, "net volume"),
    ],
)
def test_a_confirmed_sign_follows_anatomy(name, sign, basis):
    scan, contours = pulsatile_tube(positive_direction=(0, 0, 1), sign_confirmed=True)
    flow = measure(scan, contours, name=name)
    assert (flow.forward_sign, np.sign(flow.net_ml), flow.forward_basis) == (sign, sign, basis)


def test_flip_swaps_forward_and_backward():
    tube = tube_scan(100 * pulse(PHASES) - 10)
    flow, flipped = measure(*tube), measure(*tube, flip=True)
    assert flipped.curve_ml_s == pytest.approx(-flow.curve_ml_s)
    assert (flipped.forward_ml, flipped.backward_ml) == (flow.backward_ml, flow.forward_ml)
    assert flipped.peak_velocity_cm_s == flow.peak_backward_velocity_cm_s


def test_area_change():
    scan, contours = tube_scan([50] * 2)
    flow = measure(scan, contours.with_frame(1, 24 + 1.1 * (contours.points[1] - 24)))
    assert flow.area_change_pct == pytest.approx(21)


def test_a_blank_scan_has_no_flow_and_no_fraction():
    scan, contours = tube_scan([0] * 5)
    flow = measure(replace(scan, magnitude=0 * scan.magnitude), contours)
    assert (flow.net_ml, flow.peak_velocity_cm_s, flow.regurgitant_fraction_pct) == (0, 0, None)


def test_contours_of_another_scan_are_refused():
    with pytest.raises(PCFlowError, match="3 frames"):
        measure(tube_scan([1] * 4)[0], tube_scan([1] * 3)[1])


def test_the_gap_is_bridged_from_the_last_frame_to_the_first():
    flow = measure(*tube_scan(np.linspace(40, 10, 30), times_ms=25 * np.arange(30)))
    assert flow.gap_ml == pytest.approx(25 * 0.25 * ML_S_PER_CM_S, rel=0.015)
