"""The options that choose and describe a scan, and the progress bar, for every command."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from pcflow.reading.facts import FACTS


def add_scan_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the scan, and what its files do not record")
    group.add_argument("--series", type=int, metavar="N", help="the scan's series number")
    for name, fact in FACTS.items():
        metavar = fact.unit.upper().replace("/", "_") or ("FILE" if fact.kind is str else "N")
        group.add_argument(fact.flag, dest=name, type=fact.kind, metavar=metavar, help=fact.label)


def scan_facts(arguments: argparse.Namespace) -> dict[str, Any]:
    """The facts that were given, as keywords of `load` and `ScanEntry.load`.

    The series is not among them: it is `arguments.series`.
    """
    return {name: value for name in FACTS if (value := getattr(arguments, name)) is not None}


@contextmanager
def progress(description: str, unit: str = "file") -> Iterator[Callable[[int, int], None]]:
    """Yield a callback of (done, total). It draws a bar on a terminal, once the work runs long."""
    # Slicer does not bundle tqdm.
    if find_spec("tqdm") is None or not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from tqdm import tqdm

    with tqdm(desc=description, unit=unit, delay=0.3, leave=False) as bar:

        def report(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield report
