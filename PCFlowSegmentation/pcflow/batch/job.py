"""The work on one study, in a worker: it reads the images and returns files, and writes nothing."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pcflow.batch import rows, thumbnails
from pcflow.batch.grouping import Found
from pcflow.batch.places import ChangedError, digest, files_at, shared_files_at
from pcflow.batch.table import FACT_COLUMNS, INPUT_COLUMNS, Orders
from pcflow.outputs import SavedContours, contour_files, result_files
from pcflow.outputs.formats import Record
from pcflow.outputs.instructions import Instructions, analyze_as_told
from pcflow.outputs.saving import study_files
from pcflow.pipeline import Settings
from pcflow.pipeline.study import Study, StudyInputs
from pcflow.pipeline.study.running import load_asking
from pcflow.reading import ScanEntry, SourceFile, listing
from pcflow.reading.facts import Facts
from pcflow.reading.search import find_among
from pcflow.values import PCFlowError, Scan
from pcflow.values.privacy import Privacy

NO_FLOW = "There is no flow scan here. Export both the magnitude and the phase series."


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What holds for every study. `exports` are keywords of `study_files`."""

    root: Path
    settings: Settings
    inputs: StudyInputs
    facts: Mapping[str, Any]
    exports: Mapping[str, Any]


@dataclass(frozen=True)
class Corrections:
    """The files that a reader saved in a study's folder, and the choices of the batch before."""

    contours: bytes | None = None
    results: bytes | None = None
    earlier_choices: str | None = None


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """`is_final` is false where another try might end differently. `choices` is a digest."""

    rows: list[Record]
    files: dict[str, bytes] = field(default_factory=dict)
    choices: str | None = None
    is_final: bool = True


def failure(reason: str, *, status: str = rows.FAILED, is_final: bool = True) -> Outcome:
    return Outcome(rows=[rows.failure_row(reason, status)], is_final=is_final)


def analyse(study: Found, orders: Orders, corrections: Corrections, recipe: Recipe) -> Outcome:
    """Whatever goes wrong becomes the study's row, in words that do not name the patient."""
    entries: list[ScanEntry] = []
    files: list[SourceFile] = []
    try:
        entries = find_among(files := _files(study, recipe.root))
        if entries:
            return _outcome(entries, study, orders, corrections, recipe)
        return failure(study.problem) if study.problem else failure(NO_FLOW, status=rows.NO_FLOW)
    except PCFlowError as error:
        reason, is_final = str(error), not _may_pass(error)
    except Exception as error:
        reason, is_final = f"PCFlow failed on it ({type(error).__name__}: {error}).", False
    places = [recipe.root.joinpath(*piece.place.parts) for piece in study.pieces]
    privacy = Privacy(*(entry.identity for entry in entries))
    reason = privacy.message(reason, [*files, *places, *orders.contours])
    return failure(f"{reason} {study.problem or ''}", is_final=is_final)


def _may_pass(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, ChangedError)
        or (isinstance(error, OSError) and error.errno is not None)
        or _may_pass(error.__cause__ or error.__context__)
    )


def _files(study: Found, root: Path) -> list[SourceFile]:
    files = []
    for piece in study.pieces:
        path = root.joinpath(*piece.place.parts)
        if piece.files is None:
            files += files_at(path)
        else:
            listed = shared_files_at(path, piece.place.stamp)
            files += [listed[index] for index in piece.files]
    return files


