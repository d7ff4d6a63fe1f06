"""Runs on disk, stored as they finish, so that a sweep goes on after any interruption."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fastgd._core.archive import FORMAT
from fastgd.problems.trials import Outcome, Setting, Trial


class RunStore:
    """An SQLite file: the fingerprint of one sweep, and its runs as JSON."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            database = sqlite3.connect(self.path, timeout=30)
            try:
                with database:
                    yield database
            finally:
                database.close()
        except sqlite3.OperationalError as error:
            advice = "the runs stored so far are safe, and the same command goes on from them"
            raise OSError(f"can't use {self.path}: {error}; {advice}") from error
        except sqlite3.DatabaseError as error:
            raise ValueError(f"{self.path} is damaged ({error}); start afresh with overwrite") from error

    def fingerprint(self) -> str | None:
        """Of the sweep that these runs belong to; None if none has begun."""
        if not self.path.exists():
            return None
        with self._transaction() as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise ValueError(f"{self.path} has format {version}, but this fastgd reads up to {FORMAT}")
            return database.execute("SELECT fingerprint FROM sweep").fetchone()[0] if version else None

    def begin(self, fingerprint: str) -> None:
        with self._transaction() as database:
            database.execute("BEGIN IMMEDIATE")
            if not database.execute("PRAGMA user_version").fetchone()[0]:
                database.execute("CREATE TABLE sweep (fingerprint TEXT)")
                database.execute("CREATE TABLE runs (trial TEXT PRIMARY KEY, outcome TEXT)")
                database.execute("INSERT INTO sweep VALUES (?)", (fingerprint,))
                database.execute(f"PRAGMA user_version = {FORMAT}")
        self._fingerprint = fingerprint

    @contextmanager
    def _own_runs(self) -> Iterator[sqlite3.Connection]:
        with self._transaction() as database:
            if database.execute("SELECT fingerprint FROM sweep").fetchone()[0] != self._fingerprint:
                raise ValueError(f"another sweep has taken over {self.path.parent}")
            yield database

    def add(self, runs: Iterable[tuple[Trial, Outcome]]) -> None:
        rows = [
            (
                json.dumps(trial._asdict() | {"setting": trial.setting._asdict()}),
                json.dumps(outcome._asdict(), default=np.ndarray.tolist),
            )
            for trial, outcome in runs
        ]
        with self._own_runs() as database:
            database.executemany("INSERT OR IGNORE INTO runs VALUES (?, ?)", rows)

    def read(self) -> dict[Trial, Outcome]:
        with self._transaction() as database:
            return dict(_run(*map(json.loads, row)) for row in database.execute("SELECT * FROM runs"))


def _run(trial: Any, outcome: Any) -> tuple[Trial, Outcome]:
    if isinstance(trial, list):  # format 1 stored them by position
        trial = dict(zip(Trial._fields, trial, strict=True)) | {"setting": {"lr": trial[2]}}
        outcome = dict(zip(Outcome._fields, outcome, strict=True))
    arrays = {name: np.array(part) for name, part in outcome.items() if isinstance(part, list)}
    return Trial(**trial | {"setting": Setting(**trial["setting"])}), Outcome(**outcome | arrays)
