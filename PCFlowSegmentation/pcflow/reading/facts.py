"""What a user can state about a scan when its files do not."""

import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from pcflow.reading.limits import VENC_RANGE_CM_S
from pcflow.values import PCFlowError
from pcflow.values.arrays import finite_number, positive_number
from pcflow.values.errors import choose
from pcflow.values.scan import RR_RANGE_MS


class Fact(NamedTuple):
    """How the fronts ask for one fact."""

    flag: str
    kind: type
    unit: str
    label: str


FACTS = {
    "venc_cm_s": Fact("--venc", float, "cm/s", "the VENC"),
    "rr_ms": Fact("--rr", float, "ms", "the RR interval"),
    "frame_interval_ms": Fact("--frame-interval", float, "ms", "the time between frames"),
    "cm_s_per_unit": Fact("--scale", float, "cm/s", "the velocity of one unit of the phase image"),
    "zero_value": Fact("--zero", float, "", "the phase image's value at rest, if not 0"),
    "beat": Fact("--beat", int, "", "the beat to measure, counted from 0"),
    "magnitude_series": Fact("--magnitude-series", int, "", "the magnitude's series number"),
    "magnitude_file": Fact("--magnitude", str, "", "the magnitude's NIfTI or NRRD file"),
}


class MissingFactError(PCFlowError):
    """The scan loads once the user states `facts`, which are keys of `FACTS`."""

    def __init__(self, cause: str, *facts: str) -> None:
        super().__init__(cause, *facts)
        self.cause = cause
        self.facts = facts

    @property
    def fact(self) -> str:
        """The first fact that is missing."""
        return self.facts[0]

    def __str__(self) -> str:
        return f"{self.cause} Give {'; '.join(map(_request, self.facts))}."


def _request(name: str) -> str:
    flag, _, unit, label = FACTS[name]
    return f"{label}{f', in {unit}' if unit else ''} ({flag}, or {name}= in Python)"


@dataclass(frozen=True, kw_only=True)
class Facts:
    """The facts that were stated. Each takes the place of what the files say; see `FACTS`.

    Velocity is `(value - zero_value) * cm_s_per_unit`, for values as a viewer shows them, that
    is, after DICOM's or NIfTI's own rescaling.
    """

    venc_cm_s: float | None = None
    rr_ms: float | None = None
    frame_interval_ms: float | None = None
    cm_s_per_unit: float | None = None
    zero_value: float | None = None
    beat: int | None = None
    magnitude_series: int | None = None
    magnitude_file: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        for name, fact in FACTS.items():
            if (value := getattr(self, name)) is None:
                continue
            what = f"{name} ({fact.flag})"
            if fact.kind is int and not isinstance(value, numbers.Integral):
                raise PCFlowError(f"{what} must be a whole number, not {value!r}.")
            if fact.kind is float:
                check = finite_number if name == "zero_value" else positive_number
                object.__setattr__(self, name, check(value, what))
        low, high = RR_RANGE_MS
        if self.rr_ms is not None and not low <= self.rr_ms <= high:
            cause = f"{self.rr_ms:g} ms is not a heartbeat, which lasts {low:g} to {high:g} ms."
            raise MissingFactError(cause, "rr_ms")
        low, high = VENC_RANGE_CM_S
        if self.venc_cm_s is not None and not low <= self.venc_cm_s <= high:
            cause = f"{self.venc_cm_s:g} cm/s is not a VENC, which lies from {low:g} to {high:g}."
            raise MissingFactError(cause, "venc_cm_s")
        if self.zero_value is not None and self.cm_s_per_unit is None:
            raise MissingFactError("A value at rest means nothing alone.", "cm_s_per_unit")

    def given(self) -> dict[str, Any]:
        """As `Scan.stated` holds them."""
        plain = {name: getattr(self, name) for name in FACTS}
        return {name: FACTS[name].kind(value) for name, value in plain.items() if value is not None}

    @classmethod
    def stated(cls, keywords: Mapping[str, Any]) -> Self:
        """From keyword arguments; a misspelt one gets an error that lists the valid names."""
        for name in keywords:
            choose(FACTS, name, "fact")
        return cls(**keywords)
