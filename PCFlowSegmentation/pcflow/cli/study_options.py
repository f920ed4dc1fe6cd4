"""Options for a study's quantities and for what is saved, shared by the commands."""

import argparse
import re
from collections.abc import Iterable
from typing import Any

from pcflow.outputs.masks import FORMATS
from pcflow.pipeline.study import StudyInputs
from pcflow.values import PCFlowError


def add_study_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `inputs_from` reads."""
    group = parser.add_argument_group("study quantities")
    group.add_argument("--height", type=float, metavar="CM", help="in place of the header's")
    group.add_argument("--weight", type=float, metavar="KG", help="in place of the header's")
    add_shunt_arguments(group)
    group.add_argument(
        "--pulse-pressure",
        action="append",
        default=[],
        metavar="[NAME=]MMHG",
        help="for distensibility; without a name, for the systemic arteries",
    )
    group.add_argument(
        "--path-length",
        type=float,
        metavar="MM",
        help="for pulse wave velocity: the distance along the vessel between the path's ends",
    )
    group.add_argument(
        "--path-ends", metavar="NAME,NAME", help="upstream, then downstream (default: AAo,DAo)"
    )
    group.add_argument(
        "--use",
        action="append",
        default=[],
        metavar="NAME=SERIES",
        help="the scan that speaks for a vessel that is in several",
    )


def add_shunt_arguments(group: argparse._ActionsContainer) -> None:
    """--qp and --qs, whose values `vessel_names` reads."""
    for flag, side, default in [("--qp", "pulmonary", "MPA"), ("--qs", "systemic", "AAo")]:
        group.add_argument(
            flag,
            action="append",
            default=[],
            metavar="NAME[+NAME]",
            help=f"the vessels that add up to {side} flow (default: {default})",
        )


def inputs_from(arguments: argparse.Namespace) -> StudyInputs:
    """The study's inputs, checked."""
    pressures = _by_name(arguments.pulse_pressure, float, "--pulse-pressure 40, or MPA=15")
    if "" in pressures and len(pressures) > 1:
        raise PCFlowError("Give one --pulse-pressure without a name, or a name with each.")
    series = _by_name(arguments.use, int, "--use AAo=5")
    if "" in series:
        raise PCFlowError("--use needs a vessel and a series, as in --use AAo=5.")
    ends = StudyInputs.path_ends
    if arguments.path_ends is not None:
        names = vessel_names([arguments.path_ends])
        if len(names) != 2 or arguments.path_length is None:
            raise PCFlowError("Write --path-ends with two vessels, and give --path-length too.")
        ends = names[0], names[1]
    return StudyInputs(
        height_cm=arguments.height,
        weight_kg=arguments.weight,
        pulmonary=vessel_names(arguments.qp),
        systemic=vessel_names(arguments.qs),
        pulse_pressure_mmhg=pressures.get("", pressures or None),
        path_length_mm=arguments.path_length,
        path_ends=ends,
        use_series=series,
    )


def add_export_arguments(parser: argparse.ArgumentParser, *, offer_name: bool = True) -> None:
    """The options that `exports_from` reads."""
    group = parser.add_argument_group("what is saved")
    group.add_argument("--no-report", action="store_true", help="leave out report.html")
    if offer_name:
        group.add_argument(
            "--show-name", action="store_true", help="put the name and birth date in report.html"
        )
    group.add_argument("--sr", action="store_true", help="add a DICOM structured report")
    group.add_argument(
        "--masks",
        choices=FORMATS,
        type=str.lower,
        help="add a mask of each vessel (Slicer opens only the nrrd kind)",
    )


def exports_from(arguments: argparse.Namespace) -> dict[str, Any]:
    """Keywords of `pcflow.outputs.save`."""
    return {
        "report": not arguments.no_report,
        "show_name": arguments.show_name,
        "structured_report": arguments.sr,
        "masks": arguments.masks,
    }


def vessel_names(texts: Iterable[str]) -> list[str]:
    """The names in repeated options, each of which may list several: "RPA+LPA", "AAo, DAo"."""
    return [name.strip() for text in texts for name in re.split("[+,]", text) if name.strip()]


def _by_name(texts: Iterable[str], kind: type, example: str) -> dict[str, Any]:
    """[NAME=]NUMBER options; the number without a name is under ""."""
    values = {}
    for text in texts:
        name, _, number = text.rpartition("=")
        try:
            values[name.strip()] = kind(number)
        except ValueError:
            raise PCFlowError(f"Cannot read {text!r}. Write it as in {example}.") from None
    return values
