"""A folder holds one save, whole, and of one examination."""

import gzip
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
import SimpleITK as sitk

import pcflow
from pcflow import PCFlowError, save
from pcflow.cli import main
from pcflow.outputs import read_contours, read_results
from pcflow.outputs.comparison.cases import find_cases
from pcflow.outputs.filter_files import save_filtering
from pcflow.outputs.writing import WORK_NAME, settle
from pcflow.pipeline.filtering import FilterSettings, filter_vessel
from pcflow.reading.volumes import utf8_file_names
from Testing.batch.studies import CENTRE, write_study
from Testing.kills import killed_copies, write_in
from Testing.locks import locked
from Testing.outputs.made import analysed, plugs

ANONYMOUS = {"patient_id": "ANON", "patient_name": "Anonymous", "birth_date": ""}


def contents(folder):
    """Folders are there too, so that an empty one shows."""
    found = (path for path in folder.rglob("*") if WORK_NAME not in path.parts)
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in found
    }


def files_in(folder):
    found = contents(folder).items()
    return {name: data for name, data in found if data is not False and name != ".pcflow-lock"}


def two_vessels(second="DAo", volume_ml=60):
    scan, contours = plugs({"AAo": volume_ml, second: 40}, frames=6)
    contours["AAo"] = replace(contours["AAo"], edited={3})
    return pcflow.analyze(scan, contours, correct_offset=False, unwrap=False)


def filtered(*names, **identity):
    scan, contours = plugs(dict.fromkeys(names, 50), frames=3, **identity)
    settings = FilterSettings(method="vmf")
    return [filter_vessel(scan, contours[name], settings, name=name) for name in names]


@pytest.mark.parametrize("first", ["nrrd", "nifti"])
@pytest.mark.parametrize("second", ["nrrd", "nifti", None])
def test_nothing_of_an_earlier_save_stays(tmp_path, first, second):
    save(two_vessels(), tmp_path / "twice", masks=first)
    for name in ("twice", "once"):
        save(two_vessels("MPA"), tmp_path / name, masks=second, report=False)
    assert contents(tmp_path / "twice") == contents(tmp_path / "once")


