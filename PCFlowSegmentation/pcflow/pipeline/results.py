"""What the pipeline returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pcflow.correction import Offset
from pcflow.measurement import Flow, lumen
from pcflow.pipeline.settings import Settings
from pcflow.values import Contours, QualityWarning, Scan
from pcflow.values.quantities import Definition


@dataclass(frozen=True, kw_only=True, eq=False)
class Vessel:
    """One vessel's contours and corrected flow, and what the corrections did to it.

    `corrected` is the scan that was measured: less the offset, and unwrapped in this vessel.
    `offset_cm_s` is the background offset subtracted at the vessel, in the scanner's sign.
    `uncorrected_net_ml` is the net volume of the raw velocity, in the same direction as `flow`.
    A study fills in the last fields; `scan` indexes its results.
    """

    name: str
    contours: Contours
    flow: Flow
    corrected: Scan
    flipped: bool
    offset_cm_s: float
    unwrapped_pixels: int
    uncorrected_net_ml: float
    warnings: tuple[QualityWarning, ...]
    scan: int = 0
    body_surface_area_m2: float | None = None
    pulse_pressure_mmhg: float | None = None

    @property
    def index_l_min_m2(self) -> float | None:
        return self.body_surface_area_m2 and self.flow.output_l_min / self.body_surface_area_m2

    @property
    def distensibility_per_mmhg(self) -> float | None:
        pressure_mmhg = self.pulse_pressure_mmhg
        return pressure_mmhg and lumen.distensibility_per_mmhg(self.flow, pressure_mmhg)

    @property
    def flow_displacement_pct(self) -> float | None:
        return lumen.flow_displacement_pct(self.corrected, self.contours, self.flow)

    def value(self, key: str) -> Any:
        """The quantity that has this key in `pcflow.values.quantities`."""
        return getattr(self.flow if hasattr(self.flow, key) else self, key)

    def texts(self, columns: Iterable[Definition]) -> list[str]:
        return [column.text(self.value(column.key)) for column in columns]


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """The analysis of one scan. `scan` is as given; `warnings` include every vessel's."""

    scan: Scan
    settings: Settings
    offset: Offset | None
    vessels: Mapping[str, Vessel]
    warnings: tuple[QualityWarning, ...]
