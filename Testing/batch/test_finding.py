import re
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

import pcflow
from pcflow.batch import places
from pcflow.batch.grouping import Found
from pcflow.batch.labels import label_studies
from pcflow.batch.ledger import Ledger
from pcflow.outputs.links import linked_sources
from pcflow.reading.volumes import utf8_file_names
from Testing.batch.studies import NAMED, row_of, statuses, summary, write_study
from Testing.reading.exports import small_scan

pytestmark = pytest.mark.usefixtures("in_process")


def run(root, out, **options):
    return pcflow.run_batch(root, out, report=False, **options)


def move(files, folder, prefix=""):
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        file.rename(folder / f"{prefix}{file.name}")


def test_studies_are_found_wherever_they_lie(tmp_path):
    root, loose = tmp_path / "root", tmp_path / "loose"
    write_study(root / "plain")
    write_study(root / "plain copy")
    write_study(root / "site/deep/DICOM", "P2")
    files = write_study(loose, "P3")
    move(files[:20], root / "by-series/magnitude")
    move(files[20:], root / "by-series/others")
    write_study(loose, "P4")
    shutil.make_archive(root / "packed", "zip", loose)
    for patient in ("P5", "P6"):
        move(write_study(loose, patient), root / "mixed", patient)
    (root / "README.txt").write_text("A cohort")
    (root / "plain/notes").mkdir()
    out = root / "results"

    for _ in range(2):  # the second run must not find the first one's output
        run(root, out)
        labels = ["by-series", "mixed/P5_20240131", "mixed/P6_20240131", "packed", "plain"]
        assert statuses(out) == dict.fromkeys([*labels, "plain copy", "site/deep"], "ok")
    assert [row["patient_id"] for row in summary(out)] == ["P3", "P5", "P6", "P4", "P1", "P1", "P2"]
    expected = pcflow.analyze(pcflow.load(root / "plain")).vessels["Vessel 1"].flow.net_ml
    assert {float(row["net_ml"]) for row in summary(out)} == {expected}
    assert pcflow.load(linked_sources(out / "by-series")).identity.patient_id == "P3"


def test_whatever_is_broken_is_a_row_with_its_reason(tmp_path):
    root, out = tmp_path / "root", tmp_path / "out"
    write_study(root / "good")
    write_study(root / "short")[-5].unlink()
    for file in write_study(root / "no-phase")[20:]:
        file.unlink()
    for file in write_study(root / "cut", "P2"):
        file.write_bytes(file.read_bytes()[:300])
    for file in write_study(root / "noise", "P3"):
        file.write_bytes(b"\xff" * 500)
    (root / "bad.zip").write_bytes(b"PK\x03\x04 and no more")
    (root / "empty").mkdir()
    write_study(root / "half", "P4")
    write_study(root / "half", "P4", series=8, seed=1)[-5].unlink()

    assert run(root, out).counts == {"ok": 2, "failed": 4, "no-flow": 2}
    reasons = {row["study"]: row["reason"] for row in summary(out) if row["status"] != "ok"}
    for study, words in {
        "short": "1 missing",
        "half": "Series 8",
        "no-phase": "no flow scan",
        "empty": "no flow scan",
        "cut": "60 files are damaged",
        "noise": "not a DICOM file",
        "bad": "bad.zip cannot be read",
    }.items():
        assert words in reasons.pop(study)
    assert not reasons
    assert str(tmp_path) not in (out / "summary.csv").read_text()
    assert not any(row["net_ml"] for row in summary(out) if row["status"] != "ok")


def test_exams_that_an_anonymiser_gave_one_uid_stay_apart(tmp_path):
    write_study(tmp_path / "root/a")
    write_study(tmp_path / "root/b", seed=1)
    run(tmp_path / "root", tmp_path / "out")
    assert statuses(tmp_path / "out") == {"a": "ok", "b": "ok"}


