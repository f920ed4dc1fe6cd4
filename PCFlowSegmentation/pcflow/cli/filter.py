"""pcflow filter: remove velocity noise in a scan's vessels, and compare before and after."""

import argparse
from functools import partial
from pathlib import Path

from pcflow import filtering, segmentation
from pcflow.cli import analysis_options, printing, scan_options
from pcflow.cli.saving import save_or_set_aside
from pcflow.outputs.filter_files import save_filtering
from pcflow.outputs.instructions import analyze_as_told
from pcflow.pipeline import Analysis, Result
from pcflow.pipeline.filtering import FilterSettings, VesselFiltering, filter_vessel
from pcflow.reading import find_some, select


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PATH --out DIR [options]"
    parser.add_argument("path", type=Path, metavar="PATH", help="a folder, a zip or a file")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to save")
    # Here --method names the filter, so this group takes it over from the segmentation options.
    group = parser.add_argument_group("the filter", conflict_handler="resolve")
    analysis_options.add_vessel_arguments(parser)
    scan_options.add_scan_arguments(parser)
    analysis_options.add_settings_arguments(parser)

    def option(flag: str, dest: str, default: object, metavar: str, text: str) -> None:
        help_text = f"{text} (default: %(default)s)"
        group.add_argument(
            flag, dest=dest, type=type(default), default=default, metavar=metavar, help=help_text
        )

    usual = FilterSettings()
    option("--method", "filter", usual.method, "M", f"one of {', '.join(filtering.METHODS)}")
    option("--window", "window", usual.window, "PIXELS", "for favmf, vmf and walker")
    option("--norm", "norm", usual.norm, "GAMMA", "of the distance in favmf and vmf")
    option("--dilate", "dilate", usual.dilate_pixels, "PIXELS", "filter this far past the contour")
    option("--viscosity", "viscosity", usual.viscosity_mpa_s, "MPA_S", "for wall shear stress")
    segmenters = f"what outlines the vessels: one of {', '.join(segmentation.METHODS)}"
    option("--segmenter", "method", segmentation.DEFAULT_METHOD, "M", segmenters)


def filter_settings_from(arguments: argparse.Namespace) -> FilterSettings:
    return FilterSettings(
        method=arguments.filter,
        window=arguments.window,
        norm=arguments.norm,
        dilate_pixels=arguments.dilate,
        viscosity_mpa_s=arguments.viscosity,
    )


def analyzed(arguments: argparse.Namespace) -> Result:
    """The one scan that the arguments name, with its vessels outlined and measured unfiltered."""
    instructions = analysis_options.instructions_from(arguments)
    settings = analysis_options.settings_from(arguments)
    with scan_options.progress("Reading") as progress:
        entry = select(find_some(arguments.path, progress=progress), arguments.series)
    facts = scan_options.scan_facts(arguments)
    (found,) = analyze_as_told([entry], instructions, settings=settings, facts=facts).results
    return found


def run(arguments: argparse.Namespace) -> int:
    filter_settings = filter_settings_from(arguments)
    found = analyzed(arguments)
    analysis = Analysis(found.scan, found.settings)
    results = []
    for name, vessel in found.vessels.items():
        with scan_options.progress("Filtering", unit="frame") as progress:
            result = filter_vessel(
                analysis,
                vessel.contours,
                filter_settings,
                name=name,
                flip=vessel.flipped,
                progress=progress,
            )
        results.append(result)
    files = save_or_set_aside(partial(save_filtering, results), arguments.out)

    for result in results:
        _print_table(result)
    for warning in found.warnings:
        printing.say(f"Warning ({warning.code}): {warning}")
    printing.print_saved(arguments.out, files)
    return 0


def _print_table(result: VesselFiltering) -> None:
    rows = [[row.label, *row.texts, row.unit] for row in result.table()]
    printing.print_table([[result.vessel.name, "Before", "After", ""], *rows])
    printing.say()
