"""The similarity of rows with equal or adjacent values in a column, which reveals subjects, time and leaks.

A similarity is 1 if the two rows of each pair are the same, and 0 if they are as different as random rows.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

STRONG, WEAK = 0.5, 0.25
_MOST_ROWS, _MOST_INPUTS = 20_000, 30
_FEWEST_DIFFERENCES = 10  # the pairs must be enough that this many would differ in target by chance


class Similarity(NamedTuple):
    target: float = 0.0
    inputs: float = 0.0  # the mean over the other numeric columns
    error: float = 0.0  # the standard error of ``inputs``


class RowPairs:
    """A sample of the rows, to pair up by one column at a time. Numbers are replaced by their ranks."""

    def __init__(self, inputs: Mapping[str, pd.Series], y: pd.Series) -> None:
        self._rows = rows = np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS]
        sample = pd.DataFrame({name: column.array[rows] for name, column in inputs.items()}, rows, copy=False)
        self._hashes = pd.util.hash_pandas_object(sample.assign(**{"": 0}), index=False).to_numpy()
        numbers = sample.select_dtypes(float).iloc[:, :_MOST_INPUTS].rank()
        self._names, self._inputs = numbers.columns, ((numbers - numbers.mean()) / numbers.std()).to_numpy()
        self._y = pd.Series(y.iloc[rows].factorize(sort=True)[0]).rank().to_numpy()
        self._classifies = y.dtype == "category"
        self._differing = 1 - float(pd.Series(self._y).value_counts(normalize=True).pow(2).sum())

    def _sorted(self, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the rows that have a value, sorted by value, and the rank of each value."""
        codes = column.iloc[self._rows].factorize(sort=True)[0]
        order = np.argsort(codes, kind="stable")[np.sum(codes < 0) :]
        return order, codes[order]

    def _distinct(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The pairs without duplicate rows, which would inflate the similarity. None if too few remain."""
        distinct = self._hashes[first] != self._hashes[second]
        enough = distinct.sum() * self._differing >= _FEWEST_DIFFERENCES
        return (first[distinct], second[distinct]) if enough else None

    def _of_target(self, first: np.ndarray, second: np.ndarray) -> float:
        steps = self._y[first] - self._y[second]
        if self._classifies:
            return 1 - float(np.mean(steps != 0) / self._differing)
        return 1 - float(np.mean(steps**2) / 2 / self._y.var())

    def _similarity(self, name: str, first: np.ndarray, second: np.ndarray) -> Similarity:
        if (pairs := self._distinct(first, second)) is None:
            return Similarity()
        first, second = pairs
        target = self._of_target(first, second)
        by_pair = np.square(self._inputs[first] - self._inputs[second])[:, self._names != name] / 2
        if not by_pair.size:
            return Similarity(target)
        by_pair = np.nan_to_num(by_pair, nan=1).mean(axis=1)  # a missing value counts as a random one
        return Similarity(target, 1 - by_pair.mean(), by_pair.std() / len(by_pair) ** 0.5)

    def neighbours(self, column: pd.Series, subjects: np.ndarray | None = None) -> float:
        """The targets' similarity for adjacent rows in the column's order, except pairs within a subject."""
        order, _ = self._sorted(column)
        apart = slice(None) if subjects is None else np.diff(subjects[self._rows][order]) != 0
        pairs = self._distinct(order[:-1][apart], order[1:][apart])
        return 0.0 if pairs is None else self._of_target(*pairs)

    def same_value(self, name: str, column: pd.Series) -> Similarity:
        order, codes = self._sorted(column)
        same = np.diff(codes) == 0
        return self._similarity(name, order[:-1][same], order[1:][same])

    def next_value(self, name: str, column: pd.Series) -> Similarity:
        """The similarity between each row and a row with the next higher value."""
        order, codes = self._sorted(column)
        counts, first = np.bincount(codes), np.flatnonzero(codes < codes.max(initial=0))
        second = counts.cumsum()[codes[first]] + first % counts[codes[first] + 1]
        return self._similarity(name, order[first], order[second])
