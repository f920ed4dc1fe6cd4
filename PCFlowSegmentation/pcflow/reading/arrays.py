"""A scan from bare images and the facts that the user states."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcflow.reading.beats import beat_of_rising_times
from pcflow.reading.evidence import check_runs, check_stated_scale
from pcflow.reading.facts import Facts, MissingFactError
from pcflow.values import Identity, PCFlowError, Placement, Scan
from pcflow.values.arrays import frozen_array
from pcflow.values.scan import is_pixel_size


def scan_from_arrays(
    magnitude: ArrayLike,
    phase: ArrayLike,
    *,
    spacing_mm: tuple[float, float] | None = None,
    placement: Placement | None = None,
    identity: Identity | None = None,
    times_ms: ArrayLike | None = None,
    **facts: Any,
) -> Scan:
    """A scan from (frame, row, column) images whose phase is in any linear unit.

    `facts` are as for `pcflow.load`. `venc_cm_s`, `rr_ms` and `cm_s_per_unit` are needed, and
    `frame_interval_ms` unless `times_ms` is given; one `MissingFactError` names all that lack.
    """
    stated, placement = Facts.stated(facts), placement or Placement()
    recorded_mm = recorded_size_mm(spacing_mm, placement)
    venc_cm_s, rr_ms, cm_s_per_unit, size_mm = require_facts(stated, recorded_mm, times_ms)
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
    for name, images in (("magnitude", magnitude), ("phase", phase)):
        check_runs(images, [f"Frame {n} of the {name}" for n in range(len(images))])
    if stated.frame_interval_ms is not None:
        times_ms = np.arange(len(phase)) * stated.frame_interval_ms
    times = frozen_array(() if times_ms is None else times_ms, "times_ms", np.float64)
    if times.shape != (len(phase),):
        raise PCFlowError(f"times_ms has {times.size} values for {len(phase)} frames.")
    beat = beat_of_rising_times(times, rr_ms, stated, "The cine")
    velocity = (phase[beat.frames] - (stated.zero_value or 0.0)) * cm_s_per_unit
    check_stated_scale(velocity, magnitude[beat.frames], venc_cm_s)
    return Scan(
        magnitude=magnitude[beat.frames],
        velocity=velocity,
        spacing_mm=size_mm,
        times_ms=beat.times_ms,
        rr_ms=beat.rr_ms,
        venc_cm_s=venc_cm_s,
        placement=placement,
        identity=identity or Identity(),
        stated=stated.given(),
        warnings=stated.overruling("pixel_size_mm", recorded_mm),
    )


def recorded_size_mm(spacing_mm: Any, placement: Placement) -> Any:
    """None if no pixel is that size, or for what libraries write when told none: 1 mm cubes."""
    is_unset = placement.thickness_mm == 1 and not any(placement.origin_mm)
    is_size = is_pixel_size(spacing_mm) and not (is_unset and set(spacing_mm) == {1})
    return spacing_mm if is_size else None


def require_facts(facts: Facts, spacing_mm: object, times_ms: object = None) -> list[Any]:
    """The VENC, the RR interval, the scale and the pixel size, if nothing is left to ask."""
    known = {"pixel_size_mm": spacing_mm, "frame_interval_ms": times_ms} | facts.given()
    needed = ["venc_cm_s", "rr_ms", "cm_s_per_unit", "pixel_size_mm", "frame_interval_ms"]
    if missing := [name for name in needed if known.get(name) is None]:
        raise MissingFactError("The images do not record all that flow needs.", *missing)
    return [known[name] for name in needed[:4]]
