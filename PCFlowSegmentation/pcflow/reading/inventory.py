"""Whose images some files are, for sorting a cohort into studies."""

from dataclasses import dataclass, field

from pcflow.reading.dicom.frames import Frame, open_header, read_frames, read_identity, read_series
from pcflow.reading.sources import Opener, SourceFile
from pcflow.reading.volume_pairs import find_volume_pairs
from pcflow.values import Identity, PCFlowError


@dataclass
class Holding:
    """One study's share of the files, or one pair of NIfTI or NRRD files, which names no study.

    `files` are indices. `images` has the instance numbers in each series and role.
    """

    identity: Identity | None
    files: list[int] = field(default_factory=list)
    images: dict[tuple[str, str], set[int]] = field(default_factory=dict)
    series_uids: dict[int, str] = field(default_factory=dict)

    def add(self, index: int, frames: list[Frame]) -> None:
        self.files.append(index)
        for frame in frames:
            key = frame.series.uid, frame.content.role.name
            self.images.setdefault(key, set()).add(frame.instance_number)
            if frame.series.number is not None:
                self.series_uids[frame.series.number] = frame.series.uid


@dataclass
class Inventory:
    """`problems` says why files are of no use; `people` has everyone whom a header names."""

    holdings: list[Holding] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    people: dict[tuple[str, ...], Identity] = field(default_factory=dict)


def take_inventory(files: list[SourceFile]) -> Inventory:
    """Sort files by patient and study, from headers alone."""
    inventory = Inventory()
    studies: dict[tuple[str, ...], Holding] = {}
    with Opener() as opener:
        for index, file in enumerate(files):
            try:
                if (header := open_header(file, opener)) is None:
                    continue
                study = read_series(header).study
                if study not in inventory.people:
                    inventory.people[study] = read_identity(header)
                if frames := read_frames(header, file):
                    studies.setdefault(study, Holding(inventory.people[study])).add(index, frames)
            except PCFlowError as error:
                inventory.problems.append(str(error))
    inventory.holdings = list(studies.values())
    if not studies:
        places = {file: index for index, file in enumerate(files)}
        for entry in find_volume_pairs(files):
            if entry.magnitude_files:
                inventory.holdings.append(Holding(None, [places[file] for file in entry.files]))
    return inventory
