"""Problems that are a model and rows: how the rows are split and prepared."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fastgd._core import checks
from fastgd._core.losses import LOSSES
from fastgd._core.metrics import ACCURACY, R_SQUARED, Metric
from fastgd._core.records import Array
from fastgd.models.networks import Model
from fastgd.optimizers import Optimizer
from fastgd.problems.base import Problem
from fastgd.problems.fitting import Fitting, Rows, Split
from fastgd.problems.source import source
from fastgd.problems.splits import Splitter, split_points
from fastgd.tables.conventions import Conventions
from fastgd.tables.encoder import MAX_CELLS
from fastgd.tables.model import Preprocessing

FEWEST_ROWS = 15
STANDARDIZED = {  # by whether the loss lets the target be scaled
    False: "Inputs are standardised, by the training rows only.",
    True: "Inputs and the target are standardised, by the training rows only.",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class DataProblem(Problem):
    model: Model
    batch_size: int | None
    classes: Array | None = None
    # Either fixed rows, or a function from a size and a seed to (X, y) in random order, with its width.
    X: Any = None
    y: Any = None
    generate: Callable[[int, int], Rows] | None = None
    width: int = 1
    standardize: bool = False
    target: str = "y"
    hold_out: bool = True
    splitter: Splitter = field(default_factory=Splitter)
    test: Rows | None = None  # the user's own, in place of a share of X and y
    conventions: Conventions | None = None  # how a table was read, for its model to read new rows alike
    keeps_model: bool = False  # the user chose the layers, so the shipped model has them too

    @property
    def metric(self) -> Metric:
        return ACCURACY if LOSSES[self.model.loss].classifies else R_SQUARED

    def with_model(self, model: Model) -> Self:
        loss, usual = LOSSES[model.loss], LOSSES[self.model.loss]
        if loss.classifies != usual.classifies or (usual.one_of_many and not loss.one_of_many):
            raise ValueError(f"model has loss={loss.name!r}, but this target needs {usual.name!r}")
        if loss.scalable == usual.scalable:
            return replace(self, model=model)
        notes = (STANDARDIZED[loss.scalable] if n in STANDARDIZED.values() else n for n in self.notes)
        return replace(self, model=model, notes=tuple(notes), recipe=f"{self.recipe}, loss={loss.name!r}")

    def check_size(self, size: int) -> None:
        if not self.hold_out and size != len(self.X):
            raise ValueError(f"sizes must be {len(self.X)} for {self.name}, which has just those points")
        if self.hold_out:
            most = MAX_CELLS // max(self.width, 20) if self.generate else len(self.X)
            checks.whole(f"each of sizes for {self.name}", size, FEWEST_ROWS, most)

    def pools(self, resplit: int = 0) -> list[Array]:
        """Which of the fixed rows are for training, validation and testing."""
        return self.splitter.pools(len(self.X), self.seed, resplit, own_test=self.test is not None)

    def take(self, rows: Array) -> Rows:
        return self.X.take(rows, axis=0), self.y[rows]

    def _parts(self, size: int, resplit: int) -> list[Rows]:
        if not self.hold_out:
            return [(self.X, self.y)] * 3
        if self.generate:
            seed = int(np.random.default_rng([self.seed, resplit]).integers(2**31)) if resplit else self.seed
            X, y = self.generate(size, seed)
            return [(X[part], y[part]) for part in np.split(np.arange(size), split_points(size))]
        # Each size draws on the same pools, so a row never changes sides.
        # Every size is scored on all the test rows, or their luck would hide the effect of the size.
        *pools, test = self.pools(resplit)
        shares = np.diff([0, *split_points(size)]) / np.diff([0, *split_points(len(self.X))])
        picked = [pool[: max(1, round(share * len(pool)))] for pool, share in zip(pools, shares, strict=True)]
        return [*map(self.take, picked), self.test or self.take(test)]

    def preprocessing(self, rows: Rows, bins: bool = False) -> Preprocessing:
        scalable = LOSSES[self.model.loss].scalable
        return Preprocessing.fit(
            *rows, self.target, scale_target=scalable, conventions=self.conventions, bins=bins
        )

    def split(self, size: int | None = None, resplit: int = 0) -> Split:
        """Training, validation and test rows, ready for ``train``.

        Each ``resplit`` above 0 deals the training and validation rows anew, in the same way, and keeps
        the test rows and the number of training rows. A split by time stays as it is, and a problem that
        generates its rows draws new ones.
        """
        size = self.main_size if size is None else size
        self.check_size(size)
        parts = self._parts(size, resplit)
        if not self.standardize:
            return Split(parts[0], parts[1], parts[2])
        steps = self.preprocessing(parts[0])
        train, validation, test = ((steps.encoder.transform(X), steps.scaled(y)) for X, y in parts)
        return Split(train, validation, test, steps)

    def workload(self, size: int, resplit: int = 0) -> Fitting:
        """The arguments are those of ``split``."""
        clustered = self.splitter.units is not None and self.test is None
        return Fitting(
            self.split(size, resplit),
            self.model,
            self.metric,
            self.epochs,
            self.batch_size,
            self.classes,
            self.hold_out,
            self.splitter.clusters(self.pools()[2]) if clustered else None,
        )

    def input_names(self, workload: Fitting) -> list[str]:
        """Empty unless each of the model's inputs is one column that the user named."""
        names = list(getattr(self.X, "columns", ()))
        one_for_one = len(names) == workload.trainer.schema.inputs and all(
            isinstance(name, str) for name in names
        )
        return names if one_for_one and all(kind.kind in "fiub" for kind in self.X.dtypes) else []

    def identity(self) -> Iterator[bytes]:
        yield repr(
            (self.model, self.epochs, self.batch_size, self.standardize, self.target, self.seed)
        ).encode()
        if self.generate:
            yield self.recipe.encode()
            return
        for X, y in filter(None, [(self.X, self.y), self.test]):
            for _, column in pd.DataFrame(X, copy=False).items():
                yield repr((column.name, column.dtype.kind)).encode()
                yield pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes()
            yield repr((y.dtype.str, y.shape)).encode() + y.tobytes()
        if self.hold_out:
            yield from (pool.tobytes() for pool in self.pools())
        if self.conventions and self.conventions.log_target:
            yield b"log"

    def snippet(self, workload: Any, optimizer: Optimizer, size: int, seed: int) -> str:
        # Only a small split can lack a class, and only then must train be told them all.
        lacks_some = self.classes is not None and len(np.unique(workload.split.train[1])) < len(self.classes)
        classes = " classes=problem.classes," if lacks_some else ""
        backend = ' backend="numpy",' if workload.backend_for(optimizer) == "numpy" else ""
        recipe = f"{self.recipe}, seed={self.seed}" if self.seed else self.recipe
        imports, score = "", 'print(result.evaluate(*data.test)["accuracy"])'
        if self.metric == R_SQUARED:
            pooled = ', multioutput="variance_weighted"' if workload.trainer.schema.outputs > 1 else ""
            imports = "from sklearn.metrics import r2_score\n"
            score = f"print(r2_score(data.test[1], result.predict(data.test[0]){pooled}))"
        return (
            f"import fastgd\n{imports}\nproblem = fastgd.problem({recipe})\n"
            f"data = problem.split({size})\nmodel = {source(self.model)}\n"
            f"result = fastgd.train(\n    model, *data.train, {source(optimizer)},\n"
            f"    epochs={self.epochs}, batch_size={self.batch_size}, seed={seed},{classes}{backend}\n"
            f")\n{score}"
        )
