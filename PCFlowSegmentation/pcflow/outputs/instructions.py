"""A user's seeds, saved contours and flips, each taken to the scan that it is meant for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pcflow.outputs.contour_files import SavedContours, required_for, saved_for
from pcflow.pipeline import Settings
from pcflow.pipeline.study import Plan, Study, StudyInputs, analyze_study
from pcflow.pipeline.study.combining import check_one_study
from pcflow.reading import ScanEntry, listing, select
from pcflow.values import Contours, PCFlowError, Scan, Seed
from pcflow.values.scan_reference import ScanReference

NameInSeries = tuple[str, int | None]


@dataclass(frozen=True)
class NamedSeed:
    """A vessel's seed. `series` may be None where there is only one scan."""

    name: str
    series: int | None
    seed: Seed


@dataclass(frozen=True, kw_only=True)
class Instructions:
    """With seeds or saved contours, only their scans are analysed; without, all are searched.

    A vessel that has both is segmented again round its edited frames. Saved flips hold unless
    they are in `no_flip`.
    """

    seeds: Sequence[NamedSeed] = ()
    saved: Sequence[SavedContours] = ()
    flip: Sequence[NameInSeries] = ()
    no_flip: Sequence[NameInSeries] = ()


@dataclass
class _Wishes:
    """The part of the instructions that names one scan."""

    seeds: dict[str, Seed] = field(default_factory=dict)
    flip: set[str] = field(default_factory=set)
    no_flip: set[str] = field(default_factory=set)


def analyze_as_told(
    entries: Sequence[ScanEntry],
    instructions: Instructions,
    inputs: StudyInputs | None = None,
    *,
    settings: Settings | None = None,
    facts: Mapping[str, Any] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Study:
    """`analyze_study` under `instructions`. One that cannot be followed is an error.

    Only where `entries` is a single scan may the saved contours of other scans go unused.
    """
    check_one_study([entry.identity for entry in entries])
    wishes = _sort_by_scan(entries, instructions)
    searches = not instructions.seeds and not instructions.saved
    unused = list(instructions.saved)
    waiting = [entry for entry in entries if wishes[entry] != _Wishes()]

    def plan(entry: ScanEntry, scan: Scan) -> Plan | None:
        if len(entries) == 1 and instructions.saved:
            saved: SavedContours | None = required_for(scan, instructions.saved, "the file")
            unused.clear()
        elif saved := saved_for(ScanReference.of(scan), unused):
            unused.remove(saved)
        if not (searches or saved or wishes[entry].seeds):
            return None
        if entry in waiting:
            waiting.remove(entry)
        return _plan(wishes[entry], saved)

    study = analyze_study(
        entries, inputs, settings=settings, facts=facts, plan=plan, progress=progress
    )
    problems = [f"{entry} was not analysed, though an option names it." for entry in waiting]
    problems += [
        f"The contours of {', '.join(saved.contours)} were made on a scan that is not here, or "
        "does not load. Give the whole study, or choose one scan with --series."
        for saved in unused
    ]
    if problems:
        raise PCFlowError("\n".join([*problems, *map(str, study.failures)]))
    return study


def _sort_by_scan(
    entries: Sequence[ScanEntry], instructions: Instructions
) -> dict[ScanEntry, _Wishes]:
    wishes = {entry: _Wishes() for entry in entries}

    def wishes_for(name: str, series: int | None) -> _Wishes:
        if series is None and len(entries) > 1:
            raise PCFlowError(
                f"There are {len(entries)} flow scans, and {name} could be in any. Choose one "
                f"with --series NUMBER, or write {name}@NUMBER:\n{listing(entries)}"
            )
        return wishes[select(entries, series)]

    for named in instructions.seeds:
        seeds = wishes_for(named.name, named.series).seeds
        if named.name.casefold() in map(str.casefold, seeds):
            raise PCFlowError(f"{named.name} has two seeds. Give each vessel its own name.")
        seeds[named.name] = named.seed
    for name, series in instructions.flip:
        wishes_for(name, series).flip.add(name)
    for name, series in instructions.no_flip:
        wishes_for(name, series).no_flip.add(name)
    return wishes


def _plan(wishes: _Wishes, saved: SavedContours | None) -> Plan:
    contours: Mapping[str, Contours] = saved.contours if saved else {}
    flipped = wishes.flip | (saved.flipped if saved else set())
    if unknown := wishes.no_flip - flipped - contours.keys():
        raise PCFlowError(f"There is no saved flip of {', '.join(sorted(unknown))} to undo.")
    return Plan(
        seeds={**contours, **wishes.seeds} or None,
        keep={name: contours[name] for name in wishes.seeds if name in contours},
        flip=flipped - wishes.no_flip,
    )
