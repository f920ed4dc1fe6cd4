"""Writing several files so that all of them appear or none does."""

import errno
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pcflow.values import PCFlowError

# Windows refuses a file that is open elsewhere with the first; a Windows share, with the second.
LOCK_ERRORS = (errno.EACCES, errno.EBUSY)
WORK_NAME = ".pcflow-saving"


class WriteError(PCFlowError):
    """The system refused `path`. Only the caller knows the `outcome`: what is saved, and where."""

    def __init__(self, error: OSError, path: Path, outcome: str = "Nothing was saved.") -> None:
        self.error, self.path = error, path
        is_named = str(path) in (str(error.filename or path), str(error.filename2))
        is_file = os.path.isfile(path)  # noqa: PTH113 (Path.is_file can raise)
        self.is_lock = is_file and is_named and error.errno in LOCK_ERRORS
        if self.is_lock:
            problem = f"{path} is open in another program, or is read-only."
            remedy = "Close it or make it writable, and try again."
        else:
            problem = f"Cannot write {path}: {error.strerror or error}."
            remedy = "Check that the folder can be written to, and has room."
        super().__init__(f"{problem} {outcome} {remedy}")

    def with_outcome(self, outcome: str) -> "WriteError":
        return WriteError(self.error, self.path, outcome)


class InTheWayError(PCFlowError):
    """Saving would destroy `work` that the user has not given up."""

    def __init__(self, path: Path, work: str) -> None:
        self.work = work
        remedy = "Save to another place, or ask to overwrite it (--overwrite)."
        super().__init__(f"{path} holds {work}. {remedy}")


@contextmanager
def looking_at(path: Path) -> Iterator[None]:
    """For a file that is about to be replaced: what cannot be read may be anyone's work."""
    try:
        yield
    except (PCFlowError, KeyError, TypeError) as error:
        if isinstance(error.__cause__, OSError):  # overwriting would fail too
            raise WriteError(error.__cause__, path) from error
        work = f"a {path.name} that cannot be read, and may hold edited work"
        raise InTheWayError(path.parent, work) from error


@contextmanager
def writing_in(folder: Path, outcome: str) -> Iterator[None]:
    """Turn the system's errors into a `WriteError` about the file that they name."""
    try:
        yield
    except OSError as error:
        path = Path(error.filename2 or error.filename or folder)
        raise WriteError(error, path, outcome) from error


def write_together(files: Mapping[Path, bytes | None]) -> None:
    """Replace each path by its bytes, or remove it for None. On failure, all stay as they were.

    All lie in or under the last one's folder. A file that has its bytes already is left alone, so
    it may be open in another program. The first that changes is replaced in one step; the other
    old files leave before that, and the new ones come after it. So a killed process never leaves
    files of two saves, and `settle` brings back the rest of whichever save it left.
    """
    *_, path = files
    folder, work = path.parent, path.parent / WORK_NAME
    # Where the system ignores case, these may be other names for files that are wanted.
    removed = {str(path).casefold() for path, content in files.items() if content is None}
    old: list[Path] = []
    new: dict[Path, Path] = {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _held(folder):
            for path, content in files.items():
                if path.exists():
                    if path.read_bytes() == content and str(path).casefold() not in removed:
                        continue
                    if sys.platform == "win32":  # it lets a read-only file move, but not go
                        path.open("r+b").close()
                    old.append(path)
                if content is not None:
                    new[path] = work / (Path("new", path.relative_to(folder)) if new else "first")
                    _with_parent(new[path]).write_bytes(content)
            if old and not new:  # removals too need a step that decides
                new[work / "done"] = _with_parent(work / "first")
                new[work / "done"].touch()
            for path in reversed(old):
                aside = _with_parent(work / "old" / path.relative_to(folder))
                if new.get(path) == work / "first":
                    shutil.copyfile(path, aside)
                elif path.exists():
                    path.replace(aside)
            try:
                for path, staged in new.items():
                    staged.replace(_with_parent(path))
            except BaseException:
                for arrived, staged in reversed(new.items()):
                    if not staged.exists():
                        arrived.replace(staged)
                raise
    except OSError as error:
        raise WriteError(error, path) from error


def settle(folder: Path) -> None:
    """Make a folder whole before it is read. One that cannot be written to is left as it is."""
    with suppress(OSError):
        if (folder / WORK_NAME).exists():
            with _held(folder):
                pass


@contextmanager
def _held(folder: Path) -> Iterator[None]:
    """Wait for any save under way, and leave none unfinished. The lock ends with its process."""
    with ExitStack() as stack:
        with suppress(OSError):  # some network disks have no locks
            if sys.platform == "win32":
                import msvcrt

                handle = os.open(folder / ".pcflow-lock", os.O_CREAT | os.O_RDWR | os.O_TEMPORARY)
                stack.callback(os.close, handle)
                msvcrt.locking(handle, msvcrt.LK_LOCK, 1)
            else:
                import fcntl

                stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
                fcntl.flock(handle, fcntl.LOCK_EX)
        _finish(folder)
        stack.callback(_finish, folder)
        yield


def _finish(folder: Path) -> None:
    """Go back to the old files if the first new one is still waiting, and else on to the new."""
    if not (work := folder / WORK_NAME).exists():
        return
    kept = work / ("old" if (work / "first").exists() else "new")
    # Whoever finds results.json may count on the rest.
    for file in sorted(kept.rglob("*"), key=lambda file: (file.suffix == ".json", file.name)):
        if file.is_file() and not (path := folder / file.relative_to(kept)).exists():
            file.replace(_with_parent(path))
    for subfolder in work.glob("*/*/"):
        with suppress(OSError):  # it goes only if the save has emptied it
            (folder / subfolder.name).rmdir()
    with suppress(FileNotFoundError):
        shutil.rmtree(work / "new")  # before "first", without which these would count
    shutil.rmtree(work, ignore_errors=True)


def _with_parent(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
