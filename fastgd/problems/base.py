"""What a sweep needs of a problem."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastgd._core.metrics import Metric
from fastgd._core.records import Array
from fastgd.optimizers import Optimizer
from fastgd.problems.trials import Outcome


class Workload(ABC):
    """A problem at one size: all that a worker needs to run trials."""

    epochs: int
    backend: str = "numba"

    @property
    @abstractmethod
    def rows(self) -> int:
        """Rows in one epoch."""

    @property
    def test_rows(self) -> int:
        return 0

    @property
    @abstractmethod
    def deterministic(self) -> bool:
        """Whether every seed gives the same run."""

    @abstractmethod
    def run(
        self, optimizer: Optimizer, seed: int, epochs: int | None = None, backend: str | None = None
    ) -> Any:
        """The result of ``train`` or ``minimize``."""

    @abstractmethod
    def tune(self, optimizer: Optimizer, seeds: Sequence[int], epochs: int | None = None) -> list[Outcome]:
        """A run for each seed. They never see the test rows."""

    @abstractmethod
    def test(self, optimizer: Optimizer, seed: int, target: float) -> Outcome:
        """A run with its curve and its test score."""

    @abstractmethod
    def loss_range(self) -> tuple[float, float | None]:
        """The validation loss before anything is learnt, and the least possible one if that is known."""

    @abstractmethod
    def exhibits(self, tuned: Mapping[str, Optimizer], seed: int) -> dict[str, Array]:
        """Arrays for the problem's own pictures. The first of ``tuned`` is the winner."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem(ABC):
    name: str
    description: str
    recipe: str  # the arguments of fastgd.problem that make it, as Python
    notes: tuple[str, ...] = ()
    readings: tuple[tuple[str, str, str], ...] = ()  # of a table's columns: name, kind, why
    sizes: tuple[int, ...]  # the default ones
    main_size: int  # the verdict is about this one, if it is swept
    seeds: int = 10
    epochs: int

    @property
    @abstractmethod
    def metric(self) -> Metric: ...

    @abstractmethod
    def check_size(self, size: int) -> None: ...

    @abstractmethod
    def workload(self, size: int) -> Workload: ...

    @abstractmethod
    def identity(self) -> Iterator[bytes]:
        """All that the runs depend on, besides the optimizer, rate, size and seed."""

    @abstractmethod
    def snippet(self, workload: Any, optimizer: Optimizer, size: int, seed: int) -> str:
        """The lines of Python that repeat one run, and end by printing its score."""
