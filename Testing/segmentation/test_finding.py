"""Dropping peaks early saves work and changes nothing that is reported."""

from dataclasses import replace
from itertools import product
from unittest import mock

import numpy as np
import pytest

import pcflow
from pcflow.pipeline import Analysis
from pcflow.segmentation import find_vessels, finding
from pcflow.segmentation.cycle.outlining import _best_closed_paths
from pcflow.simulation import chest_case, simulate
from Testing.segmentation.phantoms import disc, phantom


def assert_same_as_trying_every_peak(scan):
    with mock.patch.object(finding, "_most_moved", return_value=np.inf):
        thorough = find_vessels(scan)
    np.testing.assert_array_equal(*([c.points for c in f] for f in (find_vessels(scan), thorough)))


@pytest.mark.parametrize(
    ("seed", "layout", "qp_qs"), [(20060, "usual", 1), (20119, "mirrored", 0.8)]
)
def test_a_vessel_just_large_enough_to_report_is_not_dropped(seed, layout, qp_qs):
    case = chest_case(seed, layout, qp_qs=qp_qs)
    assert_same_as_trying_every_peak(simulate(case).scan)


def test_a_vessel_too_small_to_report_still_rules_out_the_tissue_round_it():
    scan = Analysis(simulate(chest_case(30092, qp_qs=2)).scan).corrected
    assert len(find_vessels(scan)) == 4


def test_the_real_cine_loses_nothing_and_refines_at_most_one_peak_in_vain(real_cine):
    assert_same_as_trying_every_peak(real_cine)
    with mock.patch.object(finding, "refined_contours", wraps=finding.refined_contours) as refine:
        assert len(find_vessels(real_cine)) == 5
    assert refine.call_count <= 6


@pytest.mark.parametrize("radius_mm", [3.0, 8.0])
def test_a_patch_bounds_the_blood_that_its_vessel_moves(radius_mm):
    scan, truth = phantom(disc(radius_mm))
    moved = np.abs(truth.coverage(scan).sum(scan.velocity)).mean()
    bound = finding._most_moved(scan, pcflow.Point(*truth.points.mean(axis=(0, 1))))
    assert moved <= bound < 1.5 * moved


def test_a_patch_that_the_image_cuts_sets_no_bound():
    scan, truth = phantom(disc(8.0))
    x, y = truth.points.mean(axis=(0, 1)).astype(int)
    scan = replace(scan, magnitude=scan.magnitude[..., x:], velocity=scan.velocity[..., x:])
    assert finding._most_moved(scan, pcflow.Point(0, y)) == np.inf


def test_an_outline_found_from_both_ends_is_the_best_of_all_paths():
    gains = np.random.default_rng(0).random((3, 5, 4))
    bending = 0.1 * np.subtract.outer(np.arange(3), np.arange(3)) ** 2
    rays, paths = np.arange(-1, 5) % 4, np.array(list(product(range(3), repeat=6)))
    totals = gains[paths, :, rays].sum(axis=1).T - bending[paths[:, 1:], paths[:, :-1]].sum(axis=1)
    best = paths[totals.argmax(axis=1), 1:-1]
    np.testing.assert_array_equal(_best_closed_paths(gains, bending), best)
