"""What a study's analysis returns."""

from collections.abc import Mapping
from dataclasses import dataclass

from pcflow.measurement import Flow
from pcflow.pipeline.results import Result, Vessel
from pcflow.pipeline.study.inputs import StudyInputs
from pcflow.values import Contours, Identity, QualityWarning


@dataclass(frozen=True)
class Quantity:
    """A number about the whole study, with the formula, in vessel names, that gave it."""

    label: str
    value: float
    unit: str
    formula: str
    decimals: int = 2

    def __str__(self) -> str:
        return f"{self.value:.{self.decimals}f} {self.unit}".rstrip()


@dataclass(frozen=True)
class FailedScan:
    """A flow scan of the study that gave no result, and why."""

    series_number: int | None
    description: str
    reason: str

    def __str__(self) -> str:
        scan = "A scan" if self.series_number is None else f"Series {self.series_number}"
        if self.reason.startswith(f"{scan} "):
            scan = "A scan"
        elif self.description:
            scan += f" ({self.description})"
        return f"{scan} gave no result: {self.reason}"


@dataclass(frozen=True, kw_only=True, eq=False)
class StudyVessel:
    """A vessel in its study. `measured` is as in its own scan's result, `Study.results[scan]`."""

    measured: Vessel
    scan: int
    flow_displacement_pct: float | None
    index_l_min_m2: float | None
    pulse_pressure_mmhg: float | None
    distensibility_per_mmhg: float | None

    @property
    def flow(self) -> Flow:
        return self.measured.flow

    @property
    def contours(self) -> Contours:
        return self.measured.contours


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """The analysis of one or more scans of one examination.

    Attributes
    ----------
    scan_labels
        How each of `results` is called in names and messages, such as "series 5".
    vessels
        By unique name. Of a vessel measured in several scans, the one that enters the quantities
        keeps its name, and the others have their scan's label added: "AAo (series 5)".
    quantities
        Those whose vessels and inputs are there, by the keys that docs/formats.md lists.
    warnings
        The study's own, then those of every scan, with vessels under their unique names.
    """

    results: tuple[Result, ...]
    scan_labels: tuple[str, ...]
    inputs: StudyInputs
    vessels: Mapping[str, StudyVessel]
    quantities: Mapping[str, Quantity]
    failures: tuple[FailedScan, ...]
    warnings: tuple[QualityWarning, ...]

    @property
    def identity(self) -> Identity:
        """The patient and the examination, from the first scan."""
        return self.results[0].scan.identity
