"""With real processes."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import psutil
import pytest
from distributed import LocalCluster

import pcflow
from pcflow.batch import job
from pcflow.batch.pool import Crew, Lost, Task, cluster_pool, local_pool
from pcflow.cli import main
from Testing.batch.studies import row_of, statuses, write_study

STUDY_COUNT = 12


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """A cohort, and its summary from one undisturbed run of the command."""
    root, out = (tmp_path_factory.mktemp(name) for name in ("root", "out"))
    for number in range(STUDY_COUNT):
        write_study(root / f"case {number}", f"P{number % 2}", seed=number % 2)
    (root / "case 4/003-0007.dcm").unlink()
    assert main(["batch", str(root), "--out", str(out), "--jobs", "2"]) == 0
    assert list(statuses(out).values()) == ["ok"] * 4 + ["failed"] + ["ok"] * 7
    return root, (out / "summary.csv").read_bytes()


def wait_until(is_ready):
    deadline = time.monotonic() + 120
    while not is_ready():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_death_a_hang_and_a_bug_each_cost_only_their_own_task():
    calls = {
        "dies": Task(partial(os._exit, 3), 120),
        "hangs": Task(partial(time.sleep, 600), 1),
        "raises": Task(partial(divmod, 1, 0), 120),
        "prints": Task(partial(print, "noise"), 120),
        "threads": Task(partial(os.getenv, "MKL_NUM_THREADS"), 120),
    }
    before = psutil.Process().children()
    with local_pool(2) as pool:
        answers = dict(pool.run(calls.items()))
    assert "died twice (exit code 3)" in answers["dies"].reason
    assert "over 1 s" in answers["hangs"].reason
    assert "ZeroDivisionError" in answers["raises"].reason
    assert (answers["prints"], answers["threads"]) == (None, "1")
    assert psutil.Process().children() == before


def test_a_lost_study_is_a_row_and_is_tried_again_by_the_next_run(tmp_path, monkeypatch):
    def run(crew, task):
        is_doomed = task.call.func is job.analyse and task.call.args[0].home in doomed
        return Lost("It died.") if is_doomed else task.call()

    monkeypatch.setattr(Crew, "run", run)
    root, out, doomed = tmp_path / "root", tmp_path / "out", [("a",)]
    write_study(root / "a")
    write_study(root / "b")
    pcflow.run_batch(root, out)
    assert (row_of(out, "a")["reason"], statuses(out)["b"]) == ("It died.", "ok")
    doomed.clear()
    assert pcflow.run_batch(root, out).analysed == ("a",)
    assert statuses(out) == {"a": "ok", "b": "ok"}


def test_a_killed_run_leaves_no_worker_and_resumes_to_the_same_summary(clean, tmp_path, in_process):
    root, summary = clean
    command = [sys.executable, "-m", "pcflow", "batch", root, "--out", tmp_path, "--jobs", "1"]
    with subprocess.Popen(command) as parent:
        wait_until(lambda: len(list(tmp_path.glob("*/results.json"))) >= 3)
        workers = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert workers
    wait_until(lambda: all(map(has_ended, workers)))
    assert 0 < len(pcflow.run_batch(root, tmp_path).analysed) <= STUDY_COUNT - 2
    assert (tmp_path / "summary.csv").read_bytes() == summary


def test_a_dask_cluster_gives_the_same_summary_and_outlives_a_crash(clean, tmp_path):
    root, summary = clean
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        address = cluster.scheduler_address
        with cluster_pool(address) as pool:
            ((_, answer),) = pool.run([(0, Task(partial(os._exit, 3), 120))])
        assert "died twice" in answer.reason
        assert main(["batch", str(root), "--out", str(tmp_path), "--scheduler", address]) == 0
    assert (tmp_path / "summary.csv").read_bytes() == summary


@pytest.mark.usefixtures("in_process")
def test_the_command_fails_only_if_no_study_gives_a_result(tmp_path, capsys):
    write_study(tmp_path / "root/a")[-3].unlink()
    assert main(["batch", str(tmp_path / "root"), "--out", str(tmp_path / "out")]) == 1
    printed = capsys.readouterr()
    assert "Analysing: 1/1" in printed.out
    assert "No study gave a result" in printed.err
