"""Options for seeds, contours, the method and corrections, shared by the commands."""

import argparse
import re
from pathlib import Path

from pcflow.outputs import read_contours
from pcflow.outputs.instructions import Instructions, NamedSeed
from pcflow.pipeline import Settings
from pcflow.reading import load
from pcflow.segmentation import DEFAULT_METHOD, METHODS, ShapeModel
from pcflow.values import Box, PCFlowError, Point
from pcflow.values.errors import choose

SEED_FORM = "NAME=X,Y[,FRAME]"
BOX_FORM = "NAME=X0,Y0,X1,Y1[,FRAME]"


def add_vessel_arguments(parser: argparse.ArgumentParser) -> None:
    """--seed, --box, --contours, --flip and --no-flip."""
    group = parser.add_argument_group(
        "vessels",
        "Without seeds or contours, the vessels are found and named. X is the column and Y the "
        "row, in pixels from 0. In a study of several scans, write NAME@SERIES for NAME.",
    )
    group.add_argument(
        "--seed", action="append", default=[], metavar=SEED_FORM, help="a point in a vessel"
    )
    group.add_argument(
        "--box", action="append", default=[], metavar=BOX_FORM, help="a box round a vessel"
    )
    group.add_argument(
        "--contours",
        type=Path,
        metavar="FILE",
        help="measure saved contours; a vessel that also has a seed keeps only its edited frames",
    )
    group.add_argument(
        "--flip", action="append", default=[], metavar="NAME", help="reverse what counts as forward"
    )
    group.add_argument(
        "--no-flip",
        action="append",
        default=[],
        metavar="NAME",
        help="undo a flip that is saved with the contours",
    )


def add_settings_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `settings_from` reads."""
    group = parser.add_argument_group("segmentation and corrections")
    group.add_argument(
        "--method",
        default=DEFAULT_METHOD,
        metavar="M",
        help=f"one of {', '.join(METHODS)} (default: %(default)s)",
    )
    group.add_argument(
        "--shape-model", type=Path, metavar="FILE", help="a model from `pcflow train-shapes`"
    )
    group.add_argument("--no-offset", action="store_true", help="leave the background offset in")
    group.add_argument(
        "--offset-order",
        type=int,
        default=Settings.offset_order,
        metavar="N",
        help="the order of the offset's fit to static tissue (default: %(default)s)",
    )
    group.add_argument(
        "--phantom",
        type=Path,
        metavar="PATH",
        help="take the offset from this scan of a stationary phantom",
    )
    group.add_argument(
        "--phantom-series", type=int, metavar="N", help="its series, if PATH holds several scans"
    )
    group.add_argument("--no-unwrap", action="store_true", help="leave aliasing as it is")
    group.add_argument("--no-corrections", action="store_true", help="--no-offset and --no-unwrap")


def settings_from(arguments: argparse.Namespace) -> Settings:
    """The pipeline's settings, with the shape model and the phantom loaded."""
    choose(METHODS, arguments.method, "segmentation method")
    correct_offset = not (arguments.no_offset or arguments.no_corrections)
    if arguments.phantom and not correct_offset:
        raise PCFlowError("--phantom corrects the offset, which is switched off. Give only one.")
    if arguments.phantom_series is not None and not arguments.phantom:
        raise PCFlowError("--phantom-series needs --phantom PATH.")
    phantom = None
    if arguments.phantom:
        try:
            phantom = load(arguments.phantom, series=arguments.phantom_series)
        except PCFlowError as error:
            raise PCFlowError(f"The phantom (--phantom, --phantom-series): {error}") from error
    return Settings(
        method=arguments.method,
        shape_model=ShapeModel.load(arguments.shape_model) if arguments.shape_model else None,
        correct_offset=correct_offset,
        offset_order=arguments.offset_order,
        phantom=phantom,
        unwrap=not (arguments.no_unwrap or arguments.no_corrections),
    )


def instructions_from(arguments: argparse.Namespace) -> Instructions:
    """The options of `add_vessel_arguments`, with the contours read."""
    return Instructions(
        seeds=seeds_from(arguments),
        saved=read_contours(arguments.contours) if arguments.contours else (),
        flip=[split_series(text) for text in arguments.flip],
        no_flip=[split_series(text) for text in arguments.no_flip],
    )


def seeds_from(arguments: argparse.Namespace) -> list[NamedSeed]:
    """Every --seed, then every --box."""
    return [*map(parse_seed, arguments.seed), *map(parse_box, arguments.box)]


def parse_seed(text: str) -> NamedSeed:
    """NAME=X,Y[,FRAME]."""
    name, series, (x, y), frame = _parse(text, 2, f"--seed {SEED_FORM}", "AAo=96,47")
    return NamedSeed(name, series, Point(x, y, frame))


def parse_box(text: str) -> NamedSeed:
    """NAME=X0,Y0,X1,Y1[,FRAME]."""
    name, series, (x0, y0, x1, y1), frame = _parse(text, 4, f"--box {BOX_FORM}", "AAo=85,36,107,58")
    return NamedSeed(name, series, Box(x0, y0, x1, y1, frame))


def split_series(text: str) -> tuple[str, int | None]:
    """NAME or NAME@SERIES."""
    match = re.fullmatch(r"(.+?)\s*@\s*([0-9]{1,12})", text.strip())
    return (match[1], int(match[2])) if match else (text.strip(), None)


def _parse(
    text: str, count: int, form: str, example: str
) -> tuple[str, int | None, list[float], int | None]:
    label, _, values = text.rpartition("=")
    name, series = split_series(label)
    # Brackets and spaces come along when a position is pasted from a viewer.
    separator = next((mark for mark in ",;" if mark in values), None)
    words = values.strip(" \t()[]").split(separator)
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        numbers = []
    coordinates, frames = numbers[:count], numbers[count:]
    if not name or len(coordinates) < count or len(frames) > 1:
        raise PCFlowError(
            f"Cannot read {text!r}. Write {form}, such as {example}, with a point for decimals."
        )
    if frames and not frames[0].is_integer():
        raise PCFlowError(f"The frame in {text!r} must be a whole number, counted from 0.")
    return name, series, coordinates, int(frames[0]) if frames else None
