"""What all three of the papers' snakes promise."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pcflow
from pcflow.measurement.agreement import dice
from pcflow.values import polygons
from Testing.segmentation.phantoms import box_round, disc, phantom
from Testing.shared_data import REAL_CINE_CLICKS
from Testing.validation._snake_cases import FIRST_TEST_SEED, Subject

pytestmark = pytest.mark.parametrize("method", ["shape-snake", "curvature-snake", "gvf"])
SYSTOLE, DIASTOLE = 3, 13


@cache
def oval(**options):
    return phantom(disc() * (1.1, 0.9), **options)


simulated = cache(Subject.simulated)


def lowest_dice(scan, truth, method, seed=None):
    seed = seed or pcflow.Outline(truth.points[SYSTOLE], SYSTOLE)
    return dice(pcflow.segment(scan, seed, method=method), truth, scan.image_shape).min()


@pytest.mark.parametrize(
    "options",
    [{}, {"snr": np.inf}, {"spacing_mm": (0.8, 2.0)}, {"spacing_mm": (2.5, 2.5)}],
    ids=str,
)
def test_follows_the_wall_in_every_frame(method, options):
    assert lowest_dice(*oval(**options), method) > 0.94


def test_every_kind_of_seed_finds_the_same_wall(method):
    scan, truth = oval()
    seeds = [
        pcflow.Point(*truth.points.mean(axis=(0, 1))),
        box_round(truth, DIASTOLE, slack=0.3),
        replace(box_round(truth, SYSTOLE), frame=None),
        pcflow.Outline(truth.points[DIASTOLE, ::-16], DIASTOLE),
        pcflow.Outline(truth.points[SYSTOLE]),
    ]
    assert min(lowest_dice(scan, truth, method, seed) for seed in seeds) > 0.94


def test_the_sign_of_flow_and_the_unit_of_brightness_change_nothing(method):
    scan, truth = oval()
    other = replace(scan, velocity=-scan.velocity, magnitude=scan.magnitude * 4096)
    seed = pcflow.Outline(truth.points[DIASTOLE], DIASTOLE)
    first, second = (pcflow.segment(s, seed, method=method).points for s in (scan, other))
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_a_vessel_six_pixels_across(method):
    scan, truth = phantom(disc(3.0), spacing_mm=(1.0, 1.0), frames=24)
    assert lowest_dice(scan, truth, method, pcflow.Outline(truth.points[5], 5)) > 0.88


def test_a_vessel_that_touches_the_edge_of_the_image(method):
    scan, truth = oval()
    left = int(truth.points[..., 0].min())
    scan = replace(scan, magnitude=scan.magnitude[..., left:], velocity=scan.velocity[..., left:])
    assert lowest_dice(scan, pcflow.Contours(truth.points - (left, 0)), method) > 0.94


def test_a_beat_that_starts_anywhere_as_with_pulse_gating(method):
    scan, truth = oval()
    magnitude, velocity, points = (
        np.roll(array, -4, axis=0) for array in (scan.magnitude, scan.velocity, truth.points)
    )
    scan = replace(scan, magnitude=magnitude, velocity=velocity)
    assert lowest_dice(scan, pcflow.Contours(points), method) > 0.94


@pytest.mark.parametrize("kind", ["aorta", "pulmonary"])
@pytest.mark.parametrize("phase", [0.2, 0.9])
def test_beats_the_copied_outline_beside_neighbours_and_lung(method, kind, phase):
    subject = simulated(FIRST_TEST_SEED, kind)
    seed = subject.outline(phase)
    score = subject.score(pcflow.segment(subject.scan, seed, method=method))
    assert score.dice > max(0.94, subject.score(subject.copied(seed)).dice)
    assert abs(score.net_error_ml) < 2


def test_a_kept_frame_takes_the_frames_on_both_sides_to_its_wall(method):
    # Within the lumen lies a brighter core, whose edge holds a snake as well as the wall does.
    scan, wall = oval()
    inner, core = phantom(disc(7.0), snr=np.inf)
    shares = core.coverage(inner).full()
    scan = replace(scan, magnitude=scan.magnitude * (1 + shares))
    seed = pcflow.Outline(core.points[SYSTOLE], SYSTOLE)
    alone = pcflow.segment(scan, seed, method=method)
    guided = pcflow.segment(scan, seed, method=method, keep=alone.with_frame(10, wall.points[10]))
    before, after = (dice(contours, wall, scan.image_shape) for contours in (alone, guided))
    assert (after[[9, 11]] > before[[9, 11]] + 0.1).all()
    assert dice(guided, core, scan.image_shape)[SYSTOLE] > 0.85


@settings(max_examples=10)
@given(
    seed=st.integers(0, 99),
    frames=st.integers(1, 5),
    half_size=st.tuples(st.floats(0.2, 60), st.floats(0.2, 60)),
    texture=st.sampled_from([0, 1]),
)
def test_images_without_a_vessel_still_give_simple_contours(
    method, seed, frames, half_size, texture
):
    rng = np.random.default_rng(seed)
    scan = pcflow.Scan(
        magnitude=1 + texture * rng.random((frames, 30, 24)),
        velocity=np.zeros((frames, 30, 24)),
        spacing_mm=rng.uniform(0.6, 2.5, 2),
        times_ms=np.arange(frames) * 100,
        rr_ms=800,
        venc_cm_s=100,
    )
    outline = pcflow.Outline(rng.uniform(0, 23, 2) + half_size * polygons.ray_directions(12), 0)
    contours = pcflow.segment(scan, outline, method=method)
    assert contours.frame_count == frames
    assert not polygons.crosses_itself(contours.points).any()


def test_flow_balances_on_the_real_cine(method, real_cine):
    seeds = {name: pcflow.Point(*click) for name, click in REAL_CINE_CLICKS.items()}
    vessels = pcflow.analyze(real_cine, seeds, method=method).vessels
    ascending, descending, cava = (vessels[name].flow.net_ml for name in ("AAo", "DAo", "SVC"))
    assert ascending == pytest.approx(descending + cava, rel=0.1)
