"""A saved study gives its own numbers again, and says what was changed."""

import json
from dataclasses import replace

import numpy as np
import pytest

import pcflow
from pcflow.cli import main
from pcflow.outputs import read_results
from pcflow.pipeline import Settings
from pcflow.pipeline.study.request import OPTIONS
from pcflow.simulation import simulate, tube_case
from pcflow.simulation.dicom import write_dicom
from Testing.batch.studies import row_of
from Testing.reading.exports import write_pair

pytestmark = pytest.mark.usefixtures("in_process")
SEED = "--seed", "AAo=29,24"
CHOICES = [
    "--no-offset",
    "--offset-order 0",
    "--no-unwrap",
    "--venc 63",
    "--rr 1100",
    "--pixel-size 2.5x2.8",
    "--height 160 --weight 95 --pulse-pressure AAo=35",
]


@pytest.fixture(scope="module")
def scan():
    """With an offset and aliasing, so that each correction changes its volume."""
    case = replace(tube_case(70), spacing_mm=(3, 3), frame_count=20, offset_cm_s=2)
    return simulate(replace(case, venc_cm_s=60)).scan


@pytest.fixture(scope="module")
def images(scan, tmp_path_factory):
    write_dicom(scan, (root := tmp_path_factory.mktemp("cohort")) / "p1")
    return root / "p1"


def analyze(images, out, *words):
    assert main(["analyze", str(images), "--out", str(out), "--no-report", *map(str, words)]) == 0
    return read_results(out)["vessels"]


@pytest.mark.parametrize("choice", CHOICES)
def test_every_front_measures_as_was_saved(images, tmp_path, capsys, choice):
    usual = analyze(images, tmp_path / "usual", *SEED)
    saved = analyze(images, tmp_path / "saved", *SEED, *choice.split())
    assert saved != usual
    alone = (tmp_path / "saved/contours.json").rename(tmp_path / "mailed.json")

    assert analyze(images, tmp_path / "again", "--contours", alone) == saved
    assert "was saved as" not in capsys.readouterr().out
    study = pcflow.analyze_study(images, saved=pcflow.read_study(alone))
    assert pcflow.outputs.results_record(study)["vessels"] == saved
    (tmp_path / "table.csv").write_text("study,contours\np1,mailed.json")
    pcflow.run_batch(images.parent, tmp_path / "batch", table=tmp_path / "table.csv", report=False)
    assert read_results(tmp_path / "batch/p1")["vessels"] == saved
    assert pcflow.compare(alone, tmp_path / "again", images=images).pairs[0].values[
        "net_ml"
    ] == pytest.approx([saved["AAo"]["net_ml"]] * 2)


def test_what_is_told_otherwise_is_followed_and_said(images, tmp_path, capsys):
    raw = analyze(images, tmp_path / "a", *SEED, "--no-corrections")["AAo"]
    now = analyze(images, tmp_path / "b", "--contours", tmp_path / "a", "--offset")["AAo"]
    assert (now["offset_cm_s"], now["unwrapped_pixels"]) == (pytest.approx(2, abs=0.5), 0)
    said = capsys.readouterr().out
    assert "--offset was saved as off, and is now on." in said
    assert f"AAo was saved as {raw['net_ml']:.2f} ml, and is now {now['net_ml']:.2f} ml." in said
    notes = [note for _, note in pcflow.compare(tmp_path / "a", tmp_path / "b").notes]
    assert notes == ["Measured differently: --offset is off in A and on in B."]


def test_contours_of_the_first_release_go_by_the_results_beside_them(images, tmp_path):
    saved = analyze(images, tmp_path, *SEED, "--no-offset", "--venc", 63)["AAo"]["net_ml"]
    for name, keys in ("contours", ["settings", "venc_cm_s"]), ("results", []):
        record = json.loads((file := tmp_path / f"{name}.json").read_text())
        record.pop("inputs", None)
        for key in (*keys, "stated", "noise_signs"):
            del record["scans"][0][key]
        file.write_text(json.dumps(record))
    again = analyze(images, tmp_path / "again", "--contours", tmp_path / "contours.json")
    assert again["AAo"]["net_ml"] == saved


def test_each_contour_keeps_what_made_it(images, tmp_path):
    analyze(images, tmp_path, "--box", "AAo=24,19,35,30,4", "--method", "curvature-snake")
    again = analyze(images, tmp_path, "--contours", tmp_path, "--method", "gvf")
    assert again["AAo"]["origin"] == {
        "method": "curvature-snake",
        "shape_model": None,
        "seed_kind": "Box",
        "seed": {"x0": 24, "y0": 19, "x1": 35, "y1": 30, "frame": 4},
    }
    assert read_results(tmp_path)["settings"]["method"] == "curvature-snake"


def test_a_stated_magnitude_is_found_again_though_its_name_is_not_saved(scan, tmp_path):
    write_pair(scan, tmp_path / "in")
    magnitude = (tmp_path / "in/mag.nii").rename(tmp_path / "in/Quixley.nii")
    facts = (
        "--magnitude",
        magnitude,
        "--venc",
        60,
        "--scale",
        1,
        "--frame-interval",
        45,
        "--rr",
        900,
    )
    saved = analyze(tmp_path / "in/phase.nii", tmp_path / "out", *SEED, *facts)
    assert not any("Quixley" in file.read_text() for file in (tmp_path / "out").glob("*.json"))
    again = analyze(tmp_path / "in/phase.nii", tmp_path / "again", "--contours", tmp_path / "out")
    assert again == saved


