"""Load a sweep's optimizers, and give each a distinct name."""

from collections.abc import Mapping
from typing import Any

from fastgd.optimizers import OPTIMIZERS, Optimizer, entries
from fastgd.optimizers.external.from_optax import is_transformation
from fastgd.optimizers.lbfgs import LBFGS
from fastgd.optimizers.sam import SAM
from fastgd.sweeps.arguments import as_list, unused_name

# Three classics, and the three that rank best in the suite apart from SOAP, whose steps cost the most.
DEFAULT_OPTIMIZERS = ("sgd", "nesterov", "adam", "schedulefreeadamw", "cautiousadamw", "muon")
_BUILT_IN = {**OPTIMIZERS, "lbfgs": LBFGS, "sam": SAM}


def load_entries(optimizers: Any) -> Any:
    """The optimizers as a list or a dict, with entries such as "my.py:Mine" imported."""
    given = DEFAULT_OPTIMIZERS if optimizers is None else optimizers
    if isinstance(given, Mapping):
        return dict(zip(given, load_entries(given.values()), strict=True))
    return list(map(entries.load_entry, [given] if is_transformation(given) else as_list(given)))


def _instance(entry: Any) -> Optimizer:
    """The entry as an optimizer with a learning rate of 1, which the sweep replaces."""
    return entries.from_entry(entry, 1.0, "each of optimizers").with_lr(1.0)


def _name(optimizer: Optimizer) -> str:
    if isinstance(optimizer, SAM):
        rho = optimizer.settings().get("rho")
        return f"sam({_name(optimizer.base)}{'' if rho is None else f', rho={rho!r}'})"
    settings = [f"{name}={value!r}" for name, value in optimizer.settings().items()]
    if optimizer.lr != 1:
        settings.insert(0, type(optimizer.lr).__name__ if callable(optimizer.lr) else "per-parameter")
    name = optimizer.state_name().rpartition(".")[2].lower()
    if _BUILT_IN.get(name, type(optimizer)) is not type(optimizer):  # that name means the built-in rule
        name = f"{optimizer.external.library_name if optimizer.external else 'own'}-{name}"
    return f"{name}({', '.join(settings)})" if settings else name


def named_optimizers(optimizers: Any) -> tuple[dict[str, Optimizer], set[str]]:
    """The optimizers by name, and the set of names that were included only through "all".

    ``optimizers`` is a list or a dict of anything that ``entries.from_entry`` takes.
    """
    given = load_entries(optimizers)
    named, implied = {}, set()
    if isinstance(given, Mapping):
        named = {str(name): _instance(entry) for name, entry in given.items()}
    else:
        for entry in given:
            word = entry.lower() if isinstance(entry, str) else ""
            named_by_word: dict[str, Any] = {"all": OPTIMIZERS, "default": DEFAULT_OPTIMIZERS}
            for value in map(_instance, named_by_word.get(word, [entry])):
                name = unused_name(_name(value), named)
                named[name] = value
                if word == "all":
                    implied.add(name)
    if not named:
        raise ValueError("optimizers is empty")
    return named, implied
