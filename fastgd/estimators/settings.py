"""The constructor arguments that both estimators share, and the network and optimizer that they describe."""

import math
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import numpy as np

from fastgd._core import checks
from fastgd.models.networks import Network
from fastgd.models.schema import Schema
from fastgd.optimizers import OPTIMIZERS, Optimizer, by_name
from fastgd.optimizers.momentum import Momentum, Nesterov

ACTIVATIONS = {"identity": "identity", "logistic": "sigmoid", "tanh": "tanh", "relu": "relu"}
# scikit-learn's name for each optimizer setting, and fastgd's.
_RENAMED = {"momentum": "beta", "beta_1": "beta1", "beta_2": "beta2", "epsilon": "eps"}


@dataclass(eq=False, repr=False)
class Settings:
    """As scikit-learn requires, arguments are stored as given and checked only by a fit."""

    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str | Optimizer = "adam"
    alpha: float = 0.0001
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 0.0001
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000


def check(settings: Settings) -> None:
    checks.one_of("activation", settings.activation, ACTIVATIONS)
    checks.one_of("learning_rate", settings.learning_rate, ("constant", "invscaling", "adaptive"))
    for name in ("alpha", "power_t", "tol"):
        checks.real(name, getattr(settings, name), least=0)
    for name in ("learning_rate_init", "epsilon"):
        checks.real(name, getattr(settings, name), least=1e-30)
    for name in ("beta_1", "beta_2", "validation_fraction"):
        checks.real(name, getattr(settings, name), least=0, below=1)
    if checks.real("momentum", settings.momentum, least=0) > 1:
        raise ValueError(f"momentum must be from 0 to 1; got {settings.momentum!r}")
    for name in ("max_iter", "max_fun"):
        checks.whole(name, getattr(settings, name))
    for name in ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping"):
        if not isinstance(value := getattr(settings, name), bool | np.bool_):
            raise ValueError(f"{name} must be True or False; got {value!r}")
    if not isinstance(settings.verbose, bool | np.bool_):
        checks.whole("verbose", settings.verbose, least=0)
    if settings.batch_size != "auto":
        checks.whole('batch_size, unless "auto",', settings.batch_size)
    if settings.n_iter_no_change != math.inf:
        checks.whole("n_iter_no_change", settings.n_iter_no_change)


def network(settings: Settings, loss: str) -> Network:
    sizes = settings.hidden_layer_sizes
    widths = [
        checks.whole("each of hidden_layer_sizes", n) for n in (sizes if np.iterable(sizes) else [sizes])
    ]
    return Network(tuple(widths), ACTIVATIONS[settings.activation], loss)


def batch_size(settings: Settings) -> Any:
    if settings.solver == "lbfgs":
        return None
    return 200 if settings.batch_size == "auto" else settings.batch_size


def loss_divisor(schema: Schema) -> int:
    """scikit-learn minimises the sum of the outputs' squared errors, but reports their mean."""
    return schema.outputs if schema.loss.name == "half_mse" else 1


def _changed(settings: Settings, *names: str) -> list[str]:
    return [name for name in names if getattr(settings, name) != getattr(Settings, name)]


def optimizer(settings: Settings) -> Optimizer:
    """The optimizer of any solver but L-BFGS."""
    solver, lr = settings.solver, settings.learning_rate_init
    changed = _changed(settings, *_RENAMED, "nesterovs_momentum")
    if isinstance(solver, Optimizer):
        if changed := changed + _changed(settings, "learning_rate_init", "learning_rate", "power_t"):
            raise ValueError(f"{changed[0]} has no effect when solver is a value; set it in {solver!r}")
        return solver
    try:
        kind = by_name(solver)
    except (ValueError, AttributeError):
        raise ValueError(
            f"solver must be one of lbfgs, {', '.join(OPTIMIZERS)}, or an instance such as "
            f"fastgd.Adam(0.01), a fastgd.TorchOptimizer or a fastgd.OptaxOptimizer; got {solver!r}"
        ) from None
    if kind is OPTIMIZERS["sgd"]:
        momentum = min(settings.momentum, math.nextafter(1, 0))  # scikit-learn allows 1
        return (Nesterov if settings.nesterovs_momentum else Momentum)(lr, momentum)
    if kind is OPTIMIZERS["prodigy"] and not _changed(settings, "learning_rate_init"):
        lr = 1.0  # it finds its own rate, which this multiplies
    own = {field.name for field in fields(kind)}
    foreign = [name for name in changed if _RENAMED.get(name) not in own]
    # Grid searches written for scikit-learn combine "adam" with the settings of "sgd", which it ignores.
    if kind is not OPTIMIZERS["adam"]:
        if foreign:
            raise ValueError(f"{foreign[0]} is not a setting of solver={solver!r}")
        if settings.learning_rate == "invscaling":
            raise ValueError(
                f'learning_rate="invscaling" needs solver="sgd", not {solver!r}; for a falling rate, '
                "pass an instance such as solver=fastgd.Adam(fastgd.CosineDecay(0.01, steps=1000))"
            )
    return kind(lr, **{_RENAMED[name]: getattr(settings, name) for name in changed if name not in foreign})
