"""What every vendor's reader must do."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pcflow import PCFlowError, find, load
from pcflow.reading import MissingFactError
from pcflow.simulation.dicom import DIALECTS, write_dicom
from pcflow.values import WarningCode
from Testing.reading import exports
from Testing.reading.exports import assert_same_flow, small_scan, tilted, with_vectors

every_dialect = pytest.mark.parametrize("dialect", DIALECTS)


@every_dialect
@pytest.mark.parametrize("form", exports.FORMS)
def test_every_form_gives_the_scan_or_asks_for_what_it_lost(dialect, form, tmp_path):
    path = form(exports.datasets(dialect), tmp_path)
    facts = {}
    if form is exports.private_tags_stripped and dialect in exports.VENC_LOST_WITH_PRIVATE_TAGS:
        with pytest.raises(MissingFactError, match=r"--venc.*venc_cm_s") as raised:
            load(path)
        assert raised.value.fact == "venc_cm_s"
        facts = {"venc_cm_s": 150}
        if dialect == "ge-weighted":
            with pytest.raises(PCFlowError, match="private tags"):
                load(path, **facts)
            return
    assert_same_flow(load(path, **facts), small_scan())


@every_dialect
def test_place_and_identity(dialect, tmp_path):
    scan = small_scan(placement=tilted(25, -10, 30), resolution_mm=(2.5, 2.0))
    write_dicom(scan, tmp_path, dialect=dialect, series_number=12)
    (entry,) = pickle.loads(pickle.dumps(find(tmp_path)))
    assert (entry.frame_count, entry.venc_cm_s) == (10, 150)
    assert (entry.problem, entry.question) == (None, None)
    loaded = entry.load()
    assert_same_flow(loaded, scan)
    np.testing.assert_allclose(loaded.affine, scan.affine, atol=1e-6)
    assert loaded.resolution_mm == pytest.approx((2.5, 2.0))
    who = loaded.identity
    assert (who.patient_name, who.height_cm, who.weight_kg) == ("Müller^山田", 172, 70.5)
    assert (who.series_number, who.description[:11]) == (12, "Aorte débit")
    assert len(set(who.magnitude_images + who.velocity_images)) == 20
    assert loaded.sign_confirmed == (dialect == "siemens")
    is_sure_of_scale = dialect in ("siemens", "enhanced")
    expected = [] if is_sure_of_scale else [WarningCode.UNCONFIRMED_SCALE]
    assert [warning.code for warning in loaded.warnings] == expected


@every_dialect
@settings(max_examples=4)
@given(angles=st.tuples(*[st.floats(-180, 180)] * 3), towards=st.sampled_from([1, -1]))
@example(angles=(0, 35, -44), towards=1)
@example(angles=(0, 35, 39), towards=1)
def test_three_components_point_the_same_way_in_the_patient(
    dialect, angles, towards, tmp_path_factory
):
    placement = tilted(*np.add(angles, (11, 7, 3)))
    scan = with_vectors(small_scan(frames=4, placement=placement))
    scan = replace(scan, positive_direction=tuple(towards * placement.normal))
    folder = tmp_path_factory.mktemp("vectors")
    write_dicom(scan, folder, dialect=dialect)
    loaded = load(folder)

    def in_patient(scan):
        axes = [scan.placement.x_direction, scan.placement.y_direction, scan.flow_axis]
        return (scan.vectors @ np.array(axes))[scan.magnitude > 100]

    assert_same_flow(loaded, scan)
    np.testing.assert_allclose(in_patient(loaded), in_patient(scan), atol=0.15)
    np.testing.assert_array_equal(loaded.vectors[..., 2], loaded.velocity)


@every_dialect
def test_prospective_frames_are_not_stretched(dialect, tmp_path):
    scan = small_scan(times_ms=35 + 60.0 * np.arange(10), rr_ms=1000)
    write_dicom(scan, tmp_path, dialect=dialect)
    assert_same_flow(load(tmp_path), scan)


@every_dialect
def test_uneven_frames_keep_their_times(dialect, tmp_path):
    scan = small_scan(times_ms=[0, 40, 80, 120, 170, 250, 400, 550, 700, 880], rr_ms=1000)
    write_dicom(scan, tmp_path, dialect=dialect)
    assert_same_flow(load(tmp_path), scan)


@every_dialect
def test_repeats_and_other_patients_stay_apart(dialect, tmp_path):
    stranger = replace(exports.PATIENT, patient_id="P2")
    scans = {3: small_scan(1), 6: small_scan(2), 9: small_scan(3, venc_cm_s=160)}
    for number, scan in scans.items():
        write_dicom(scan, tmp_path / "one", dialect=dialect, series_number=number)
    write_dicom(small_scan(4, identity=stranger), tmp_path / "two", dialect=dialect)
    entries = find(tmp_path)
    for entry, scan in zip(entries, [*scans.values(), small_scan(4)], strict=True):
        assert_same_flow(entry.load(), scan)
    assert_same_flow(load(tmp_path, series=6), scans[6])
    for series in (None, 3):
        with pytest.raises(PCFlowError, match=r"(?s)flow scans.*Study 2.*Series 3") as raised:
            load(tmp_path, series=series)
        assert "Müller" not in str(raised.value)


@every_dialect
@pytest.mark.parametrize("kept_share", [0.12, 0.9])
def test_a_truncated_file_is_named_and_hides_no_other_scan(dialect, kept_share, tmp_path):
    write_dicom(small_scan(1), tmp_path, dialect=dialect, series_number=9)
    write_dicom(small_scan(), tmp_path, dialect=dialect)
    victim = find(tmp_path)[0].velocity_files[-1].path
    victim.write_bytes(victim.read_bytes()[: int(kept_share * victim.stat().st_size)])
    with pytest.raises(PCFlowError, match=f"{victim.name}.*cut short"):
        load(tmp_path, series=3)
    assert_same_flow(load(tmp_path, series=9), small_scan(1))


@every_dialect
def test_lossy_phase_is_refused(dialect, tmp_path):
    files = exports.datasets(dialect)
    for dataset in files:
        dataset.LossyImageCompression = "01"
    with pytest.raises(PCFlowError, match=r"\.dcm went through lossy"):
        load(exports.saved(files, tmp_path))


@every_dialect
@pytest.mark.parametrize("gating", ["ecg", "pulse", None])
def test_gating_and_what_a_report_must_repeat(dialect, gating, tmp_path):
    more = {
        "issuer_of_patient_id": "Hôpital Nord",
        "referring_physician": "Ørsted^Åse",
        "study_description": "Cœur",
    }
    scan = small_scan(gating=gating, identity=replace(exports.PATIENT, **more))
    write_dicom(scan, tmp_path, dialect=dialect)
    loaded = load(tmp_path)
    assert loaded.gating == gating
    assert {name: getattr(loaded.identity, name) for name in more} == more
    assert not any(text in repr(loaded.identity) for text in more.values())
