from dataclasses import replace

import numpy as np
import pytest

import pcflow
from pcflow.segmentation import described_name
from pcflow.simulation import chest_case, simulate, tube_case
from pcflow.values import WarningCode, polygons
from Testing.shared_data import REAL_CINE_CLICKS

SAGITTAL = pcflow.Placement(x_direction=(0, 1, 0), y_direction=(0, 0, -1))


def chest(layout="usual", without=(), **changes):
    case = chest_case(2, layout)
    vessels = tuple(vessel for vessel in case.vessels if vessel.name not in without)
    quick = {"spacing_mm": (1.8, 1.8), "interpolation": 1, "frame_count": 16}
    return simulate(replace(case, vessels=vessels, **quick | changes))


def names_given(simulation, **changes):
    """The names that are not neutral, each checked against the truth."""
    result = pcflow.analyze(replace(simulation.scan, **changes))
    names = {name for name in result.vessels if not name.startswith("Vessel")}
    for name in names:
        centres = polygons.centroid(result.vessels[name].contours.points)
        assert polygons.contains(simulation.truth[name].contours.points, centres).all(), name
    return names


@pytest.mark.parametrize("layout", ["usual", "right-arch", "d-transposed", "mirrored"])
def test_a_chest_is_named(layout):
    assert names_given(chest(layout)) == {"AAo", "DAo", "MPA", "SVC"}


def test_l_transposition_keeps_neutral_names_and_says_so():
    simulation = chest("l-transposed")
    assert names_given(simulation) == {"DAo", "SVC"}
    assert WarningCode.UNNAMED_VESSEL in {w.code for w in pcflow.analyze(simulation.scan).warnings}


def test_an_unconfirmed_sign_does_not_matter_and_a_confirmed_one_vetoes():
    simulation = chest()
    velocity = -simulation.scan.velocity
    assert names_given(simulation, velocity=velocity) == {"AAo", "DAo", "MPA", "SVC"}
    assert names_given(simulation, velocity=velocity, sign_confirmed=True) == set()


def test_a_lone_pulmonary_trunk_is_not_called_the_aorta():
    assert "AAo" not in names_given(chest(without=("AAo", "SVC"), description="flow MPA"))
    assert "AAo" not in names_given(chest(without=("AAo",)))


def test_off_the_transverse_plane_only_a_description_names_a_vessel():
    assert names_given(chest(placement=SAGITTAL)) == set()
    lone = chest(without=("AAo", "DAo"), placement=SAGITTAL, description="fl2d_MPA_150")
    assert names_given(lone) == {"MPA"}


def test_a_phantom_gets_a_neutral_name():
    assert list(pcflow.analyze(simulate(tube_case(60)).scan).vessels) == ["Vessel 1"]


def test_a_scan_without_flow_says_so():
    with pytest.raises(pcflow.PCFlowError, match="No vessel with flow"):
        pcflow.analyze(simulate(tube_case(1e-6)).scan)


@pytest.mark.parametrize(
    ("description", "name"),
    [
        ("flow_150_tp_retro_bh_AO_P", "AAo"),
        ("QFlow Ao asc", "AAo"),
        ("Descending Aorta", "DAo"),
        ("PC PA venc150", "MPA"),
        ("flow_RPA", "RPA"),
        ("Left PA", "LPA"),
        ("SVC80", "SVC"),
        ("Abdominal aorta", None),
        ("aortic arch", None),
        ("pulmonary veins", None),
        ("AAo + DAo", None),
        ("Ao PA", None),
        ("spatial compare", None),
    ],
)
def test_series_descriptions(description, name):
    assert described_name(description) == name


def test_the_real_cine_is_named_and_conserves_flow(real_cine):
    vessels = pcflow.analyze(real_cine).vessels
    assert {name for name in vessels if not name.startswith("Vessel")} == set(REAL_CINE_CLICKS)
    for name, click in REAL_CINE_CLICKS.items():
        assert np.mean(polygons.contains(vessels[name].contours.points, click)) == 1
    body_ml = vessels["DAo"].flow.net_ml + vessels["SVC"].flow.net_ml
    assert vessels["AAo"].flow.net_ml == pytest.approx(body_ml, rel=0.05)
