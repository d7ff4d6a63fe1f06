"""Fast gradient descent on the CPU, and honest comparisons of optimizers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastgd import optimizers
from fastgd._core.status import DivergenceWarning, Status
from fastgd.descent import minimize, multistart
from fastgd.models.networks import Linear, Network
from fastgd.models.results import DescentResult, MultistartResult, TrainResult
from fastgd.models.transformer import Transformer
from fastgd.optimizers.adam import AdaBelief, Adam, Adamax, AdamW, AMSGrad, NAdam, RAdam
from fastgd.optimizers.adam_successors import ADOPT, Adan, AdEMAMix
from fastgd.optimizers.adaptive import Adadelta, Adagrad, RMSprop
from fastgd.optimizers.base import Optimizer
from fastgd.optimizers.external.from_optax import OptaxOptimizer
from fastgd.optimizers.external.from_torch import TorchOptimizer
from fastgd.optimizers.layerwise import LAMB, CautiousAdamW
from fastgd.optimizers.lbfgs import LBFGS
from fastgd.optimizers.momentum import SGD, EMAMomentum, Lion, Momentum, Nesterov
from fastgd.optimizers.muon import Muon
from fastgd.optimizers.sam import SAM
from fastgd.optimizers.schedules import CosineDecay, ExponentialDecay, Schedule, StepDecay, Warmup
from fastgd.optimizers.self_tuning import Prodigy, ScheduleFreeAdamW
from fastgd.optimizers.soap import SOAP
from fastgd.training.difference import difference as _difference
from fastgd.training.run import Epoch
from fastgd.training.train import train
from fastgd.training.train_many import train_many

if TYPE_CHECKING:
    from fastgd import kernels, plot, reference, speed
    from fastgd.api.problems import problem
    from fastgd.api.suites import suite
    from fastgd.api.sweeps import load_sweep, sweep
    from fastgd.estimators import MLPClassifier, MLPRegressor
    from fastgd.tabular.model import load

__version__ = "0.4.0"
__all__ = [
    "ADOPT", "LAMB", "LBFGS", "SAM", "SGD", "SOAP", "AMSGrad", "AdEMAMix", "AdaBelief", "Adadelta", "Adagrad",
    "Adam", "AdamW", "Adamax", "Adan", "CautiousAdamW", "CosineDecay", "DescentResult", "DivergenceWarning",
    "EMAMomentum", "Epoch", "ExponentialDecay", "Linear", "Lion", "MLPClassifier", "MLPRegressor", "Momentum",
    "MultistartResult", "Muon", "NAdam", "Nesterov", "Network", "OptaxOptimizer", "Optimizer", "Prodigy",
    "RAdam", "RMSprop", "Schedule", "ScheduleFreeAdamW", "Status", "StepDecay", "TorchOptimizer",
    "TrainResult", "Transformer", "Warmup", "kernels", "load", "load_sweep", "minimize", "multistart", "plot",
    "problem", "reference", "speed", "suite", "sweep", "train", "train_many",
]  # fmt: skip

# A pickle names a class by its module, so public classes claim this module, whose name will not change.
for _name in __all__:
    if isinstance(globals().get(_name), type):
        globals()[_name].__module__ = __name__

# `difference` runs optimizers, so it is defined in the training layer and only exposed here.
optimizers.difference = _difference  # type: ignore[attr-defined]

# These need Numba, matplotlib, pandas or scikit-learn, so they load on first use.
_SUBMODULES = ("kernels", "plot", "reference", "speed")
_HOMES = {
    "MLPClassifier": "estimators",
    "MLPRegressor": "estimators",
    "load": "tabular.model",
    "problem": "api.problems",
    "load_sweep": "api.sweeps",
    "suite": "api.suites",
    "sweep": "api.sweeps",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"fastgd.{name}")
    if name in _HOMES:
        return getattr(import_module(f"fastgd.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'fastgd' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
