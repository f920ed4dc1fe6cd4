"""One study's folder: what is finished in it, and which files are a reader's and not the batch's.

batch.json records a digest of each file that the batch wrote. A contours.json or results.json
with any other content is a reader's, however it came there.
"""

import hashlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from pcflow.batch.grouping import Found
from pcflow.batch.job import Corrections, Outcome
from pcflow.batch.places import digest
from pcflow.outputs import contour_files, json_bytes, links, result_files, write_together
from pcflow.outputs.formats import NewerFormatError, Record, parse_record
from pcflow.outputs.saving import MASKS_NAME, optional_files
from pcflow.outputs.writing import settle
from pcflow.values import PCFlowError

FORMAT_VERSION = 1
FILE_NAME = "batch.json"
WATCHED = (contour_files.FILE_NAME, result_files.FILE_NAME)


@dataclass(frozen=True, kw_only=True)
class FolderState:
    """What batch.json holds.

    Attributes
    ----------
    request
        A digest of the input and settings that the folder answers; None while it is unfinished.
    own
        For each file that the batch wrote, its digest.
    marks
        Those of the study whose folder it is.
    seen
        The size, time and digest of each `WATCHED` file, whoever's it is, when `rows` were made.
    """

    request: str | None = None
    choices: str | None = None
    own: dict[str, list[str]] = field(default_factory=dict)
    marks: tuple[str, ...] = ()
    seen: dict[str, Record] = field(default_factory=dict)
    rows: list[Record] = field(default_factory=list)


def may_hold(path: Path, study: Found) -> bool:
    """False if the folder has the results of another study, whatever the two are called."""
    try:
        marks = StudyFolder(path).state.marks
        if not (path / result_files.FILE_NAME).is_file():
            return True
        if marks:
            return not set(marks).isdisjoint(study.marks)
        saved = {digest(scan["series_uid"]) for scan in result_files.read_results(path)["scans"]}
        return bool(study.key) and not saved.isdisjoint(study.series or [digest("")])
    except (OSError, PCFlowError, KeyError, TypeError):
        return True  # what cannot be read is never replaced, and the study's row will say so


class StudyFolder:
    def __init__(self, path: Path) -> None:
        settle(path)
        self.path = path
        self.state = self._read_state()

    def _read_state(self) -> FolderState:
        """Without a sound record nothing counts as the batch's, which is the safe side."""
        file = self.path / FILE_NAME
        if not file.is_file():
            return FolderState()
        try:
            record = parse_record(file.read_bytes(), "batch", FORMAT_VERSION, str(file))
            return FolderState(**record["state"])
        except NewerFormatError:
            raise
        except (PCFlowError, KeyError, TypeError):
            return FolderState()

    def answers(self, request: str) -> bool:
        """Whether the study is finished as asked, and nobody has changed its folder since."""
        return (
            self.state.request == request
            and all((self.path / name).is_file() for name in self.state.own)
            and all(map(self._is_as_seen, WATCHED))
        )

    def _is_as_seen(self, name: str) -> bool:
        file, seen = self.path / name, self.state.seen.get(name)
        if seen is None or not file.is_file():
            return seen is None and not file.exists()
        return bool(seen["stamp"] == _stamp(file) or seen["digest"] == _digest(file.read_bytes()))

    def corrections(self) -> Corrections:
        contours, results = map(self._theirs, WATCHED)
        if not (self.path / contour_files.FILE_NAME).is_file():
            results = None  # deleting the contours is how a reader gives a study back
        elif results is not None:  # the contours that they rest on must stay, changed or not
            contours = (self.path / contour_files.FILE_NAME).read_bytes()
        return Corrections(contours, results, self.state.choices)

    def _theirs(self, name: str) -> bytes | None:
        file = self.path / name
        content = file.read_bytes() if file.is_file() else None
        return (
            None if content is None or _digest(content) in self.state.own.get(name, ()) else content
        )

    def link(self, content: bytes) -> None:
        file = self.path / links.FILE_NAME
        if not (file.is_file() and file.read_bytes() == content):
            write_together({file: content})

    def commit(self, outcome: Outcome, request: str, study: Found) -> None:
        """Write an outcome that was made under the present `corrections`."""
        old, is_corrected = self.state, self.corrections().contours is not None
        outdated = set()
        # A reader needs results.json to open their work again, so without new numbers all stays.
        if result_files.FILE_NAME in outcome.files or not is_corrected:
            outdated = {n for n in old.own if not (n.startswith(MASKS_NAME) and self._theirs(n))}
            outdated |= set(optional_files(self.path))
            outdated -= {*outcome.files, *([contour_files.FILE_NAME] if is_corrected else [])}
        own = {n: old.own[n] for n in old.own if n not in outdated and (self.path / n).exists()}
        own |= {name: [_digest(content)] for name, content in outcome.files.items()}
        choices = outcome.choices or old.choices
        state = FolderState(choices=choices, own=own, marks=study.marks, rows=outcome.rows)
        self._write(state, dict.fromkeys(sorted(outdated)) | outcome.files)
        seen = {
            name: {"stamp": _stamp(file), "digest": _digest(file.read_bytes())}
            for name in WATCHED
            if (file := self.path / name).is_file()
        }
        self._write(replace(state, request=request if outcome.is_final else None, seen=seen), {})

    def _write(self, state: FolderState, files: dict[str, bytes | None]) -> None:
        record = {"format": "pcflow-batch", "format_version": FORMAT_VERSION}
        files = files | {FILE_NAME: json_bytes(record | {"state": asdict(state)})}
        write_together({self.path / name: content for name, content in files.items()})
        self.state = state


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _stamp(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns]
