from dataclasses import replace

import numpy as np
import pytest

import pcflow
from pcflow import PCFlowError, StudyInputs, combine
from pcflow.values import QualityWarning, WarningCode
from Testing.outputs.made import RADIUS_MM, analysed, plugs

STUDY_CODES = {"repeats-disagree", "quantity-withheld", "heart-rates-differ", "scan-failed"}


def values(study):
    return {key: quantity.value for key, quantity in study.quantities.items()}


def codes(study):
    return [warning.code for warning in study.warnings if warning.code in STUDY_CODES]


def test_qp_qs_uses_each_scans_own_heart_rate():
    study = combine([analysed({"AAo": 60}, rr_ms=1000), analysed({"MPA": -90}, rr_ms=800)])
    expected = {"qp_qs": 1.5 / 0.8, "qp_qs_stroke_volumes": 1.5, "cardiac_output_l_min": 3.6}
    assert values(study) == pytest.approx(expected)
    assert study.quantities["qp_qs"].formula.startswith("MPA / AAo")
    assert codes(study) == ["heart-rates-differ"]


def test_the_lung_split_uses_each_scans_own_heart_rate():
    study = combine([analysed({"RPA": 30}, rr_ms=1000), analysed({"LPA": 16}, rr_ms=800)])
    assert values(study)["lung_split_right_pct"] == pytest.approx(60)


def test_a_fontan_study_with_sums_lung_split_and_collaterals():
    results = [analysed({"AAo": 70, "svc": 20, "IVC": 35}), analysed({"RPA": 30, "LPA": 20})]
    assert "qp_qs" not in combine(results).quantities
    study = combine(results, StudyInputs(pulmonary=["RPA", "LPA"], systemic=["SVC", "IVC"]))
    assert values(study) == pytest.approx(
        {
            "qp_qs": 50 / 55,
            "qp_qs_stroke_volumes": 50 / 55,
            "cardiac_output_l_min": 3.3,
            "lung_split_right_pct": 60,
            "collateral_flow_l_min": 0.9,
        }
    )
    assert study.quantities["qp_qs"].formula.startswith("(RPA + LPA) / (svc + IVC)")
    assert codes(study) == []


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"pulmonary": ["RPA"]}, "no vessel 'RPA'. The vessels are: AAo, MPA"),
        ({"pulmonary": ["MPA", "mpa"]}, "twice"),
        ({"pulmonary": "AAo"}, "both sides"),
        ({"path_length_mm": 120}, "no vessel 'DAo'"),
        ({"use_series": {"AAo": 4}}, "Series 4 has no vessel"),
        ({"height_cm": 1.8}, "Give it in cm"),
        ({"weight_kg": float("nan")}, "finite"),
        ({"pulse_pressure_mmhg": {"AAo": 0}}, "mmHg"),
    ],
)
def test_mistaken_inputs_are_errors(inputs, message):
    with pytest.raises(PCFlowError, match=message):
        combine([analysed({"AAo": 60, "MPA": 60})], StudyInputs(**inputs))


def test_backward_net_flow_withholds_what_rests_on_it():
    study = combine([analysed({"AAo": 60, "MPA": 60}, flip=["AAo"])])
    assert values(study) == {}
    assert codes(study) == ["quantity-withheld"] * 2


def test_the_index_takes_the_users_size_over_the_headers():
    result = analysed({"AAo": 100}, height_cm=180, weight_kg=80)
    assert values(combine([result]))["cardiac_index_l_min_m2"] == pytest.approx(3)
    lighter = combine([result], StudyInputs(weight_kg=45))
    assert values(lighter)["body_surface_area_m2"] == pytest.approx(1.5)
    assert lighter.vessels["AAo"].index_l_min_m2 == pytest.approx(4)
    misfiled = combine([analysed({"AAo": 100}, height_cm=18_000, weight_kg=80)])
    assert list(misfiled.quantities) == ["cardiac_output_l_min"]


