"""Problems that are a model and rows: how the rows are split and prepared."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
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
from fastgd.tables.encoder import MAX_CELLS
from fastgd.tables.model import Preprocessing

FEWEST_ROWS = 15
STANDARDIZED = {  # by whether the loss lets the target be scaled
    False: "Inputs are standardised, by the training rows only.",
    True: "Inputs and the target are standardised, by the training rows only.",
}


def split_points(size: int) -> tuple[int, int]:
    """Where the training rows end, and the validation rows: 56%, 14%, and 30% left for testing."""
    return round(0.56 * size), round(0.7 * size)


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

    def _parts(self, size: int) -> list[Rows]:
        if not self.hold_out:
            return [(self.X, self.y)] * 3
        if self.generate:
            X, y = self.generate(size, self.seed)
            return list(zip(np.split(X, split_points(size)), np.split(y, split_points(size)), strict=True))
        # Each size draws on the same pools, so a row never changes sides. Labels play no part.
        # Every size is scored on all the test rows, or their luck would hide the effect of the size.
        pools = np.split(np.random.default_rng(self.seed).permutation(len(self.X)), split_points(len(self.X)))
        counts = (*np.diff([0, *split_points(size)]), None)
        picked = [pool[:count] for pool, count in zip(pools, counts, strict=True)]
        return [(self.X.take(rows, axis=0), self.y[rows]) for rows in picked]

    def split(self, size: int | None = None) -> Split:
        """Training, validation and test rows, ready for ``train``."""
        size = self.main_size if size is None else size
        self.check_size(size)
        parts = self._parts(size)
        if not self.standardize:
            return Split(parts[0], parts[1], parts[2])
        steps = Preprocessing.fit(*parts[0], self.target, scale_target=LOSSES[self.model.loss].scalable)
        train, validation, test = ((steps.encoder.transform(X), steps.scaled(y)) for X, y in parts)
        return Split(train, validation, test, steps)

    def workload(self, size: int) -> Fitting:
        return Fitting(
            self.split(size),
            self.model,
            self.metric,
            self.epochs,
            self.batch_size,
            self.classes,
            self.hold_out,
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
        for _, column in pd.DataFrame(self.X, copy=False).items():
            yield repr((column.name, column.dtype.kind)).encode()
            yield pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes()
        yield repr((self.y.dtype.str, self.y.shape)).encode() + self.y.tobytes()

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
