"""pcflow analyze: from a scan or a study to saved results."""

import argparse
from functools import partial
from pathlib import Path

from pcflow.cli import analysis_options, printing, scan_options, study_options
from pcflow.cli.saving import save_or_set_aside
from pcflow.outputs import save
from pcflow.outputs.instructions import analyze_as_told
from pcflow.reading import find_some, select


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PATH --out DIR [options]"
    parser.add_argument("path", type=Path, metavar="PATH", help="a folder, a zip or a file")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to save")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace edited contours that are in DIR"
    )
    analysis_options.add_vessel_arguments(parser)
    scan_options.add_scan_arguments(parser)
    analysis_options.add_settings_arguments(parser)
    study_options.add_study_arguments(parser)
    study_options.add_export_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    instructions = analysis_options.instructions_from(arguments)
    inputs = study_options.inputs_from(arguments)
    settings = analysis_options.settings_from(arguments)
    with scan_options.progress("Reading") as progress:
        entries = find_some(arguments.path, progress=progress)
    if arguments.series is not None:
        entries = [select(entries, arguments.series)]
    facts = scan_options.scan_facts(arguments)
    with scan_options.progress("Analysing", unit="scan") as progress:
        study = analyze_as_told(
            entries, instructions, inputs, settings=settings, facts=facts, progress=progress
        )
    exports = study_options.exports_from(arguments)
    write = partial(save, study, overwrite=arguments.overwrite, **exports)
    files = save_or_set_aside(write, arguments.out)

    printing.print_vessels(study)
    printing.print_quantities(study)
    printing.print_warnings(study)
    if left_out := len(entries) - len(study.results) - len(study.failures):
        printing.say()
        printing.say(f"Left out, having no seed or contours: {left_out} of {len(entries)} scans.")
    printing.print_saved(arguments.out, files)
    return 0
