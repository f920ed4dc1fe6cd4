"""One study's folder: what is finished in it, and which files are a reader's and not the batch's.

batch.json records a digest of each file that the batch wrote. A contours.json or results.json
with any other content is a reader's, however it came there.
"""

import hashlib
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from pcflow.batch.job import Corrections, Outcome
from pcflow.outputs import contour_files, json_bytes, links, result_files, write_together
from pcflow.outputs.formats import NewerFormatError, Record, parse_record
from pcflow.outputs.saving import MASKS_NAME, REPORT_NAME, STRUCTURED_REPORT_NAME
from pcflow.values import PCFlowError
from pcflow.values.files import whole_file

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
        For each file that the batch wrote, its digest; during a write, the old one too.
    seen
        The size, time and digest of each `WATCHED` file, whoever's it is, when `rows` were made.
    """

    request: str | None = None
    choices: str | None = None
    own: dict[str, list[str]] = field(default_factory=dict)
    seen: dict[str, Record] = field(default_factory=dict)
    rows: list[Record] = field(default_factory=list)


class StudyFolder:
    def __init__(self, path: Path) -> None:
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

    def commit(self, outcome: Outcome, request: str) -> None:
        """Write an outcome that was made under the present `corrections`."""
        old, corrections = self.state, self.corrections()
        has_results = result_files.FILE_NAME in outcome.files
        is_theirs = corrections.contours is not None or corrections.results is not None
        # A reader needs results.json to open their work again, so without new numbers all stays.
        outdated: list[str] = [] if is_theirs and not has_results else list(old.own)
        if has_results:
            outdated += [REPORT_NAME, STRUCTURED_REPORT_NAME]
        if corrections.contours is not None:
            outdated = [name for name in outdated if name != contour_files.FILE_NAME]
        files: dict[str, bytes | None] = {n: None for n in outdated if n not in outcome.files}
        new = {name: [_digest(content)] for name, content in outcome.files.items()}

        self._remove_leftovers()
        both = {name: old.own.get(name, []) + new.get(name, []) for name in old.own | new}
        self._write_state(replace(old, request=None, own=both))
        write_together({self.path / name: data for name, data in (files | outcome.files).items()})
        kept = {n: own for n, own in old.own.items() if n not in files and (self.path / n).exists()}
        self._write_state(
            FolderState(
                request=request if outcome.is_final else None,
                choices=outcome.choices or old.choices,
                own=kept | new,
                seen={
                    name: {"stamp": _stamp(file), "digest": _digest(file.read_bytes())}
                    for name in WATCHED
                    if (file := self.path / name).is_file()
                },
                rows=outcome.rows,
            )
        )

    def _remove_leftovers(self) -> None:
        """The half-written files of a run that was killed."""
        hidden = "." + "[0-9a-f]" * 8 + "-*"
        for file in [*self.path.glob(hidden), *self.path.glob(f"{MASKS_NAME}/{hidden}")]:
            with suppress(OSError):
                file.unlink()

    def _write_state(self, state: FolderState) -> None:
        record = {
            "format": "pcflow-batch",
            "format_version": FORMAT_VERSION,
            "state": asdict(state),
        }
        with whole_file(self.path / FILE_NAME) as partial:
            partial.write_bytes(json_bytes(record))
        self.state = state


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _stamp(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns]
