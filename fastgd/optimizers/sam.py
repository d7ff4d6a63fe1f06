"""Sharpness-aware minimisation, around any other optimizer."""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np

from fastgd._core import checks
from fastgd._core.arithmetic import normalised
from fastgd._core.records import Array
from fastgd.optimizers.base import Optimizer, Ranges, Values
from fastgd.optimizers.probing import Probed, Probing


def _of_base(name: str) -> Any:
    return property(attrgetter(f"base.{name}"))


@dataclass(frozen=True)
class SAM(Probing):
    """Sharpness-aware minimisation (Foret et al., 2021). ``base`` steps from x, using the gradient at

        x + ρ·g / ‖g‖

    on the same batch, so a step takes two gradients. The rate and all other settings come from ``base``.

    >>> import fastgd
    >>> fastgd.minimize("bowl", [1, 1], fastgd.SAM(fastgd.Adam(0.1), rho=0.05), steps=20).evaluations
    40
    """

    base: Optimizer
    rho: float = 0.05

    # As class variables, these are no longer fields.
    lr: ClassVar[Any] = _of_base("lr")  # type: ignore[misc]
    clip_norm: ClassVar[Any] = _of_base("clip_norm")  # type: ignore[misc]
    clip_value: ClassVar[Any] = _of_base("clip_value")  # type: ignore[misc]
    average: ClassVar[Any] = _of_base("average")  # type: ignore[misc]
    slots, scalars, squares = map(_of_base, ("slots", "scalars", "squares"))
    rule, rule_for, constants = map(_of_base, ("rule", "rule_for", "constants"))
    matrix_rule, matrix_constants, matrices = map(_of_base, ("matrix_rule", "matrix_constants", "matrices"))
    per_layer, scored_slot, rate_scalar = map(_of_base, ("per_layer", "scored_slot", "rate_scalar"))
    rate_scale, wants_decay, external = map(_of_base, ("rate_scale", "wants_decay", "external"))
    d0, warmup_steps = map(_of_base, ("d0", "warmup_steps"))

    probe_slots = probe_scalars = 1

    def __post_init__(self) -> None:
        if not isinstance(self.base, Optimizer):
            raise ValueError(
                "SAM takes an optimizer instance, such as fastgd.Adam(0.01) or a fastgd.TorchOptimizer; "
                f"got {self.base!r}"
            )
        if self.base.probe:
            raise ValueError(f"SAM can't wrap {type(self.base).__name__}, which takes gradients of its own")
        object.__setattr__(self, "rho", checks.real("rho", self.rho, least=0))

    @property
    def evaluations_per_step(self) -> int:  # type: ignore[override]
        return 1 + self.base.evaluations_per_step

    @property
    def ranges(self) -> Ranges:  # type: ignore[override]
        return {**self.base.ranges, "rho": (0.01, 0.5)}

    @property
    def limits(self) -> Ranges:  # type: ignore[override]
        return {name: limits for name, limits in self.base.limits.items() if name != "rho"}

    def with_settings(self, **changes: Any) -> Self:
        rho = changes.pop("rho", self.rho)
        return replace(self, base=self.base.with_settings(**changes), rho=rho)

    def all_settings(self) -> dict[str, Any]:
        return self.base.all_settings() | {"rho": self.rho}

    def settings(self) -> dict[str, Any]:
        of_base = {name: value for name, value in self.base.settings().items() if name != "rho"}
        return of_base if self.rho == SAM.rho else of_base | {"rho": self.rho}

    def state_name(self) -> str:
        return f"SAM({self.base.state_name()})"

    def probe_constants(self, step: Array) -> Values:
        return (self.rho,)

    @staticmethod
    def probe(x: Any, g: Any, loss: Any, lr: Any, state: Values, constants: Values) -> Probed:
        (origin, has_climbed), (rho,) = state, constants
        climbs = has_climbed == 0
        return np.where(climbs, x + rho * normalised(g)[0], origin), (x, climbs), climbs
