"""What the pipeline is told, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass

from pcflow.correction import Offset
from pcflow.measurement import Flow
from pcflow.segmentation import DEFAULT_METHOD, ShapeModel
from pcflow.values import Contours, QualityWarning, Scan


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Choices that hold for every vessel of a scan.

    `shape_model` replaces the bundled one. `phantom`, a scan of a stationary phantom in the same
    plane, is subtracted in place of the fit to static tissue. `velocity_label` only records
    which velocity the scan holds, where a user chose a filtered one.
    """

    method: str = DEFAULT_METHOD
    shape_model: ShapeModel | None = None
    correct_offset: bool = True
    offset_order: int = 1
    phantom: Scan | None = None
    unwrap: bool = True
    velocity_label: str = "original"


@dataclass(frozen=True, kw_only=True, eq=False)
class Vessel:
    """One vessel's contours and corrected flow, and what the corrections did to it.

    `corrected` is the scan that was measured: less the offset, and unwrapped in this vessel.
    `offset_cm_s` is the background offset subtracted at the vessel, in the scanner's sign.
    `uncorrected_net_ml` is the net volume of the raw velocity, in the same direction as `flow`.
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


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """The analysis of one scan. `scan` is as given; `warnings` include every vessel's."""

    scan: Scan
    settings: Settings
    offset: Offset | None
    vessels: Mapping[str, Vessel]
    warnings: tuple[QualityWarning, ...]
