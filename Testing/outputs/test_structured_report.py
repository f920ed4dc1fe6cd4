from dataclasses import replace

import highdicom as hd
import numpy as np
import pydicom
import pytest
from pydicom.sr.codedict import codes

import pcflow
from pcflow.outputs import sr_codes
from pcflow.outputs.structured_report import structured_report_bytes
from Testing.outputs.made import analysed, plugs, through_dicom


def measurements(group):
    return {(m.name.value, m.unit.value): m.value for m in group.get_measurements()}


@pytest.mark.parametrize("dialect", ["siemens", "enhanced"])
def test_the_report_reads_back_with_the_same_values_on_the_source_images(tmp_path, dialect):
    results = []
    for number, volumes in [(3, {"AAo": 60}), (8, {"Tronc pulmonaire é": 90})]:
        scan, contours = plugs(volumes, frames=5, height_cm=180, weight_kg=80)
        scan = through_dicom(scan, tmp_path / "dicom", dialect=dialect, series_number=number)
        results.append(pcflow.analyze(scan, contours, correct_offset=False))
    study = pcflow.combine(results, pcflow.StudyInputs(pulmonary="Tronc pulmonaire é"))
    pcflow.save(study, tmp_path, report=False, structured_report=True)

    report = hd.sr.srread(tmp_path / "report.dcm")
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    groups = {g.tracking_identifier: g for g in report.content.get_image_measurement_groups()}
    assert list(groups) == ["Study", *study.vessels]
    assert measurements(groups["Study"])["29462-9", "1"] == study.quantities["qp_qs"].value
    assert measurements(groups["Study"])["54993008", "l/min/m2"] == pytest.approx(1.8, rel=0.01)
    assert groups["AAo"].finding_sites[0].value == codes.SCT.AscendingAorta

    files = {d.SOPInstanceUID: d for d in map(pydicom.dcmread, (tmp_path / "dicom").iterdir())}
    evidence = report.get_evidence()
    assert {series for _, series, _, _ in evidence} >= {r.scan.identity.series_uid for r in results}
    for study_uid, series_uid, uid, _ in evidence:
        assert (files[uid].StudyInstanceUID, files[uid].SeriesInstanceUID) == (
            study_uid,
            series_uid,
        )
        assert (files[uid].PatientID, study_uid) == (report.PatientID, report.StudyInstanceUID)

    for name, vessel in study.vessels.items():
        summary = measurements(groups[name])
        assert summary["122645", "ml"] == vessel.flow.net_ml
        assert summary["20355-4", "cm/s"] == vessel.flow.peak_velocity_cm_s
        regions = report.content.get_planar_roi_measurement_groups(groups[name].tracking_uid)
        assert [measurements(r)["33878-0", "ml/s"] for r in regions] == list(vessel.flow.curve_ml_s)
        for frame, region in enumerate(regions):
            assert region.roi.value[:-1] == pytest.approx(vessel.contours.points[frame] + 0.5)
            source = region.roi.ContentSequence[0]
            pixels = files[source.referenced_sop_instance_uid].pixel_array.astype(float)
            if dialect == "enhanced":
                pixels = pixels[source.referenced_frame_numbers[0] - 1]
            velocity = study.results[vessel.scan].scan.velocity[frame]
            assert np.ptp(pixels) / 4096 * 800 == pytest.approx(np.ptp(velocity), abs=0.5)


def test_standard_codes_are_those_of_dicom():
    known = {
        (code.value, code.scheme_designator)
        for scheme in (codes.SCT, codes.LN, codes.DCM)
        for code in scheme.concepts.values()
    }
    concepts = [*sr_codes.VESSEL.values(), *sr_codes.FRAME.values(), *sr_codes.STUDY.values()]
    used = [concept.name for concept in concepts] + list(sr_codes.SITES.values())
    used += [value for value in vars(sr_codes).values() if isinstance(value, sr_codes.Code)]
    unknown = [code for code in used if (code.value, code.scheme_designator) not in known]
    assert {code.scheme_designator for code in unknown} == {sr_codes.PRIVATE_SCHEME}


def test_a_scan_from_arrays_is_refused_and_nothing_is_saved(tmp_path):
    with pytest.raises(pcflow.PCFlowError, match="DICOM images"):
        pcflow.save(analysed({"AAo": 60}), tmp_path, structured_report=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "field",
    [{"sex": "U"}, {"birth_date": "00000000"}, {"study_time": "12:30"}, {"patient_name": "Anoné"}],
)
def test_what_anonymisers_leave_in_the_headers_does_not_stop_it(tmp_path, field):
    scan, contours = plugs({"AAo": 60}, frames=5)
    scan = through_dicom(scan, tmp_path)
    scan = replace(scan, identity=replace(scan.identity, **field))
    content = structured_report_bytes(pcflow.analyze(scan, contours))
    assert all(text.encode() in content for text in ("P-001", *field.values()))
