"""What a batch remembers between runs, in a database whose lock also keeps a second run out.

The system drops that lock when its process ends, so none is left over from a kill.
"""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from pcflow.values import PCFlowError

LEDGER_NAME = ".pcflow-batch"
FORMAT_VERSION = 2
COMMIT_EVERY_S = 2.0


class Ledger:
    """Each place's survey, as text, and each study's label."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._committed_s = time.monotonic()

    def survey(self, place: str, stamp: str) -> str | None:
        query = "SELECT survey FROM places WHERE place = ? AND stamp = ?"
        row = self._database.execute(query, (place, stamp)).fetchone()
        return None if row is None else str(row[0])

    def keep_survey(self, place: str, stamp: str, survey: str) -> None:
        self._database.execute("REPLACE INTO places VALUES (?, ?, ?)", (place, stamp, survey))
        if time.monotonic() > self._committed_s + COMMIT_EVERY_S:
            self._database.commit()
            self._committed_s = time.monotonic()

    def labels(self) -> dict[str, str]:
        """For each label ever given, the study that had it last."""
        return dict(self._database.execute("SELECT label, study FROM labels"))

    def keep_labels(self, studies: Mapping[str, str], given_up: Iterable[str]) -> None:
        self._database.executemany("DELETE FROM labels WHERE label = ?", zip(given_up))
        self._database.executemany("REPLACE INTO labels VALUES (?, ?)", studies.items())
        self._database.commit()


@contextmanager
def open_ledger(folder: Path) -> Iterator[Ledger]:
    """Hold `folder` for this run alone."""
    path = folder / LEDGER_NAME
    try:
        folder.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(path, timeout=0.5)
    except (OSError, sqlite3.Error) as error:
        raise PCFlowError(f"Cannot write in {folder} ({error}). Choose another folder.") from error
    try:
        with closing(database):
            database.executescript("BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE; COMMIT")
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise PCFlowError(f"A newer PCFlow wrote {folder}. Update PCFlow.")
            database.executescript(
                f"""
                PRAGMA user_version = {FORMAT_VERSION};
                PRAGMA secure_delete = ON;
                DROP TABLE IF EXISTS surveys; -- version 1's, which may name patients
                CREATE TABLE IF NOT EXISTS places (place PRIMARY KEY, stamp, survey);
                CREATE TABLE IF NOT EXISTS labels (label PRIMARY KEY, study);
                """
            )
            yield Ledger(database)
            database.commit()
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise PCFlowError(
                f"Another batch is running on {folder}. Wait for it, or choose another folder."
            ) from error
        raise PCFlowError(
            f"Cannot use {path} ({error}). Check the free space; if the file is damaged, delete "
            "it, which loses no result."
        ) from error
