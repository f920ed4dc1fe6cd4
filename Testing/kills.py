"""Killing a real process before each of its changes to the disk, one after another."""

import multiprocessing
import os
import shutil
import sys
from itertools import count
from pathlib import Path

from pcflow.outputs import write_together

CHANGES = ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.utime")
KILLED = 9
SLOW_IMPORTS = [__name__, "pcflow.batch", "pcflow.simulation.dicom", "pytest", "SimpleITK"]


def killed_copies(folder, call):
    """Yield a copy of `folder` for each step of `call(copy)`, which was killed before that step.

    `call` is pickled, and only its changes under the copy count.
    """
    context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload(SLOW_IMPORTS)
    for step in count():
        copy = shutil.copytree(folder, folder.with_name(f"{folder.name}-{step}"))
        process = context.Process(target=_run, args=(call, copy, step))
        process.start()
        process.join()
        if process.exitcode != KILLED:
            assert process.exitcode == 0
            assert step > 0
            return
        yield copy


def _run(call, folder, step):
    steps = count()

    def watch(event, arguments):
        if event not in CHANGES or (event == "open" and not arguments[2] & os.O_CREAT):
            return
        # shutil.rmtree gives bare names.
        is_inside = str(folder) in str(arguments[0]) or not Path(str(arguments[0])).is_absolute()
        if is_inside and next(steps) == step:
            os._exit(KILLED)  # as a signal would: nothing is cleaned up

    sys.addaudithook(watch)
    call(folder)


def write_in(folder, files):
    write_together({folder / name: content for name, content in files.items()})
