"""Any `pcflow` command under `Slicer --no-main-window`, with no dialog."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from queue import SimpleQueue
from subprocess import PIPE, Popen
from threading import Thread
from typing import TextIO

import slicer

from pcflow.cli import analyze, demo
from pcflow.cli import filter as filter_command
from pcflow.cli.options import options_from
from pcflow.cli.saving import save_or_set_aside
from pcflow.outputs import write_together
from pcflow.scene import opening, packages
from pcflow.scene.filtering.command import open_filtered
from pcflow.values import PCFlowError

PACKAGE_MISSING = 69  # EX_UNAVAILABLE, which no command returns
# Commands run in Slicer's plain Python: they may start workers, and the Qt process must not fork.
COMMAND = f"""
import sys
from pcflow.cli import main
try:
    sys.exit(main())
except ModuleNotFoundError as error:
    if (error.name or "").partition(".")[0] not in {list(packages.NOT_BUNDLED)}:
        raise
    sys.exit({PACKAGE_MISSING})
"""
WITH_SCENE = {"analyze": analyze, "demo": demo, "filter": filter_command}


def main(argv: Sequence[str]) -> int:
    """Returns the command's exit code. Slicer keeps --help and --version for itself, so `help`,
    `help COMMAND` and `version` stand for them.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--save-scene", type=Path, metavar="FILE.mrb")
    parser.add_argument("--no-install", action="store_true")
    options, words = parser.parse_known_args(argv)
    if words[:1] in (["help"], ["version"]):
        words, options.save_scene = [*words[1:], f"--{words[0]}"], None
    try:
        if options.save_scene:
            _check_scene_request(words, options.save_scene)
        code = _run(words, may_install=not options.no_install)
        if code == 0 and options.save_scene:
            _save_scene(words, options.save_scene)
    except (PCFlowError, OSError) as error:
        print(f"pcflow: {error}", file=sys.stderr)
        return 1
    return code


def _run(words: list[str], *, may_install: bool) -> int:
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    code = _relay([sys.executable, "-u", "-c", COMMAND, *words], environment)
    if code != PACKAGE_MISSING:
        return code if code >= 0 else 128 - code  # as a shell reports a signal
    if not may_install:
        raise PCFlowError(
            "This needs Python packages that Slicer lacks. Run it without --no-install. "
            "analyze and batch need none with --no-report."
        )
    print("pcflow: installing the Python packages that Slicer lacks.", file=sys.stderr)
    packages.install(ask=False)
    return _run(words, may_install=False)


def _relay(command: list[str], environment: dict[str, str]) -> int:
    """Print what a program writes. Slicer garbles all but ASCII in output that bypasses Python."""
    lines: SimpleQueue[tuple[TextIO, str] | None] = SimpleQueue()

    def read(pipe: Iterable[str], stream: TextIO) -> None:
        for line in pipe:
            lines.put((stream, line))
        lines.put(None)

    environment = environment | {"PYTHONIOENCODING": "utf-8"}
    with Popen(command, env=environment, stdout=PIPE, stderr=PIPE, encoding="utf-8") as child:
        pipes = [(child.stdout, sys.stdout), (child.stderr, sys.stderr)]
        for pair in pipes:
            Thread(target=read, args=pair, daemon=True).start()
        for _ in pipes:
            for stream, line in iter(lines.get, None):  # only the main thread may print
                stream.write(line)
    return child.returncode


def _check_scene_request(words: list[str], path: Path) -> None:
    if not words or words[0] not in WITH_SCENE:
        raise PCFlowError(
            f"--save-scene goes with {', '.join(WITH_SCENE)}. "
            "Open other results from the panel, with Open other > Saved results."
        )
    if path.suffix != ".mrb":
        raise PCFlowError(f"--save-scene needs a name that ends in .mrb, not {path.name}.")
    if path.exists() and "--overwrite" not in words:
        raise PCFlowError(f"{path} may hold corrections. Choose another name, or delete it.")


def _reopen(command: str, arguments: argparse.Namespace) -> opening.Reopened:
    if command == "demo":
        return opening.open_results(arguments.out)
    given = options_from(arguments)  # the rest was saved, but a file or a model is only named
    files = {n: given[n] for n in given.keys() & {"phantom", "shape_model", "magnitude_file"}}
    return opening.open_results(arguments.out, arguments.path, **files)


def _save_scene(words: list[str], path: Path) -> None:
    parser = argparse.ArgumentParser()
    WITH_SCENE[words[0]].add_arguments(parser)
    arguments = parser.parse_args(words[1:])
    slicer.mrmlScene.Clear(False)
    if words[0] == "filter":
        open_filtered(arguments)
    elif differences := _reopen(words[0], arguments).differences:
        raise PCFlowError(f"No scene was saved. {' '.join(differences)}")
    with tempfile.TemporaryDirectory() as scratch:
        if not slicer.mrmlScene.WriteToMRB(str(file := Path(scratch, "scene.mrb"))):
            raise PCFlowError(f"Slicer could not write {path}. Check that there is free space.")
        scene = file.read_bytes()
    save_or_set_aside(lambda folder: write_together({folder / path.name: scene}), path.parent)
    print(f"Saved the scene as {path}")
