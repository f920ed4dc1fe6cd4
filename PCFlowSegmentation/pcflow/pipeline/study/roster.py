"""A study's vessels under unique names, and which of a vessel's repeats speaks for it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pcflow.pipeline.results import Result, Vessel
from pcflow.segmentation import described_name
from pcflow.values import PCFlowError, QualityWarning, WarningCode
from pcflow.values.anatomy import is_neutral_name, usual_name

# Repeated scans of one vessel agree to about 5%; twice that is no longer chance.
REPEAT_TOLERANCE = 0.10
SPOILING_CODES = frozenset(
    {
        WarningCode.UNRESOLVED_ALIASING,
        WarningCode.SIGNAL_LOSS,
        WarningCode.CUT_BY_EDGE,
        WarningCode.DOUBTFUL_CONTOUR,
    }
)


@dataclass(frozen=True, eq=False)
class Entry:
    """One measurement of a vessel: `scan` indexes the study's results."""

    scan: int
    vessel: Vessel


class Undecided(Exception):
    """The vessel's repeats disagree, so nothing is computed from it."""


class Roster:
    """Names every measurement, and looks vessels up as a user would name them.

    `numbers` and `labels` are what each scan is called: 5 and "series 5".
    """

    def __init__(
        self,
        results: Sequence[Result],
        numbers: Sequence[int],
        labels: Sequence[str],
        use_series: Mapping[str, int],
    ) -> None:
        self._results, self._numbers, self._labels = results, numbers, labels
        self.warnings: list[QualityWarning] = []
        entries = [
            Entry(scan, vessel)
            for scan, result in enumerate(results)
            for vessel in result.vessels.values()
        ]
        repeats: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            repeats[_key(entry.vessel.name)].append(entry)
        self._chosen: dict[str, Entry | None] = {}
        for name, number in use_series.items():
            self._chosen[_key(name)] = self._in_series(name, repeats.get(_key(name), []), number)
        for key, group in repeats.items():
            if key not in self._chosen:
                self._chosen[key] = group[0] if len(group) == 1 else self._choose(key, group)

        self.entries: dict[str, Entry] = {}
        for entry in entries:
            name = entry.vessel.name
            is_plain = len(results) == 1 or self._chosen[_key(name)] is entry
            while not is_plain or name in self.entries:
                name, is_plain = f"{name} ({labels[entry.scan]})", True
            self.entries[name] = entry

    def has(self, *names: str) -> bool:
        return all(name in self.entries or _key(name) in self._chosen for name in names)

    def resolve(self, name: str) -> str:
        """The unique name of the vessel that `name` means."""
        if name in self.entries:
            return name
        if not self.has(name):
            raise PCFlowError(
                f"There is no vessel {name!r}. The vessels are: {', '.join(self.entries)}."
            )
        chosen = self._chosen[_key(name)]
        if chosen is None and is_neutral_name(name):
            raise PCFlowError(
                f"Several scans have a {name}. Use one of: {', '.join(self.entries)}."
            )
        if chosen is None:
            raise Undecided(name)
        return next(unique for unique, entry in self.entries.items() if entry is chosen)

    def _in_series(self, name: str, group: Sequence[Entry], number: int) -> Entry:
        for entry in group:
            if self._numbers[entry.scan] == number:
                return entry
        found_in = ", ".join(self._labels[entry.scan] for entry in group) or "no scan"
        raise PCFlowError(f"Series {number} has no vessel {name!r}. It is in {found_in}.")

    def _choose(self, key: str, group: list[Entry]) -> Entry | None:
        """Prefer a scan aimed at the vessel, then a clean one, then the last if they agree."""
        if is_neutral_name(key):
            return None  # such names are only numbers: these are not one vessel
        aimed = [
            entry
            for entry in group
            if described_name(self._results[entry.scan].scan.identity.description) == key
        ] or group
        best = [
            entry
            for entry in aimed
            if not any(warning.code in SPOILING_CODES for warning in entry.vessel.warnings)
        ] or aimed
        outputs = [entry.vessel.flow.output_l_min for entry in best]
        if max(outputs) - min(outputs) <= REPEAT_TOLERANCE * max(map(abs, outputs)):
            return max(best, key=lambda entry: self._numbers[entry.scan])
        listed = ", ".join(
            f"{output:.2f} l/min in {self._labels[entry.scan]}"
            for entry, output in zip(best, outputs, strict=True)
        )
        self.warnings.append(
            QualityWarning(
                WarningCode.REPEATS_DISAGREE,
                f"Its scans disagree ({listed}), so nothing is derived from it until you choose "
                f"one (--use {key}={self._numbers[best[-1].scan]}).",
                vessel=key,
            )
        )
        return None


def _key(name: str) -> str:
    return usual_name(name) or name
