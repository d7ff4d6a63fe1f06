"""A PyTorch optimizer, bound to one run."""

import copy
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

import numpy as np

from fastgd._core.draws import Draws, GlobalGenerator
from fastgd._core.layout import Layout
from fastgd._core.records import Array
from fastgd.optimizers.external.base import accepts, library, parameters_of
from fastgd.optimizers.external.torch_tensors import Tensors
from fastgd.reference.updates import Batch

REST = "rest"  # the group of the tensors whose role has no group of its own


def _closure_kind(optimizer: Any) -> str | None:
    """How to pass ``step`` a closure, if at all. PyTorch's own optimizers get one only if they require it."""
    is_pytorchs = optimizer.step.__module__.startswith("torch.optim.")
    for each in list(parameters_of(type(optimizer).step).values())[1:2]:
        if each.default is each.empty or not is_pytorchs:
            return "keyword" if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else "position"
    return None


def _unprofiled_step(torch: Any, optimizer: Any) -> Callable[..., Any]:
    """Bypass the profiler's wrapper around ``step``, which on a small model takes as long as SGD itself.

    The wrapper also calls any hooks, so it is bypassed only while there are none.
    """
    step, wrapper = optimizer.step, torch.optim.Optimizer.profile_hook_step(print)
    if getattr(step, "__code__", None) is not wrapper.__code__:
        return step
    inner = MethodType(step.__wrapped__, step.__self__)
    owners = optimizer, sys.modules[torch.optim.Optimizer.__module__]
    hooks = [each for owner in owners for name, each in vars(owner).items() if name.endswith("_hooks")]
    return lambda *args, **named: (step if any(hooks) else inner)(*args, **named)


class TorchEngine:
    def __init__(self, value: Any, x: Array, g: Array, layout: Layout | None, seed: int) -> None:
        """``value`` is a ``TorchOptimizer``."""
        self._torch = torch = library("torch", value.name)
        self.value, self._x, self._g, self._tensors = value, x, g, Tensors(torch, x, layout)
        self._params, self._evaluated_at = self._tensors.params, self._tensors.snapshot()
        generator = GlobalGenerator(
            torch.default_generator.manual_seed, torch.get_rng_state, torch.set_rng_state
        )
        self._draws = Draws(seed, [generator])
        roles = [each.role for each in layout.tensors] if layout else ["vector"]
        with self.running(), value.blamed("to start"):
            self._optimizers = list(self._made(roles))
            first = self._optimizers[0]
            self.is_schedule_free = all(callable(getattr(first, mode, None)) for mode in ("train", "eval"))
            if self.is_schedule_free:
                first.train()
        self._peak, self._peaks = value.peak, [group.get("lr") for group in self._groups()]
        self._is_scheduled = callable(value.lr)
        self._steps = [
            (_unprofiled_step(torch, each), _closure_kind(each) if value.gets_closure else None)
            for each in self._optimizers
        ]

    def _groups(self) -> list[dict[str, Any]]:
        return [group for each in self._optimizers for group in each.param_groups]

    def _made(self, roles: list[str]) -> Iterator[Any]:
        value, groups, others = self.value, dict[str, list[Any]](), []
        for role, param in zip(roles, self._params, strict=True):
            if value.roles and role not in value.roles:
                others.append(param)
            else:
                groups.setdefault(role if role in value.groups else REST, []).append(param)
        given = [
            {"params": params, **value.keywords(value.groups.get(name, {}))}
            for name, params in groups.items()
        ]
        for group in given:
            group.setdefault("lr", group.pop("lr_ratio", 1) * value.peak)
        if given:
            has_rate = accepts(parameters_of(value.factory), "lr")
            rate = {"lr": value.peak} if has_rate else {}  # otherwise it reads the rates of its groups
            yield value.factory(
                groups[REST] if has_rate and not value.groups else given, **rate, **value.keywords()
            )
        if others:
            yield self._torch.optim.AdamW(others, lr=value.peak)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Use the run's own random state, and one thread, so that results don't depend on the core count."""
        with self._draws.in_use():
            threads = self._torch.get_num_threads()
            self._torch.set_num_threads(1)
            try:
                yield
            finally:
                self._torch.set_num_threads(threads)

    def _closure(self, batch: Batch) -> Callable[[], Any]:
        x, tensors = self._x, self._tensors
        is_first = True

        def closure() -> Any:
            nonlocal is_first
            has_moved = tensors.snapshot() != self._evaluated_at
            # An optimizer that needs no closure may decay the weights before its base class calls the
            # closure. That move must not trigger a new gradient.
            if has_moved := has_moved and (not is_first or self.value.needs_closure):
                self._evaluated_at = tensors.take_weights(x)
                batch.evaluate()
            # Most optimizers call the closure once, before they move, so the gradient is already there.
            if has_moved or not is_first or tensors.params[0].grad is None:
                tensors.give_gradients(self._g)
            is_first = False
            return self._torch.from_numpy(np.array(batch.loss, x.dtype))

        return closure

    def step(self, rate: float, batch: Batch) -> None:
        if self._is_scheduled:
            for group, peak in zip(self._groups(), self._peaks, strict=True):
                group["lr"] = peak and peak * rate / self._peak
        self._tensors.give_gradients(self._g)
        try:
            for step, closure in self._steps:
                if closure is None:
                    step()
                elif closure == "keyword":
                    step(closure=self._closure(batch))
                else:
                    step(self._closure(batch))
        except Exception as error:
            self._tensors.take_weights(self._x)
            numerical = (
                self._torch.linalg.LinAlgError,
                np.linalg.LinAlgError,
                OverflowError,
                FloatingPointError,
            )
            if not isinstance(error, numerical) and np.isfinite([self._x, self._g]).all():
                raise self.value.failure("in a step", error) from error
            self._x[:] = math.nan  # the run has diverged
        else:
            self._evaluated_at = self._tensors.take_weights(self._x)

    def fill_scored(self, out: Array) -> None:
        if not self.is_schedule_free:
            out[:] = self._x
            return
        # ``train()`` undoes ``eval()`` only up to rounding, so restore the weights from a copy.
        kept = [each.detach().clone() for each in self._params]
        with self.value.blamed("in eval() or train()"), self._torch.no_grad():
            self._optimizers[0].eval()
            self._tensors.take_weights(out)
            self._optimizers[0].train()
            for param, before in zip(self._params, kept, strict=True):
                param.copy_(before)

    def state(self) -> Any:
        return [each.state_dict() for each in self._optimizers], self._draws.states

    def load(self, state: Any) -> None:
        """Load a saved state, but keep this run's rate and options."""
        states, self._draws.states = copy.deepcopy(state)
        given = {
            "lr",
            *self.value.keywords(),
            *(name for each in self.value.groups.values() for name in self.value.keywords(each)),
        }
        options = [{name: group[name] for name in given & group.keys()} for group in self._groups()]
        with self.value.blamed("to load its state"):
            for optimizer, saved in zip(self._optimizers, states, strict=True):
                optimizer.load_state_dict(saved)
            for group, own in zip(self._groups(), options, strict=True):
                group.update(own)
