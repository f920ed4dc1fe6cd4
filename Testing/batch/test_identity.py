"""Nothing that is saved shows who a patient is. Every name here is made up."""

import os
import re
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

import pcflow
from pcflow.batch import ledger, running
from pcflow.cli import main
from pcflow.outputs.links import linked_sources
from Testing.batch.studies import CENTRE, NAMED, row_of, statuses, summary, write_study

pytestmark = pytest.mark.usefixtures("in_process")
SECRETS = re.compile(
    r"(?i)quixley|kwiksli|zozo|ZQ47x|Квиксли|\\u041a|05Mar1947|1947-03-05".encode()
)


def assert_names_nobody(out):
    for path in out.rglob("*"):
        content = path.read_bytes() if path.is_file() else b""
        if path.suffix in (".html", ".vtu", ".vtp"):  # base64 spells anything now and then
            content = re.sub(rb"[A-Za-z0-9+/=]{80,}", b"", content)
        assert not SECRETS.search(os.fsencode(path.relative_to(out)) + content), path


def test_no_command_saves_a_name(tmp_path, capsys):
    root, out = tmp_path / "Zozo's exports", tmp_path / "out"
    who = {"person": NAMED, "description": "flow AAo Zozo 05Mar1947"}
    folders = ["site/p01", "site/Kwiksli", "Квиксли", "ZQ47x", "1947-03-05/DICOM", "packed"]
    for number, folder in enumerate(folders):
        write_study(root / folder, f"P{number}", **who)
    for folder in ("site/p01", "packed"):
        files = write_study(root / folder, f"P{folders.index(folder)}", 8, 1, **who)
        files[-1].write_bytes(files[-1].read_bytes()[:-900])
        for file in files:
            file.rename(file.with_name(f"Kwiksli is 05Mar1947 {file.name}"))
    shutil.make_archive(root / "Zozo 2", "zip", root, "packed")
    shutil.rmtree(root / "packed")
    (root / "Kwiksli Zozo").mkdir()
    (root / "Kwiksli Zozo/Zozo.dcm").write_bytes(b"\xff" * 500)
    (root / "Kwiksli.zip").write_bytes(b"PK\3\4 cut")
    for file in write_study(root / "Zozo cut", **who):
        file.write_bytes(file.read_bytes().partition(b"\x10\0\x10\0PN")[0])  # up to the name
    table = tmp_path / "Zozo.csv"
    table.write_text("study,weight,contours\nKwiksly Zozo,70,\nZQ47x,,Zozo/Kwiksli.json\n")

    def run(*words):
        assert main(list(map(str, words))) == 0

    one, seed = root / "site/p01", "AAo={},{}".format(*CENTRE)
    run("batch", root, "--out", out / "batch", "--seeds", table, "--masks", "nrrd")
    run("analyze", one, "--out", out / "one", "--masks", "nifti")
    run("filter", one, "--series", 3, "--seed", seed, "--out", out / "filter")
    for side in "ab":
        for label in ("Kwiksli", "p01", f"Zozo {side}"):
            shutil.copytree(out / "one", tmp_path / side / label)
    (tmp_path / "a/p01/results.json").write_text("{")
    mask = shutil.copy(next((out / "one/masks").iterdir()), tmp_path / "Zozo.nii.gz")
    run("compare", tmp_path / "a", tmp_path / "b", "--out", out / "readers")
    run("compare", mask, out / "one", "--out", out / "mask", "--no-report")
    run("compare", out / "batch", out / "batch", "--out", out / "same", "--no-report")
    run("train-shapes", out / "one", "--simulated", 8, "--out", out / "shapes.npz")
    assert_names_nobody(out)
    assert "flow AAo X X" in (out / "one/report.html").read_text("utf-8")
    assert "site/p01," in (out / "same/pairs.csv").read_text("utf-8")

    labels = set(statuses(out / "batch"))
    assert {"site/p01", "line-2"} < labels
    capsys.readouterr()
    for label in labels - {"line-2"}:
        run("info", out / "batch" / label)
    places = [*folders[:-1], "Zozo 2.zip", "Kwiksli Zozo", "Kwiksli.zip", "Zozo cut"]
    told = {f"Its images are at {root / place}" for place in places}
    assert set(capsys.readouterr().out.splitlines()) == told

    run("analyze", one, "--out", tmp_path / "asked", "--show-name", "--sr")
    assert "Quixley" in (tmp_path / "asked/report.html").read_text("utf-8")
    assert b"Zozo" not in (tmp_path / "asked/report.dcm").read_bytes()


