"""Results as text for a terminal."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `pcflow info` prints too, and should not wait for the pipeline to load
    from pcflow.pipeline.study import Study


def say(text: str = "") -> None:
    """Print a line. Text from headers cannot move the cursor, nor fail on a narrow encoding."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    encoding = sys.stdout.encoding or "utf-8"
    print(printable.encode(encoding, "replace").decode(encoding))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        cells = (cell.rjust(width) for cell, width in zip(others, widths[1:], strict=True))
        say("  ".join([first.ljust(widths[0]), *cells]))


def print_vessels(study: "Study") -> None:
    from pcflow.outputs.columns import BACKWARD, FORWARD, FRACTION, NET, OUTPUT, PEAK

    shown = NET, FORWARD, BACKWARD, FRACTION, OUTPUT, PEAK
    print_table(
        [
            ["Vessel", *(column.label for column in shown)],
            ["", *(column.unit for column in shown)],
            *(
                [name, *(column.text(vessel) for column in shown)]
                for name, vessel in study.vessels.items()
            ),
        ]
    )


def print_quantities(study: "Study") -> None:
    if study.quantities:
        say()
    for quantity in study.quantities.values():
        say(f"{quantity.label}: {quantity}  [{quantity.formula}]")


def print_warnings(study: "Study") -> None:
    if study.warnings:
        say()
    for warning in study.warnings:
        say(f"Warning ({warning.code}): {warning}")


def print_saved(folder: Path, files: Sequence[Path]) -> None:
    names = dict.fromkeys(file.relative_to(folder).parts[0] for file in files)
    say()
    say(f"Saved in {folder}: {', '.join(sorted(names))}")
