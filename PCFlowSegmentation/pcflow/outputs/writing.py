"""Writing several files so that all of them appear or none does."""

import secrets
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from pcflow.values import PCFlowError


def write_together(files: Mapping[Path, bytes | None]) -> None:
    """Replace each path by its bytes, or remove it for None. On failure, all stay as they were.

    Everything is written under hidden names before anything is renamed, in the order given. Each
    rename is atomic, so even a killed process leaves only whole files.
    """
    token = secrets.token_hex(4)
    staged = {path: path.with_name(f".{token}-new-{path.name}") for path in files}
    backups = {path: path.with_name(f".{token}-old-{path.name}") for path in files}
    try:
        with ExitStack() as tidy, ExitStack() as undo:
            for path, content in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                if content is not None:
                    tidy.callback(staged[path].unlink, missing_ok=True)
                    staged[path].write_bytes(content)
                if path.exists():
                    tidy.callback(backups[path].unlink, missing_ok=True)
                    backups[path].write_bytes(path.read_bytes())
            for path, content in files.items():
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
        raise PCFlowError(
            f"Cannot write {path}: {error.strerror or error}. Nothing was saved. Choose a folder "
            "that you can write to, and close the file if another program has it open."
        ) from error