def test_each_nifti_pair_is_a_study_and_takes_the_facts_that_dicom_does_not_need(tmp_path):
    root, out, scan = tmp_path / "root", tmp_path / "out", small_scan(frames=20)
    write_study(root / "dicom")
    for name, images in [("mag", scan.magnitude), ("ph", scan.velocity / 2)]:
        for subject in ("s1", "s2"):
            image = sitk.GetImageFromArray(images.astype(np.float32))
            image.SetSpacing((1.5, 1.25, 1))
            with utf8_file_names():
                sitk.WriteImage(image, root / f"{subject}_{name}.nii")
    run(root, out)
    assert "--venc" in row_of(out, "s1_ph")["reason"]
    facts = {"venc_cm_s": 300, "rr_ms": 870, "cm_s_per_unit": 4, "frame_interval_ms": 43.5}
    run(root, out, facts=facts)
    scans = {
        "dicom": pcflow.load(root / "dicom"),
        "s2_ph": pcflow.load([root / "s2_mag.nii", root / "s2_ph.nii"], **facts),
    }
    for label, scan in scans.items():
        expected = pcflow.analyze(scan).vessels["Vessel 1"].flow.net_ml
        assert float(row_of(out, label)["net_ml"]) == expected


def test_no_output_names_the_patient_though_the_folders_do(tmp_path):
    root, out = tmp_path / "QUIXLEY exports", tmp_path / "out"
    write_study(root / "site/ZoeQuixley/flow", person=NAMED)
    write_study(root / "born 05.03.1947", "P2", person=NAMED)
    files = write_study(root / "anonymous", "P3", person=NAMED)
    files[-1].write_bytes(files[-1].read_bytes()[:-900])
    files[-1].rename(files[-1].with_name("Quixley Zoe 40.dcm"))
    batch = pcflow.run_batch(root, out)

    assert batch.counts == {"ok": 2, "failed": 1}
    for path in out.rglob("*"):
        text = path.read_bytes() if path.is_file() else b""
        assert not re.search(rb"(?i)quixley|1947.?03|03.1947", str(path).encode() + text), path
    hidden = next(label for label in batch.analysed if label.startswith("site/study-"))
    assert linked_sources(out / hidden) == [root / "site/ZoeQuixley/flow"]
    moved = root.rename(tmp_path / "moved")
    assert linked_sources(out / hidden) == []
    assert linked_sources(out / hidden, moved) == [moved / "site/ZoeQuixley/flow"]


def test_a_study_keeps_its_label_when_another_joins_its_folder(tmp_path):
    root, out = tmp_path / "root", tmp_path / "out"
    write_study(root / "day")
    run(root, out)
    move(write_study(tmp_path / "new", "P0"), root / "day", "0")
    assert run(root, out).analysed == ("day/P0_20240131",)
    assert row_of(out, "day")["patient_id"] == "P1"


def test_a_shared_folder_that_changes_under_a_run_gives_no_one_elses_numbers(tmp_path):
    root, out = tmp_path / "root", tmp_path / "out"
    for patient in ("P1", "P2"):
        move(write_study(tmp_path / "new", patient), root, patient)
    newcomer = write_study(tmp_path / "new", "P0")
    places.shared_files_at.cache_clear()
    run(root, out, progress=lambda done, total: done or move(newcomer, root, "P0"))
    assert set(statuses(out).values()) == {"failed"}
    run(root, out)
    assert all(row["study"].startswith(row["patient_id"]) for row in summary(out))
    assert list(statuses(out).values()) == ["ok"] * 3


AWKWARD = ["..", "con", "A", "a", "a.zip", "summary.csv", "=1+1", "x" * 300, "\udce9"]


@given(st.lists(st.tuples(st.sampled_from(AWKWARD) | st.text(min_size=1)), min_size=1, unique=True))
def test_labels_are_distinct_safe_paths(homes):
    studies = [Found("key", "title", home, (), "") for home in homes]
    ledger = Mock(Ledger, labels=dict)
    labels = label_studies(studies, Path("root"), Path("no such folder"), ledger, ())
    assert len({label.casefold() for label in labels}) == len(homes)
    for label in labels:
        assert re.fullmatch(r"[\w,(][\w .,()+-]*(?<![ .])|\)[\w .,()+-]*", label)
        assert len(label.encode()) < 140
        assert label.lower() not in ("con", "summary.csv")


def test_mistakes_are_refused_before_any_work(tmp_path):
    (tmp_path / "root").mkdir()
    for root, out, options, words in [
        ("missing", "out", {}, "no such file"),
        ("root", "root", {}, "folder of their own"),
        ("root", "out", {"jobs": 0}, "number of jobs"),
        ("root", "out", {"masks": "png"}, "mask format"),
        ("root", "out", {}, "No study was found"),
    ]:
        with pytest.raises(pcflow.PCFlowError, match=words):
            run(tmp_path / root, tmp_path / out, **options)
