"""Runs on disk, stored as they finish, so that a sweep goes on after any interruption."""

import functools
import json
import sqlite3
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.archive import FORMAT
from fastgd.problems.trials import Outcome, Scored, Setting, Trial

SIGNATURE = b"CREATE TABLE sweep (fingerprint TEXT"  # in the first page, in every format
_SCALARS = ("status", "loss", "val_loss", "val_score", "steps", "seconds")
_TABLES = (
    "CREATE TABLE sweep (fingerprint TEXT, optimizers TEXT, owner TEXT, finished INTEGER)",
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
    optimizers: dict[str, str]  # each one's source, by name
    finished: bool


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
    """An SQLite file: which sweep it is, and its runs."""

    def __init__(self, path: Path) -> None:
        self.path, self._owner = path, ""

    @contextmanager
    def _transaction(self, mode: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=120)) as database, database:
                database.row_factory = sqlite3.Row
                database.execute(f"BEGIN {mode}")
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
                return Stored(version, "", {}, False) if version else None
            row = database.execute("SELECT * FROM sweep").fetchone()
            return Stored(version, row["fingerprint"], json.loads(row["optimizers"]), bool(row["finished"]))

    def begin(self, fingerprint: str, optimizers: Mapping[str, str]) -> None:
        """Own the store. A sweep with other optimizers that is still at work on it will stop."""
        listed = json.dumps(optimizers)
        with self._transaction("IMMEDIATE") as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version == 1:  # its runs lack the curves that the race needs, so they are set aside
                database.execute("DROP TABLE sweep")
                database.execute("ALTER TABLE runs RENAME TO runs_of_format_1")
            if version != FORMAT:
                for table in _TABLES:
                    database.execute(table)
                database.execute("INSERT INTO sweep VALUES (?, '', '', 0)", (fingerprint,))
                database.execute(f"PRAGMA user_version = {FORMAT}")
            database.execute(
                "UPDATE sweep SET optimizers = ?1, owner = ?2, finished = 0 "
                "WHERE optimizers != ?1 AND fingerprint = ?3",
                (listed, uuid.uuid4().hex, fingerprint),
            )
            row = database.execute("SELECT * FROM sweep").fetchone()
            self._owner = row["owner"] if row["fingerprint"] == fingerprint else ""

    @contextmanager
    def locked(self) -> Iterator[sqlite3.Connection]:
        """No other sweep writes in the folder during this block."""
        with self._transaction("IMMEDIATE") as database:
            yield database

    @contextmanager
    def owned(self) -> Iterator[sqlite3.Connection]:
        """As ``locked``, unless another sweep has taken over."""
        taken = ValueError(f"another sweep has taken over {self.path.parent}, so this one stops")
        if not self.path.exists():
            raise taken
        with self.locked() as database:
            is_begun = database.execute("PRAGMA user_version").fetchone()[0] == FORMAT
            if not (is_begun and database.execute("SELECT owner FROM sweep").fetchone()[0] == self._owner):
                raise taken
            yield database

    @contextmanager
    def finishing(self) -> Iterator[None]:
        """For writing the results."""
        with self.owned() as database:
            yield
            database.execute("UPDATE sweep SET finished = 1")

    def add(self, runs: Iterable[tuple[Trial, Outcome]]) -> None:
        rows = [_row(trial, outcome) for trial, outcome in runs]
        with self.owned() as database:
            database.executemany(f"INSERT OR IGNORE INTO runs VALUES ({', '.join('?' * 10)})", rows)

    def read(self) -> dict[Trial, Outcome]:
        with self._reading() as database:
            return dict(map(_run, database.execute("SELECT * FROM runs")))

    def read_format_1(self) -> dict[Trial, float]:
        """Each run's training loss. Format 1 stored trials and outcomes by position."""
        with self._reading() as database:
            rows = [list(map(json.loads, row)) for row in database.execute("SELECT trial, outcome FROM runs")]
            return {
                Trial(stage, name, Setting(lr), size, seed): outcome[1]
                for (stage, name, lr, size, seed), outcome in rows
            }
