"""The adapter for optax transformations."""

import functools
import inspect
import math
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from types import FunctionType
from typing import Any, ClassVar

import numpy as np

from fastgd._core.layout import Layout
from fastgd._core.records import Array
from fastgd.optimizers.base import Ranges
from fastgd.optimizers.external.base import (
    Engine,
    External,
    accepts,
    keyword_defaults,
    library,
    parameters_of,
)
from fastgd.reference.updates import Batch

_OUR_NAMES = {"b1": "beta1", "b2": "beta2", "b3": "beta3"}


def _ours(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {_OUR_NAMES.get(name, name): value for name, value in settings.items()}


def is_transformation(value: Any) -> bool:
    optax = sys.modules.get("optax")
    return bool(optax and isinstance(value, optax.GradientTransformation | optax.MultiSteps))


def makes_transformation(value: Any) -> bool:
    return isinstance(value, FunctionType | functools.partial) and "learning_rate" in parameters_of(value)


class OptaxOptimizer(External):
    """Use an optax transformation, unchanged, with fastgd's gradients. It gets a model's tensors by name.

    factory: a function of ``learning_rate`` that makes a transformation, and is passed the other keywords.
        It may also be a transformation that is already built, whose updates are then multiplied by ``lr``.
    ranges: the settings for a sweep to tune, each with its (low, high). The default is the betas, the
        momentum and the weight decay, where they are switched on. ``b1`` is called ``beta1``, and so on.

    For example:

        fastgd.OptaxOptimizer(optax.adamw, lr=0.01, b2=0.99)
    """

    library_name = "optax"
    hints: ClassVar = {("value_fn",): "It needs a loss that JAX can trace; for L-BFGS, use fastgd.LBFGS"}

    def __init__(self, factory: Any, lr: Any = None, *, ranges: Ranges | None = None, **options: Any) -> None:
        library("optax", "OptaxOptimizer")
        if not (is_transformation(factory) or callable(factory)):
            raise ValueError(f"OptaxOptimizer takes a function, such as optax.adamw; got {factory!r}")
        if lr is None:
            lr = 1.0 if is_transformation(factory) else keyword_defaults(factory).get("learning_rate")
        super().__init__(factory, lr, ranges and _ours(ranges), _ours(options))
        if is_transformation(factory) and (self.options or self.ranges):
            raise ValueError(
                "an already built transformation takes no settings; pass the function that makes it"
            )

    @cached_property
    def defaults(self) -> dict[str, Any]:
        found = {} if is_transformation(self.factory) else keyword_defaults(self.factory)
        return {name: value for name, value in _ours(found).items() if name != "learning_rate"}

    def keywords(self, names: Iterable[str]) -> dict[str, Any]:
        """These options, under the names that the factory uses."""
        takes = {} if is_transformation(self.factory) else parameters_of(self.factory)
        theirs = {ours: name for name, ours in _OUR_NAMES.items() if ours not in takes}
        return {theirs.get(name, name): self.options[name] for name in names}

    @property
    def rate_scale(self) -> float:  # type: ignore[override]
        """A built transformation has its own rate, which is estimated from the size of its first step."""
        size = self.observed.first_move if is_transformation(self.factory) else 1
        return 10.0 ** -round(math.log10(size)) if 0 < size < math.inf else 1.0

    def start(self, x: Array, g: Array, layout: Layout | None, seed: int) -> Engine:
        return _OptaxEngine(self, x, g, layout)


def _tree(flat: Any, layout: Layout | None) -> Any:
    return layout.views(flat) if layout else flat


def _flat(tree: Any, layout: Layout | None) -> Any:
    join = library("jax.numpy", "OptaxOptimizer").concatenate
    return join([tree[each.name].ravel() for each in layout.tensors]) if layout else tree


def _compiled_step(
    factory: Any, fixed: tuple[tuple[str, Any], ...], layout: Layout | None
) -> Callable[..., Any]:
    """JIT-compile a step. The rate and the tuned settings are arguments, so a sweep compiles it only once."""

    def step(x: Any, g: Any, state: Any, loss: Any, rate: Any, tuned: dict[str, Any]) -> tuple[Any, Any]:
        is_built = is_transformation(factory)
        made = factory if is_built else factory(learning_rate=rate, **dict(fixed), **tuned)
        extra = {"value": loss} if accepts(inspect.signature(made.update).parameters, "value") else {}
        moves, state = made.update(_tree(g, layout), state, _tree(x, layout), **extra)
        return (x + _flat(moves, layout) * (rate if is_built else 1)).astype(x.dtype), state

    return library("jax", "OptaxOptimizer").jit(step)


_shared_step = functools.lru_cache(32)(_compiled_step)


class _OptaxEngine:
    def __init__(self, value: OptaxOptimizer, x: Array, g: Array, layout: Layout | None) -> None:
        self.value, self._x, self._g, self._layout = value, x, g, layout
        self._jax, self._optax = library("jax", value.name), library("optax", value.name)
        factory, options = value.factory, value.options
        tuned = [name for name in value.ranges if type(options.get(name)) is float]
        self._tuned = value.keywords(tuned)
        fixed = tuple(value.keywords(sorted(options.keys() - tuned)).items())
        is_hashable = not any(isinstance(each, dict | list | np.ndarray) for _, each in fixed)
        self._step = (_shared_step if is_hashable else _compiled_step)(factory, fixed, layout)
        with self.running(), value.blamed("to start"):
            made = (
                factory
                if is_transformation(factory)
                else factory(learning_rate=value.peak, **dict(fixed), **self._tuned)
            )
            self._state = made.init(_tree(self._jax.numpy.array(x), layout))
            if len(found := self._schedule_free_states()) > 1:
                raise ValueError("it has several schedule-free parts, so the weights to score are unclear")
        self.is_schedule_free = bool(found)

    def _schedule_free_states(self) -> list[Any]:
        def is_one(state: Any) -> bool:
            return isinstance(state, self._optax.contrib.ScheduleFreeState)

        return list(filter(is_one, self._jax.tree.leaves(self._state, is_one)))

    def running(self) -> AbstractContextManager[Any]:
        return self._jax.enable_x64(self._x.dtype == np.float64)

    def step(self, rate: float, batch: Batch) -> None:
        try:
            # Copies, since JAX may keep an argument's memory in the state that it returns.
            x, self._state = self._step(
                self._x.copy(), self._g.copy(), self._state, batch.loss, rate, self._tuned
            )
        except Exception as error:
            raise self.value.failure("in a step", error) from error
        self._x[:] = x

    def fill_scored(self, out: Array) -> None:
        out[:] = self._x
        for state in self._schedule_free_states() if self.is_schedule_free else ():
            with self.value.blamed("to give its weights"):
                weights = self._optax.contrib.schedule_free_eval_params(state, _tree(self._x, self._layout))
            out[:] = _flat(weights, self._layout)

    def state(self) -> Any:
        return self._state

    def load(self, state: Any) -> None:
        self._state = state
