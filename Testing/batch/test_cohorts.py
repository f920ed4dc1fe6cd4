"""Studies that look alike: a second cohort in one folder of results, and blank study UIDs."""

import json
import shutil
from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import SimpleITK as sitk

import pcflow
from pcflow.batch.folder import StudyFolder
from pcflow.batch.grouping import Found
from pcflow.batch.job import Corrections, Outcome
from pcflow.batch.ledger import LEDGER_NAME
from pcflow.outputs import read_results
from pcflow.simulation.dicom import write_datasets
from Testing.batch.studies import NAMED, datasets, row_of, statuses, write_study
from Testing.kills import killed_copies
from Testing.reading.exports import small_scan

pytestmark = pytest.mark.usefixtures("in_process")
BLANK = {"StudyInstanceUID": "", "FrameOfReferenceUID": ""}
FACTS = {"venc_cm_s": 150, "rr_ms": 870, "cm_s_per_unit": 1, "frame_interval_ms": 43.5}
run = partial(pcflow.run_batch, report=False, facts=FACTS)


def write(folder, patient="ANON", series=3, seed=0, part=slice(None), who=None, **tags):
    files = deepcopy(datasets(patient, series, seed, **who or {})[part])
    for dataset in files:
        dataset.update(tags)
    write_datasets(files, folder)


def write_pair(folder, seed):
    folder.mkdir(parents=True)
    scan = small_scan(seed, frames=20)
    for name, images in [("mag", scan.magnitude), ("ph", scan.velocity)]:
        image = sitk.GetImageFromArray(images.astype(np.float32))
        image.SetSpacing((1.5, 1.25, 1))
        sitk.WriteImage(image, folder / f"flow_{name}.nii")


def renumbered(folder, seed):
    """An anonymiser that counts its UIDs from 1 for each export."""
    files = deepcopy(datasets("ANON", seed=seed))
    for dataset in files:
        dataset.SeriesInstanceUID = f"1.2.{dataset.SeriesNumber}"
    write_datasets(files, folder)


COHORTS = {
    "other IDs": lambda folder, seed: write(folder, f"P{seed + 1}"),
    "only the ID differs": lambda folder, seed: write(folder, PatientID=f"P{seed + 1}"),
    "one ID and study UID": lambda folder, seed: write(folder, seed=seed),
    "one ID and no study UID": lambda folder, seed: write(folder, seed=seed, **BLANK),
    "one of everything": renumbered,
    "no headers": write_pair,
}


@pytest.mark.parametrize("kind", COHORTS)
@pytest.mark.parametrize("mishap", [None, "same root", "ledger lost"])
def test_a_second_cohort_gets_folders_of_its_own(tmp_path, kind, mishap):
    first, second, out = tmp_path / "first", tmp_path / "second", tmp_path / "out"
    COHORTS[kind](first / "p01", 0)
    run(first, out)
    results = (out / "p01/results.json").read_bytes()
    if mishap == "same root":
        first, second = first.rename(tmp_path / "moved"), first
    elif mishap == "ledger lost":
        (out / LEDGER_NAME).unlink()
    COHORTS[kind](second / "p01", 1)
    assert run(second, out).analysed == ("p01-2",)
    assert (out / "p01/results.json").read_bytes() == results
    for root, label in [(first, "p01"), (second, "p01-2")]:
        assert run(root, out).analysed == ()
        assert statuses(out) == {label: "ok"}


@pytest.mark.parametrize("first_by", ["batch", "analyze"])
@pytest.mark.parametrize("state", ["sound", "incomplete", "unreadable"])
def test_not_even_a_study_that_fails_removes_anothers_results(tmp_path, first_by, state):
    out = tmp_path / "out"
    write_study(tmp_path / "first/p01")
    if first_by == "batch":
        run(tmp_path / "first", out)
    else:
        pcflow.save(pcflow.analyze_study(tmp_path / "first"), out / "p01", report=False)
    files = write_study(tmp_path / "second/p01", "P2")
    for file in {"sound": [], "incomplete": files[-1:], "unreadable": files}[state]:
        file.write_bytes(file.read_bytes()[:200])
    run(tmp_path / "second", out)
    assert read_results(out / "p01")["study"]["patient_id"] == "P1"
    assert list(statuses(out)) == ["p01-2"]
    run(tmp_path / "first", out)
    assert statuses(out) == {"p01": "ok"}


def test_an_anonymised_study_that_is_copied_or_gains_a_scan_keeps_its_folder(tmp_path):
    write(tmp_path / "root/p01")
    run(tmp_path / "root", out := tmp_path / "out")
    copy = shutil.copytree(tmp_path / "root", tmp_path / "copy", copy_function=shutil.copy)
    write(copy / "p01", series=8, seed=1)
    assert run(copy, out).analysed == ("p01",)


def test_masks_that_are_not_asked_for_again_go_whoever_saved_them(tmp_path):
    write_study(root := tmp_path / "root/a")
    run(root.parent, out := tmp_path / "out", masks="nifti")
    pcflow.save(pcflow.analyze_study(root), out / "a", masks="nrrd")
    run(root.parent, out)
    assert not {"masks", "report.html"} & {path.name for path in (out / "a").iterdir()}


@pytest.mark.parametrize(
    ("tags", "labels"),
    [
        (BLANK, ["site/p1", "site/p2"]),
        ({"StudyInstanceUID": ""}, ["site"]),  # the frame of reference is shared
        (BLANK | {"who": {"person": NAMED}}, ["site"]),
        (BLANK | {"who": {"person": NAMED}, "StudyDate": ""}, ["site/p1", "site/p2"]),
    ],
)
def test_without_a_study_uid_folders_join_only_on_proof(tmp_path, tags, labels):
    write(tmp_path / "root/site/p1", **tags)
    write(tmp_path / "root/site/p2", series=8, seed=1, **tags)
    run(tmp_path / "root", tmp_path / "out")
    assert statuses(tmp_path / "out") == dict.fromkeys(labels, "ok")


def test_without_a_study_uid_a_scan_may_still_lie_in_several_folders(tmp_path):
    root, out = tmp_path / "root", tmp_path / "out"
    for number, study in enumerate(["p1", "p2"]):
        for name, part in [("1/DICOM", slice(20)), ("2/DICOM", slice(20, None))]:
            write(root / study / name, series=3 + 5 * number, seed=number, part=part, **BLANK)
    for name, part in [("1", slice(0, None, 2)), ("2", slice(1, None, 2))]:
        write(root / "p3" / name, series=13, part=part, **BLANK)
    write(root / "p4", series=18, part=slice(20), **BLANK)
    run(root, out)
    assert statuses(out) == {"p1": "ok", "p2": "ok", "p3": "ok", "p4": "no-flow"}
    assert row_of(out, "p1")["net_ml"] == row_of(out, "p3")["net_ml"]


def commit(path, number):
    files = {name: json.dumps(number).encode() for name in ("contours.json", "results.json")}
    outcome = Outcome(rows=[{"net_ml": number}], files=files)
    StudyFolder(path).commit(outcome, f"request {number}", Found("key", "", (), (), ""))


def test_a_kill_at_any_step_is_not_taken_for_a_correction(tmp_path):
    commit(tmp_path / "study", 1)
    for killed in killed_copies(tmp_path / "study", partial(commit, number=2)):
        folder = StudyFolder(killed)
        assert folder.corrections() == Corrections()
        number = folder.state.rows[0]["net_ml"]
        assert {(killed / name).read_text() for name in folder.state.own} == {str(number)}
        assert not folder.answers(f"request {3 - number}")
        assert not list(killed.glob(".*"))
