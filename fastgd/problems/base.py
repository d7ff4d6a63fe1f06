"""What a sweep needs of a problem."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastgd._core.metrics import Metric
from fastgd._core.records import Array
from fastgd.optimizers import Optimizer, compiles
from fastgd.problems.trials import Outcome, Scored


class Workload(ABC):
    """A problem at one size: all that a worker needs to run trials."""

    epochs: int
    backend: str = "numba"
    hold_out: bool = False  # whether there are validation and test rows

    @property
    @abstractmethod
    def rows(self) -> int:
        """Rows in one epoch."""

    @property
    @abstractmethod
    def steps(self) -> int:
        """Steps in one run."""

    @property
    @abstractmethod
    def checks(self) -> Array:
        """The steps after which a run's validation loss is noted."""

    @property
    @abstractmethod
    def cost(self) -> int:
        """Of one run, as parameters times rows."""

    @property
    def training_rows(self) -> int:
        return 0

    @property
    def test_rows(self) -> int:
        return 0

    @property
    def constant_loss(self) -> float:
        """On the training rows, of a prediction that ignores the inputs."""
        return math.nan

    @property
    def score_weight(self) -> float:
        """Of its validation score, where those of several splits are pooled."""
        return 1.0

    @property
    def lane_cost(self) -> int:
        """Of one run in a vector lane, by ``Trainer.cost``; 0 if runs have no lanes."""
        return 0

    def shortened(self, steps: int) -> "Workload":
        """With at most so many steps in an epoch."""
        return self

    @property
    @abstractmethod
    def deterministic(self) -> bool:
        """Whether every seed gives the same run."""

    def backend_for(self, optimizer: Optimizer) -> str:
        return "numba" if self.backend == "numba" and compiles(optimizer) else "numpy"

    @abstractmethod
    def run(
        self, optimizer: Optimizer, seed: int, epochs: int | None = None, backend: str | None = None
    ) -> Any:
        """The result of ``train`` or ``minimize``."""

    @abstractmethod
    def run_many(
        self, runs: Sequence[tuple[Optimizer, int]], stage: str, epochs: int | None = None
    ) -> list[Outcome]:
        """One class of optimizer, at any settings and seeds. Only the TEST stage sees the test rows.

        With ``epochs``, the runs are short ones, whose curves may be empty.
        """

    @abstractmethod
    def tested(self, result: Any) -> Scored:
        """What ``run`` gave, on the test rows."""

    @abstractmethod
    def loss_range(self) -> tuple[float, float | None]:
        """The validation loss before anything is learnt, and the least possible one if that is known."""

    @abstractmethod
    def plot_data(self, tuned: Mapping[str, Optimizer], seed: int) -> dict[str, Array]:
        """Arrays for the problem's own pictures. The first of ``tuned`` is the winner."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem(ABC):
    name: str
    description: str
    recipe: str  # the arguments of fastgd.problem that make it, as Python
    notes: tuple[str, ...] = ()
    sizes: tuple[int, ...]  # the default ones
    main_size: int  # the verdict is about this one, if it is swept
    seeds: int = 10
    seed: int = 0  # moves the split, and every run
    epochs: int

    @property
    @abstractmethod
    def metric(self) -> Metric: ...

    @property
    @abstractmethod
    def has_user_code(self) -> bool:
        """Whether runs may depend on code that ``identity`` does not cover."""

    def model_setup(self, workload: Any) -> dict[str, Any]:
        """The fields of a sweep's ``Setup`` that only a model has."""
        return {}

    def other_splits(self, size: int, count: int) -> Sequence[Any]:
        """Workloads on so many more splits of the rows; none if they can be split in only one way."""
        return ()

    @abstractmethod
    def check_size(self, size: int) -> None: ...

    @abstractmethod
    def workload(self, size: int) -> Workload: ...

    @abstractmethod
    def identity(self) -> Iterator[bytes]:
        """The data and settings that the runs depend on. A user's code is no part of it."""

    @abstractmethod
    def snippet(self, workload: Any, optimizer: Optimizer, size: int, seed: int) -> str:
        """The lines of Python that repeat one run, and end by printing its score."""
