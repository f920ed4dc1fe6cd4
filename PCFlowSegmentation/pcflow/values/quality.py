"""Warnings about a result's quality."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class WarningCode(StrEnum):
    """Stable codes, for scripts that sort or filter results."""

    DOUBTFUL_CONTOUR = "doubtful-contour"
    UNRESOLVED_ALIASING = "unresolved-aliasing"
    SIGNAL_LOSS = "signal-loss"
    OFFSET_UNSUPPORTED = "offset-unsupported"
    LOW_RESOLUTION = "low-resolution"
    FEW_FRAMES = "few-frames"
    CYCLE_GAP = "cycle-gap"
    CUT_BY_EDGE = "cut-by-edge"
    UNCONFIRMED_SCALE = "unconfirmed-scale"
    UNREAD_FILES = "unread-files"
    DIRECTION_CONFLICT = "direction-conflict"
    UNNAMED_VESSEL = "unnamed-vessel"
    SCAN_FAILED = "scan-failed"
    REPEATS_DISAGREE = "repeats-disagree"
    HEART_RATES_DIFFER = "heart-rates-differ"
    QUANTITY_WITHHELD = "quantity-withheld"


@dataclass(frozen=True)
class QualityWarning:
    """One plain sentence on what to look at or do. `vessel` is None if it concerns the scan."""

    code: WarningCode
    message: str
    vessel: str | None = None
    frames: tuple[int, ...] = ()

    def __str__(self) -> str:
        return self.message if self.vessel is None else f"{self.vessel}: {self.message}"


def warn_of_frames(flagged: Iterable[bool], code: WarningCode, text: str) -> list[QualityWarning]:
    """One warning for all flagged frames, if any. They take the place of {} in `text`."""
    frames = tuple(frame for frame, is_flagged in enumerate(flagged) if is_flagged)
    message = text.format(describe_frames(frames))
    return [QualityWarning(code, message, frames=frames)] if frames else []


def describe_frames(frames: Iterable[int]) -> str:
    """Frame numbers as people write them: "frame 3", "frames 0-2, 7"."""
    runs: list[list[int]] = []
    for frame in sorted(frames):
        if runs and frame == runs[-1][-1] + 1:
            runs[-1].append(frame)
        else:
            runs.append([frame])
    text = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"frame {text}" if text.isdigit() else f"frames {text}"
