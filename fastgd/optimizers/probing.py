"""Optimizers that read the loss, or take more gradients of the batch at other weights."""

import functools
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd._core.updates import AGAIN, MOVED, ROLES, STAYED, Rule
from fastgd.optimizers.base import Optimizer, Step, Values, stay

Probed = tuple[Any, Values, Any]


@dataclass(frozen=True)
class Probing(Optimizer):
    """The base class of optimizers that read the loss, or evaluate more gradients within a step.

    Subclass it with ``probe``, which is written like a rule, but gets the loss and all the parameters.

    While ``probe`` returns a true ``again``, it is called again with the loss and the gradient of the same
    batch at the x that it returned. Then any ``rule`` takes its step, with the last gradient. For example,
    this is Polyak's step size:

    >>> import numpy as np
    >>> import fastgd
    >>> class Polyak(fastgd.optimizers.Probing):
    ...     @staticmethod
    ...     def probe(x, g, loss, lr, state, constants):
    ...         return x - lr * loss / np.sum(g * g) * g, state, False
    >>> fastgd.minimize(lambda x: x**2, 8, Polyak(1), steps=3, grad=lambda x: 2 * x).x
    1.0
    """

    # The size of the probe's own state, as ``slots`` and ``scalars`` are for a rule.
    probe_slots: ClassVar[int] = 0
    probe_scalars: ClassVar[int] = 0

    rule = staticmethod(stay)

    def probe_constants(self, step: Array) -> Values:
        """As ``constants``, for the probe."""
        return ()

    @staticmethod
    @abstractmethod
    def probe(x: Any, g: Any, loss: Any, lr: Any, state: Values, constants: Values) -> Probed:
        """Return the next x, the next state, and whether to be called again."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if _only_probes(self) and (self.clip_norm or self.clip_value):
            raise ValueError(
                f"{type(self).__name__} compares the gradient with the loss, so it can't be clipped; "
                "leave out clip_norm and clip_value"
            )


def _only_probes(optimizer: Optimizer) -> bool:
    has_rule = any(optimizer.rule_for(role) is not stay for role in ROLES)
    return not (has_rule or optimizer.matrix_rule or optimizer.external)


@functools.lru_cache(128)  # Rules are compared by the identity of their functions.
def _as_rule(probe: Callable[..., Probed], may_stay: bool) -> Callable[..., Step]:
    """Wrap a probe as a rule with two more scalars: the loss as an input, and the answer as an output."""

    def step(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        *own, loss, _ = state
        result = probe(x, g, loss, lr, tuple(own), constants)
        if not (isinstance(result, tuple) and len(result) == 3):
            raise ValueError("an optimizer's probe must return (x, state, again)")
        next_x, next_state = checks.rule_result(result[:2], len(own))
        done = np.where(np.sum(next_x != x) > 0, MOVED, STAYED) if may_stay else MOVED
        return next_x, (*next_state, 0, np.where(result[2], AGAIN, done))

    # Verification tells built-in code from a user's by its module.
    step.__module__ = probe.__module__
    return step


def probe_rule(optimizer: Probing, columns: int, has_rates: bool) -> Rule:
    """The probe as a Rule. Its constants are the last of a step's ``columns``."""
    probe, count = optimizer.probe, len(optimizer.probe_constants(np.ones(1)))
    # The last gradient can't be reused if a rule moves x, or the loop takes a gradient at averaged weights.
    may_stay = _only_probes(optimizer) and not optimizer.average and optimizer.scored_slot is None
    step = _as_rule(probe, may_stay)
    slots, scalars = optimizer.probe_slots, optimizer.probe_scalars + 2
    return Rule(
        (step,) * len(ROLES), slots, scalars, count, has_rates=has_rates, first_column=columns - count
    )
