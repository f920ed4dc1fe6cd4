"""The `pcflow` command.

Each command is a module with `add_arguments(parser)` and `run(arguments) -> int`. Only the one
that was asked for is imported.
"""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from pcflow import __version__

COMMANDS = {
    "demo": "analyse a simulated study and print the results beside the truth",
    "info": "list the flow scans under a path",
    "analyze": "measure flow in one scan, or in all the scans of a study",
    "batch": "analyse every study under a folder",
    "filter": "remove velocity noise in a vessel and measure wall shear",
    "compare": "compare two sets of results, contours or masks",
    "train-shapes": "fit a shape model to saved contours or masks",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code: 0, 1 for an error, or 130 if interrupted."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="pcflow",
        description="Blood flow from phase-contrast MRI. Research use, not a medical device.",
    )
    parser.add_argument("--version", action="version", version=f"pcflow {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = import_module(f"pcflow.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(words)

    from pcflow.values import PCFlowError

    try:
        return int(arguments.run(arguments))
    except (PCFlowError, OSError) as error:
        print(f"pcflow: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("pcflow: interrupted.", file=sys.stderr)
        return 130
