"""With default settings, no work wakes the thread pool of numpy's BLAS or of scipy's.

A thread that is woken goes back to sleep, and Linux counts that however busy the machine is.
"""

import json
import subprocess
import sys
import threading
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import blas

import pcflow
from pcflow.cli.train_shapes import simulated_profiles
from pcflow.filtering import METHODS as FILTERS
from pcflow.pipeline.filtering import FilterSettings, filter_field, filter_vessel
from pcflow.segmentation import METHODS, find_vessels
from pcflow.segmentation.gvf.field import gradient_vector_flow
from pcflow.simulation import chest_case, simulate
from pcflow.simulation.dicom import write_dicom
from pcflow.values import polygons
from Testing.threads import default_environment

TASKS = Path("/proc/self/task")


def sleeps_of_other_threads():
    """By thread, how often it has gone to sleep, once they are all asleep."""

    def read():
        tasks = [task for task in TASKS.iterdir() if int(task.name) != threading.get_native_id()]
        texts = {task.name: (task / "status").read_text() for task in tasks}
        return {
            name: [line for line in text.splitlines() if line.startswith(("State", "voluntary"))]
            for name, text in texts.items()
        }

    earlier = None
    while (now := read()) != earlier or any("sleeping" not in state for state, _ in now.values()):
        earlier = now
        time.sleep(0.005)
    return now


def threads_woken_by(job):
    before = sleeps_of_other_threads()
    job()
    return {name for name, now in sleeps_of_other_threads().items() if now != before.get(name)}


def scan_jobs(folder, **changes):
    case = replace(chest_case(10_000), **changes)
    simulation = simulate(case)
    scan, contours = simulation.scan, simulation.truth["AAo"].contours
    click = pcflow.Point(*polygons.centroid(contours.points[0]))
    keep = replace(contours, edited=range(0, scan.frame_count, 2))
    wrapped = replace(scan, venc_cm_s=50, velocity=(scan.velocity + 50) % 100 - 50)
    write_dicom(replace(scan, vectors=np.stack([scan.velocity] * 3, axis=-1)), folder)
    return {
        "simulate": partial(simulate, case),
        "load": partial(pcflow.load, folder),
        **{name: partial(pcflow.segment, scan, click, method=name) for name in METHODS},
        "drag": lambda: pcflow.segment(
            scan, click, keep=keep, shape_model=pcflow.ShapeModel.bundled()
        ),
        "find": partial(find_vessels, scan),
        "correct": partial(pcflow.analyze, wrapped, {"AAo": contours}, offset_order=2),
        "measure": partial(pcflow.measure, scan, contours),
        **{
            f"{name} filter": partial(filter_vessel, scan, contours, FilterSettings(method=name))
            for name in FILTERS
        },
    }


def other_jobs():
    rng = np.random.default_rng(0)
    tube = np.broadcast_to(np.hypot(*np.indices((40, 40)) - 20) < 15, (1, 16, 40, 40))
    vectors = rng.normal(50, 5, (*tube.shape, 3))
    return {
        "filter a volume": partial(filter_field, vectors, tube, (2, 2, 2)),
        "a wide gradient vector flow": partial(gradient_vector_flow, rng.random((90, 110))),
    }


def jobs_that_wake(folder):
    """Their names, or None where even large products wake nothing, as on a single core."""
    large = np.ones((1000, 1000))
    scipys_pool = threads_woken_by(lambda: blas.dgemm(1, large, large))
    if not (scipys_pool and threads_woken_by(lambda: large @ large)):
        return None
    groups = {
        "fine pixels": scan_jobs(
            folder / "fine", spacing_mm=(0.6, 0.6), interpolation=2, frame_count=8
        ),
        "many frames": scan_jobs(folder / "long", spacing_mm=(2.5, 2.5), frame_count=100),
        "no scan": other_jobs(),
    }
    waking = [
        f"{name}, {group}"
        for group, jobs in groups.items()
        for name, job in jobs.items()
        if threads_woken_by(job)
    ]
    # ARPACK uses scipy's pool, so numpy's must not take turns with it.
    if threads_woken_by(partial(pcflow.ShapeModel.train, simulated_profiles(10))) - scipys_pool:
        waking.append("train")
    return waking


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's counts of context switches")
def test_no_work_wakes_another_thread(tmp_path):
    folders = Path(__file__).parents[1], Path(pcflow.__file__).parents[1]
    environment = default_environment() | {"PYTHONPATH": ":".join(map(str, folders))}
    output = subprocess.check_output(
        [sys.executable, "-m", "Testing.test_threads", tmp_path], env=environment, timeout=1200
    )
    if (waking := json.loads(output)) is None:
        pytest.skip("this BLAS has no other threads here")
    assert waking == []


def test_the_default_environment_has_no_thread_variables(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("PCFLOW_OTHER", "1")
    names = {"OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "PCFLOW_OTHER"}
    assert names & default_environment().keys() == {"PCFLOW_OTHER"}


if __name__ == "__main__":
    print(json.dumps(jobs_that_wake(Path(sys.argv[1]))))
