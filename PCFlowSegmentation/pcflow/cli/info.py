"""`pcflow info`: list the flow scans under a path."""

import argparse

from pcflow.cli.printing import say
from pcflow.cli.scan_options import progress
from pcflow.reading import find_some, listing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help="a folder, a zip or a file")


def run(arguments: argparse.Namespace) -> int:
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
