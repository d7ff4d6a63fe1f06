"""The quantity that a sweep varies: the dataset size, the batch size, the width or one hyperparameter."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

from fastgd._core import checks
from fastgd.optimizers import Optimizer
from fastgd.problems.base import Problem
from fastgd.problems.on_data import DataProblem
from fastgd.sweeps.arguments import as_list
from fastgd.sweeps.results import BATCH_SIZE, SIZE, WIDTH


def _checked_values(name: str, values: Any, whole: bool) -> list[Any]:
    check = checks.whole if whole else checks.real
    if not (ordered := sorted({check(f"each of {name}", value) for value in as_list(values)})):
        raise ValueError(f"{name} is empty")
    return ordered


def _hyperparameters(optimizer: Optimizer) -> list[str]:
    """The names of the optimizer's hyperparameters that are numbers, or None in place of a number."""
    named = optimizer.all_settings().items()
    return [name for name, value in named if value is None or type(value) in (int, float)]


def _nearest(values: Sequence[float], default: float | None) -> Any:
    """The value nearest to the default by ratio, or by difference if any of them is not positive."""
    if default is None or min(default, *values) <= 0:
        return min(values, key=lambda value: abs(value - (default or 0)))
    return min(values, key=lambda value: abs(math.log(value / default)))


class Axis(NamedTuple):
    name: str  # SIZE, BATCH_SIZE, WIDTH or the name of a hyperparameter
    values: list[Any]  # in ascending order
    main: Any  # the value that the verdict is about, which is the nearest to the default
    main_size: int

    @classmethod
    def of(cls, problem: Problem, optimizers: Mapping[str, Optimizer], sizes: Any, vary: Any) -> Self:
        """The arguments are as for ``fastgd.sweep``."""
        default_sizes = problem.sizes if vary is None else problem.main_size
        sizes = _checked_values("sizes", default_sizes if sizes is None else sizes, whole=True)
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
        name, default = cls._name_and_default(
            str(name).strip().lower().replace("-", "_"), problem, optimizers, size
        )
        values = _checked_values(name, values, whole=type(default) is int)
        return cls(name, values, _nearest(values, default), size)

    @staticmethod
    def _name_and_default(
        name: str, problem: Problem, optimizers: Mapping[str, Optimizer], size: int
    ) -> tuple[str, Any]:
        """The checked name, and the value that it has when it is not varied."""
        if name in (BATCH_SIZE, WIDTH):
            if not isinstance(problem, DataProblem) or (name == WIDTH and not problem.model.hidden):
                lacks = "hidden layer" if name == WIDTH else "rows"
                raise ValueError(f"{name} can't vary on {problem.name}, which has no {lacks}")
            return name, problem.model.hidden[0] if name == WIDTH else problem.batch_size or size
        if name in ("lr", "learning_rate"):
            raise ValueError("the learning rate is always tuned; to fix it, use --lr (learning_rates)")
        known = {
            each: own.all_settings()[each]
            for own in reversed(list(optimizers.values()))
            for each in _hyperparameters(own)
        }
        name = checks.one_of("the name to vary", name, [BATCH_SIZE, WIDTH, *sorted(known)])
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
        return self.name not in (SIZE, BATCH_SIZE, WIDTH) and self.name in _hyperparameters(optimizer)

    def optimizer_at(self, optimizer: Optimizer, value: Any) -> Optimizer:
        """An optimizer that lacks the hyperparameter is unchanged, and serves as a reference."""
        return optimizer.with_settings(**{self.name: value}) if self.is_setting_of(optimizer) else optimizer
