"""A user's table or arrays as a problem, whose splits are encoded and standardised."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from fastgd._core import checks
from fastgd._core.losses import LOSSES
from fastgd._core.records import Array
from fastgd.models.base import Model
from fastgd.models.networks import Network
from fastgd.models.schema import Schema
from fastgd.problems.fitting import Rows, Split
from fastgd.problems.on_data import FEWEST_ROWS, DataProblem, split_points
from fastgd.tabular.model import Preprocessing
from fastgd.tabular.reading.columns import Reading
from fastgd.tabular.reading.conventions import Conventions
from fastgd.tabular.reading.keys import Ambiguity
from fastgd.tabular.reading.names import listing, quote
from fastgd.tabular.splits import Splitter, row_hashes

_LARGE = 50_000  # above this many rows, the sweep's extra sizes are smaller, so that it takes minutes
_RARE = 10  # a class with fewer rows gets a caution
_STANDARDIZED = {  # by whether the loss lets the target be scaled
    False: "Inputs are standardised, using only the training rows.",
    True: "Inputs and the target are standardised, using only the training rows.",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class TableProblem(DataProblem):
    X: Any
    y: Array
    splitter: Splitter
    standardize: bool = True
    test: Rows | None = None  # test rows that the user gave; otherwise they are split from X and y
    own_layers: bool = False  # whether the user chose the layers, which the final model then keeps
    cautions: tuple[str, ...] = ()  # reasons why a score may be misleading, for the top of the verdict
    # The remaining fields apply only to tables, not to arrays.
    file: Path | None = None
    readings: tuple[Reading, ...] = ()
    conventions: Conventions = field(default_factory=Conventions)
    ambiguities: tuple[Ambiguity, ...] = ()

    @classmethod
    def of(
        cls, X: Any, y: Array, task: str, notes: Sequence[str], cautions: Sequence[str] = (), **fields: Any
    ) -> Self:
        """A problem with a default model, run length and sample sizes that suit the data."""
        rows, classes, loss, test = len(y), None, "mse", fields["test"]
        if rows < FEWEST_ROWS:
            raise ValueError(f"a sweep needs at least {FEWEST_ROWS} rows, to hold some out; there are {rows}")
        if test is not None and len(test[1]) < 2:
            raise ValueError(f"test needs at least 2 rows with a target; it has {len(test[1])}")
        if task == "classification" and y.ndim == 1:
            known = y if "readings" in fields else None  # a table has checked that its labels repeat
            classes = Schema.of(LOSSES["cross_entropy"], np.zeros(rows), y, known).classes
        if task == "classification":
            loss = "binary_cross_entropy" if classes is None or len(classes) == 2 else "cross_entropy"
        if fields.get("standardize", True):
            notes = (*notes, _STANDARDIZED[LOSSES[loss].scalable])
        large = rows > _LARGE
        return cls(
            **fields, X=X, y=y, classes=classes, notes=tuple(notes),
            cautions=(*cautions, *_cautions(X, y, classes is not None, test)),
            model=Network((32, 16), "tanh", loss), batch_size=32 if rows <= 5000 else 128,
            epochs=int(np.clip(1_000_000 // rows, 3, 50)), main_size=rows,
            sizes=(*(rows // part for part in ((100, 10) if large else (4, 2)) if rows // part >= 60), rows),
        )  # fmt: skip

    @property
    def has_final_model(self) -> bool:
        """Built-in problems, whose splitter has no description, and unscaled arrays keep one run instead."""
        return bool(self.splitter.description) and self.standardize

    def with_model(self, model: Model, own_layers: bool = False) -> Self:
        scaling = _STANDARDIZED[LOSSES[model.loss].scalable]
        notes = tuple(scaling if note in _STANDARDIZED.values() else note for note in self.notes)
        return replace(super().with_model(model), notes=notes, own_layers=own_layers or self.own_layers)

    def check_size(self, size: int) -> None:
        checks.whole(f"each of sizes for {self.name}", size, FEWEST_ROWS, len(self.y))

    def pools(self, resplit: int = 0) -> list[Array]:
        """The indices of the training, validation and test rows."""
        return self.splitter.pools(len(self.y), self.seed, resplit, own_test=self.test is not None)

    def take(self, rows: Array) -> Rows:
        return self.X.take(rows, axis=0), self.y[rows]

    def preprocessing(self, rows: Rows, bins: bool = False) -> Preprocessing:
        scalable = LOSSES[self.model.loss].scalable
        return Preprocessing.fit(
            *rows, self.target, scale_target=scalable, conventions=self.conventions, bins=bins
        )

    def _split(self, size: int, resplit: int) -> Split:
        # Each size draws on the same pools, so a row never moves between training and validation.
        # Every size is scored on all the test rows, or sampling error would hide the effect of the size.
        *pools, test_rows = self.pools(resplit)
        shares = np.diff([0, *split_points(size)]) / np.diff([0, *split_points(len(self.y))])
        picked = [pool[: max(1, round(share * len(pool)))] for pool, share in zip(pools, shares, strict=True)]
        parts = [*map(self.take, picked), self.test or self.take(test_rows)]
        steps = self.preprocessing(parts[0]) if self.standardize else None
        train, validation, test = parts if steps is None else map(steps.encoded, parts)
        return Split(train, validation, test, steps)

    @cached_property
    def clusters(self) -> Array | None:
        return None if self.test or self.splitter.groups is None else self.splitter.clusters(self.pools()[2])

    def splits(self, size: int, repeats: int) -> list[tuple[Any, Any]]:
        return super().splits(size, repeats if self.splitter.times is None else 1)

    def interval_scope(self, shared_splits: bool) -> str:
        if shared_splits:
            return super().interval_scope(shared_splits)
        return "Each repeat splits the same table anew, so the intervals are conditional on this table."

    def identity(self) -> Iterator[bytes]:
        yield from super().identity()
        yield repr((self.standardize, self.conventions.log_target)).encode()
        for X, y in filter(None, [(self.X, self.y), self.test]):
            for _, column in pd.DataFrame(X, copy=False).items():
                yield repr((column.name, column.dtype.kind)).encode()
                yield pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes()
            yield repr((y.dtype.str, y.shape)).encode() + y.tobytes()
        yield from (pool.tobytes() for pool in self.pools())


def _cautions(X: Any, y: Array, has_classes: bool, test: Rows | None) -> Iterator[str]:
    if has_classes:
        counts = pd.Series(y).value_counts(ascending=True)
        if rare := [f"{quote(label)} ({count})" for label, count in counts[counts < _RARE].items()]:
            yield f"Classes with too few rows to learn or to test: {listing(rare)}."
    if test is not None and (count := np.isin(row_hashes(*test), row_hashes(X, y)).sum()):
        yield f"{count:,} of your {len(test[1]):,} test rows are also in the table, so scores are optimistic."
