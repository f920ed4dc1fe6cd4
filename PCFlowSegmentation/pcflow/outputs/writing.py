"""Writing several files so that all of them appear or none does."""

import errno
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pcflow.values import PCFlowError

# Windows refuses a file that is open elsewhere with the first; a Windows share, with the second.
LOCK_ERRORS = (errno.EACCES, errno.EBUSY)


class WriteError(PCFlowError):
    """The system refused `path`. Only the caller knows the `outcome`: what is saved, and where."""

    def __init__(self, error: OSError, path: Path, outcome: str = "Nothing was saved.") -> None:
        self.error, self.path = error, path
        refused = Path(error.filename2 or error.filename or path)
        is_file = os.path.isfile(path)  # noqa: PTH113 (Path.is_file can raise)
        self.is_lock = is_file and refused == path and error.errno in LOCK_ERRORS
        if self.is_lock:
            problem = f"{path} is open in another program, or is read-only."
            remedy = "Close it or make it writable, and try again."
        else:
            problem = f"Cannot write {path}: {error.strerror or error}."
            remedy = "Check that the folder can be written to, and has room."
        super().__init__(f"{problem} {outcome} {remedy}")

    def with_outcome(self, outcome: str) -> "WriteError":
        return WriteError(self.error, self.path, outcome)

    def __reduce__(self) -> tuple[type[PCFlowError], tuple[str]]:
        return PCFlowError, (str(self),)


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

    Everything is written under hidden names before anything is renamed, in the order given. Each
    rename is atomic, so even a killed process leaves only whole files. A file that has its bytes
    already is left alone, so it may be open in another program.
    """
    token = secrets.token_hex(4)
    staged = {path: path.with_name(f".{token}-new-{path.name}") for path in files}
    backups = {path: path.with_name(f".{token}-old-{path.name}") for path in files}
    changes = {}
    try:
        with ExitStack() as tidy, ExitStack() as undo:
            for path, content in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                earlier = path.read_bytes() if path.exists() else None
                if earlier == content:
                    continue
                changes[path] = content
                if content is not None:
                    tidy.callback(staged[path].unlink, missing_ok=True)
                    staged[path].write_bytes(content)
                if earlier is not None:
                    tidy.callback(backups[path].unlink, missing_ok=True)
                    backups[path].write_bytes(earlier)
            for path, content in changes.items():
                if content is None:
                    path.unlink(missing_ok=True)
                else:
                    staged[path].replace(path)
                if backups[path].exists():
                    undo.callback(backups[path].replace, path)
                else:
                    undo.callback(path.unlink, missing_ok=True)
            undo.pop_all()
    except OSError as error:
        raise WriteError(error, path) from error
