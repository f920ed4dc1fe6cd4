"""A file that another program has open: really so on Windows, and imitated elsewhere."""

import errno
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def locked(path, *, readable=True):
    """No one may replace or remove `path`. A spreadsheet does let others read it."""
    assert path.is_file()
    if sys.platform == "win32":
        import _winapi

        sharing = 1 if readable else 0
        handle = _winapi.CreateFile(
            str(path), _winapi.GENERIC_READ, sharing, 0, _winapi.OPEN_EXISTING, 0, 0
        )
        try:
            yield
        finally:
            _winapi.CloseHandle(handle)
        return

    def guard(patch, name):
        def call(file, *arguments, **keywords):
            target = arguments[0] if name == "replace" else None
            if path.resolve() in (file.resolve(), target and target.resolve()):
                names = os.fspath(file), None, target and os.fspath(target)
                raise PermissionError(errno.EACCES, "Access is denied", *names)
            return original(file, *arguments, **keywords)

        original = getattr(Path, name)
        patch.setattr(Path, name, call)

    with pytest.MonkeyPatch.context() as patch:
        for name in ["replace", "unlink", *([] if readable else ["open"])]:
            guard(patch, name)
        yield
