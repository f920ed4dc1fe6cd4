"""A click and finding while a core is busy. Threads are set at start-up, so each is a process."""

import json
import subprocess
import sys
import timeit
from pathlib import Path
from statistics import median

import pcflow
from pcflow.segmentation import find_vessels
from Testing.shared_data import REAL_CINE_CLICKS, real_cine
from Testing.threads import default_environment

ROUNDS = 3
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def busy_seconds():
    """By job, its median seconds with default settings and with one thread."""
    default, single = [], []
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            for _ in range(ROUNDS):
                default.append(_in_new_process({}))
                single.append(_in_new_process(ONE_THREAD))
        finally:
            spinner.kill()
    return {
        name: [median(s for run in runs for s in run[name]) for runs in (default, single)]
        for name in default[0]
    }


def _in_new_process(variables):
    output = subprocess.check_output(
        [sys.executable, "-m", __name__],
        env=default_environment() | variables,
        cwd=Path(__file__).parents[2],
    )
    return json.loads(output)


def _seconds():
    scan, click = real_cine(), pcflow.Point(*REAL_CINE_CLICKS["AAo"])
    find_vessels(scan)  # loads what is imported on first use
    return {
        "A click": timeit.repeat(lambda: pcflow.segment(scan, click), number=1, repeat=15),
        "Finding": timeit.repeat(lambda: find_vessels(scan), number=1, repeat=3),
    }


if __name__ == "__main__":
    print(json.dumps(_seconds()))
