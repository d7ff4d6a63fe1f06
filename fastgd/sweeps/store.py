"""Store runs on disk as they finish, so that a sweep can resume after any interruption."""

import json
import sqlite3
import zlib
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.archive import FORMAT
from fastgd._core.records import METRICS
from fastgd.problems.trials import Outcome, Setting, Trial

SIGNATURE = b"CREATE TABLE sweep (fingerprint TEXT"  # in the first page, in every format
_MAX_UNSAVED_SECONDS = 1.0  # of training, which is the most that a crash can lose
_TABLES = (
    "CREATE TABLE sweep (fingerprint TEXT, optimizers TEXT)",
    # A row holds the runs that finished together: their records as JSON, and their histories end to end.
    "CREATE TABLE batches (runs TEXT, histories BLOB, checksum INTEGER)",
)


class DamagedStore(ValueError):
    pass


class Stored(NamedTuple):
    """Which sweep the runs belong to."""

    format: int
    fingerprint: str
    optimizers: dict[str, str]  # by name, the source of every optimizer that the store has had


def _row(runs: Sequence[tuple[Trial, Outcome]]) -> tuple[Any, ...]:
    text = json.dumps([(trial, outcome[:-1], len(outcome.history)) for trial, outcome in runs])
    histories = np.concatenate([outcome.history for _, outcome in runs]).astype("<f8").tobytes()
    return text, histories, zlib.crc32(text.encode() + histories)


def _runs(row: sqlite3.Row) -> Iterator[tuple[Trial, Outcome]]:
    if zlib.crc32(row["runs"].encode() + row["histories"]) != row["checksum"]:
        raise ValueError("a run does not match its checksum")
    histories = np.frombuffer(row["histories"], "<f8").reshape(-1, len(METRICS))
    for trial, outcome, checks in json.loads(row["runs"]):
        lr, schedule, warmup, others = trial[-1]
        trial[-1] = Setting(lr, schedule, warmup, tuple(map(tuple, others)))
        yield Trial._make(trial), Outcome._make([*outcome, histories[:checks]])
        histories = histories[checks:]


class RunStore:
    """An SQLite file with a sweep's identity and its runs. Use it only while its folder is locked."""

    def __init__(self, path: Path) -> None:
        self.path, self._unsaved_seconds = path, 0.0
        self._unsaved: list[tuple[Any, ...]] = []

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=120)) as database, database:
                database.row_factory = sqlite3.Row
                database.execute("BEGIN")
                yield database
        except sqlite3.OperationalError as error:
            advice = "the runs stored so far are safe, and the same command resumes from them"
            raise OSError(f"can't use {self.path}: {error}; {advice}") from error
        except sqlite3.DatabaseError as error:
            raise DamagedStore(f"{self.path} is damaged ({error})") from error

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        """A transaction in which any missing or malformed data is reported as a damaged store."""
        with self._transaction() as database:
            try:
                yield database
            except (ValueError, TypeError, LookupError, AttributeError) as error:
                raise sqlite3.DatabaseError(error) from error
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_ERROR":  # locked, or a failing disk
                    raise
                raise sqlite3.DatabaseError(error) from error

    def stored(self) -> Stored | None:
        """The sweep that the store belongs to, or None if no sweep has begun."""
        if not self.path.exists():
            return None
        with self._reading() as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if self.path.stat().st_size % database.execute("PRAGMA page_size").fetchone()[0]:
                raise ValueError("its end is missing")
            if version != FORMAT:
                return Stored(version, "", {}) if version else None
            row = database.execute("SELECT * FROM sweep").fetchone()
            return Stored(version, row["fingerprint"], json.loads(row["optimizers"]))

    def begin(self, fingerprint: str, optimizers: Mapping[str, str]) -> None:
        """Start this sweep's store, or add optimizers to it."""
        stored = self.stored()
        with self._transaction() as database:
            if stored is None:
                for table in _TABLES:
                    database.execute(table)
                database.execute("INSERT INTO sweep VALUES (?, '{}')", (fingerprint,))
                database.execute(f"PRAGMA user_version = {FORMAT}")
            entered = {**(stored.optimizers if stored else {}), **optimizers}
            database.execute("UPDATE sweep SET optimizers = ?", (json.dumps(entered),))

    def add(self, runs: Sequence[tuple[Trial, Outcome]]) -> None:
        """Queue runs for writing. Each write waits for the disk, so short runs are written together."""
        self._unsaved.append(_row(runs))
        self._unsaved_seconds += sum(outcome.seconds for _, outcome in runs)
        if self._unsaved_seconds > _MAX_UNSAVED_SECONDS:
            self.flush()

    def flush(self) -> None:
        rows, self._unsaved, self._unsaved_seconds = self._unsaved, [], 0.0
        if rows:
            with self._transaction() as database:
                database.executemany("INSERT INTO batches VALUES (?, ?, ?)", rows)

    def read(self, optimizers: Container[str]) -> dict[Trial, Outcome]:
        """The runs of these optimizers."""
        with self._reading() as database:
            runs = (run for row in database.execute("SELECT * FROM batches") for run in _runs(row))
            return {trial: outcome for trial, outcome in runs if trial.optimizer in optimizers}
