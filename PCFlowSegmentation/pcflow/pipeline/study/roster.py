"""A study's vessels under unique names, and which of a vessel's repeats speaks for it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pcflow.pipeline.results import Result, Vessel
from pcflow.segmentation import described_name
from pcflow.values import PCFlowError, QualityWarning, WarningCode
from pcflow.values.anatomy import is_neutral_name, usual_name
from pcflow.values.quality import SPOILING_CODES

# Repeated scans of one vessel agree to about 5%; twice that is no longer chance.
REPEAT_TOLERANCE = 0.10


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
        vessels = [
            replace(vessel, scan=scan)
            for scan, result in enumerate(results)
            for vessel in result.vessels.values()
        ]
        repeats: dict[str, list[Vessel]] = defaultdict(list)
        for vessel in vessels:
            repeats[_key(vessel.name)].append(vessel)
        self._chosen: dict[str, Vessel | None] = {}
        for name, number in use_series.items():
            self._chosen[_key(name)] = self._in_series(name, repeats.get(_key(name), []), number)
        for key, group in repeats.items():
            if key not in self._chosen:
                self._chosen[key] = group[0] if len(group) == 1 else self._choose(key, group)

        self.vessels: dict[str, Vessel] = {}
        for vessel in vessels:
            name = vessel.name
            is_plain = len(results) == 1 or self._chosen[_key(name)] is vessel
            while not is_plain or name in self.vessels:
                name, is_plain = f"{name} ({labels[vessel.scan]})", True
            self.vessels[name] = vessel

    def has(self, *names: str) -> bool:
        return all(name in self.vessels or _key(name) in self._chosen for name in names)

    def resolve(self, name: str) -> str:
        """The unique name of the vessel that `name` means."""
        if name in self.vessels:
            return name
        if not self.has(name):
            raise PCFlowError(
                f"There is no vessel {name!r}. The vessels are: {', '.join(self.vessels)}."
            )
        chosen = self._chosen[_key(name)]
        if chosen is None and is_neutral_name(name):
            raise PCFlowError(
                f"Several scans have a {name}. Use one of: {', '.join(self.vessels)}."
            )
        if chosen is None:
            raise Undecided(name)
        return next(unique for unique, vessel in self.vessels.items() if vessel is chosen)

    def _in_series(self, name: str, group: Sequence[Vessel], number: int) -> Vessel:
        for vessel in group:
            if self._numbers[vessel.scan] == number:
                return vessel
        found_in = ", ".join(self._labels[vessel.scan] for vessel in group) or "no scan"
        raise PCFlowError(f"Series {number} has no vessel {name!r}. It is in {found_in}.")

    def _choose(self, key: str, group: list[Vessel]) -> Vessel | None:
        """Prefer a scan aimed at the vessel, then a clean one, then the last if they agree."""
        if is_neutral_name(key):
            return None  # such names are only numbers: these are not one vessel
        aimed = [
            vessel
            for vessel in group
            if described_name(self._results[vessel.scan].scan.identity.description) == key
        ] or group
        best = [
            vessel
            for vessel in aimed
            if not any(warning.code in SPOILING_CODES for warning in vessel.warnings)
        ] or aimed
        outputs = [vessel.flow.output_l_min for vessel in best]
        if max(outputs) - min(outputs) <= REPEAT_TOLERANCE * max(map(abs, outputs)):
            return max(best, key=lambda vessel: self._numbers[vessel.scan])
        listed = ", ".join(
            f"{output:.2f} l/min in {self._labels[vessel.scan]}"
            for vessel, output in zip(best, outputs, strict=True)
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