def test_distensibility_and_whom_a_cuff_pressure_applies_to():
    scan, contours = plugs({"AAo": 60, "MPA": 60})
    for name, walls in contours.items():
        centre = walls.points[0].mean(axis=0)
        contours[name] = walls.with_frame(4, centre + 1.1 * (walls.points[4] - centre))
    result = pcflow.analyze(scan, contours)
    cuff = combine([result], StudyInputs(pulse_pressure_mmhg=42)).vessels
    assert cuff["AAo"].distensibility_per_mmhg == pytest.approx(0.21 / 42)
    assert cuff["MPA"].distensibility_per_mmhg is None
    named = combine([result], StudyInputs(pulse_pressure_mmhg={"MPA": 14})).vessels
    assert named["MPA"].distensibility_per_mmhg == pytest.approx(0.21 / 14)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("axis", [0, 1])
def test_displacement_of_a_tilted_profile(sign, axis):
    # v = 1 + k x / R over a disc has its centre at k R / 4, which is k / 8 of the diameter.
    scan, contours = plugs({"AAo": sign * 60}, spacing_mm=(0.8, 0.5))
    from_centre_mm = np.indices(scan.image_shape)[axis] * scan.spacing_mm[axis] - (21, 20)[axis]
    tilted = replace(scan, velocity=scan.velocity * (1 + 0.8 * from_centre_mm / RADIUS_MM))
    study = combine([pcflow.analyze(tilted, contours, correct_offset=False)])
    assert study.vessels["AAo"].flow_displacement_pct == pytest.approx(10, abs=0.1)


def test_pulse_wave_velocity_and_when_it_is_withheld():
    def study(frames, **inputs):
        result = analysed({"AAo": 70, "DAo": -45}, frames=frames, onsets_ms=(50, 74))
        return combine([result], StudyInputs(path_length_mm=120, **inputs))

    assert values(study(100))["pulse_wave_velocity_m_s"] == pytest.approx(5, rel=0.01)
    for doubtful in (study(25), study(100, path_ends=("DAo", "AAo"))):
        assert "pulse_wave_velocity_m_s" not in doubtful.quantities
        assert codes(doubtful) == ["quantity-withheld"]


def repeats(first_ml, second_ml, description=""):
    return [
        analysed({"AAo": first_ml}, series_number=5, description=description),
        analysed({"AAo": second_ml, "MPA": 90}, series_number=8),
    ]


def test_of_repeats_that_agree_the_later_one_speaks():
    for results in (repeats(58, 60), repeats(58, 60)[::-1]):
        study = combine(results)
        assert set(study.vessels) == {"AAo (series 5)", "AAo", "MPA"}
        assert values(study)["qp_qs"] == pytest.approx(1.5)


def test_the_scan_aimed_at_a_vessel_speaks_for_it():
    study = combine(repeats(45, 60, "flow_150_Asc_Aorta"))
    assert values(study)["qp_qs"] == pytest.approx(2)
    assert "AAo (series 8)" in study.vessels


def test_a_spoiled_repeat_gives_way_and_its_warning_follows_its_new_name():
    first, second = repeats(45, 60)
    warning = QualityWarning(WarningCode.UNRESOLVED_ALIASING, "Wrapped.", "AAo")
    spoiled = replace(second.vessels["AAo"], warnings=(warning,))
    second = replace(second, vessels={**second.vessels, "AAo": spoiled}, warnings=(warning,))
    study = combine([first, second])
    assert values(study)["qp_qs"] == pytest.approx(2)
    assert replace(warning, vessel="AAo (series 8)") in study.warnings


def test_repeats_that_disagree_give_nothing_until_one_is_chosen():
    study = combine(repeats(45, 60))
    assert (values(study), codes(study)) == ({}, ["repeats-disagree"])
    chosen = combine(repeats(45, 60), StudyInputs(use_series={"AAo": 5}))
    assert (values(chosen)["qp_qs"], codes(chosen)) == (pytest.approx(2), [])


def test_unnamed_vessels_are_not_repeats_of_each_other():
    study = combine([analysed({"Vessel 1": 10}), analysed({"Vessel 1": 50})])
    assert list(study.vessels) == ["Vessel 1 (scan 1)", "Vessel 1 (scan 2)"]
    assert codes(study) == []


@pytest.mark.parametrize(
    ("other", "kind"),
    [
        ({"patient_id": "P-002"}, "patient"),
        ({"patient_name": "Other"}, "patient"),
        ({"study_uid": "2.25.2"}, "study"),
    ],
)
def test_patients_and_studies_are_never_mixed(other, kind):
    with pytest.raises(PCFlowError, match=f"more than one {kind}"):
        combine([analysed({"AAo": 60}), analysed({"MPA": 60}, **other)])
