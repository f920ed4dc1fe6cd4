"""`pcflow train-shapes`: fit a shape model to saved contours, label masks or simulated vessels."""

import argparse
import sys
from pathlib import Path

import numpy as np

from pcflow.cli.bars import progress
from pcflow.cli.printing import say
from pcflow.cli.saving import save_or_set_aside
from pcflow.outputs import write_together
from pcflow.outputs.comparison.cases import SAVED_NAMES, Drawn, find_cases, read_outlines
from pcflow.outputs.contour_files import FILE_NAME
from pcflow.segmentation.shape_model import (
    DEFAULT_COMPONENT_COUNT,
    PHASE_COUNT,
    ShapeModel,
    check_component_count,
    shape_profile,
)
from pcflow.values import Contours, FloatArray, PCFlowError
from pcflow.values.masks import contours_from_masks

# Simulated cases from seed 10000 on are kept for validation.
MAX_SIMULATED = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help=f"a {FILE_NAME}, a label mask (NIfTI or NRRD) that spans one beat, or a folder to "
        f"search for {FILE_NAME} files or, if it has none, for masks",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="such as lab.npz")
    parser.add_argument(
        "--vessel", action="append", metavar="NAME", help="learn only this vessel; may be repeated"
    )
    parser.add_argument(
        "--components",
        type=int,
        default=DEFAULT_COMPONENT_COUNT,
        metavar="K",
        help="more allow more shapes, and follow more noise (default: %(default)s)",
    )
    parser.add_argument(
        "--simulated",
        type=int,
        default=0,
        metavar="N",
        help="add the simulated aortas and pulmonary arteries of seeds 0 to N-1",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")


def run(arguments: argparse.Namespace) -> int:
    check_component_count(arguments.components)
    if arguments.out.is_dir():
        raise PCFlowError(f"{arguments.out} is a folder. Give --out a file, such as lab.npz.")
    if arguments.out.exists() and not arguments.overwrite:
        raise PCFlowError(f"{arguments.out} exists. Choose another name, or add --overwrite.")
    if not arguments.paths and not arguments.simulated:
        raise PCFlowError(f"There is nothing to learn from. Name {FILE_NAME} files or masks.")
    profiles = simulated_profiles(arguments.simulated)
    profiles += _read_profiles(arguments.paths, arguments.vessel)
    model = ShapeModel.train(profiles, arguments.components)
    save_or_set_aside(
        lambda folder: write_together({folder / arguments.out.name: model.to_bytes()}),
        arguments.out.parent,
    )
    misses = [np.abs(model.constrain_sampled(profile) - profile).mean() for profile in profiles]
    say(
        f"Wrote {arguments.out}: {len(model.components)} components from {len(profiles)} vessels, "
        f"fingerprint {model.fingerprint}."
    )
    say(
        f"It rebuilds their walls to {np.mean(misses):.1%} of the radius on average, and "
        f"{max(misses):.1%} for the worst vessel."
    )
    say("Give it to `pcflow analyze` with --shape-model.")
    return 0


def simulated_profiles(count: int) -> list[FloatArray]:
    """The shape profiles of the simulated aorta and pulmonary artery of each seed below `count`.

    Every fourth seed's beat starts at a random phase, as it does with pulse gating.
    """
    if not 0 <= count <= MAX_SIMULATED:
        raise PCFlowError(f"--simulated takes 0 to {MAX_SIMULATED} seeds, not {count}.")
    from pcflow.simulation import random_case

    phases = np.arange(PHASE_COUNT) / PHASE_COUNT
    profiles = []
    with progress("Simulating", "seed") as report:
        for seed in range(count):
            trigger = np.random.default_rng(seed).random() if seed % 4 == 3 else 0.0
            for kind in ("aorta", "pulmonary"):
                walls_mm = random_case(seed, kind).vessels[0].walls_mm(phases + trigger)
                profiles.append(shape_profile(Contours(walls_mm), (1.0, 1.0), phases))
            report(seed + 1, count)
    return profiles


def _read_profiles(paths: list[Path], wanted: list[str] | None) -> list[FloatArray]:
    files = list(dict.fromkeys(file.resolve() for path in paths for file in _files(path)))
    profiles, names = [], set()
    with progress("Reading") as report:
        for done, file in enumerate(files, start=1):
            for vessel in read_outlines(file):
                names.add(vessel.name)
                if wanted and vessel.name not in wanted:
                    continue
                outlines = _outlines(vessel, file)
                try:
                    profiles.append(shape_profile(*outlines))
                except PCFlowError as error:
                    print(f"Left out {vessel.name} of {file}: {error}", file=sys.stderr)
            report(done, len(files))
    if missing := [name for name in wanted or () if name not in names]:
        raise PCFlowError(
            f"No vessel is named {', '.join(missing)}. The files have: {', '.join(sorted(names))}."
        )
    return profiles


def _files(path: Path) -> list[Path]:
    """Its saved contours, or else its masks: among saved work, other images may be scans."""
    files = [file for case in find_cases(path).values() for file in case]
    contours = [file for file in files if file.name == FILE_NAME]
    found = contours or [file for file in files if file.name not in SAVED_NAMES]
    if not found:
        raise PCFlowError(f"{path} holds results but no {FILE_NAME}. Save the results again.")
    return found


def _outlines(vessel: Drawn, file: Path) -> tuple[Contours, tuple[float, float], FloatArray]:
    """The arguments of `shape_profile`. A mask's frames are taken to span one beat evenly."""
    if vessel.spacing_mm is None:
        raise PCFlowError(
            f"{file} states no pixel size, so its shapes are not known. "
            "Save the masks with the geometry of the scan."
        )
    if vessel.scan and vessel.contours:
        phases = np.array(vessel.scan.times_ms) / vessel.scan.rr_ms
        return vessel.contours, vessel.spacing_mm[::-1], phases
    assert vessel.mask is not None
    contours = contours_from_masks(vessel.mask.labels, f"{file}: The mask {vessel.name!r}")
    return contours, vessel.spacing_mm[::-1], np.arange(contours.frame_count) / contours.frame_count
