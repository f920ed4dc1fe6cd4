"""The options that choose and describe a scan, and the progress bar, for every command."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from pcflow.reading.facts import FACTS


def add_scan_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the scan, and what its files do not record")
    group.add_argument("--series", type=int, metavar="N", help="the scan's series number")
    add_facts(group, FACTS)


def add_facts(group: argparse._ActionsContainer, names: Iterable[str]) -> None:
    for name in names:
        fact = FACTS[name]
        metavar = fact.unit.upper().replace("/", "_") or ("FILE" if fact.kind is str else "N")
        group.add_argument(fact.flag, dest=name, type=fact.kind, metavar=metavar, help=fact.label)


def scan_facts(arguments: argparse.Namespace) -> dict[str, Any]:
    """The facts that were given, as keywords of `load` and `ScanEntry.load`.

    The series is not among them: it is `arguments.series`.
    """
    return {name: value for name in FACTS if (value := getattr(arguments, name)) is not None}


def can_draw_bars() -> bool:
    # Slicer does not bundle tqdm.
    return find_spec("tqdm") is not None and sys.stderr.isatty()


@contextmanager
def progress(
    description: str, unit: str = "file", start: int = 0
) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback of (done, total). It draws a bar on a terminal, once the work runs long."""
    if not can_draw_bars():
        yield lambda done, total: None
        return
    from tqdm import tqdm

    with tqdm(desc=description, unit=unit, initial=start, delay=0.3, leave=False) as bar:

        def report(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield report
