"""The background offset that eddy currents add to every velocity."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pcflow.values import BoolArray, Contours, FloatArray, QualityWarning, Scan


@dataclass(frozen=True, kw_only=True, eq=False)
class Offset:
    """A background offset: `map_cm_s` is (row, column), as subtracted."""

    map_cm_s: FloatArray
    static_tissue: BoolArray
    source: Literal["static tissue", "phantom"]
    order: int
    warnings: tuple[QualityWarning, ...] = ()

    def at_vessel(self, scan: Scan, contours: Contours) -> float:
        """The mean offset over the lumen and the beat, cm/s."""
        coverage = contours.coverage(scan)
        weights = np.tensordot(scan.frame_durations_ms, coverage.shares, 1)
        return float(np.average(self.map_cm_s[coverage.rows, coverage.columns], weights=weights))

    def check_vessel(self, scan: Scan, contours: Contours) -> list[QualityWarning]:
        return []


def fit_offset(scan: Scan, order: int = 1) -> Offset:
    """Fit a polynomial to the stillest tissue."""
    spread = scan.velocity.std(axis=0)
    static = spread <= np.quantile(spread, 0.25)
    y, x = np.indices(scan.image_shape) / max(scan.image_shape)
    terms = np.stack([x**i * y**j for i in range(order + 1) for j in range(order + 1 - i)], -1)
    coefficients = np.linalg.lstsq(terms[static], scan.velocity.mean(axis=0)[static])[0]
    return Offset(
        map_cm_s=terms @ coefficients, static_tissue=static, source="static tissue", order=order
    )


def phantom_offset(scan: Scan, phantom: Scan) -> Offset:
    """The offset of a stationary phantom scanned in the same plane."""
    return replace(fit_offset(phantom, order=2), source="phantom")


def subtract_offset(scan: Scan, offset: Offset) -> Scan:
    """The scan less the offset."""
    return replace(scan, velocity=scan.velocity - offset.map_cm_s.astype(scan.velocity.dtype))
