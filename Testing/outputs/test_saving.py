import csv
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pcflow
from pcflow import PCFlowError, save
from pcflow.outputs import load_contours, read_results, results_record
from pcflow.pipeline.study import FailedScan
from Testing.outputs.made import analysed, plugs

FOUR = {"results.json", "contours.json", "flow.csv", "report.html"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def rows(folder):
    with (folder / "flow.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_four_files_hold_the_results_numbers(tmp_path):
    result = analysed({"AAo": 60, "DAo": -40}, flip=["DAo"])
    assert {path.name for path in save(result, tmp_path)} == contents(tmp_path).keys() == FOUR
    record = read_results(tmp_path)
    assert record == json.loads(json.dumps(results_record(result)))
    assert record["vessels"]["DAo"]["net_ml"] == pytest.approx(-40)
    assert record["settings"]["correct_offset"] is False
    assert record["versions"]["pcflow"] == pcflow.__version__
    for name, vessel in result.vessels.items():
        saved = record["vessels"][name]
        for key in ("forward_ml", "backward_ml", "regurgitant_fraction_pct", "peak_velocity_cm_s"):
            assert saved[key] == getattr(vessel.flow, key)
        in_table = [float(row["flow_ml_s"]) for row in rows(tmp_path) if row["vessel"] == name]
        assert in_table == saved["curve_ml_s"] == vessel.flow.curve_ml_s.tolist()
    assert load_contours(tmp_path, result.scan).flipped == {"DAo"}


def test_a_study_has_the_same_shape_and_each_scan_gets_its_contours_back(tmp_path):
    first = analysed({"AAo": 60}, series_number=3, series_uid="2.25.3")
    second = analysed({"AAo": 61, "MPA": 90}, series_number=6, series_uid="2.25.6")
    save(pcflow.combine([first, second]), tmp_path)
    record = read_results(tmp_path)
    assert record.keys() == results_record(first).keys()
    series = {name: vessel["series_number"] for name, vessel in record["vessels"].items()}
    assert series == {"AAo (series 3)": 3, "AAo": 6, "MPA": 6}
    assert record["quantities"]["qp_qs"] == pytest.approx(90 / 61)
    assert list(load_contours(tmp_path, first.scan).contours) == ["AAo"]
    assert list(load_contours(tmp_path, second.scan).contours) == ["AAo", "MPA"]


def test_a_vessel_without_flow_saves_nulls(tmp_path):
    save(analysed({"Occluded": 0}), tmp_path)
    vessel = read_results(tmp_path)["vessels"]["Occluded"]
    assert vessel["regurgitant_fraction_pct"] is vessel["flow_displacement_pct"] is None
    assert "nan" not in (tmp_path / "report.html").read_text("utf-8").split()


@pytest.mark.parametrize("show_name", [False, True])
def test_name_and_birth_date_reach_only_the_report_and_only_on_request(tmp_path, show_name):
    save(analysed({"AAo": 60}), tmp_path, show_name=show_name)
    for secret in (b"Quixley", b"Zebedee", b"1947-03-05"):
        holders = [name for name, content in contents(tmp_path).items() if secret in content]
        assert holders == ["report.html"] * show_name
    assert not any(b"19470305" in content for content in contents(tmp_path).values())


def test_formulas_stay_text_in_the_table_and_numbers_stay_numbers(tmp_path):
    names = ["=1+1", " @SUM(A1)", "-x", 'a,"b"\nc', "Aorte é"]
    save(analysed(dict.fromkeys(names, 10), flip=["-x"]), tmp_path, report=False)
    table = rows(tmp_path)
    cells = list(dict.fromkeys(row["vessel"] for row in table))
    assert cells == [f"'{name}" for name in names[:3]] + names[3:]
    assert min(float(row["flow_ml_s"]) for row in table) < 0


@pytest.mark.parametrize("has_earlier_results", [False, True])
@pytest.mark.parametrize("method", ["write_bytes", "replace"])
@pytest.mark.parametrize("error", [PermissionError(13, "In use"), KeyboardInterrupt()])
def test_a_failure_leaves_the_folder_as_it_was(
    tmp_path, monkeypatch, has_earlier_results, method, error
):
    if has_earlier_results:
        save(analysed({"AAo": 60}), tmp_path)
    before, original = contents(tmp_path), getattr(Path, method)

    def fail_on_the_last_file(path, argument):
        if path.name.endswith("results.json"):
            raise error
        return original(path, argument)

    monkeypatch.setattr(Path, method, fail_on_the_last_file)
    with pytest.raises(PCFlowError if isinstance(error, OSError) else KeyboardInterrupt):
        save(analysed({"MPA": 70}), tmp_path, report=False)
    assert contents(tmp_path) == before


def test_a_file_in_the_folders_place_is_a_plain_error(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(PCFlowError, match="Nothing was saved"):
        save(analysed({"AAo": 60}), tmp_path / "out")


def test_an_old_report_does_not_outlive_its_numbers(tmp_path):
    save(analysed({"AAo": 60}), tmp_path)
    (tmp_path / "notes.txt").touch()
    save(analysed({"AAo": 70}), tmp_path, report=False)
    assert contents(tmp_path).keys() == FOUR - {"report.html"} | {"notes.txt"}


def test_nothing_is_written_over_edited_contours(tmp_path):
    scan, contours = plugs({"AAo": 60})
    edited = pcflow.analyze(scan, {"AAo": replace(contours["AAo"], edited={3})})
    save(edited, tmp_path)
    before = contents(tmp_path)
    moved = pcflow.analyze(scan, {"AAo": pcflow.Contours(contours["AAo"].points + 1)})
    with pytest.raises(PCFlowError, match="AAo, frame 3"):
        save(moved, tmp_path)
    assert contents(tmp_path) == before
    save(moved, tmp_path, overwrite=True)
    points = load_contours(tmp_path, scan).contours["AAo"].points
    assert np.array_equal(points, contours["AAo"].points + 1)


def test_numbers_are_saved_without_the_packages_that_slicer_lacks(tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["jinja2", "matplotlib", "skimage", "sklearn", "tqdm"]))
import pcflow
from Testing.outputs.made import analysed
pcflow.save(analysed({"AAo": 60}), sys.argv[1], report=False)
"""
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, cwd=root)
    assert contents(tmp_path).keys() == FOUR - {"report.html"}


def test_version_1_opens_and_a_newer_one_is_refused(tmp_path):
    sample = Path(__file__).with_name("samples") / "results-1.json"
    assert read_results(sample)["vessels"]["AAo"]["output_l_min"] < 0
    newer = sample.read_text().replace('"format_version": 1', '"format_version": 2')
    (tmp_path / "results.json").write_text(newer)
    with pytest.raises(PCFlowError, match="Update PCFlow"):
        read_results(tmp_path)


def test_a_file_name_that_is_not_unicode_does_not_stop_the_report(tmp_path):
    failure = FailedScan(8, "", "D\udce9bit.dcm is cut short.")
    save(pcflow.combine([analysed({"AAo": 60})], failures=[failure]), tmp_path)
    assert "D?bit.dcm" in (tmp_path / "report.html").read_text("utf-8")
