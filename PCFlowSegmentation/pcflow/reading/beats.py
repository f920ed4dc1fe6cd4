"""From the times of a series' frames to one heartbeat."""

from dataclasses import dataclass

import numpy as np

from pcflow.reading.facts import Facts, MissingFactError
from pcflow.values import FloatArray, IntArray, PCFlowError


@dataclass(frozen=True, eq=False)
class Beat:
    """Which of a series' frames make the beat, in time order, and when each is."""

    frames: IntArray
    times_ms: FloatArray
    rr_ms: float


def choose_beat(beat_count: int, facts: Facts, cause: str) -> int:
    """The beat that the user chose. `cause` is a sentence on why there seem to be several."""
    if facts.beat is None:
        cause = f"{cause} Several beats are never summed as one."
        raise MissingFactError(cause, "beat")
    if not 0 <= facts.beat < beat_count:
        raise PCFlowError(f"There is no whole beat {facts.beat}: choose 0 to {beat_count - 1}.")
    return facts.beat


def beat_of_rising_times(times_ms: FloatArray, rr_ms: float, facts: Facts, what: str) -> Beat:
    """All the frames if they fit in one RR interval, and otherwise those of the chosen beat."""
    span_ms = float(times_ms[-1] - times_ms[0])
    step_ms = span_ms / max(len(times_ms) - 1, 1)
    if span_ms <= rr_ms:
        if facts.beat:
            raise PCFlowError(f"{what} is a single beat, so there is no beat {facts.beat}.")
        return Beat(np.arange(len(times_ms)), times_ms, rr_ms)
    cause = f"{what} spans {span_ms:g} ms, but its RR interval is {rr_ms:g} ms."
    if facts.beat is None and span_ms < 1.5 * rr_ms:
        cause += " Either that is wrong, or the frames run on into a second beat (--beat 0)."
        raise MissingFactError(cause, "rr_ms")
    beat = choose_beat(int((span_ms + 1.5 * step_ms) // rr_ms), facts, cause)
    # A frame that rounding puts a hair before the next R wave belongs to the next beat.
    frames = np.flatnonzero((times_ms - times_ms[0] + step_ms / 10) // rr_ms == beat)
    return Beat(frames, times_ms[frames] - beat * rr_ms, rr_ms)
