"""`find` and `load`."""

from collections.abc import Callable, Sequence
from typing import Any

from pcflow.reading.dicom import find_dicom
from pcflow.reading.entry import ScanEntry, listing
from pcflow.reading.sources import Paths, SourceFile, Unreadable, as_paths, list_files
from pcflow.reading.volume_pairs import find_volume_pairs
from pcflow.values import PCFlowError, Scan

Progress = Callable[[int, int], None]


def find(path: Paths, *, progress: Progress | None = None) -> list[ScanEntry]:
    """The flow scans in a folder, a zip, a file or a list of files, from headers alone.

    A broken scan is listed too, with its `problem`. NIfTI and NRRD files are considered only
    where there is no DICOM flow scan. `progress` is called with (files done, files in all).
    """
    return _search(path, progress)[0]


def find_some(path: Paths, *, progress: Progress | None = None) -> list[ScanEntry]:
    """As `find`, but finding no scan is an error that says what was there instead."""
    entries, excuse = _search(path, progress)
    if not entries:
        raise PCFlowError(excuse)
    return entries


def find_among(files: list[SourceFile]) -> list[ScanEntry]:
    """As `find`, among files that are already listed."""
    return find_dicom(files, [], None) or find_volume_pairs(files)


def load(
    path: Paths,
    *,
    series: int | None = None,
    progress: Progress | None = None,
    **facts: Any,
) -> Scan:
    """Load the one flow scan at `path`, or the one that has a series numbered `series`.

    Parameters
    ----------
    venc_cm_s, rr_ms, frame_interval_ms : float, optional
    cm_s_per_unit, zero_value : float, optional
        Velocity is `(value - zero_value) * cm_s_per_unit`, for values as a viewer shows them.
    beat : int, optional
        Which beat to take, from 0, of a series that holds several.
    magnitude_series : int, optional
        Which magnitude belongs to the velocity, where the headers leave that open.
    magnitude_file : path, optional
        The magnitude that goes with a NIfTI or NRRD phase image.

    Raises
    ------
    MissingFactError
        If one of those is needed and the files do not hold it. Nothing is guessed.
    """
    return select(find_some(path, progress=progress), series).load(**facts)


def select(entries: Sequence[ScanEntry], series: int | None = None) -> ScanEntry:
    """The only entry, or the only one made of `series`; otherwise an error that lists them."""
    chosen = list(entries)
    if series is not None:
        chosen = [entry for entry in entries if entry.identity.series_number == series]
        chosen = chosen or [entry for entry in entries if series in entry.series_numbers]
        if not chosen:
            raise PCFlowError(
                f"No flow scan has series {series!r}. Choose one of these:\n{listing(entries)}"
            )
        if len({entry.identity for entry in chosen}) == 1:
            chosen = [entry for entry in chosen if entry.problem is None] or chosen[:1]
    if len(chosen) == 1:
        return chosen[0]
    numbers = {entry.identity.series_number for entry in chosen}
    remedy = (
        "Choose one with --series NUMBER (series= in Python)"
        if len(numbers - {None}) > 1
        else "Give the folder or the files of just one, or pick one from pcflow.find in Python"
    )
    raise PCFlowError(f"There are {len(chosen)} flow scans. {remedy}:\n{listing(chosen)}")


def _search(path: Paths, progress: Progress | None) -> tuple[list[ScanEntry], str]:
    """The entries, and what to say if there are none."""
    paths = as_paths(path)
    files, unreadable = list_files(paths)
    entries = find_dicom(files, unreadable, progress) or find_volume_pairs(files)
    place = str(paths[0]) if len(paths) == 1 else "the given files"
    return entries, _nothing_found(place, len(files), unreadable)


def _nothing_found(place: str, file_count: int, unreadable: list[Unreadable]) -> str:
    if unreadable:
        return f"No flow scan was found in {place}. {unreadable[0].reason}"
    return (
        f"No flow scan was found in {place}: of {file_count:,} file{'s' * (file_count != 1)}, none "
        "is a phase-contrast velocity image. Export both the magnitude and the phase series."
    )
