"""Runs on disk, stored as they finish, so that a sweep goes on after any interruption."""

import functools
import json
import sqlite3
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.archive import FORMAT
from fastgd.problems.trials import Outcome, Scored, Setting, Trial

SIGNATURE = b"CREATE TABLE sweep (fingerprint TEXT"  # in the first page, in every format
_SCALARS = ("status", "loss", "val_loss", "val_score", "steps", "seconds")
_TABLES = (
    "CREATE TABLE sweep (fingerprint TEXT, optimizers TEXT)",
    """CREATE TABLE runs (
        stage TEXT, optimizer TEXT, setting TEXT, size INTEGER, seed INTEGER,
        outcome TEXT, curve BLOB, history BLOB, influences BLOB, checksum INTEGER,
        UNIQUE (stage, optimizer, setting, size, seed)
    )""",
)


class Damaged(ValueError):
    pass


class Stored(NamedTuple):
    """Which sweep the runs belong to."""

    format: int
    fingerprint: str
    optimizers: dict[str, str]  # the source of each that was ever entered, by name


@functools.lru_cache(1024)
def _setting_text(setting: Setting) -> str:
    return json.dumps(setting.by_name())


@functools.lru_cache(1024)
def _setting(text: str) -> Setting:
    return Setting.from_names(json.loads(text))


def _checksum(outcome: str, *arrays: bytes) -> int:
    return zlib.crc32(b"".join([outcome.encode(), *arrays]))


def _row(trial: Trial, outcome: Outcome) -> tuple[Any, ...]:
    named = dict(
        zip(_SCALARS, outcome, strict=False), test_score=outcome.test.score, test_loss=outcome.test.loss
    )
    arrays = (outcome.curve, outcome.history, outcome.test.influences)
    text, blobs = json.dumps(named), [array.astype("<f8", copy=False).tobytes() for array in arrays]
    setting = _setting_text(trial.setting)
    return (
        trial.stage,
        trial.optimizer,
        setting,
        trial.size,
        trial.seed,
        text,
        *blobs,
        _checksum(text, *blobs),
    )


def _run(row: sqlite3.Row) -> tuple[Trial, Outcome]:
    content = row["outcome"], row["curve"], row["history"], row["influences"]
    if _checksum(*content) != row["checksum"]:
        raise ValueError("a run does not match its checksum")
    named, (curve, history, influences) = (
        json.loads(content[0]),
        (np.frombuffer(part, "<f8") for part in content[1:]),
    )
    test = Scored(named.pop("test_score"), named.pop("test_loss"), influences.reshape(2, -1))
    trial = Trial(row["stage"], row["optimizer"], _setting(row["setting"]), row["size"], row["seed"])
    return trial, Outcome(**named, curve=curve, history=history.reshape(-1, 4), test=test)


class RunStore:
    """An SQLite file: which sweep it is, and its runs. Use it only while its folder is locked."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=120)) as database, database:
                database.row_factory = sqlite3.Row
                database.execute("BEGIN")
                yield database
        except sqlite3.OperationalError as error:
            advice = "the runs stored so far are safe, and the same command goes on from them"
            raise OSError(f"can't use {self.path}: {error}; {advice}") from error
        except sqlite3.DatabaseError as error:
            raise Damaged(f"{self.path} is damaged ({error})") from error

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        """Whatever the block finds missing or wrong is reported as damage."""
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
        """None if no sweep has begun."""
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

    def add(self, runs: Iterable[tuple[Trial, Outcome]]) -> None:
        rows = [_row(trial, outcome) for trial, outcome in runs]
        with self._transaction() as database:
            database.executemany(f"INSERT OR IGNORE INTO runs VALUES ({', '.join('?' * 10)})", rows)

    def read(self, optimizers: Container[str]) -> dict[Trial, Outcome]:
        """The runs of these optimizers."""
        with self._reading() as database:
            rows = database.execute("SELECT * FROM runs")
            return dict(_run(row) for row in rows if row["optimizer"] in optimizers)
