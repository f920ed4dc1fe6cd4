"""Saving a command's work, which would otherwise end with the process."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pcflow.outputs.writing import WriteError

T = TypeVar("T")


def add_overwrite_argument(parser: argparse.ArgumentParser) -> None:
    text = "replace even edited contours, or another patient's results, in DIR"
    parser.add_argument("--overwrite", action="store_true", help=text)


def save_or_set_aside(save: Callable[[Path], T], folder: Path) -> T:
    """If a file in `folder` is locked, save in a new folder within it, and fail saying so."""
    try:
        return save(folder)
    except WriteError as error:
        if not error.is_lock:
            raise
        # Searches for results pass over a name with a dot, and Windows shows it all the same.
        spare = folder / time.strftime(".new-%Y%m%d-%H%M%S")
        save(spare)
        outcome = f"The earlier files are unchanged, and all the new ones are in {spare}."
        raise error.with_outcome(outcome) from error
