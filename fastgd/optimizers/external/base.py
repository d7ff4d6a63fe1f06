"""What the optimizers of PyTorch and optax share: a factory, its keyword arguments, and ranges to tune."""

import copy
import functools
import inspect
import sys
import traceback
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from fastgd._core import checks
from fastgd._core.layout import Layout, network_layout
from fastgd._core.records import Array
from fastgd.optimizers.adam import AdamW
from fastgd.optimizers.base import COMMON_SETTINGS, Optimizer, Ranges, stay
from fastgd.optimizers.momentum import Momentum
from fastgd.optimizers.schedules import peak_rate
from fastgd.reference.updates import Batch

_OBSERVED_RATE = 0.01
# A setting with one of these names is tuned over fastgd's range, if its default suggests the same meaning.
_USUAL_RANGES = {**AdamW.ranges, "momentum": Momentum.ranges["beta"]}


class Engine(Protocol):
    """Another library's optimizer, bound to one run's parameters and gradient."""

    is_schedule_free: bool  # it is evaluated at other weights than those that it trains

    def running(self) -> AbstractContextManager[Any]:
        """The context in which all steps must be taken."""

    def step(self, rate: float, batch: Batch) -> None: ...

    def fill_scored(self, out: Array) -> None:
        """Write the weights to evaluate into ``out``."""

    def state(self) -> Any: ...

    def load(self, state: Any) -> None: ...


class Observed(NamedTuple):
    """What a few trial steps on a quadratic reveal about an optimizer."""

    is_schedule_free: bool
    evaluations: int  # the fewest gradients in a step
    first_move: float  # the largest change of any weight in the first step, divided by the rate


