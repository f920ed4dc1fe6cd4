"""How each of a vessel's numbers is labelled and rounded, in the report and the terminal."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from pcflow.pipeline.study import StudyVessel

MISSING = "-"


@dataclass(frozen=True)
class Column:
    """`path` is the number's attribute in a `StudyVessel`; `scale` takes it to `unit`."""

    label: str
    unit: str
    path: str
    decimals: int = 1
    scale: float = 1.0

    def value(self, vessel: StudyVessel) -> float | None:
        get: Callable[[StudyVessel], float | None] = attrgetter(self.path)
        number = get(vessel)
        return None if number is None else number * self.scale

    def text(self, vessel: StudyVessel) -> str:
        number = self.value(vessel)
        return MISSING if number is None else f"{number:z.{self.decimals}f}"


NET = Column("Net", "ml", "flow.net_ml")
FORWARD = Column("Forward", "ml", "flow.forward_ml")
BACKWARD = Column("Backward", "ml", "flow.backward_ml")
FRACTION = Column("Regurgitant", "%", "flow.regurgitant_fraction_pct", 0)
OUTPUT = Column("Output", "l/min", "flow.output_l_min", 2)
INDEX = Column("Index", "l/min/m²", "index_l_min_m2", 2)
PEAK = Column("Peak", "cm/s", "flow.peak_velocity_cm_s", 0)
DISTENSIBILITY = Column("Distensibility", "10⁻³/mmHg", "distensibility_per_mmhg", scale=1000)

FLOW_COLUMNS = (
    NET,
    FORWARD,
    BACKWARD,
    FRACTION,
    OUTPUT,
    INDEX,
    PEAK,
    Column("Gradient", "mmHg", "flow.peak_gradient_mmhg"),
    Column("Heart rate", "/min", "flow.heart_rate_bpm", 0),
)
LUMEN_COLUMNS = (
    Column("Peak flow", "ml/s", "flow.peak_flow_ml_s", 0),
    Column("Backward peak", "cm/s", "flow.peak_backward_velocity_cm_s", 0),
    Column("Least area", "mm²", "flow.min_area_mm2", 0),
    Column("Greatest area", "mm²", "flow.max_area_mm2", 0),
    Column("Area change", "%", "flow.area_change_pct", 0),
    DISTENSIBILITY,
    Column("Displacement", "% of diameter", "flow_displacement_pct", 0),
)
CORRECTION_COLUMNS = (
    Column("Offset removed", "cm/s", "measured.offset_cm_s", 2),
    Column("Unwrapped", "pixels", "measured.unwrapped_pixels", 0),
    Column("Net, uncorrected", "ml", "measured.uncorrected_net_ml"),
    Column("Beat covered", "%", "flow.covered_pct", 0),
    Column("In the gap", "ml", "flow.gap_ml"),
)


def shown(columns: Sequence[Column], vessels: Iterable[StudyVessel]) -> list[Column]:
    """`columns` without those that need an input that was not given."""
    vessels = list(vessels)
    return [
        column
        for column in columns
        if column not in (INDEX, DISTENSIBILITY)
        or any(column.value(vessel) is not None for vessel in vessels)
    ]
