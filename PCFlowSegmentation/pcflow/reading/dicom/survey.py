"""Reading every header under a path, and listing the flow scans that they make."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePath

from pcflow.reading.dicom.frames import Frame, open_header, read_frames, read_identity, unusable
from pcflow.reading.dicom.header import Header
from pcflow.reading.dicom.pairing import group_components, pair_magnitudes
from pcflow.reading.dicom.scan import DicomScan
from pcflow.reading.dicom.stacks import IncompleteError, sort_into_stacks
from pcflow.reading.entry import ScanEntry
from pcflow.reading.facts import MissingFactError
from pcflow.reading.sources import Opener, SourceFile, Unreadable
from pcflow.values import PCFlowError

_PROGRESS_EVERY = 50


def find_dicom(
    files: list[SourceFile],
    unreadable: list[Unreadable],
    progress: Callable[[int, int], None] | None,
) -> list[ScanEntry]:
    """The flow scans among `files`. Files that could not be read are added to `unreadable`."""
    frames: list[Frame] = []
    lost: dict[str, ScanEntry] = {}
    with Opener() as opener:
        for done, file in enumerate(files):
            if progress and done % _PROGRESS_EVERY == 0:
                progress(done, len(files))
            try:
                frames += _frames_of(file, opener, lost)
            except PCFlowError as error:
                unreadable.append(Unreadable(str(file), str(error)))

    velocities, magnitudes = sort_into_stacks(frames)
    scans = group_components(velocities)
    entries = [
        _entry(DicomScan(components, tuple(choices)), unreadable)
        for components, choices in zip(scans, pair_magnitudes(scans, magnitudes), strict=True)
    ]
    # A flow series of which nothing could be read is still listed.
    listed = {stack.first.series.uid for stack in velocities}
    entries += [entry for uid, entry in lost.items() if uid not in listed]
    if progress:
        progress(len(files), len(files))
    return entries


def _frames_of(file: SourceFile, opener: Opener, lost: dict[str, ScanEntry]) -> list[Frame]:
    if file.size == 0:
        raise unusable(file, "is empty")
    if (header := open_header(file, opener)) is None:
        return []
    try:
        return read_frames(header, file)
    except PCFlowError as error:
        if _looks_like_flow(header):
            identity = read_identity(header)
            entry = ScanEntry(
                identity=identity,
                frame_count=0,
                image_shape=(0, 0),
                venc_cm_s=None,
                problem=str(error),
                velocity_files=(file,),
            )
            lost.setdefault(identity.series_uid, entry)
        raise


def _looks_like_flow(header: Header) -> bool:
    """From the start of a header that cannot be read to its end."""
    if not header.text("SeriesInstanceUID"):
        return False
    is_enhanced_flow = header.text("PhaseContrast") == "YES"
    has_phase = header.text("ComplexImageComponent") in ("PHASE", "MIXED")
    is_gated_phase = "P" in header.codes("ImageType") and bool(header.text("TriggerTime"))
    return (is_enhanced_flow and has_phase) or is_gated_phase


def _entry(scan: DicomScan, unreadable: list[Unreadable]) -> ScanEntry:
    velocity = scan.velocity
    stacks = (*scan.components, *scan.magnitudes)
    entry = ScanEntry(
        identity=velocity.details.identity,
        frame_count=len(velocity.frames) // (2 if velocity.holds_both else 1),
        image_shape=velocity.first.plane.shape,
        venc_cm_s=scan.venc_cm_s,
        component_count=len(scan.components),
        series_numbers=tuple(dict.fromkeys(s.number for s in stacks if s.number is not None)),
        velocity_files=tuple(dict.fromkeys(f for stack in scan.components for f in stack.files)),
        magnitude_files=tuple(file for stack in scan.magnitudes for file in stack.files),
        read=scan.read,
    )
    try:
        scan.check_headers()
    except MissingFactError as error:
        return replace(entry, question=str(error))
    except IncompleteError as error:
        suspects = _suspects(entry, unreadable)
        problem = " Also: ".join([str(error), *(item.reason for item in suspects)])
        return replace(entry, problem=problem, suspects=tuple(item.name for item in suspects))
    except PCFlowError as error:
        return replace(entry, problem=str(error))
    return entry


def _suspects(entry: ScanEntry, unreadable: list[Unreadable]) -> list[Unreadable]:
    """Unreadable files near an incomplete scan, since they may be what it lacks."""
    folders = {PurePath(str(file)).parent for file in entry.files}
    beside = [item for item in unreadable if PurePath(item.name).parent in folders]
    return (beside or unreadable)[:3]
