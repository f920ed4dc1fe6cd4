"""The foot of a flow wave, and its delay from one vessel to another."""

import numpy as np

from pcflow.measurement.flow import Flow
from pcflow.values import FloatArray, PCFlowError

MAX_FRAME_INTERVAL_MS = 30.0
# Headers round frame times to whole milliseconds.
TIME_ROUNDING_MS = 1.0
UPSTROKE_LEVELS = (0.2, 0.8)
BASELINE_SHARE_OF_BEAT = 0.08


def foot_time_ms(flow: Flow) -> float:
    """When the line through the upstroke meets the flow of late diastole.

    The line is fitted from 20% to 80% of the rise. The beat is taken as periodic, so the foot
    may lie before the first frame; the time returned is within one beat before the peak.
    """
    rr_ms = 60_000 / flow.heart_rate_bpm
    peak = int(flow.curve_ml_s.argmax())
    # One whole beat that ends at the peak.
    times_ms = np.concatenate([flow.times_ms[peak:] - rr_ms, flow.times_ms[: peak + 1]])
    curve = np.concatenate([flow.curve_ml_s[peak:], flow.curve_ml_s[: peak + 1]])

    # The baseline places the foot and the foot places the baseline; this settles at once.
    baseline = float(np.median(curve))
    for _ in range(3):
        foot_ms = _intercept_ms(times_ms, curve, baseline)
        before_ms = foot_ms - rr_ms * BASELINE_SHARE_OF_BEAT * np.linspace(0.25, 1.25, 32)
        baseline = float(np.interp(before_ms, times_ms, curve).mean())

    ends_in_upstroke = times_ms[1:] > foot_ms
    interval_ms = np.diff(times_ms)[ends_in_upstroke].max()
    if interval_ms > MAX_FRAME_INTERVAL_MS + TIME_ROUNDING_MS:
        raise PCFlowError(
            f"its upstroke has frames {interval_ms:.0f} ms apart, and at most "
            f"{MAX_FRAME_INTERVAL_MS:.0f} ms will do"
        )
    return foot_ms


def _intercept_ms(times_ms: FloatArray, curve: FloatArray, baseline: float) -> float:
    """Where the line through the last rise of `curve`, which ends at its peak, meets `baseline`."""
    if curve[-1] <= max(baseline, 0) or curve[-1] < 2 * baseline:
        raise PCFlowError("its flow has no systolic upstroke")
    height = (curve - baseline) / (curve[-1] - baseline)
    start_ms, end_ms = (_last_crossing_ms(times_ms, height, level) for level in UPSTROKE_LEVELS)
    # Fitting the interpolated curve, not its frames, keeps a frame that slips in or out of the
    # range from moving the line.
    along_ms = np.linspace(start_ms, end_ms, 64)
    slope, intercept = np.polyfit(along_ms, np.interp(along_ms, times_ms, height), 1)
    if slope <= 0:
        raise PCFlowError("its flow has no systolic upstroke")
    return float(-intercept / slope)


def _last_crossing_ms(times_ms: FloatArray, height: FloatArray, level: float) -> float:
    below = np.flatnonzero(height < level)[-1]
    return float(np.interp(level, height[below : below + 2], times_ms[below : below + 2]))


def transit_time_ms(upstream_foot_ms: float, downstream_foot_ms: float, rr_ms: float) -> float:
    """The delay between two feet within half a beat, negative if the second comes first."""
    return (downstream_foot_ms - upstream_foot_ms + rr_ms / 2) % rr_ms - rr_ms / 2
