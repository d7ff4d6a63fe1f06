"""The base class of optimizers, which have a learning rate, some settings and an update rule."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, MISSING, dataclass, fields, replace
from inspect import isdatadescriptor
from typing import Any, ClassVar, Literal, Self

import numpy as np

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.optimizers.schedules import Schedule

Values = tuple[Any, ...]
Step = tuple[Any, Values]
Ranges = Mapping[str, tuple[float, float]]

_DECAY, _NOT_NEGATIVE, _POSITIVE = (0.0, 1.0), (0.0, math.inf), (1e-30, math.inf)
COMMON_SETTINGS = ("clip_norm", "clip_value", "average")  # every optimizer has them, and each may be None


@dataclass(frozen=True)
class Optimizer(ABC):
    """The base class of optimizers. To write one, subclass it with ``rule``, ``slots`` and ``constants``.

    An optimizer is immutable. ``lr`` is a number, one number per parameter, or a schedule. Before the rule
    sees a gradient, the gradient is scaled down to a norm of at most ``clip_norm``, and then each entry is
    clipped to ``±clip_value``. ``average`` does not change the steps, but the weights that are evaluated and
    returned are then a moving average a, as in PyTorch's ``AveragedModel``. After step 1, a is x. After that,

        a = average·a + (1 − average)·x

    >>> import numpy as np
    >>> import fastgd
    >>> class Sign(fastgd.Optimizer):
    ...     @staticmethod
    ...     def rule(x, g, lr, state, constants):
    ...         return x - lr * np.sign(g), ()
    >>> fastgd.minimize(lambda x: (x - 3) ** 2, 0, Sign(0.5), steps=4).x
    2.0
    """

    lr: Any
    _: KW_ONLY
    clip_norm: float | None = None
    clip_value: float | None = None
    average: float | None = None

    # The rule's state, in this order. It all starts at zero.
    slots: ClassVar[int] = 0  # values for each parameter
    scalars: ClassVar[int] = 0  # values shared by all the parameters that the rule is given
    squares: ClassVar[tuple[Literal["inputs", "outputs"], ...]] = ()  # square matrices, for matrix_rule

    per_layer: ClassVar[bool] = False  # the rule gets each of a model's tensors on its own
    scored_slot: ClassVar[int | None] = None  # the slot with the weights to evaluate and return, if not x
    rate_scalar: ClassVar[int | None] = None  # the scalar that holds a self-tuned learning rate
    matrix_rule: ClassVar[Callable[..., Step] | None] = None  # replaces the rule for weight matrices
    matrices: ClassVar[Literal["hidden", "all"]] = "hidden"  # "all" adds the embeddings and the output layer
    probe: ClassVar[Callable[..., tuple] | None] = None  # can ask for more gradients: see ``Probing``
    external: ClassVar[Any] = None  # a PyTorch or optax optimizer that takes the steps

    # The valid range of each setting with one of these names. It includes the lower end, but not the upper.
    limits: ClassVar[Ranges] = {
        **dict.fromkeys(("beta", "beta1", "beta2", "beta3", "alpha", "rho", "average"), _DECAY),
        **dict.fromkeys(("weight_decay", "momentum_decay"), _NOT_NEGATIVE),
        **dict.fromkeys(("eps", "clip_norm", "clip_value"), _POSITIVE),
    }

    # For sweeps.
    ranges: ClassVar[Ranges] = {}  # the settings worth tuning, each with its (low, high)
    rate_scale: ClassVar[float] = 1.0  # multiplies the usual grid of rates
    wants_decay: ClassVar[bool] = True  # whether a decaying schedule is worth trying
    evaluations_per_step: ClassVar[int] = 1  # the fewest gradients that a step takes

    def constants(self, step: Array) -> Values:
        """The rule's constants, other than the rate. ``step`` is an array of step numbers, from 1."""
        return ()

    def matrix_constants(self, step: Array) -> Values:
        """As ``constants``, for ``matrix_rule``."""
        return ()

    @staticmethod
    @abstractmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        """Return the next parameters and the next state, using NumPy arithmetic."""

    def rule_for(self, role: str) -> Callable[..., Step]:
        """The rule for a tensor with this role: "embedding", "hidden", "output", "gain" or "bias".

        The role "vector" is the x of a function, or all of a model's parameters unless ``per_layer`` is set.
        The rules of all roles share their constants and the layout of their state.
        """
        return self.rule

    def _check_defaults(self) -> None:
        """Refuse a default that is overridden without ``@dataclass``, which ``__init__`` would ignore."""
        for field in fields(self):
            stated: Any = getattr(type(self), field.name, field.default)
            if stated is field.default or field.default is MISSING or isdatadescriptor(stated):
                continue
            if getattr(self, field.name) is field.default and not np.array_equal(stated, field.default):
                raise ValueError(
                    f"{type(self).__name__} sets {field.name} = {stated!r}, but its default would stay "
                    f"{field.default!r}. Put @dataclass(frozen=True) on the class, and annotate the setting: "
                    f"`{field.name}: {type(stated).__name__} = {stated!r}`"
                )

    def __post_init__(self) -> None:
        self._check_defaults()
        if not callable(self.lr):
            if isinstance(self.lr, str) or not hasattr(self.lr, "__len__") or np.ndim(self.lr) == 0:
                lr: Any = checks.real("lr", self.lr, least=0)
            else:
                lr = tuple(checks.real("lr", rate, least=0) for rate in checks.vector("lr", self.lr).tolist())
            object.__setattr__(self, "lr", lr)
        for name, value in list(vars(self).items()):
            if name in self.limits and not (value is None and name in COMMON_SETTINGS):
                object.__setattr__(self, name, checks.real(name, value, *self.limits[name]))
        if self.scored_slot is not None and self.scored_slot not in range(self.slots):
            raise ValueError(
                f"scored_slot must be at least 0 and below slots, which is {self.slots}; "
                f"got {self.scored_slot!r}"
            )

    def at(self, point: Mapping[str, float]) -> Self:
        """A copy with new settings. ``point`` gives each one's position in its range, from 0 to 1.

        A decay such as ``beta`` is interpolated in log(1 − β), any other positive range in its logarithm,
        and the rest linearly. Values are rounded to three digits, or to integers if the range is of integers.

        >>> import fastgd
        >>> fastgd.Momentum(0.1).at({"beta": 0.5}).beta
        0.9613
        """
        return self.with_settings(**{name: setting_at(self, name, share) for name, share in point.items()})

    def with_settings(self, **changes: Any) -> Self:
        """A copy with these settings, which may include ``lr``."""
        return replace(self, **changes)

    def with_lr(self, lr: float) -> Self:
        """A copy with another learning rate. A schedule or per-parameter rates are scaled to peak at it."""
        if isinstance(self.lr, Schedule):
            return self.with_settings(lr=self.lr.with_lr(lr))
        if callable(self.lr):
            raise ValueError("a function as lr has no rate to vary; subclass fastgd.Schedule")
        if isinstance(self.lr, tuple):
            lr = checks.real("lr", lr, least=0)
            return self.with_settings(lr=[lr * rate / (max(self.lr) or 1) for rate in self.lr])
        return self.with_settings(lr=lr)

    def all_settings(self) -> dict[str, Any]:
        """Every setting other than ``lr``."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "lr"}

    def state_name(self) -> str:
        """A run can resume the state of an earlier optimizer only if their state names are equal."""
        return type(self).__qualname__

    def settings(self) -> dict[str, Any]:
        """The settings other than ``lr`` that differ from their defaults."""
        own = ((field.name, field.default) for field in fields(self) if field.name != "lr")
        return {
            name: getattr(self, name)
            for name, default in own
            if default is MISSING or getattr(self, name) != default
        }


def stay(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
    """A rule that changes nothing, for an optimizer whose probe or library takes the steps."""
    return x, state


def is_decay(optimizer: Optimizer, name: str) -> bool:
    """Whether a setting is the decay of a moving average, as ``beta`` is."""
    return optimizer.limits.get(name) == _DECAY


def setting_at(optimizer: Optimizer, name: str, share: float) -> float:
    """The value of one setting at this position in its range, as in ``Optimizer.at``."""
    if name not in optimizer.ranges:
        checks.one_of(f"a setting to tune in {type(optimizer).__name__}", name, optimizer.ranges)
    if not 0 <= share <= 1:
        raise ValueError(f"the point's {name} must be from 0 to 1; got {share!r}")
    low, high = optimizer.ranges[name]
    if is_decay(optimizer, name):
        return round(1 - float(f"{(1 - low) * ((1 - high) / (1 - low)) ** share:.3g}"), 12)
    value = low * (high / low) ** share if low > 0 else low + (high - low) * share
    whole = type(low) is type(high) is type(optimizer.all_settings().get(name)) is int
    return round(value) if whole else float(f"{value:.3g}")


def bias_correction(beta: float, step: Array) -> Array:
    """``1 - beta ** step``."""
    return -np.expm1(step * math.log(beta or 1e-300))