def test_a_pseudonymised_cohort_keeps_its_labels_even_where_nothing_can_be_read(tmp_path):
    root, out = tmp_path / "root", tmp_path / "out"
    write_study(root / "wombat/ZORB-017", person=("ZORB^017", "19000101"))
    for name in ("ZORB-018.zip", "Kwiksli.zip"):
        (root / "wombat" / name).write_bytes(b"PK\3\4 cut")
    pcflow.run_batch(root, out, report=False)
    assert {"wombat/ZORB-017", "wombat/ZORB-018"} < statuses(out).keys()
    assert_names_nobody(out)
    for side in "ab":
        pcflow.save(pcflow.analyze(pcflow.load(root)), tmp_path / side / "wombat", report=False)
    assert "wombat" not in pcflow.compare(tmp_path / "a", tmp_path / "b").aliases


@pytest.mark.parametrize("is_killed", [False, True])
def test_corrections_follow_a_label_that_showed_a_name(tmp_path, monkeypatch, is_killed):
    root, out = tmp_path / "root", tmp_path / "out"
    labels = ["Kwiksli", "Kwiksli/p02", "Zozo/p03"]
    for label in labels:
        write_study(root / label, label[-1], person=NAMED)
    with monkeypatch.context() as patch:
        patch.setattr(running, "private_names", lambda root, surveys: set())
        pcflow.run_batch(root, out, report=False)
    with closing(sqlite3.connect(out / ledger.LEDGER_NAME)) as database:
        database.executescript("CREATE TABLE surveys AS SELECT 'Zozo'; PRAGMA user_version = 1")
    for label in labels:
        seeds = {f"Graft {label[-1]}": pcflow.Point(*CENTRE)}
        scan = pcflow.load(list((root / label).glob("*.dcm")))
        pcflow.save(pcflow.analyze(scan, seeds), out / label, report=False)

    def kill(*arguments):
        raise KeyboardInterrupt

    if is_killed:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            patch.setattr(ledger.Ledger, "keep_labels", kill)
            pcflow.run_batch(root, out, report=False)
    pcflow.run_batch(root, out, report=False)
    rows = {(row["patient_id"], row["vessel"], row["corrected"]) for row in summary(out)}
    assert rows == {(label[-1], f"Graft {label[-1]}", "yes") for label in labels}
    assert_names_nobody(out)
    assert pcflow.run_batch(root, out, report=False).analysed == ()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
@pytest.mark.parametrize("person", [NAMED, ("Anonymous", "")])
def test_odd_files_stop_nothing_and_each_is_mentioned(tmp_path, person):
    root, out, odd = tmp_path / "root", tmp_path / "out", os.fsdecode(b"Z\xf6rb")
    write_study(root / "p01", person=person)
    write_study(root / odd, "P2", person=person)
    for name in (f"{odd} 1.dcm", "two\nlines 2.dcm"):
        (root / "p01" / name).write_bytes(b"\xff" * 500)
    (root / f"{odd} 3.zip").write_bytes(b"PK\3\4 cut")
    (root / "link 4").symlink_to("link 4")
    (root / "link 5").symlink_to("nowhere")
    assert pcflow.run_batch(root, out).counts == {"ok": 2, "failed": 3}
    assert re.search("(?s)2 files are damaged.* 1.dcm.* 2.dcm", row_of(out, "p01")["reason"])
    reasons = " ".join(row["reason"] for row in summary(out))
    assert all(f"{name} cannot be read" in reasons for name in ("3.zip", "link 4", "link 5"))
    (label,) = (row["study"] for row in summary(out) if row["patient_id"] == "P2")
    assert linked_sources(out / label) == [root / odd]
