"""Flow, volumes and area of one vessel over one beat."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pcflow.measurement.peak import peak_velocities
from pcflow.values import Contours, FloatArray, Scan
from pcflow.values.anatomy import anatomical_sign

MIN_COVERED_PCT_FOR_REGURGITATION = 80.0
ML_S_PER_CM_S_MM2 = 0.01


@dataclass(frozen=True, kw_only=True, eq=False)
class Flow:
    """What one vessel carries in one beat. Positive is forward; docs/measurements.md defines each.

    `forward_sign` is the sign of the scan's velocity that counts as forward, and `forward_basis`
    says what chose it, before any flip. Backward volume and peak are positive numbers.
    """

    times_ms: FloatArray
    curve_ml_s: FloatArray
    area_mm2: FloatArray
    net_ml: float
    forward_ml: float
    backward_ml: float
    regurgitant_fraction_pct: float | None
    peak_velocity_cm_s: float
    peak_backward_velocity_cm_s: float
    heart_rate_bpm: float
    covered_pct: float
    gap_ml: float
    forward_sign: int
    forward_basis: Literal["anatomy", "net volume"]

    @property
    def output_l_min(self) -> float:
        return self.net_ml * self.heart_rate_bpm / 1000

    @property
    def peak_flow_ml_s(self) -> float:
        return float(self.curve_ml_s.max())

    @property
    def peak_gradient_mmhg(self) -> float:
        """The simplified Bernoulli equation, 4 v^2 with v in m/s."""
        return 4 * (self.peak_velocity_cm_s / 100) ** 2

    @property
    def min_area_mm2(self) -> float:
        return float(self.area_mm2.min())

    @property
    def max_area_mm2(self) -> float:
        return float(self.area_mm2.max())

    @property
    def area_change_pct(self) -> float:
        """(maximum - minimum) / minimum."""
        return 100 * (self.max_area_mm2 / self.min_area_mm2 - 1)


def measure(scan: Scan, contours: Contours, *, name: str = "", flip: bool = False) -> Flow:
    """Measure the scan as given, with no corrections.

    Forward is the normal direction of the vessel `name` if the scan's sign is confirmed, and
    otherwise that of the net volume. `flip` reverses it.
    """
    coverage = contours.coverage(scan)
    curve_ml_s = coverage.sum(scan.velocity) * scan.pixel_area_mm2 * ML_S_PER_CM_S_MM2
    durations_s = scan.frame_durations_ms / 1000

    normal_sign = anatomical_sign(scan, name)
    sign = normal_sign or (1 if curve_ml_s @ durations_s >= 0 else -1)
    sign = -sign if flip else sign
    curve_ml_s = sign * curve_ml_s

    forward_ml = float(np.maximum(curve_ml_s, 0) @ durations_s)
    backward_ml = float(np.maximum(-curve_ml_s, 0) @ durations_s)
    covered_pct = 100 * (1 - scan.gap_ms / scan.rr_ms)
    has_fraction = forward_ml > 0 and covered_pct >= MIN_COVERED_PCT_FOR_REGURGITATION
    peak_cm_s, peak_backward_cm_s = peak_velocities(scan, coverage)[::sign]
    return Flow(
        times_ms=scan.times_ms,
        curve_ml_s=curve_ml_s,
        area_mm2=coverage.shares.sum(axis=(1, 2)) * scan.pixel_area_mm2,
        net_ml=forward_ml - backward_ml,
        forward_ml=forward_ml,
        backward_ml=backward_ml,
        regurgitant_fraction_pct=100 * backward_ml / forward_ml if has_fraction else None,
        peak_velocity_cm_s=peak_cm_s,
        peak_backward_velocity_cm_s=peak_backward_cm_s,
        heart_rate_bpm=scan.heart_rate_bpm,
        covered_pct=covered_pct,
        gap_ml=float(curve_ml_s[0] + curve_ml_s[-1]) / 2 * scan.gap_ms / 1000,
        forward_sign=sign,
        forward_basis="net volume" if normal_sign is None else "anatomy",
    )