def _outcome(
    entries: list[ScanEntry], found: Found, orders: Orders, corrections: Corrections, recipe: Recipe
) -> Outcome:
    numbers = orders.numbers
    facts = {**recipe.facts, **{name: numbers[name] for name in FACT_COLUMNS if name in numbers}}
    given: Record = {name: numbers[name] for name in INPUT_COLUMNS if name in numbers}
    theirs = None
    if corrections.results is not None:
        theirs = result_files.parse_results(corrections.results, "The reader's results.json")
    needed: set[str] = set()
    study = analyze_as_told(
        [replace(entry, read=partial(_load, entry, facts, theirs, needed)) for entry in entries],
        _instructions(entries, orders, corrections),
        replace(recipe.inputs, **given),
        settings=recipe.settings,
    )

    files = study_files(study, **recipe.exports)
    record = json.loads(files[result_files.FILE_NAME])
    choices = _choices(record)
    notes = _notes(found, orders, corrections, len(entries), study)
    if corrections.contours is not None:
        del files[contour_files.FILE_NAME]
    has_their_facts = any(name in needed and name not in facts for name in FACT_COLUMNS)
    tiles = {
        rows.vessel_key(record, record["vessels"][name]): (tile, vessel.contours.confidence)
        for tile, (name, vessel) in enumerate(study.vessels.items())
    }
    if theirs and (
        has_their_facts or _choices(theirs) not in (choices, corrections.earlier_choices)
    ):
        _check_same_contours(theirs, record)
        record, files = theirs | {"failed_scans": record["failed_scans"]}, {}
        notes.append("These are the numbers that the reader saved, with settings of their own.")
    is_corrected = corrections.contours is not None or not files
    return Outcome(
        rows=rows.study_rows(record, tiles, is_corrected, " ".join(notes)),
        files={thumbnails.FILE_NAME: thumbnails.strip(study), **files},
        choices=choices,
    )


def _load(
    entry: ScanEntry, facts: Mapping[str, Any], theirs: Record | None, needed: set[str], _: Facts
) -> Scan:
    """A fact, be it the batch's or a reader's, reaches only a scan that lacks it."""
    scans = theirs["scans"] if theirs else []
    stated: Record = next(
        (one for one in scans if one["series_uid"] == entry.identity.series_uid), {}
    )
    known = {name: stated[name] for name in FACT_COLUMNS if name in stated}
    return load_asking(entry, {**known, **facts}, needed)


def _instructions(
    entries: Sequence[ScanEntry], orders: Orders, corrections: Corrections
) -> Instructions:
    if corrections.contours is not None:
        source = "The reader's contours.json"
        return Instructions(saved=contour_files.decode(corrections.contours, source))
    named = [*orders.flip, *((seed.name, seed.series) for seed in orders.seeds)]
    if len(entries) > 1 and (vague := [name for name, series in named if series is None]):
        raise PCFlowError(
            f"There are {len(entries)} flow scans, and {vague[0]} could be in any. Give its "
            f"series in the table: {listing(entries)}"
        )
    saved: list[SavedContours] = []
    for path in orders.contours:
        for new in contour_files.read_contours(path):
            if old := contour_files.saved_for(new.scan, saved):
                if twice := old.contours.keys() & new.contours.keys():
                    raise PCFlowError(f"The table gives two sets of contours for {min(twice)}.")
                saved.remove(old)
                contours = {**old.contours, **new.contours}
                new = SavedContours(old.scan, contours, old.flipped | new.flipped)
            saved.append(new)
    return Instructions(seeds=orders.seeds, saved=saved, flip=orders.flip)


def _notes(
    found: Found, orders: Orders, corrections: Corrections, scan_count: int, study: Study
) -> list[str]:
    notes = [found.problem] if found.problem else []
    if corrections.contours is not None and (orders.seeds or orders.contours or orders.flip):
        notes.append("The reader's contours were measured in place of the table's.")
    if left_out := scan_count - len(study.results) - len(study.failures):
        notes.append(f"Left out, having no seed or contours: {left_out} of {scan_count} scans.")
    return notes


def _choices(record: Record) -> str:
    """All that a reader can set besides the contours."""
    scans = {
        digest(scan["settings"], scan["venc_cm_s"], round(scan["rr_ms"], 3))
        for scan in record["scans"]
    }
    return digest(record["settings"], sorted(scans))


def _check_same_contours(theirs: Record, ours: Record) -> None:
    saved, measured = (
        {(rows.vessel_key(record, one), one["flipped"]): one for one in record["vessels"].values()}
        for record in (theirs, ours)
    )
    if saved.keys() != measured.keys() or not all(
        np.allclose(saved[key]["area_mm2"], measured[key]["area_mm2"]) for key in saved
    ):
        raise PCFlowError(
            "A reader saved results.json with settings of their own, and the contours have changed "
            "since. Open the study and save it again, or delete results.json."
        )
