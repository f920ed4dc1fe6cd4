"""What Windows does to every command: it locks open files, and narrows the output's encoding."""

import io
import pickle
import shutil
import sys

import pytest

import pcflow
from pcflow.cli import COMMANDS, main
from pcflow.outputs import write_together
from pcflow.outputs.comparison.cases import find_cases
from Testing.batch.studies import CENTRE, write_study
from Testing.locks import locked

SEED = "Aorté={},{}".format(*CENTRE)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home") / "Zoë 山田"
    write_study(folder / "scan")
    for name, seed in (("first", 0), ("second", 1)):
        write_study(folder / f"{name}-scan", seed=seed)
        assert run("analyze", folder / f"{name}-scan", "--seed", SEED, "--out", folder / name) == 0
    return folder


def run(*words):
    return main(list(map(str, words)))


def words_for(command, home, out, name="first"):
    """With another `name`, the command gives other numbers."""
    return {
        "analyze": [home / f"{name}-scan", "--seed", SEED, "--out", out],
        "filter": [home / f"{name}-scan", "--seed", SEED, "--out", out],
        "compare": [home / name, home / name, "--no-report", "--out", out],
        "train-shapes": [home / name, "--simulated", 1, "--overwrite", "--out", out / "lab.npz"],
        "info": [home / "scan"],
        "batch": [home / "scan", "--jobs", 1, "--masks", "nifti", "--out", out],
        "demo": ["--out", out],
    }[command]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


@pytest.mark.parametrize(
    ("command", "name", "readable"),
    [
        ("analyze", "flow.csv", True),
        ("analyze", "results.json", True),
        ("analyze", "contours.json", False),
        ("filter", "Aorté_filtered.csv", True),
        ("compare", "pairs.csv", True),
        ("compare", "pairs.csv", False),
        ("train-shapes", "lab.npz", True),
    ],
)
def test_a_locked_output_loses_no_work(command, name, readable, home, tmp_path, capsys):
    assert run(command, *words_for(command, home, tmp_path)) == 0
    before, again = contents(tmp_path), words_for(command, home, tmp_path, "second")
    with locked(tmp_path / name, readable=readable):
        assert run(command, *again) == 1
    (message,) = capsys.readouterr().err.splitlines()
    (spare,) = tmp_path.glob(".*")
    assert message.startswith(f"pcflow: {tmp_path / name} is open in another program")
    assert f"the new ones are in {spare}." in message
    assert contents(tmp_path) == before

    assert run(command, *again) == 0
    assert contents(spare).keys() == before.keys()
    assert contents(spare)[name] == contents(tmp_path)[name] != before[name]


def test_results_that_were_set_aside_are_not_taken_for_another_study(home, tmp_path, capsys):
    out = shutil.copytree(home / "first", tmp_path / "out")
    with locked(out / "flow.csv"):
        assert run("analyze", *words_for("analyze", home, out, "second")) == 1
    assert list(find_cases(out)) == [""]
    assert run("train-shapes", out, "--simulated", 1, "--out", tmp_path / "lab.npz") == 0
    assert "from 3 vessels" in capsys.readouterr().out


def test_the_library_raises_and_leaves_the_choice_to_its_caller(tmp_path):
    same, other = tmp_path / "same.csv", tmp_path / "other.csv"
    write_together({same: b"1", other: b"1"})
    with locked(same):
        write_together({same: b"1", other: b"2"})
        with pytest.raises(pcflow.PCFlowError, match=r"is open .* Nothing was saved") as raised:
            write_together({other: b"3", same: None})
    assert contents(tmp_path) == {"same.csv": b"1", "other.csv": b"2"}
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_an_open_image_of_the_demo_is_named(tmp_path, capsys):
    assert run("demo", "--out", tmp_path) == 0
    image = min((tmp_path / "dicom").iterdir())
    with locked(image):
        assert run("demo", "--out", tmp_path) == 1
    assert f"{image} is open in another program" in capsys.readouterr().err


@pytest.mark.parametrize("command", COMMANDS)
def test_output_survives_any_code_page(command, home, monkeypatch):
    """ASCII is what all of them share."""
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert run(command, *words_for(command, home, home / command)) == 0
    with pytest.raises(SystemExit, match="0"):
        run(command, "--help")
