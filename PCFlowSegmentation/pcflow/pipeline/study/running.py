"""Analysing every flow scan of a study."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pcflow.pipeline.analysis import analyze
from pcflow.pipeline.results import Result, Settings
from pcflow.pipeline.study.combining import check_one_study, combine
from pcflow.pipeline.study.inputs import StudyInputs
from pcflow.pipeline.study.results import FailedScan, Study
from pcflow.reading import FACTS, MissingFactError, ScanEntry, find_some
from pcflow.values import Contours, PCFlowError, Scan, Seed
from pcflow.values.errors import choose
from pcflow.values.privacy import saved_description


@dataclass(frozen=True)
class Plan:
    """What to do with one scan, as for `analyze`. Without seeds, its vessels are found."""

    seeds: Mapping[str, Seed | Contours] | None = None
    keep: Mapping[str, Contours] = field(default_factory=dict)
    flip: Collection[str] = ()


def analyze_study(
    source: str | os.PathLike[str] | Sequence[ScanEntry],
    inputs: StudyInputs | None = None,
    *,
    settings: Settings | None = None,
    facts: Mapping[str, Any] | None = None,
    plan: Callable[[ScanEntry, Scan], Plan | None] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Study:
    """Find and measure the vessels in all the flow scans of one examination.

    A scan that cannot be loaded, or in which nothing is found, becomes one of `Study.failures`
    and a warning. It is an error if no scan gives a result, or if a scan with seeds does not.

    Parameters
    ----------
    source
        A folder or a zip, or entries from `pcflow.find`.
    facts
        As for `pcflow.load`. Scans differ in VENC and timing, so among several a fact reaches
        only those that lack it.
    plan
        Gives each scan's seeds and flips, or None to leave that scan out.
    progress
        Called with (scans done, scans in all).
    """
    entries = find_some(source) if isinstance(source, str | os.PathLike) else list(source)
    settings = settings or Settings()
    facts = {name: value for name, value in (facts or {}).items() if value is not None}
    check_one_study([entry.identity for entry in entries])
    if len(entries) > 1 and settings.phantom is not None:
        raise PCFlowError("A phantom fits one plane. Choose the scan that it is for (--series).")

    results, failures = [], []
    needed: set[str] = set(facts) if len(entries) == 1 else set()
    for done, entry in enumerate(entries, 1):
        chosen = None
        try:
            scan = entry.load(**facts) if len(entries) == 1 else load_asking(entry, facts, needed)
            if chosen := Plan() if plan is None else plan(entry, scan):
                results.append(_follow(scan, chosen, settings))
        except PCFlowError as error:
            if len(entries) == 1 and isinstance(error, MissingFactError):
                raise MissingFactError(entry.without_names(error.cause), *error.facts) from None
            identity, reason = entry.identity, entry.without_names(str(error))
            if len(entries) == 1:
                raise error if reason == str(error) else PCFlowError(reason) from None
            failures.append(FailedScan(identity.series_number, saved_description(identity), reason))
            if chosen and chosen != Plan():
                raise PCFlowError(str(failures[-1])) from None
        if progress is not None:
            progress(done, len(entries))
    if results and (
        idle := [choose(FACTS, name, "fact").flag for name in facts if name not in needed]
    ):
        raise PCFlowError(
            f"None of the {len(entries)} scans lacks what {', '.join(idle)} gives. "
            "To overrule a scan's own value, choose it with --series."
        )
    if not results:
        raise PCFlowError("\n".join(["No scan gave a result.", *map(str, failures)]))
    return combine(results, inputs, failures)


def load_asking(entry: ScanEntry, facts: Mapping[str, Any], needed: set[str]) -> Scan:
    """Load with only the facts that the scan asks for, and add those to `needed`."""
    used: dict[str, Any] = {}
    while True:
        try:
            return entry.load(**used)
        except MissingFactError as missing:
            answers = {name: facts[name] for name in missing.facts if name in facts.keys() - used}
            if not answers:
                raise
            if "cm_s_per_unit" in answers:
                answers["zero_value"] = facts.get("zero_value")
            used |= answers
            needed.update(answers)


def _follow(scan: Scan, plan: Plan, settings: Settings) -> Result:
    return analyze(
        scan,
        plan.seeds,
        keep=plan.keep,
        flip=plan.flip,
        method=settings.method,
        shape_model=settings.shape_model,
        correct_offset=settings.correct_offset,
        offset_order=settings.offset_order,
        phantom=settings.phantom,
        unwrap=settings.unwrap,
    )
