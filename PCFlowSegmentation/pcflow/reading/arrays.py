"""A scan from bare images and the facts that the user states."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcflow.reading.beats import beat_of_rising_times
from pcflow.reading.facts import Facts, MissingFactError
from pcflow.values import FloatArray, Identity, PCFlowError, Placement, Scan
from pcflow.values.arrays import frozen_array

# Unwrapped images pass the VENC, but not by this much; a mistake in units does.
MAX_SPEED_IN_VENCS = 3.0
# One turn of phase is 2 VENC wide; no flow scan stays within a sliver of that.
MIN_SPEED_IN_VENCS = 0.03


def scan_from_arrays(
    magnitude: ArrayLike,
    phase: ArrayLike,
    *,
    spacing_mm: tuple[float, float],
    placement: Placement | None = None,
    identity: Identity | None = None,
    times_ms: ArrayLike | None = None,
    **facts: Any,
) -> Scan:
    """A scan from (frame, row, column) images whose phase is in any linear unit.

    `facts` are as for `pcflow.load`. `venc_cm_s`, `rr_ms` and `cm_s_per_unit` are needed, and
    `frame_interval_ms` unless `times_ms` is given; one `MissingFactError` names all that lack.
    """
    stated = Facts.stated(facts)
    venc_cm_s, rr_ms, cm_s_per_unit = require_facts(stated, has_times=times_ms is not None)
    magnitude, phase = frozen_array(magnitude, "The magnitude"), frozen_array(phase, "The phase")
    if phase.ndim != 3 or magnitude.shape != phase.shape or phase.size == 0:
        raise PCFlowError(
            f"The magnitude is {magnitude.shape} and the phase {phase.shape}, but both must be "
            "(frame, row, column) and alike. Give both from the same acquisition."
        )
    if np.array_equal(magnitude, phase):
        raise PCFlowError("The magnitude and the phase are the same image. Give one of each.")
    if magnitude.min() < -0.25 * magnitude.max():
        raise PCFlowError("The magnitude is in large part negative. Is it swapped with the phase?")
    if stated.frame_interval_ms is not None:
        times_ms = np.arange(len(phase)) * stated.frame_interval_ms
    times = frozen_array(() if times_ms is None else times_ms, "times_ms", np.float64)
    if times.shape != (len(phase),):
        raise PCFlowError(f"times_ms has {times.size} values for {len(phase)} frames.")
    beat = beat_of_rising_times(times, rr_ms, stated, "The cine")
    velocity = (phase[beat.frames] - (stated.zero_value or 0.0)) * cm_s_per_unit
    check_stated_scale(velocity, venc_cm_s)
    return Scan(
        magnitude=magnitude[beat.frames],
        velocity=velocity,
        spacing_mm=spacing_mm,
        times_ms=beat.times_ms,
        rr_ms=beat.rr_ms,
        venc_cm_s=venc_cm_s,
        placement=placement or Placement(),
        identity=identity or Identity(),
        stated=stated.given(),
    )


def require_facts(facts: Facts, *, has_times: bool = False) -> tuple[float, float, float]:
    """The VENC, the RR interval and the scale, provided that nothing is left to ask."""
    needed = ["venc_cm_s", "rr_ms", "cm_s_per_unit"] + ["frame_interval_ms"] * (not has_times)
    if missing := [name for name in needed if getattr(facts, name) is None]:
        raise MissingFactError("The images do not record all that flow needs.", *missing)
    venc_cm_s, rr_ms, cm_s_per_unit = (getattr(facts, name) for name in needed[:3])
    return venc_cm_s, rr_ms, cm_s_per_unit


def check_stated_scale(velocity_cm_s: FloatArray, venc_cm_s: float) -> None:
    """Refuse a stated scale that the VENC rules out. The pixels never supply another."""
    low, high = float(velocity_cm_s.min()), float(velocity_cm_s.max())
    cause = f"With that scale, velocities run from {low:.3g} to {high:.3g} cm/s"
    if not MIN_SPEED_IN_VENCS <= max(-low, high) / venc_cm_s <= MAX_SPEED_IN_VENCS:
        cause += f", which does not fit a VENC of {venc_cm_s:g} cm/s."
        raise MissingFactError(cause, "cm_s_per_unit")
    if low >= 0 and np.median(velocity_cm_s[0]) > venc_cm_s / 4:
        raise MissingFactError(f"{cause}, so still tissue is not at rest.", "zero_value")
