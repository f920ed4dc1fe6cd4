"""contours.json: contours that name their scan, as a file or as text."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from pcflow.outputs.formats import Record, parse_record, read_file
from pcflow.outputs.writing import WriteError, write_together
from pcflow.values import Contours, PCFlowError, Scan
from pcflow.values.quality import describe_frames
from pcflow.values.scan_reference import ScanReference

FORMAT_VERSION = 1
FILE_NAME = "contours.json"


@dataclass(frozen=True, eq=False)
class SavedContours:
    """One scan's contours by vessel name, and the names of the vessels that the user flipped."""

    scan: ScanReference
    contours: Mapping[str, Contours]
    flipped: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        for name, contours in self.contours.items():
            if contours.frame_count != len(self.scan.times_ms):
                raise PCFlowError(
                    f"The contours of {name} have {contours.frame_count} frames but their scan "
                    f"has {len(self.scan.times_ms)}. Use contours made on that scan."
                )

    @classmethod
    def of(
        cls, scan: Scan, contours: Mapping[str, Contours], flipped: Collection[str] = ()
    ) -> Self:
        return cls(ScanReference.of(scan), dict(contours), frozenset(flipped))


def save_contours(
    path: str | PathLike[str],
    scan: Scan,
    contours: Mapping[str, Contours],
    flipped: Collection[str] = (),
    *,
    overwrite: bool = False,
) -> None:
    """Write one scan's contours. Without `overwrite`, no edited frame in `path` is ever lost."""
    saved = [SavedContours.of(scan, contours, flipped)]
    if not overwrite:
        protect_edits(Path(path), saved)
    write_together({Path(path): encode(saved).encode()})


def load_contours(path: str | PathLike[str], scan: Scan) -> SavedContours:
    """The contours in a file that were made on `scan`; those of any other scan are refused."""
    return required_for(scan, read_contours(path), str(path))


def read_contours(path: str | PathLike[str]) -> list[SavedContours]:
    """The contours of each scan in a file, or in a folder's contours.json. Needs no images."""
    file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    return decode(read_file(file, "contours"), str(file))


def contours_to_text(
    scan: Scan, contours: Mapping[str, Contours], flipped: Collection[str] = ()
) -> str:
    """What `save_contours` would write."""
    return encode([SavedContours.of(scan, contours, flipped)])


def contours_from_text(text: str, scan: Scan) -> SavedContours:
    """What `load_contours` would read."""
    return required_for(scan, decode(text, "The saved text"), "the saved text")


def saved_for(scan: ScanReference, saved: Sequence[SavedContours]) -> SavedContours | None:
    """The entry of `saved` that was made on `scan`, if any."""
    return next((entry for entry in saved if entry.scan.difference(scan) is None), None)


def required_for(scan: Scan, saved: Sequence[SavedContours], source: str) -> SavedContours:
    """The entry of `saved` that was made on `scan`; the error says how the scans differ."""
    reference = ScanReference.of(scan)
    if match := saved_for(reference, saved):
        return match
    reasons = dict.fromkeys(str(entry.scan.difference(reference)) for entry in saved)
    raise PCFlowError(
        f"The contours in {source} were made on another scan: {'; '.join(reasons)}. "
        "Load the scan that they were made on, or segment this one."
    )


def protect_edits(path: Path, replacement: Sequence[SavedContours]) -> None:
    """Refuse to replace `path` unless `replacement` holds every frame that a person drew in it."""
    if not path.is_file():
        return
    remedy = "Save to another place, or ask to overwrite it (--overwrite)."
    try:
        existing = read_contours(path)
    except PCFlowError as error:
        if isinstance(error.__cause__, OSError):  # overwriting would fail too
            raise WriteError(error.__cause__, path) from error
        raise PCFlowError(
            f"{path} is in the way and cannot be read, so it may hold edited contours. {remedy}"
        ) from error
    for old in existing:
        new = saved_for(old.scan, replacement)
        for name, contours in old.contours.items():
            if lost := _lost_frames(contours, new.contours.values() if new else ()):
                raise PCFlowError(
                    f"{path} holds edited contours that would be lost "
                    f"({name}, {describe_frames(lost)}). {remedy}"
                )


def _lost_frames(old: Contours, candidates: Collection[Contours]) -> list[int]:
    """Edited frames of `old` that no candidate has. Names play no part: renaming loses nothing."""
    return [
        frame
        for frame in old.edited
        if not any(
            frame in new.edited and np.array_equal(new.points[frame], old.points[frame])
            for new in candidates
        )
    ]


def encode(saved: Sequence[SavedContours]) -> str:
    """The text of contours.json. Floats are written so that they read back to the last bit."""
    scans = [
        {
            "scan": entry.scan.record(),
            "vessels": {
                name: _vessel_record(contours, name in entry.flipped)
                for name, contours in entry.contours.items()
            },
        }
        for entry in saved
    ]
    record = {"format": "pcflow-contours", "format_version": FORMAT_VERSION, "scans": scans}
    return json.dumps(record, allow_nan=False) + "\n"


def _vessel_record(contours: Contours, flipped: bool) -> Record:
    return {
        "flipped": flipped,
        "edited": sorted(contours.edited),
        "confidence": None if contours.confidence is None else contours.confidence.tolist(),
        "points": contours.points.tolist(),
    }


def decode(text: str | bytes, source: str) -> list[SavedContours]:
    """The inverse of `encode`. `source` is what errors call the text."""
    record = parse_record(text, "contours", FORMAT_VERSION, source)
    try:
        saved = [_decode_scan(entry) for entry in record["scans"]]
    except PCFlowError as error:
        raise PCFlowError(f"{source}: {error}") from error
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise PCFlowError(f"{source} is damaged ({problem}). Save the contours again.") from error
    if not saved:
        raise PCFlowError(f"{source} holds no contours. Save the contours again.")
    return saved


def _decode_scan(entry: Record) -> SavedContours:
    contours, flipped = {}, set()
    for name, vessel in entry["vessels"].items():
        try:
            contours[name] = Contours(vessel["points"], vessel["edited"], vessel["confidence"])
        except PCFlowError as error:
            raise PCFlowError(f"{name}: {error}") from error
        if not isinstance(vessel["flipped"], bool):
            raise TypeError("flipped must be true or false")
        if vessel["flipped"]:
            flipped.add(name)
    return SavedContours(ScanReference.from_record(entry["scan"]), contours, frozenset(flipped))