def library(name: str, needed_by: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        package = name.partition(".")[0] if sys.modules.get(name.partition(".")[0]) is None else error.name
        raise ValueError(f"{needed_by} needs the package {package}, which is not installed") from None


def public_name(value: Any) -> str:
    """The shortest dotted name that leads to a class or a function, or else its own."""
    defined = getattr(value, "func", value)  # some of optax's are partial functions
    own, parts = getattr(defined, "__name__", "transformation"), str(defined.__module__).split(".")
    for module in (".".join(parts[: end + 1]) for end in range(len(parts))):
        found = vars(sys.modules[module]) if module in sys.modules and module != "__main__" else {}
        if names := [name for name, each in found.items() if each is value]:
            return f"{module}.{own if own in names else names[0]}"
    return own


class External(Optimizer):
    """An optimizer of another library. ``options`` are the keyword arguments that the user gave for it."""

    factory: Any
    options: dict[str, Any]
    declared: Ranges | None
    library_name: ClassVar[str]

    hints: ClassVar[Mapping[tuple[str, ...], str]]  # advice to add to an error that contains one of the words

    rule = staticmethod(stay)
    slots, scored_slot = 1, 0

    def __init__(self, factory: Any, lr: Any, ranges: Ranges | None, options: dict[str, Any]) -> None:
        ranges = getattr(factory, "ranges", None) if ranges is None else ranges
        vars(self).update(factory=factory, options={}, declared=ranges and dict(ranges))
        self._set(lr=lr, **options)
        if lr is None:
            raise ValueError(f"{self.name} has no default rate, so give lr")
        for name, ends in self.ranges.items():
            if np.shape(ends) != (2,) or not checks.real(name, ends[0]) < checks.real(name, ends[1]):
                raise ValueError(f"the range of {name} must be (low, high); got {ends!r}")

    def _set(self, **changes: Any) -> None:
        ours = {name: changes.pop(name) for name in ("lr", *COMMON_SETTINGS) if name in changes}
        vars(self).update(ours, options=self.options | changes)
        if isinstance(self.lr, list | tuple | np.ndarray):
            raise ValueError(f"{self.name} takes one rate, or a schedule, and not one for each parameter")
        if self.lr is not None:
            self.__post_init__()

    def with_settings(self, **changes: Any) -> Self:
        (changed := copy.copy(self))._set(**changes)
        return changed

    @functools.cached_property
    def name(self) -> str:
        return public_name(self.factory)

    @property
    def external(self) -> Self:
        return self

    @property
    def peak(self) -> float:
        """The rate that the factory is given. A schedule then scales it."""
        return peak_rate(self.lr) or 1.0

    @property
    @abstractmethod
    def defaults(self) -> dict[str, Any]:
        """The default values of the factory's settings."""

    @functools.cached_property
    def ranges(self) -> Ranges:  # type: ignore[override]
        if self.declared is not None:
            return self.declared
        least = {name: 1e-30 if name == "weight_decay" else 0.5 for name in _USUAL_RANGES}
        defaults = {name: value for name, value in self.defaults.items() if isinstance(value, float)}
        return {
            name: ends for name, ends in _USUAL_RANGES.items() if least[name] <= defaults.get(name, 0) < 1
        }

    @functools.cached_property
    def limits(self) -> Ranges:  # type: ignore[override]
        """The library validates its own settings. These limits only mark the decays, for a sweep's search."""
        names = (name for name, ends in self.ranges.items() if np.max(ends) < 1)
        decays = (name for name in names if name.startswith(("beta", "momentum")))
        ours = {name: Optimizer.limits[name] for name in COMMON_SETTINGS}
        return ours | dict.fromkeys(decays, Optimizer.limits["beta"])

    @functools.cached_property
    def observed(self) -> Observed:
        """Computed once in a sweep, since the copies that are tuned inherit the cached value."""
        return self.observe()

    def observe(self) -> Observed:
        layout, counts, moves = network_layout((3, 3, 3)), [], []
        x, g = np.cos(np.arange(layout.size)), np.empty(layout.size)

        def bowl() -> float:
            g[:] = x
            return float(x @ x) / 2

        engine = self.with_settings(lr=_OBSERVED_RATE).start(x, g, layout, 0)
        with engine.running():
            for batch in (Batch(bowl) for _ in range(3)):
                before = x.copy()
                batch.evaluate()
                engine.step(_OBSERVED_RATE, batch)
                counts.append(batch.evaluations)
                moves.append(abs(x - before).max() / _OBSERVED_RATE)
        return Observed(engine.is_schedule_free, min(counts), float(moves[0]))

    @property
    def evaluations_per_step(self) -> int:  # type: ignore[override]
        return self.observed.evaluations

    @property
    def wants_decay(self) -> bool:  # type: ignore[override]
        return getattr(self.factory, "wants_decay", not self.observed.is_schedule_free)

    def all_settings(self) -> dict[str, Any]:
        return self.defaults | super().all_settings() | self.options

    def settings(self) -> dict[str, Any]:
        return self.options | super().settings()

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that, with the factory, construct an equal optimizer."""
        is_own = self.declared is None or self.declared == getattr(self.factory, "ranges", None)
        return {"lr": self.lr} | self.settings() | ({} if is_own else {"ranges": self.declared})

    def state_name(self) -> str:
        return self.name

    def __repr__(self) -> str:
        arguments = (f"{name}={value!r}" for name, value in self.arguments().items())
        return f"{type(self).__name__}({self.name}, {', '.join(arguments)})"

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, External) and other.factory == self.factory
        return is_alike and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash((self.name, self.lr))

    @abstractmethod
    def start(self, x: Array, g: Array, layout: Layout | None, seed: int) -> Engine:
        """Bind the optimizer to a run. ``layout`` is the model's, or None for a plain vector."""

    @contextmanager
    def blamed(self, doing: str) -> Iterator[None]:
        """Turn an error in the other library's code into a ValueError that names the optimizer."""
        try:
            yield
        except Exception as error:
            raise self.failure(doing, error) from error

    def failure(self, doing: str, error: Exception) -> ValueError:
        cause = str(error).rstrip(".") or traceback.extract_tb(error.__traceback__)[-1].line or ""
        said, hints = f"{self.name} failed {doing}: {type(error).__name__}: {cause}", self.hints.items()
        hint = next((hint for words, hint in hints if any(word in cause.lower() for word in words)), None)
        if hint is None:
            return ValueError(said)
        failure = ValueError(f"{said}. {hint}")
        failure.add_note(hint)  # the CLI replaces the message by the failing line, but still shows notes
        return failure


@functools.lru_cache(64)
def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def accepts(parameters: Mapping[str, inspect.Parameter], keyword: str) -> bool:
    return keyword in parameters or any(each.kind == each.VAR_KEYWORD for each in parameters.values())


def keyword_defaults(factory: Callable[..., Any]) -> dict[str, Any]:
    parameters = parameters_of(factory).items()
    return {name: each.default for name, each in parameters if each.default is not each.empty}
