"""The optimizers. Sweeps, the command line, estimators, tests and benchmarks find them in ``OPTIMIZERS``."""

from fastgd._core import checks
from fastgd.optimizers.adam import AdaBelief, Adam, Adamax, AdamW, AMSGrad, NAdam, RAdam
from fastgd.optimizers.adam_successors import ADOPT, Adan, AdEMAMix
from fastgd.optimizers.adaptive import Adadelta, Adagrad, RMSprop
from fastgd.optimizers.base import Optimizer
from fastgd.optimizers.layerwise import LAMB, CautiousAdamW
from fastgd.optimizers.momentum import SGD, EMAMomentum, Lion, Momentum, Nesterov
from fastgd.optimizers.muon import Muon
from fastgd.optimizers.probing import Probing as Probing
from fastgd.optimizers.self_tuning import Prodigy, ScheduleFreeAdamW
from fastgd.optimizers.soap import SOAP
from fastgd.optimizers.traits import compiles as compiles
from fastgd.optimizers.traits import fits_lanes as fits_lanes
from fastgd.optimizers.traits import is_elementwise as is_elementwise
from fastgd.optimizers.traits import why_not_compiled as why_not_compiled

OPTIMIZERS: dict[str, type[Optimizer]] = {
    "sgd": SGD,
    "momentum": Momentum,
    "nesterov": Nesterov,
    "emamomentum": EMAMomentum,
    "adagrad": Adagrad,
    "rmsprop": RMSprop,
    "adam": Adam,
    "adamw": AdamW,
    "amsgrad": AMSGrad,
    "nadam": NAdam,
    "radam": RAdam,
    "adamax": Adamax,
    "adadelta": Adadelta,
    "adabelief": AdaBelief,
    "lion": Lion,
    "ademamix": AdEMAMix,
    "adan": Adan,
    "adopt": ADOPT,
    "schedulefreeadamw": ScheduleFreeAdamW,
    "prodigy": Prodigy,
    "lamb": LAMB,
    "cautiousadamw": CautiousAdamW,
    "muon": Muon,
    "soap": SOAP,
}


def by_name(name: str, argument: str = "optimizer") -> type[Optimizer]:
    """Look up an optimizer's class by name, ignoring case, ``_`` and ``-``."""
    plain = name.strip().lower().replace("_", "").replace("-", "")
    return OPTIMIZERS[checks.one_of(argument, plain if plain in OPTIMIZERS else name, OPTIMIZERS)]
