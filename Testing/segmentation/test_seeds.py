"""Seeds and contours that reach past the image, under every method."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import pcflow
from pcflow.measurement.agreement import dice
from pcflow.segmentation import METHODS
from Testing.segmentation.phantoms import box_round, disc, phantom

SCAN, TRUTH = phantom(disc())
X, Y = CENTRE = TRUTH.points.mean(axis=(0, 1)).tolist()


def grown(factor):
    return CENTRE + factor * (TRUTH.points - CENTRE)


def with_a_spike(length):
    points = TRUTH.points[3].copy()
    points[points[:, 0].argmax(), 0] += length
    return points


def refusal_and_bytes(seed, **options):
    tracemalloc.start()
    try:
        with pytest.raises(pcflow.PCFlowError) as refusal:
            pcflow.analyze(SCAN, {"AAo": seed}, correct_offset=False, **options)
        return str(refusal.value), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [300, 1e6])
def test_what_reaches_far_outside_is_refused_before_any_work(method, size):
    pcflow.segment(SCAN, pcflow.Point(X, Y), method=method)  # its imports take memory too
    for seed, keep in [
        (pcflow.Point(size, Y), None),
        (pcflow.Box(X - size, Y - size, X + size, Y + size), None),
        (pcflow.Box(X - size, Y - 5, X + size, Y + 5, frame=3), None),
        (pcflow.Box(size, size, size + 20, size + 20), None),
        (pcflow.Box(-1e308, -1e308, 1e308, 1e308), None),
        (pcflow.Outline(grown(size)[3]), None),
        (pcflow.Outline(with_a_spike(size), frame=3), None),
        (pcflow.Contours(grown(size)), None),
        (pcflow.Contours(TRUTH.points + size), None),
        (pcflow.Point(X, Y), {"AAo": TRUTH.with_frame(3, with_a_spike(size))}),
    ]:
        message, peak_bytes = refusal_and_bytes(seed, method=method, keep=keep)
        assert "outside the image" in message
        assert peak_bytes < 20e6


@pytest.mark.filterwarnings("error")
def test_coordinates_that_would_overflow_are_refused():
    with pytest.raises(pcflow.PCFlowError, match="far outside"):
        pcflow.Outline(grown(1e200)[0])
    with pytest.raises(pcflow.PCFlowError, match="far outside"):
        pcflow.Contours(grown(1e200))


@pytest.mark.parametrize("method", METHODS)
def test_a_box_may_overhang_the_edge_that_a_vessel_touches(method):
    left = int(TRUTH.points[..., 0].min()) - 1
    scan = replace(SCAN, magnitude=SCAN.magnitude[..., left:], velocity=SCAN.velocity[..., left:])
    truth = pcflow.Contours(TRUTH.points - np.array([left, 0]))
    box = box_round(truth, 3, slack=0.4)
    assert min(box.x0, box.x1) < -1
    assert dice(pcflow.segment(scan, box, method=method), truth, scan.image_shape).mean() > 0.9
