"""Problems that consist of a model and rows of data."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastgd._core import checks
from fastgd._core.losses import LOSSES
from fastgd._core.metrics import ACCURACY, R_SQUARED, Metric
from fastgd._core.records import Array
from fastgd.models.base import Model
from fastgd.models.transformer import Transformer
from fastgd.optimizers import Optimizer
from fastgd.problems.base import Problem
from fastgd.problems.fitting import Fitting, Rows, Split
from fastgd.problems.source import is_built_in, source

FEWEST_ROWS = 15
FOLDS = 5
_MAX_CELLS = 20_000_000  # in all the splits together, since each is a copy of the rows


def split_points(size: int) -> tuple[int, int]:
    """The ends of the training and the validation rows. The split is 56%, 14% and 30% for testing."""
    return round(0.56 * size), round(0.7 * size)


@dataclass(frozen=True, eq=False, kw_only=True)
class DataProblem(Problem):
    """A subclass says where the rows come from, and how they are split."""

    model: Model
    batch_size: int | None
    classes: Array | None = None
    target: str = "y"  # the target column's name in figures

    hold_out = True

    @property
    def metric(self) -> Metric:
        return ACCURACY if LOSSES[self.model.loss].classifies else R_SQUARED

    @property
    def has_user_code(self) -> bool:
        return not is_built_in(self.model)

    def with_model(self, model: Model, own_layers: bool = False) -> Self:
        """A copy with this model. ``own_layers`` is whether the user chose its layers."""
        if isinstance(model, Transformer):
            raise ValueError(f"a Transformer takes tokens, which {self.name} does not have")
        loss, default = LOSSES[model.loss], LOSSES[self.model.loss]
        if loss.classifies != default.classifies or (default.one_of_many and not loss.one_of_many):
            raise ValueError(f"model has loss={loss.name!r}, but this target needs {default.name!r}")
        recipe = self.recipe if loss.scalable == default.scalable else f"{self.recipe}, loss={loss.name!r}"
        return replace(self, model=model, recipe=recipe)

    @property
    def clusters(self) -> Array | None:
        """A cluster number for each test row, if the rows are not independent."""
        return None

    @abstractmethod
    def _split(self, size: int, resplit: int) -> Split: ...

    def split(self, size: int | None = None, resplit: int = 0) -> Split:
        """Training, validation and test rows, ready for ``train``.

        Each ``resplit`` above 0 keeps the test rows, and divides the others again by the same rules. As in
        repeated cross-validation, resplits 0 to 4 validate on disjoint folds, as do 5 to 9, and so on. A
        split by time validates on an earlier period instead, and a problem that generates its rows draws new
        ones.
        """
        size = self.main_size if size is None else size
        self.check_size(size)
        return self._split(size, resplit)

    def workload(self, size: int, resplit: int = 0) -> Fitting:
        """The arguments are those of ``split``."""
        split = self.split(size, resplit)
        return Fitting(
            split, self.model, self.metric, self.batch_size, self.classes, self.hold_out, self.clusters
        )

    def splits(self, size: int, repeats: int) -> list[tuple[Any, Any]]:
        first = self.workload(size)
        if not self.hold_out:
            return [(first, first)]
        count = min(repeats, _MAX_CELLS // (2 * sum(np.size(X) for X, _ in first.split[:3])))
        others = [
            (self.workload(size, FOLDS * i + 1), self.workload(size, FOLDS * i)) for i in range(1, count)
        ]
        return [(self.workload(size, 1), first), *others]

    def model_setup(self, workload: Fitting) -> dict[str, Any]:
        return {
            "model": source(self.model),
            "loss": self.model.loss,
            "target": self.target,
            "batch_size": self.batch_size,
            "split": [len(part[1]) for part in workload.split[:3]] if self.hold_out else [],
        }

    def identity(self) -> Iterator[bytes]:
        yield repr((self.model, self.batch_size, self.target, self.seed)).encode()

    @property
    def arguments(self) -> str:
        """The arguments of ``fastgd.problem`` that give the same splits, as Python."""
        return f"{self.recipe}, seed={self.seed}" if self.seed else self.recipe

    def snippet(self, workload: Any, optimizer: Optimizer, size: int, seed: int, steps: int) -> str:
        # Only a small split can lack a class, and only then must train be told them all.
        lacks_some = self.classes is not None and len(np.unique(workload.split.train[1])) < len(self.classes)
        classes = " classes=problem.classes," if lacks_some else ""
        backend = ' backend="numpy",' if workload.backend_for(optimizer) == "numpy" else ""
        imports, score = "", 'print(result.evaluate(*data.test)["accuracy"])'
        if self.metric == R_SQUARED:
            pooled = ', multioutput="variance_weighted"' if workload.trainer.schema.outputs > 1 else ""
            imports = "from sklearn.metrics import r2_score\n"
            score = f"print(r2_score(data.test[1], result.predict(data.test[0]){pooled}))"
        return (
            f"import fastgd\n{imports}\nproblem = fastgd.problem({self.arguments})\n"
            f"data = problem.split({size})\nmodel = {source(self.model)}\n"
            f"result = fastgd.train(\n    model, *data.train, {source(optimizer)},\n"
            f"    steps={steps}, batch_size={self.batch_size}, seed={seed},{classes}{backend}\n"
            f")\n{score}"
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class GeneratedProblem(DataProblem):
    generate: Callable[[int, int], Rows]  # from a size and a seed to (X, y), in random order
    width: int

    def check_size(self, size: int) -> None:
        checks.whole(
            f"each of sizes for {self.name}", size, FEWEST_ROWS, checks.MAX_CELLS // max(self.width, 20)
        )

    def _split(self, size: int, resplit: int) -> Split:
        seed = int(np.random.default_rng([self.seed, resplit]).integers(2**31)) if resplit else self.seed
        X, y = self.generate(size, seed)
        train, validation, test = ((X[i], y[i]) for i in np.split(np.arange(size), split_points(size)))
        return Split(train, validation, test)

    def identity(self) -> Iterator[bytes]:
        yield from (*super().identity(), self.recipe.encode())


@dataclass(frozen=True, eq=False, kw_only=True)
class PointsProblem(DataProblem):
    """A few points to fit, of which none is held out."""

    points: Rows

    hold_out = False

    def check_size(self, size: int) -> None:
        if size != self.main_size:
            raise ValueError(f"sizes must be {self.main_size} for {self.name}, which has just those points")

    def _split(self, size: int, resplit: int) -> Split:
        return Split(self.points, self.points, self.points)

    def identity(self) -> Iterator[bytes]:
        yield from (*super().identity(), *(part.tobytes() for part in self.points))
