"""What a sweep needs of a problem."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastgd._core.metrics import Metric
from fastgd._core.records import NO_LIMIT, Array
from fastgd.optimizers import Optimizer, compiles
from fastgd.optimizers.traits import needs_numpy
from fastgd.problems.trials import Outcome
from fastgd.training.budget import within


class Workload(ABC):
    """A problem at one dataset size and split, with all that a worker needs to run trials."""

    backend: str = "numba"
    hold_out: bool = False  # whether there are validation and test rows
    predicts_tokens = False

    @property
    def steps_per_epoch(self) -> int:
        return 1

    @abstractmethod
    def cost(self, steps: int) -> int:
        """The cost of one run, as parameters times rows processed."""

    @property
    def training_rows(self) -> int:
        return 0

    @property
    def roles(self) -> set[str]:
        """The roles of the model's tensors."""
        return set()

    @property
    def test_rows(self) -> int:
        return 0

    @property
    def constant_loss(self) -> float:
        """The training loss of the best prediction that ignores the inputs."""
        return math.nan

    @property
    def score_weight(self) -> float:
        """The weight of this split's validation score in a mean over several splits."""
        return 1.0

    @property
    def resolution(self) -> float:
        """The share of a constant prediction's validation loss below which differences mean little."""
        return 1e-6

    def shortened(self, steps: int) -> "Workload":
        """A copy with few enough training rows that an epoch has at most this many steps."""
        return self

    @property
    @abstractmethod
    def deterministic(self) -> bool:
        """Whether every seed gives the same run."""

    def backend_for(self, optimizer: Optimizer) -> str:
        return "numpy" if needs_numpy(optimizer) else self.backend

    def compiles(self, optimizer: Optimizer) -> bool:
        return self.backend == "numba" and compiles(optimizer)

    @abstractmethod
    def take_steps(
        self, optimizer: Optimizer, seed: int, steps: int, backend: str | None = None, limit: int = NO_LIMIT
    ) -> Any:
        """Run ``train`` or ``minimize``, but stop once ``limit`` gradient evaluations are passed."""

    def run(self, optimizer: Optimizer, seed: int, budget: int, backend: str | None = None) -> Any:
        """Take as many steps as a ``budget`` of gradient evaluations allows."""
        return within(
            budget, optimizer, lambda own, steps: self.take_steps(own, seed, steps, backend, budget)
        )

    @staticmethod
    @abstractmethod
    def run_many(
        runs: Sequence[tuple[Any, Optimizer, int]], steps: int, in_detail: bool = False
    ) -> list[Outcome]:
        """Make runs, each given as a workload of this problem, an optimizer and a seed.

        The optimizers must be of one class. Only with ``in_detail`` do the runs keep a learning curve and get
        scored on the test rows.
        """

    @abstractmethod
    def loss_range(self) -> tuple[float, float | None]:
        """The validation loss before anything is learnt, and the least possible one if that is known."""

    @abstractmethod
    def plot_data(self, tuned: Mapping[str, Optimizer], seed: int, steps: int) -> dict[str, Array]:
        """Arrays for the problem's own pictures. The first of ``tuned`` is the winner."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem(ABC):
    name: str
    description: str
    recipe: str  # the arguments of fastgd.problem that make it, as Python
    notes: tuple[str, ...] = ()
    sizes: tuple[int, ...]  # the default ones
    main_size: int  # the size that the verdict is about, if it is swept
    seed: int = 0  # seeds the split and every run
    epochs: int
    steps: int | None = None  # of the longest run, in place of epochs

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

    def splits(self, size: int, repeats: int) -> list[tuple[Any, Any]]:
        """For each repeat, a workload to tune on and one to score on. Repeats may have to share them."""
        return [(self.workload(size),) * 2]

    def interval_scope(self, shared_splits: bool) -> str:
        """A sentence on whether intervals over the repeats also apply to other rows."""
        if shared_splits:
            return "The repeats share their splits, so the intervals are conditional on these rows."
        return "Each repeat has rows of its own, so the intervals also include the data's sampling error."

    @abstractmethod
    def check_size(self, size: int) -> None: ...

    @abstractmethod
    def workload(self, size: int) -> Workload: ...

    @abstractmethod
    def identity(self) -> Iterator[bytes]:
        """The data and settings that the runs depend on. A user's code is no part of it."""

    @abstractmethod
    def snippet(self, workload: Any, optimizer: Optimizer, size: int, seed: int, steps: int) -> str:
        """The lines of Python that repeat one run, and end by printing its score."""
