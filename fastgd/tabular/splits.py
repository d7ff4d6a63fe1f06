"""Splitting rows into training, validation and test sets without leakage between them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.problems.on_data import FOLDS, split_points
from fastgd.tabular.reading.keys import AS_REQUESTED, FEWEST_GROUPS, Key
from fastgd.tabular.reading.names import quote

AT_RANDOM = "at random"
_COMMON = 0.1  # a row that makes up this share of the table is a common case, not a duplicate
_PERIODS = 8  # rows that are close in time are correlated, so an interval treats them as this many blocks


@dataclass(frozen=True, eq=False)
class Splitter:
    """Puts rows in an order that can be cut between any two groups. The default is a plain random split.

    Each array has an integer for each row. A group is a subject, a set of duplicate rows, or one time.
    """

    groups: Array | None = None  # the rows of one group stay together
    times: Array | None = None  # groups are ordered by their earliest time
    labels: Array | None = None  # the classes to stratify by
    description: str = ""

    def _groups(self, rows: Array) -> Array:
        """Each row's group, numbered from 0 in order of first appearance."""
        return np.arange(len(rows)) if self.groups is None else pd.factorize(self.groups[rows])[0]

    def _ordered(self, rows: Array, rng: np.random.Generator) -> Array:
        rows = rng.permutation(rows)
        groups = self._groups(rows)
        place = groups
        if self.times is not None:
            place = pd.Series(self.times[rows]).groupby(groups).transform("min").to_numpy()
        elif self.labels is not None:
            labels = pd.Series(self.labels[rows]).groupby(groups).first()
            by_label = labels.groupby(labels)
            place = ((by_label.cumcount() + 0.5) / by_label.transform("size")).to_numpy()[groups]
        # Shuffled again, since a large group tends to appear early.
        if self.groups is not None:
            groups = rng.permutation(groups.max() + 1)[groups]
            place = groups if self.times is None and self.labels is None else place
        return rows[np.lexsort((groups, place))]

    def _cut(self, rows: Array, count: int, before: int, after: int) -> list[Array]:
        """Cut at the group boundary nearest to ``count`` rows that leaves enough groups before and after."""
        starts = np.flatnonzero(np.diff(self._groups(rows))) + 1
        starts = starts[before - 1 : len(starts) - after + 1]
        return np.split(rows, [starts[np.abs(starts - count).argmin()]])

    def pools(self, count: int, seed: int, resplit: int = 0, own_test: bool = False) -> list[Array]:
        """The indices of the training, validation and test rows. A smaller sample is a prefix of each."""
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
        if resplit:  # as in repeated cross-validation, each fold of a shuffle validates in turn
            repeat, fold = divmod(resplit, FOLDS)
            rows = self._ordered(rows, np.random.default_rng([seed, repeat, 1])) if repeat else rows
            if fold:
                rows = np.concatenate(self._cut(rows, len(rows) * fold // FOLDS, before=1, after=1)[::-1])
            # Runs share vector lanes only with equally many training rows, so part of a group may go unused.
            groups = self._groups(rows)
            if (later := groups > groups[len(train) - 1]).any():
                train, validation = rows[: len(train)], rows[later]
        return [train, validation, test]

    def folds(self, rows: Array, seed: int) -> list[Array]:
        """For each fold, a mask of the ``rows`` that it holds out. With times, each fold is one period."""
        ordered = self._ordered(rows, np.random.default_rng(seed))
        groups = self._groups(ordered)
        folds = np.array_split(np.arange(groups.max() + 1), min(FOLDS, groups.max() + 1))
        return [np.isin(rows, ordered[np.isin(groups, held)]) for held in folds]

    def imbalance(self, pools: list[Array]) -> list[str]:
        """A caution, if a large group leaves the training or the test rows under half of their share."""
        train, validation, test = map(len, pools)
        training, known = split_points(rows := train + validation + test)
        if self.groups is None or not (2 * train < training or 0 < 2 * test < rows - known):
            return []
        return [
            f"The split is unbalanced: one {'subject' if self.times is not self.groups else 'time'} has "
            f"{np.bincount(self.groups).max():,} of the {rows:,} rows, which leaves {train:,} for training "
            f"and {test:,} for testing."
        ]

    def clusters(self, test: Array) -> Array | None:
        """A cluster number for each test row. Rows in one cluster are not independent."""
        if self.groups is None:
            return None
        groups = self._groups(test)
        return groups if self.times is None else pd.factorize(groups * _PERIODS // (groups.max() + 1))[0]


def row_hashes(*parts: Any, rng: np.random.Generator | None = None) -> Array:
    """A hash of each row, over the columns of all parts. With ``rng``, each column is first shuffled."""
    hashes = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        for _, column in pd.DataFrame(part, copy=False).items():
            cells = pd.util.hash_pandas_object(column, index=False).to_numpy()
            hashes = hashes * np.uint64(1_000_003) + (cells if rng is None else rng.permutation(cells))
    return hashes


def _duplicate_groups(X: Any, y: Array) -> Array | None:
    """A number that duplicate rows share. None if chance alone would give over half of the duplicates."""
    groups = pd.factorize(row_hashes(X, y))[0]
    repeats = len(y) - groups.max() - 1
    if not repeats:
        return None
    by_chance = pd.Index(row_hashes(X, y, rng=np.random.default_rng(0))).duplicated().sum()
    if by_chance > repeats / 2:
        return None
    common = np.bincount(groups)[groups] > max(_COMMON * len(y), 10)
    groups = pd.factorize(np.where(common, -1 - np.arange(len(y)), groups))[0]
    return groups if FEWEST_GROUPS <= groups.max() + 1 < len(y) else None


def _joined(subjects: Array, duplicates: Array) -> Array:
    """Merge subjects that share a duplicate row, unless one group would then hold much of the table."""
    from scipy.sparse import coo_array, csgraph

    first = pd.Series(subjects).groupby(duplicates).transform("first").to_numpy()
    links = coo_array((np.ones(len(first)), (subjects, first)), shape=(subjects.max() + 1,) * 2)
    groups = csgraph.connected_components(links, directed=False)[1][subjects]
    return groups if np.bincount(groups).max() <= _COMMON * len(groups) else subjects


def check_split(split: str | None, group: object, time: object) -> None:
    if split is not None:
        checks.one_of("split", split, ["random"])
        if any(key is not None and key is not False for key in (group, time)):
            raise ValueError('split="random" cannot be combined with group or time; give one or the other')


def choose_splitter(
    X: Any, y: Array, classifies: bool, subjects: Key | None, times: Key | None, split: str | None = None
) -> Splitter:
    """A column that the user named overrides one that was detected."""
    if split == "random":
        return Splitter(description=f"{AT_RANDOM}, {AS_REQUESTED}")
    if subjects and times and (subjects.why == AS_REQUESTED) != (times.why == AS_REQUESTED):
        subjects, times = (subjects, None) if subjects.why == AS_REQUESTED else (None, times)
    for key in filter(None, (subjects, times)):
        if (count := len(np.unique(key.values))) < FEWEST_GROUPS:
            raise ValueError(
                f"a split by {quote(key.name)} needs at least {FEWEST_GROUPS} values, but it has {count}; "
                '--split random (split="random") ignores the column, but the score may then be too optimistic'
            )
    if times and not subjects:
        how = (
            f"by time, {times.why}: the rows with the latest {quote(times.name)} are the test set. "
            "The intervals hold only for these rows, and do not account for future drift"
        )
        return Splitter(times.values, times.values, description=how)
    groups, how = _duplicate_groups(X, y), AT_RANDOM
    if subjects:
        groups = subjects.values if groups is None else _joined(subjects.values, groups)
        how = f"by subject, {subjects.why}: rows with the same {quote(subjects.name)} were kept together"
    elif groups is not None:
        how += f". Duplicate rows ({len(y) - groups.max() - 1:,}) were kept together"
    if times:
        how += (
            f". The subjects that start latest by {quote(times.name)} are the test set. They may overlap "
            "in time with the training rows; to test only on the future, pass --time without --group"
        )
        return Splitter(groups, times.values, description=how)
    if classifies and y.ndim == 1:
        return Splitter(groups, None, pd.factorize(y)[0], f"{how}. The split is stratified by class")
    return Splitter(groups, description=how)
