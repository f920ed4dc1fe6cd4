"""The report: one HTML page that needs no other file, no script and no network."""

import re
from functools import cache
from pathlib import Path

import jinja2

from pcflow.outputs import columns
from pcflow.outputs.report import charts, pictures
from pcflow.outputs.result_files import results_record
from pcflow.pipeline import Result
from pcflow.pipeline.study import Study, as_study
from pcflow.values.privacy import saved_description

# Okabe and Ito's colours, less the yellow that vanishes on paper.
COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
# These tell curves apart in black and white.
DASHES = ("none", "7 3", "2 2.5", "9 3 2 3")


def report_html(analysis: Result | Study, *, show_name: bool = False) -> str:
    """Results, warnings, curves, contours and settings, in the order in which they are checked.

    The patient's name and birth date are handed to the template only if `show_name` is set.
    """
    study = as_study(analysis)
    identity = study.identity
    patient = {"Patient ID": identity.patient_id, "Study date": _date(identity.study_date)}
    if show_name:
        patient |= {"Name": _name(identity.patient_name), "Born": _date(identity.birth_date)}

    scans = []
    for index, result in enumerate(study.results):
        vessels = {name: v.measured for name, v in study.vessels.items() if v.scan == index}
        if not vessels:
            continue
        flows = {name: vessel.flow for name, vessel in vessels.items()}
        scans.append(
            {
                "label": study.scan_labels[index],
                "description": saved_description(result.scan.identity),
                "chart": charts.flow_chart(flows, result.scan.rr_ms),
                "overview": pictures.overview(result.scan, vessels),
                "cines": {name: pictures.cine(vessel) for name, vessel in vessels.items()},
            }
        )
    template = templates().get_template("page.html")
    return template.render(
        patient=patient,
        record=results_record(study),
        vessels=study.vessels,
        quantities=study.quantities,
        warnings=study.warnings,
        scans=scans,
        flow_columns=columns.shown(columns.FLOW_COLUMNS, study.vessels.values()),
        lumen_columns=columns.shown(columns.LUMEN_COLUMNS, study.vessels.values()),
        correction_columns=columns.CORRECTION_COLUMNS,
        colour={name: COLOURS[i % len(COLOURS)] for i, name in enumerate(study.vessels)},
        dashes=DASHES,
        tile=pictures.TILE,
        frames_per_row=pictures.FRAMES_PER_ROW,
        velocity_colours=pictures.VELOCITY_COLOURS,
    )


@cache
def templates(*folders: Path) -> jinja2.Environment:
    """The report's templates and style sheet, and those in `folders`. All text is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["css_text"] = _css_text
    return environment


def _css_text(text: str) -> str:
    """`text` for inside a CSS string, with nothing left that could end the string or the style."""
    return re.sub(r"[^A-Za-z0-9]", lambda match: f"\\{ord(match[0]):x} ", text)


def _date(dicom_date: str) -> str:
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", dicom_date)


def _name(dicom_name: str) -> str:
    family, _, others = dicom_name.strip("=").split("=")[0].partition("^")
    return ", ".join(filter(None, [family, " ".join(others.replace("^", " ").split())]))