def test_a_phantom_is_never_dropped_in_silence(images, tmp_path):
    analyze(images, tmp_path, *SEED, "--phantom", images)
    with pytest.raises(pcflow.PCFlowError, match="Give the phantom again"):
        pcflow.analyze_study(images, saved=pcflow.read_study(tmp_path))


def test_a_reader_who_adds_only_a_height_keeps_their_numbers(images, tmp_path):
    pcflow.run_batch(images.parent, tmp_path, report=False)
    theirs = analyze(images, tmp_path / "p1", "--contours", tmp_path / "p1", "--height", 170)
    pcflow.run_batch(images.parent, tmp_path, settings={"correct_offset": False}, report=False)
    assert [float(row_of(tmp_path, "p1")["net_ml"])] == [v["net_ml"] for v in theirs.values()]


def test_corrections_follow_a_batch_through_several_settings(images, scan, tmp_path):
    def offset_cm_s(**settings):
        pcflow.run_batch(images.parent, tmp_path, settings=settings, report=False)
        return float(row_of(tmp_path, "p1")["offset_cm_s"])

    assert offset_cm_s(correct_offset=False) == 0
    analyze(images, tmp_path / "p1", *SEED, "--no-offset")
    assert offset_cm_s(unwrap=False) == offset_cm_s() == pytest.approx(2, abs=0.5)
    assert row_of(tmp_path, "p1")["vessel"] == "AAo"


def test_every_option_is_a_flag(capsys):
    with pytest.raises(SystemExit):
        main(["analyze", "--help"])
    assert {option.flag for option in OPTIONS.values()} <= set(
        capsys.readouterr().out.replace(",", " ").split()
    )


def test_a_name_in_another_encoding_is_one_message(scan):
    with pytest.raises(pcflow.PCFlowError, match="not UTF-8"):
        pcflow.analyze(scan, {"Aorte \udce9": pcflow.Point(29, 24)})


def test_contours_go_back_to_their_own_pair_among_those_without_uids(scan, tmp_path):
    (tmp_path / "in").mkdir()
    noise = np.random.default_rng(0).normal(0, 3, scan.velocity.shape)
    write_pair(replace(scan, velocity=np.roll(scan.velocity, 9, 1) / 2 + noise), tmp_path / "in/a")
    write_pair(scan, tmp_path / "in/b")
    facts = "--venc", 60, "--scale", 1, "--frame-interval", 45, "--rr", 900
    saved = analyze(tmp_path / "in/b", tmp_path / "out", *SEED, *facts)["AAo"]
    again = analyze(tmp_path / "in", tmp_path / "again", "--contours", tmp_path / "out")["AAo"]
    assert again["net_ml"] == saved["net_ml"]
    with pytest.raises(pcflow.PCFlowError, match="pixel spacings"):
        pcflow.analyze_study(
            tmp_path / "in/b", saved=pcflow.read_study(tmp_path / "out"), facts={"pixel_size_mm": 2}
        )


def test_a_cohorts_fact_never_replaces_one_that_was_saved(images, tmp_path):
    def net_ml(out, **table):
        pcflow.run_batch(images.parent, out, facts={"rr_ms": 1000}, report=False, **table)
        return float(row_of(out, "p1")["net_ml"])

    net_ml(tmp_path / "out")
    saved = analyze(images, tmp_path / "out/p1", *SEED, "--rr", 1150)["AAo"]["net_ml"]
    assert net_ml(tmp_path / "out") == saved
    (tmp_path / "out/p1/results.json").unlink()
    assert net_ml(tmp_path / "out") == saved
    (tmp_path / "table.csv").write_text("study,contours\np1,out/p1")
    assert net_ml(tmp_path / "other", table=tmp_path / "table.csv") == saved


def test_one_option_leaves_the_others_as_they_were_saved(images, tmp_path):
    analyze(images, tmp_path, *SEED, "--no-offset", "--weight", 70)
    saved, inputs = pcflow.read_study(tmp_path), pcflow.StudyInputs(height_cm=170)
    study = pcflow.analyze_study(images, inputs, settings=Settings(unwrap=False), saved=saved)
    assert (study.results[0].offset, study.inputs.weight_kg) == (None, 70)
    study = pcflow.analyze_study(images, settings={"offset_order": 0}, saved=saved)
    assert study.results[0].offset.order == 0


def test_the_shape_model_stays_on_record(images, tmp_path, capsys):
    model = tmp_path / "model.npz"
    assert main(["train-shapes", "--simulated", "6", "--components", "3", "--out", str(model)]) == 0
    analyze(images, tmp_path, *SEED, "--shape-model", model)
    analyze(images, tmp_path, "--contours", tmp_path)
    fingerprint = pcflow.ShapeModel.load(model).fingerprint
    assert read_results(tmp_path)["settings"]["shape_model"] == fingerprint
    assert "was saved as" not in capsys.readouterr().out


def test_an_option_that_is_newer_than_the_files_has_its_default(images, tmp_path, capsys):
    saved = analyze(images, tmp_path, *SEED)
    record = read_results(tmp_path)
    del record["settings"]["path_ends"], record["scans"][0]["settings"]["unwrap"]
    (tmp_path / "results.json").write_text(json.dumps(record))
    assert analyze(images, tmp_path, "--contours", tmp_path) == saved
    assert "was saved as" not in capsys.readouterr().out
