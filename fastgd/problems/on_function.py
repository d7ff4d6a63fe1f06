"""Problems that are a function to minimise. A seed picks the start."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastgd._core import checks
from fastgd._core.metrics import FUNCTION_VALUE
from fastgd._core.records import LOSS, METRICS, NO_LIMIT, VAL_LOSS, Array
from fastgd._core.status import Status
from fastgd.descent import minimize_within, multistart
from fastgd.models.results import DescentResult
from fastgd.optimizers import Optimizer
from fastgd.optimizers.traits import is_elementwise
from fastgd.problems.base import Problem, Workload
from fastgd.problems.source import source
from fastgd.problems.trials import Outcome, spaced_checks
from fastgd.training.budget import steps_at

_CURVE_STARTS, _GRID, _MOST_PATH_POINTS = 400, 120, 2000


def _thinned(path: Array) -> Array:
    """Evenly spaced points of a long path, with its first and its last."""
    return path[np.linspace(0, len(path) - 1, min(len(path), _MOST_PATH_POINTS + 1)).round().astype(int)]


@dataclass(frozen=True, eq=False, kw_only=True)
class FunctionProblem(Problem, Workload):
    f: Callable[..., Any]
    grad: Callable[..., Any] | None
    x0: Any  # a float or a vector
    spread: float  # starts are uniform within this of x0
    minimum: float | None = None
    backend: str = "numba"

    metric = FUNCTION_VALUE
    has_user_code = True

    def cost(self, steps: int) -> int:
        return np.size(self.x0) * steps

    @property
    def deterministic(self) -> bool:
        return self.spread == 0

    def start(self, seed: int) -> Any:
        return self.x0 + self.spread * np.random.default_rng(seed).uniform(-1, 1, np.shape(self.x0) or None)

    def check_size(self, size: int) -> None:
        if size != self.main_size:
            raise ValueError(f"sizes counts rows, and {self.name} is a function, which has none")

    def workload(self, size: int) -> Workload:
        return self

    def identity(self) -> Iterator[bytes]:
        yield repr((self.name, np.ravel(self.x0).tolist(), self.spread, self.backend)).encode()

    def snippet(self, workload: Any, optimizer: Optimizer, size: int, seed: int, steps: int) -> str:
        start = np.asarray(self.start(seed)).tolist()
        backend = ' backend="numpy",' if self.backend_for(optimizer) == "numpy" else ""
        return (
            f"import fastgd\n\nproblem = fastgd.problem({self.recipe})\n"
            f"result = fastgd.minimize(\n    problem.f, {start!r},\n"
            f"    {source(optimizer)}, steps={steps}, grad=problem.grad,{backend}\n)\n"
            "print(result.value)"
        )

    def take_steps(
        self, optimizer: Optimizer, seed: int, steps: int, backend: str | None = None, limit: int = NO_LIMIT
    ) -> DescentResult:
        start, backend = self.start(seed), backend or self.backend_for(optimizer)
        try:
            return minimize_within(limit, self.f, start, optimizer, steps, self.grad, None, backend)
        except ValueError as error:
            where = f"at {start}, which is within spread of x0" if self.spread else "at x0"
            raise ValueError(str(error).replace("at x0", where)) from None

    @staticmethod
    def run_many(
        runs: Sequence[tuple["FunctionProblem", Optimizer, int]], steps: int, in_detail: bool = False
    ) -> list[Outcome]:
        backend = runs[0][0].backend_for(runs[0][1])
        return [
            problem._outcome(optimizer, seed, steps, backend, in_detail) for problem, optimizer, seed in runs
        ]

    def _outcome(self, optimizer: Optimizer, seed: int, steps: int, backend: str, in_detail: bool) -> Outcome:
        began = time.perf_counter()
        result = self.run(optimizer, seed, steps, backend)
        seconds, status, value = time.perf_counter() - began, Status.COMPLETED.value, result.value
        if result.status == Status.DIVERGED:
            return Outcome(result.status.value, value, value, np.nan, seconds)
        if not in_detail:
            return Outcome(status, value, value, value, seconds)
        values = result.values[steps_at(spaced_checks(steps), result.steps, steps)]
        history = np.full((len(values), len(METRICS)), np.nan)
        history[:, LOSS] = history[:, VAL_LOSS] = values
        return Outcome(status, value, value, value, seconds, value, value, history)

    def _value(self, x: Any) -> float:
        try:
            with np.errstate(all="ignore"):
                return float(self.f(x))
        except (ValueError, ArithmeticError):  # outside the domain of f
            return np.nan

    def loss_range(self) -> tuple[float, float | None]:
        return float(np.nanmean([self._value(self.start(seed)) for seed in range(20)])), self.minimum

    def _region(self, paths: Sequence[Array]) -> tuple[Array, Array]:
        """The corners of the region to draw: around the starts, and the ends of paths that went downhill.

        A large rate can throw a path so far that the minima would be invisible, so excursions add little.
        """
        ends = [path[-1] for path in paths if self._value(path[-1]) <= self._value(path[0])]
        seen = np.array([self.x0 - self.spread, self.x0 + self.spread, *ends])
        low, high = seen.min(axis=0), seen.max(axis=0)
        if np.size(self.x0) == 2:  # a valley may curve out of the box between its two ends
            reach = np.max(high - low)
            seen = np.concatenate([seen, *paths]).clip(low - reach, high + reach)
            low, high = np.nanmin(seen, axis=0), np.nanmax(seen, axis=0)
        margin = 0.15 * (high - low) + 1e-3
        return low - margin, high + margin

    def plot_data(self, tuned: Mapping[str, Optimizer], seed: int, steps: int) -> dict[str, Array]:
        """Arrays for the pictures of a function of one or two variables.

        Both get ``path/NAME``, ``grid_x`` and ``f``. Two variables also get ``grid_y``, and the rows of ``f``
        run along y. One variable with scattered starts gets ``starts``, and the final f from each in
        ``ends/NAME``.
        """
        if np.size(self.x0) > 2:
            return {}
        paths = {name: self.run(optimizer, seed, steps).path for name, optimizer in tuned.items()}
        shown = {f"path/{name}": _thinned(path) for name, path in paths.items()}
        grid = np.linspace(*self._region(list(paths.values())), _GRID * (3 - np.size(self.x0)))
        if np.size(self.x0) == 2:
            f = [[self._value(np.array([x, y])) for x in grid[:, 0]] for y in grid[:, 1]]
            return shown | {"grid_x": grid[:, 0], "grid_y": grid[:, 1], "f": np.array(f)}
        shown = {name: path.ravel() for name, path in shown.items()}
        shown |= {"grid_x": grid.ravel(), "f": np.array([self._value(x) for x in grid])}
        if np.ndim(self.x0) == 0 and self.spread:
            starts = shown["starts"] = self.x0 + np.linspace(-self.spread, self.spread, _CURVE_STARTS)
            for name, optimizer in tuned.items():
                shown[f"ends/{name}"] = self._ends(starts, optimizer, steps)
        return shown

    def _ends(self, starts: Array, optimizer: Optimizer, steps: int) -> Array:
        backend = self.backend_for(optimizer)
        if not is_elementwise(optimizer):  # it may take its own gradients, which the budget counts
            return np.array([replace(self, x0=x, spread=0.0).run(optimizer, 0, steps).value for x in starts])
        return multistart(self.f, starts, optimizer, steps, self.grad, backend).value


def from_function(
    f: Callable[..., Any],
    x0: Any = None,
    grad: Callable[..., Any] | None = None,
    spread: float = 0.0,
    backend: str = "numba",
) -> FunctionProblem:
    if x0 is None:
        raise ValueError("a sweep of a function needs x0, the start; spread= scatters the starts around it")
    start = checks.finite("x0", checks.vector("x0", np.atleast_1d(x0)).astype(np.float64))
    x0, spread = start if np.ndim(x0) else float(start[0]), checks.real("spread", spread, least=0)
    name = getattr(f, "__name__", "f").replace("<lambda>", "f")
    gradient = (
        "" if grad is None else ", grad=" + getattr(grad, "__name__", "grad").replace("<lambda>", "grad")
    )
    return FunctionProblem(
        name=name,
        description=f"Minimise {name}, a function of {len(start)} variable{'s' if len(start) > 1 else ''}",
        recipe=f"{name}, x0={np.asarray(x0).tolist()!r}{gradient}",
        f=f,
        grad=grad,
        x0=x0,
        spread=spread,
        backend=backend,
        sizes=(len(start),),
        main_size=len(start),
        epochs=500,
    )
