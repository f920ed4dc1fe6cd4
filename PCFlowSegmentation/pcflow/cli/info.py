"""`pcflow info`: list the flow scans under a path."""

import argparse
import os

from pcflow.cli.bars import progress
from pcflow.cli.printing import say
from pcflow.reading import find_some, listing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help="a folder, a zip, a file, or a study's folder in a batch")


def run(arguments: argparse.Namespace) -> int:
    if os.path.isfile(f"{arguments.path}/source.json"):  # noqa: PTH113 (never raises)
        from pcflow.outputs.links import linked_sources  # loads scipy

        places = ", ".join(map(str, linked_sources(arguments.path)))
        say(f"Its images are at {places}" if places else "Its images have moved or gone.")
        return 0
    with progress("Reading headers") as report:
        entries = find_some(arguments.path, progress=report)
    say(f"{len(entries)} flow scan{'s' * (len(entries) > 1)}:")
    for line in listing(entries).splitlines():
        say(line)
    if unread := entries[0].unread:
        say(f"{len(unread):,} file{'s' * (len(unread) > 1)} could not be read:")
        for reason in unread:
            say(f"  {reason}")
    return 0
