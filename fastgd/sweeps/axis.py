"""What differs between the studies of one sweep: the rows, the batch size, the width or one setting."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from fastgd._core import checks
from fastgd.optimizers import Optimizer
from fastgd.problems.base import Problem
from fastgd.problems.on_data import DataProblem
from fastgd.sweeps.results import BATCH_SIZE, SIZE, WIDTH


def _listed(name: str, values: Any, whole: bool) -> list[Any]:
    listed = values if np.iterable(values) and not isinstance(values, str) else [values]
    check = checks.whole if whole else checks.real
    if not (ordered := sorted({check(f"each of {name}", value) for value in listed})):
        raise ValueError(f"{name} is empty")
    return ordered


def _settings(optimizer: Optimizer) -> list[str]:
    """The names of those that are numbers, or may be."""
    named = optimizer.all_settings().items()
    return [name for name, value in named if value is None or type(value) in (int, float)]


def _nearest(values: Sequence[float], usual: float | None) -> Any:
    """By ratio, or by difference where a ratio has no meaning."""
    if usual is None or min(usual, *values) <= 0:
        return min(values, key=lambda value: abs(value - (usual or 0)))
    return min(values, key=lambda value: abs(math.log(value / usual)))


class Axis(NamedTuple):
    name: str  # SIZE, BATCH_SIZE, WIDTH or the name of a setting
    values: list[Any]  # rising
    main: Any  # the verdict is about this one: the nearest to what the sweep would have had
    main_size: int

    @classmethod
    def of(cls, problem: Problem, optimizers: Mapping[str, Optimizer], sizes: Any, vary: Any) -> Self:
        """The arguments are as for ``fastgd.sweep``."""
        default = problem.sizes if vary is None else problem.main_size
        sizes = _listed("sizes", default if sizes is None else sizes, whole=True)
        for size in sizes:
            problem.check_size(size)
        size = problem.main_size if problem.main_size in sizes else sizes[-1]
        if vary is None:
            return cls(SIZE, sizes, size, size)
        if not isinstance(vary, Mapping) or len(vary) != 1:
            raise ValueError(
                f'vary takes one name and its values, such as {{"width": [16, 64]}}; got {vary!r}'
            )
        if len(sizes) > 1:
            raise ValueError("a sweep varies one thing: give either vary or several sizes")
        ((name, values),) = vary.items()
        name, usual = cls._usual(str(name).strip().lower().replace("-", "_"), problem, optimizers, size)
        values = _listed(name, values, whole=type(usual) is int)
        return cls(name, values, _nearest(values, usual), size)

    @staticmethod
    def _usual(
        name: str, problem: Problem, optimizers: Mapping[str, Optimizer], size: int
    ) -> tuple[str, Any]:
        if name in (BATCH_SIZE, WIDTH):
            if not isinstance(problem, DataProblem) or (name == WIDTH and not problem.model.hidden):
                lacks = "hidden layer" if name == WIDTH else "rows"
                raise ValueError(f"{name} can't vary on {problem.name}, which has no {lacks}")
            return name, problem.model.hidden[0] if name == WIDTH else problem.batch_size or size
        if name in ("lr", "learning_rate"):
            raise ValueError("the rate is tuned at every value; to fix the rates, use --lr (learning_rates)")
        known = {
            each: own.all_settings()[each]
            for own in reversed(list(optimizers.values()))
            for each in _settings(own)
        }
        name = checks.one_of("what varies", name, [BATCH_SIZE, WIDTH, *sorted(known)])
        return name, known[name]

    def size_at(self, value: Any) -> int:
        return int(value) if self.name == SIZE else self.main_size

    def problem_at(self, problem: Problem, value: Any) -> Problem:
        if self.name not in (BATCH_SIZE, WIDTH):
            return problem
        assert isinstance(problem, DataProblem)
        if self.name == BATCH_SIZE:
            return replace(problem, batch_size=value)
        return problem.with_model(
            problem.model.with_hidden((value,) * len(problem.model.hidden)), own_layers=True
        )

    def is_setting_of(self, optimizer: Optimizer) -> bool:
        return self.name not in (SIZE, BATCH_SIZE, WIDTH) and self.name in _settings(optimizer)

    def optimizer_at(self, optimizer: Optimizer, value: Any) -> Optimizer:
        """One that lacks the setting stays as it is, for reference."""
        return optimizer.with_settings(**{self.name: value}) if self.is_setting_of(optimizer) else optimizer
