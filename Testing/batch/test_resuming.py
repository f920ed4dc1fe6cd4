import json
import shutil
from dataclasses import replace
from pathlib import Path

import pydicom
import pytest

import pcflow
from pcflow.batch import folder, summary
from pcflow.batch.ledger import LEDGER_NAME, open_ledger
from pcflow.outputs import read_contours
from pcflow.outputs.links import linked_sources
from pcflow.pipeline import Settings
from pcflow.values import polygons
from Testing.batch.studies import row_of, statuses, write_study

pytestmark = pytest.mark.usefixtures("in_process")
RAW = Settings(correct_offset=False)
SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def root(tmp_path):
    write_study(tmp_path / "root/a")
    write_study(tmp_path / "root/b", "P2", seed=1)
    return tmp_path / "root"


@pytest.fixture
def out(root, in_process):
    return pcflow.run_batch(root, root.with_name("out")).folder


def redrawn(root, out, **options):
    """Study a as a reader would correct it: renamed, and with one frame drawn smaller."""
    contours = read_contours(out / "a")[0].contours["Vessel 1"]
    wall = contours.points[3]
    contours = contours.with_frame(3, (wall + polygons.centroid(wall)) / 2)
    return pcflow.analyze(pcflow.load(root / "a"), {"AAo": contours}, **options)


def test_only_what_changed_is_redone(root, out):
    def redone(**options):
        return pcflow.run_batch(root, out, **options).analysed

    names = {"results.json", "contours.json", "flow.csv", "report.html"}
    assert names < {file.name for file in (out / "a").iterdir()}
    before = (out / "summary.csv").read_bytes()
    assert redone() == ()
    (root / "a/.DS_Store").write_text("")
    (out / LEDGER_NAME).unlink()
    assert redone() == ()
    (out / "a/flow.csv").unlink()
    assert redone() == ("a",)
    assert (out / "summary.csv").read_bytes() == before
    write_study(root / "b", "P2", seed=2)
    assert redone() == ("b",)
    assert redone(settings=RAW) == ("a", "b")
    assert float(row_of(out, "a")["offset_cm_s"]) == 0


def test_moving_both_folders_redoes_nothing_and_mends_the_links(root, out):
    root, out = (shutil.copytree(path, f"{path}-moved") for path in (root, out))
    assert pcflow.run_batch(root, out).analysed == ()
    assert linked_sources(Path(out, "a")) == [Path(root, "a")]


def test_a_study_that_breaks_leaves_no_old_numbers(root, out):
    (root / "a/003-0007.dcm").unlink()
    pcflow.run_batch(root, out)
    assert statuses(out) == {"a": "failed", "b": "ok"}
    assert {file.name for file in (out / "a").iterdir()} == {"batch.json", "source.json"}
    assert pcflow.run_batch(root, out).analysed == ()


def test_corrections_reach_the_summary_and_outlive_new_settings(root, out):
    corrected = redrawn(root, out)
    pcflow.save(corrected, out / "a")
    theirs = (out / "a/contours.json").read_bytes()
    assert pcflow.run_batch(root, out).analysed == ("a",)
    row = row_of(out, "a")
    assert (row["vessel"], row["corrected"]) == ("AAo", "yes")
    assert float(row["net_ml"]) == corrected.vessels["AAo"].flow.net_ml
    assert pcflow.run_batch(root, out).analysed == ()

    pcflow.run_batch(root, out, settings=replace(RAW, method="curvature-snake"))
    raw_ml = corrected.vessels["AAo"].uncorrected_net_ml
    assert float(row_of(out, "a")["net_ml"]) == pytest.approx(raw_ml)
    assert (out / "a/contours.json").read_bytes() == theirs

    (out / "a/contours.json").unlink()
    pcflow.run_batch(root, out)
    assert row_of(out, "a")["corrected"] == "no"


def test_a_flip_alone_is_a_correction(root, out):
    net_ml = float(row_of(out, "a")["net_ml"])
    file = out / "a/contours.json"
    file.write_text(file.read_text().replace('"flipped": false', '"flipped": true'))
    pcflow.run_batch(root, out)
    assert float(row_of(out, "a")["net_ml"]) == -net_ml


def test_a_readers_own_settings_are_kept(root, out):
    corrected = redrawn(root, out, correct_offset=False)
    pcflow.save(corrected, out / "a")
    theirs = (out / "a/results.json").read_bytes()
    for settings in (Settings(), Settings(offset_order=2)):
        pcflow.run_batch(root, out, settings=settings)
        assert float(row_of(out, "a")["net_ml"]) == corrected.vessels["AAo"].flow.net_ml
        assert (out / "a/results.json").read_bytes() == theirs

    moved = {"AAo": pcflow.Contours(corrected.vessels["AAo"].contours.points * 0.9)}
    pcflow.save_contours(out / "a/contours.json", corrected.scan, moved, overwrite=True)
    pcflow.run_batch(root, out)
    assert "contours have changed" in row_of(out, "a")["reason"]


