"""Which rows may train and which must test, so that a score holds on new rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.problems.on_data import FOLDS, split_points
from fastgd.tabular.reading.keys import AS_REQUESTED, FEWEST_UNITS, Key
from fastgd.tabular.reading.names import quote

AT_RANDOM = "at random"
_COMMON = 0.1  # a row that makes up this share of the table is a usual case, and not a copy
_PERIODS = 8  # rows near in time are alike, so an interval counts stretches of them


@dataclass(frozen=True, eq=False)
class Splitter:
    """Puts rows in an order that can be cut anywhere between two units. The default is plain random rows.

    Each array has a whole number for each row.
    """

    units: Array | None = None  # rows of one unit stay together
    times: Array | None = None  # later units come later
    labels: Array | None = None  # every stretch of the order gets its share of each
    description: str = ""

    def _units(self, rows: Array) -> Array:
        """Numbered from 0, as they first appear."""
        return np.arange(len(rows)) if self.units is None else pd.factorize(self.units[rows])[0]

    def _ordered(self, rows: Array, rng: np.random.Generator) -> Array:
        rows = rng.permutation(rows)
        units = self._units(rows)
        place = units
        if self.times is not None:
            place = pd.Series(self.times[rows]).groupby(units).transform("min").to_numpy()
        elif self.labels is not None:
            labels = pd.Series(self.labels[rows]).groupby(units).first()
            by_label = labels.groupby(labels)
            place = ((by_label.cumcount() + 0.5) / by_label.transform("size")).to_numpy()[units]
        # Shuffled again, since a unit of many rows tends to appear early.
        if self.units is not None:
            units = rng.permutation(units.max() + 1)[units]
            place = units if self.times is None and self.labels is None else place
        return rows[np.lexsort((units, place))]

    def _cut(self, rows: Array, count: int, before: int, after: int) -> list[Array]:
        """Between the two units nearest to ``count`` rows, with at least so many units on each side."""
        starts = np.flatnonzero(np.diff(self._units(rows))) + 1
        starts = starts[before - 1 : len(starts) - after + 1]
        return np.split(rows, [starts[np.abs(starts - count).argmin()]])

    def pools(self, count: int, seed: int, resplit: int = 0, own_test: bool = False) -> list[Array]:
        """The numbers of the training, validation and test rows. Each starts with those for a small size."""
        training, known = split_points(count)
        rows, test = self._ordered(np.arange(count), np.random.default_rng(seed)), np.arange(0)
        if not own_test:
            rows, test = self._cut(rows, known, before=4, after=2)
        if self.labels is not None:
            rows = self._ordered(rows, np.random.default_rng([seed, 0, 1]))
        train, validation = self._cut(rows, round(len(rows) * training / known), before=2, after=1)
        if self.times is not None:
            if resplit:
                train, validation = self._cut(train, len(train) - len(validation), before=1, after=1)
            return [train[::-1], validation, test]
        if resplit:  # as in repeated cross-validation, each fifth of an order validates in turn
            repeat, fold = divmod(resplit, FOLDS)
            rows = self._ordered(rows, np.random.default_rng([seed, repeat, 1])) if repeat else rows
            if fold:
                rows = np.concatenate(self._cut(rows, len(rows) * fold // FOLDS, before=1, after=1)[::-1])
            # As many rows train, so that runs can share vector lanes. The rest of their last unit sits out.
            units = self._units(rows)
            if (later := units > units[len(train) - 1]).any():
                train, validation = rows[: len(train)], rows[later]
        return [train, validation, test]

    def folds(self, rows: Array, seed: int) -> list[Array]:
        """For each fold, which of ``rows`` it holds out. Rows in time are held out in stretches."""
        from sklearn.model_selection import KFold  # slow to import

        ordered = self._ordered(rows, np.random.default_rng(seed))
        units = self._units(ordered)
        splits = KFold(min(FOLDS, units.max() + 1)).split(np.arange(units.max() + 1))
        return [np.isin(rows, ordered[np.isin(units, held)]) for _, held in splits]

    def imbalance(self, pools: list[Array]) -> list[str]:
        """A caution, if a large unit leaves the training or the test rows under half of their share."""
        train, validation, test = map(len, pools)
        training, known = split_points(rows := train + validation + test)
        if self.units is None or not (2 * train < training or 0 < 2 * test < rows - known):
            return []
        return [
            f"The split is lopsided: one {'subject' if self.times is not self.units else 'time'} holds "
            f"{np.bincount(self.units).max():,} of the {rows:,} rows, so {train:,} train and {test:,} test."
        ]

    def clusters(self, test: Array) -> Array | None:
        """For each test row, a number that it shares with those of which it is not independent."""
        if self.units is None:
            return None
        units = self._units(test)
        return units if self.times is None else pd.factorize(units * _PERIODS // (units.max() + 1))[0]


def row_hashes(*parts: Any, rng: np.random.Generator | None = None) -> Array:
    """Of the parts side by side. With ``rng``, each column is first shuffled on its own."""
    hashes = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        for _, column in pd.DataFrame(part, copy=False).items():
            cells = pd.util.hash_pandas_object(column, index=False).to_numpy()
            hashes = hashes * np.uint64(1_000_003) + (cells if rng is None else rng.permutation(cells))
    return hashes


def _copies(X: Any, y: Array) -> Array | None:
    """A number that a row shares with its copies; None if chance explains half of the repeats."""
    units = pd.factorize(row_hashes(X, y))[0]
    repeats = len(y) - units.max() - 1
    if (
        not repeats
        or pd.Index(row_hashes(X, y, rng=np.random.default_rng(0))).duplicated().sum() > repeats / 2
    ):
        return None
    common = np.bincount(units)[units] > max(_COMMON * len(y), 10)
    units = pd.factorize(np.where(common, -1 - np.arange(len(y)), units))[0]
    return units if FEWEST_UNITS <= units.max() + 1 < len(y) else None


def _joined(subjects: Array, copies: Array) -> Array:
    """Subjects that share a row are one unit, unless that would tie much of the table together."""
    from scipy.sparse import coo_array, csgraph

    first = pd.Series(subjects).groupby(copies).transform("first").to_numpy()
    links = coo_array((np.ones(len(first)), (subjects, first)), shape=(subjects.max() + 1,) * 2)
    units = csgraph.connected_components(links, directed=False)[1][subjects]
    return units if np.bincount(units).max() <= _COMMON * len(units) else subjects


def check_split(split: str | None, group: object, time: object) -> None:
    if split is not None:
        checks.one_of("split", split, ["random"])
        if any(key is not None and key is not False for key in (group, time)):
            raise ValueError('split="random" takes no account of group or time; give one or the other')


def choose_splitter(
    X: Any, y: Array, classifies: bool, subjects: Key | None, times: Key | None, split: str | None = None
) -> Splitter:
    """A key that the user named overrules one that was only found."""
    if split == "random":
        return Splitter(description=f"{AT_RANDOM}, {AS_REQUESTED}")
    if subjects and times and (subjects.why == AS_REQUESTED) != (times.why == AS_REQUESTED):
        subjects, times = (subjects, None) if subjects.why == AS_REQUESTED else (None, times)
    for key in filter(None, (subjects, times)):
        if (count := len(np.unique(key.values))) < FEWEST_UNITS:
            raise ValueError(
                f"a split by {quote(key.name)} needs {FEWEST_UNITS} values; it has {count}. "
                '--split random (split="random") gets past this, but its score may not hold for new ones'
            )
    if times and not subjects:
        how = (
            f"by time, {times.why}: the latest by {quote(times.name)} are held out. "
            "The intervals hold only for these rows, and can't allow for a future that drifts further"
        )
        return Splitter(times.values, times.values, description=how)
    units, how = _copies(X, y), AT_RANDOM
    if subjects:
        units = subjects.values if units is None else _joined(subjects.values, units)
        how = f"by subject, {subjects.why}: each {quote(subjects.name)} stays on one side"
    elif units is not None:
        repeats = len(y) - units.max() - 1
        how += f", with each row's copies on its side, because the table has {repeats:,} "
        how += "copy" if repeats == 1 else "copies"
    if times:
        how += (
            f", and those that start latest by {quote(times.name)} are held out. Where they overlap in "
            "time, that is no test on the future, which --time alone gives"
        )
        return Splitter(units, times.values, description=how)
    if classifies and y.ndim == 1:
        return Splitter(units, None, pd.factorize(y)[0], f"{how}, and every class is spread over the parts")
    return Splitter(units, description=how)