def test_a_users_files_stay_even_under_the_names_of_ours(tmp_path):
    save(two_vessels(), tmp_path, masks="nifti", report=False)
    masks = tmp_path / "masks"
    shutil.copy(masks / "AAo.nii.gz", masks / "AAo before.nii.gz")
    with utf8_file_names():
        sitk.WriteImage(sitk.ReadImage(masks / "AAo.nii.gz"), masks / "AAo.nii.gz")
    # As nibabel saves it.
    image = gzip.decompress((masks / "DAo.nii.gz").read_bytes())
    with gzip.GzipFile("", "wb", 1, stream := (masks / "DAo.nii.gz").open("wb"), 0) as packed:
        packed.write(image)
    stream.close()
    for name in ("masks/AAo.seq.nrrd", "report.html", "report.dcm"):
        (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    save(two_vessels(), tmp_path, report=False)
    assert contents(tmp_path) == before


def test_an_open_mask_keeps_the_whole_earlier_save(tmp_path):
    save(two_vessels(), tmp_path, masks="nrrd")
    before = contents(tmp_path)
    for name in ("AAo", "DAo"):
        with locked(tmp_path / f"masks/{name}.seq.nrrd"), pytest.raises(PCFlowError, match="open"):
            save(two_vessels(), tmp_path, report=False)
        assert contents(tmp_path) == before


def test_a_filters_files_go_with_their_vessel(tmp_path):
    save_filtering(filtered("AAo", "DAo"), twice := tmp_path / "twice", picture=False)
    for name in ("notes_filtered.json", "DAo_old_filtered.json"):
        shutil.copy(twice / "DAo_filtered.json", twice / name)
    for name in ("twice", "once"):
        save_filtering(filtered("AAo", "MPA"), tmp_path / name, picture=False)
    extra = contents(twice).keys() - contents(tmp_path / "once").keys()
    assert extra == {"notes_filtered.json", "DAo_old_filtered.json"}


def test_a_comparisons_plots_go_with_their_numbers(tmp_path):
    save(two_vessels(), side := tmp_path / "side", report=False)
    for given in (side, side / "contours.json"):
        assert main(["compare", str(given), str(given), "--out", str(tmp_path / "twice")]) == 0
    assert main(["compare", str(given), str(given), "--out", str(tmp_path / "once")]) == 0
    assert contents(tmp_path / "twice").keys() == contents(tmp_path / "once").keys()


@pytest.mark.parametrize("has_earlier_save", [False, True])
def test_a_kill_at_any_step_leaves_one_save(tmp_path, has_earlier_save):
    (out := tmp_path / "out").mkdir()
    if has_earlier_save:
        save(two_vessels(), out, masks="nrrd")
    second = two_vessels("MPA", 70)
    again = partial(save, second, masks="nrrd", report=False)
    again(whole := tmp_path / "whole")
    saves, seen = [files_in(out), files_in(whole)], set()
    mends = [read_contours, read_results, find_cases] if has_earlier_save else [settle]
    for step, killed in enumerate(killed_copies(out, again)):
        # Any other program finds files of one save only, and always the edited contours.
        left = files_in(killed)
        assert any(left.items() <= one.items() for one in saves)
        assert "contours.json" in left or not has_earlier_save
        assert "results.json" not in left or left in saves

        again(saved_over := shutil.copytree(killed, tmp_path / f"again-{step}"))
        assert contents(saved_over) == contents(whole)
        mends[step % len(mends)](killed)
        seen.add(saves.index(files_in(killed)))
        assert not list(killed.glob(".*")) + list(saved_over.glob(".*"))
    assert seen == {0, 1}


@pytest.mark.parametrize(
    "change", [{"a": b"2", "sub/b": None, "c": b"2", "d": b"2"}, {"sub/b": None, "c": None}]
)
def test_a_kill_while_clearing_up_after_a_kill_is_harmless_too(tmp_path, change):
    first = {"a": b"1", "sub/b": b"1", "c": b"1"}
    write_in(out := tmp_path / "out", first)
    second = {name: content for name, content in (first | change).items() if content}
    for killed in killed_copies(out, partial(write_in, files=change)):
        for twice in killed_copies(killed, settle) if (killed / WORK_NAME).exists() else ():
            settle(twice)
            assert files_in(twice) in (first, second)


def test_saves_and_reads_at_the_same_time_take_turns(tmp_path):
    def work(number):
        write_in(tmp_path, dict.fromkeys("abcd", bytes([number])))
        settle(tmp_path)

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(work, range(20)))
    assert len(set(contents(tmp_path).values())) == 1


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ({}, {"patient_id": "P-002"}, False),
        ({}, {"series_uid": "2.25.9", "study_uid": "2.25.2", "study_date": "20250131"}, False),
        ({}, {"series_uid": "2.25.9", "study_uid": "2.25.2"}, True),
        (ANONYMOUS, {}, True),
        (ANONYMOUS, {"series_uid": "2.25.9", "series_number": 6}, True),
        (ANONYMOUS, {"series_uid": "2.25.9"}, False),
        (ANONYMOUS, {"series_uid": "2.25.9", "series_number": 6, "study_uid": "2.25.2"}, False),
        (ANONYMOUS | {"study_uid": ""}, {"series_uid": "2.25.9", "series_number": 6}, False),
        (ANONYMOUS | {"study_uid": "", "series_uid": ""}, {"rr_ms": 900}, True),
        (ANONYMOUS | {"study_uid": "", "series_uid": ""}, {"spacing_mm": (1.4, 1.4)}, False),
    ],
)
def test_another_patients_results_are_replaced_only_on_request(tmp_path, first, second, is_same):
    first = {"series_uid": "2.25.3", "series_number": 3} | first
    save(analysed({"AAo": 60}, **first), tmp_path, report=False)
    before = contents(tmp_path)
    again = partial(save, analysed({"AAo": 70}, **first | second), tmp_path, report=False)
    if not is_same:
        with pytest.raises(PCFlowError, match=r"another patient.*--overwrite") as raised:
            again()
        assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
        assert contents(tmp_path) == before
    again(overwrite=not is_same)
    assert read_results(tmp_path)["vessels"]["AAo"]["net_ml"] == pytest.approx(70)


@pytest.mark.parametrize("text", ["", "{}", '{"format": "pcflow-results", "format_version": 99}'])
def test_results_that_cannot_be_read_may_be_anyones(tmp_path, text):
    (tmp_path / "results.json").write_text(text)
    with pytest.raises(PCFlowError, match="cannot be read"):
        save(two_vessels(), tmp_path)
    save(two_vessels(), tmp_path, overwrite=True)


@pytest.mark.parametrize(
    ("first", "second"), [("analyze", "analyze"), ("filter", "filter"), ("analyze", "demo")]
)
def test_every_command_asks_first(tmp_path, first, second, capsys):
    def run(command, patient, *flags):
        write_study(scan := tmp_path / patient, patient)
        words = [] if command == "demo" else [str(scan), "--seed", "AAo={},{}".format(*CENTRE)]
        return main([command, *words, "--out", str(tmp_path / "out"), *flags])

    assert run(first, "P1") == 0
    before = contents(tmp_path / "out")
    assert run(second, "P2") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert before.items() <= contents(tmp_path / "out").items()
    assert run(second, "P2", "--overwrite") == 0