def test_a_study_that_lacks_its_venc_takes_a_readers(tmp_path):
    root, out = tmp_path / "root", tmp_path / "out"
    for file in write_study(root / "a"):
        dataset = pydicom.dcmread(file)
        dataset.remove_private_tags()
        dataset.SequenceName = ""
        dataset.save_as(file)
    pcflow.run_batch(root, out)
    assert "--venc" in row_of(out, "a")["reason"]
    result = pcflow.analyze(pcflow.load(root / "a", venc_cm_s=150))
    pcflow.save(result, out / "a")
    for settings in (Settings(), RAW):
        pcflow.run_batch(root, out, settings=settings)
        assert float(row_of(out, "a")["net_ml"]) == result.vessels["Vessel 1"].flow.net_ml


def test_corrections_saved_while_their_study_runs_are_kept(root, out):
    corrected = redrawn(root, out)
    shutil.copytree(root / "b", root / "a2")
    pcflow.run_batch(root, out)

    def save_after_the_first(done, total):
        # Two studies are handed out at a time, so the other is under way.
        if done == 1:
            (late,) = (s for s in ("a", "a2") if b'"correct_offset": true' in results(s))
            scan = pcflow.load(root / late)
            contours = {"Late": corrected.vessels["AAo"].contours}
            pcflow.save_contours(out / late / "contours.json", scan, contours)

    def results(study):
        return (out / study / "results.json").read_bytes()

    pcflow.run_batch(root, out, settings=RAW, progress=save_after_the_first)
    assert {row_of(out, study)["vessel"] for study in ("a", "a2")} == {"Late", "Vessel 1"}


@pytest.mark.parametrize("mishap", ["other images", "unreadable", "study moved", "record lost"])
def test_corrections_survive(root, out, mishap):
    pcflow.save(redrawn(root, out), out / "a")
    file = out / "a/contours.json"
    if mishap == "other images":
        write_study(root / "a", "P9")
    elif mishap == "unreadable":
        file.write_bytes(file.read_bytes()[:-9])
    elif mishap == "study moved":
        (root / "a").rename(root / "c")
    else:
        (out / "a/batch.json").write_text("{")
    theirs = file.read_bytes()
    pcflow.run_batch(root, out)
    assert file.read_bytes() == theirs
    assert (out / "a/results.json").exists()
    assert statuses(out)["a"] == ("ok" if mishap == "record lost" else "failed")


def test_a_second_run_on_one_folder_is_refused(root, out):
    with open_ledger(out), pytest.raises(pcflow.PCFlowError, match="Another batch is running"):
        pcflow.run_batch(root, out)


def test_a_folder_that_cannot_be_written_costs_only_its_study(root, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "a").write_text("in the way")
    pcflow.run_batch(root, out)
    assert statuses(out) == {"a": "failed", "b": "ok"}


def test_version_1_records_open_and_newer_ones_are_refused(root, out):
    assert folder.StudyFolder(SAMPLES).state.rows[0]["vessel"] == "Vessel 1"
    assert linked_sources(SAMPLES, root) == [root / "a"]
    file = out / "a/batch.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 2}))
    with pytest.raises(pcflow.PCFlowError, match="Update PCFlow"):
        pcflow.run_batch(root, out)


def test_the_review_puts_doubtful_studies_first_and_keeps_text_as_text(root, out, monkeypatch):
    scan = pcflow.load(root / "a")
    contours = read_contours(out / "a")[0].contours["Vessel 1"]
    doubted = replace(contours, confidence=contours.confidence * 0.1)
    pcflow.save_contours(root / "doubted.json", scan, {"<b>=A</b>": doubted})
    shutil.copytree(root / "a", root / "z #1")
    (root / "b/003-0007.dcm").unlink()
    (root / "table.csv").write_text("study,contours\nz #1,doubted.json\n")
    monkeypatch.setattr(summary, "STUDIES_PER_PAGE", 2)
    pcflow.run_batch(root, out, table=root / "table.csv")

    # A study in which no vessel has a name is doubtful too.
    page = (out / "review.html").read_text(encoding="utf-8")
    assert page.index("<h3>z _1</h3>") < page.index("<h3>a</h3>")
    assert "<b>=A" not in page
    assert 'src="z%20_1/thumbnails.jpg"' in page
    assert "<h3>b</h3>" in (out / "review-2.html").read_text(encoding="utf-8")
    monkeypatch.setattr(summary, "STUDIES_PER_PAGE", 3)
    pcflow.run_batch(root, out, table=root / "table.csv")
    assert not (out / "review-2.html").exists()
