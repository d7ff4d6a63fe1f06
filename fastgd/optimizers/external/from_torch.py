"""A ``torch.optim.Optimizer`` class as one of our optimizers."""

import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fastgd._core import checks
from fastgd._core.layout import TENSOR_ROLES, Layout, network_layout
from fastgd._core.records import Array
from fastgd.optimizers.base import Ranges
from fastgd.optimizers.external.base import Engine, External, keyword_defaults, library
from fastgd.reference.updates import Batch

# For an error that has one of these words.
_HINTS = {
    ("create_graph", "grad_fn", "hessian"): "It needs second derivatives, which the kernels don't give",
    ("2d", "ndim", "matri"): 'If it takes only matrices, give it roles=["hidden"], and AdamW takes the rest',
    ("use_muon", "__contains__"): "If it needs parameter groups, give them by role, as in "
    'groups={"hidden": {"use_muon": True}, "rest": {"use_muon": False}}',
    ("sparse",): "The kernels' gradients are dense",
}
REST = "rest"


def is_torch_class(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and isinstance(value, type) and issubclass(value, torch.optim.Optimizer))


def _numbered(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With ``betas`` as ``beta1``, ``beta2`` and so on, which a sweep can tune one by one."""
    if not isinstance(betas := settings.get("betas"), tuple | list):
        return dict(settings)
    others = {name: value for name, value in settings.items() if name != "betas"}
    return {f"beta{number}": beta for number, beta in enumerate(betas, 1)} | others


class TorchOptimizer(External):
    """A PyTorch optimizer class, unchanged, with our gradients. Other keywords go to the class.

    lr: by default the class's own. A schedule scales every group's rate, as ``LambdaLR`` does.
    groups: the options of the parameter group for each role, such as ``{"bias": {"weight_decay": 0}}``.
        The tensors left over are the group "rest". ``lr_ratio`` gives a group a multiple of the rate.
    roles: the class takes only the tensors of these roles, and ``torch.optim.AdamW`` the others.
    ranges: the settings for a sweep to tune, with their (low, high). By default, those of its betas, its
        momentum and its weight decay that are switched on.

    The last three, ``rate_scale`` and ``wants_decay`` may also be attributes of the class. For example:

        fastgd.TorchOptimizer(torch.optim.AdamW, lr=0.01, betas=(0.9, 0.99))
    """

    groups: dict[str, dict[str, Any]]
    roles: tuple[str, ...]
    library_name = "torch"

    def __init__(
        self,
        factory: Any,
        lr: Any = None,
        *,
        groups: Mapping[str, Mapping[str, Any]] | None = None,
        roles: Sequence[str] | None = None,
        ranges: Ranges | None = None,
        **options: Any,
    ) -> None:
        torch = library("torch", "TorchOptimizer")
        if not callable(factory):
            raise ValueError(f"TorchOptimizer takes a class, such as torch.optim.AdamW; got {factory!r}")
        groups = getattr(factory, "groups", {}) if groups is None else groups
        if not isinstance(groups, Mapping) or not all(isinstance(each, Mapping) for each in groups.values()):
            raise ValueError(f'groups must be like {{"bias": {{"weight_decay": 0}}}}; got {groups!r}')
        # PyTorch's manual has its Muon take the hidden matrices, and AdamW the rest.
        usual = ["hidden"] if factory is getattr(torch.optim, "Muon", None) else getattr(factory, "roles", ())
        roles = usual if roles is None else [roles] if isinstance(roles, str) else roles
        vars(self).update(
            groups={
                checks.one_of("each of groups", role, (*TENSOR_ROLES, REST)): dict(groups[role])
                for role in groups
            },
            roles=tuple(checks.one_of("each of roles", role, TENSOR_ROLES) for role in roles),
        )
        lr = keyword_defaults(factory).get("lr") if lr is None else lr
        super().__init__(factory, lr, ranges, _numbered(options))

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return _numbered(
            {name: value for name, value in keyword_defaults(self.factory).items() if name != "lr"}
        )

    def keywords(self) -> dict[str, Any]:
        """The options as the class takes them."""
        options, betas = dict(self.options), list[Any]()
        if "beta1" in keyword_defaults(self.factory) or not any(f"beta{n}" in options for n in (1, 2, 3)):
            return options
        while (name := f"beta{len(betas) + 1}") in options or name in self.defaults:
            betas.append(options.pop(name, self.defaults.get(name)))
        return options | {"betas": tuple(betas)}

    def arguments(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in ("groups", "roles")}
        own = {name: each for name, each in given.items() if each and not hasattr(self.factory, name)}
        return super().arguments() | own

    @property
    def has_modes(self) -> bool:
        """Whether it keeps other weights for scoring, as schedule-free optimizers do."""
        return all(callable(getattr(self.factory, name, None)) for name in ("train", "eval"))

    @property
    def slots(self) -> int:  # type: ignore[override]
        return int(self.has_modes)

    @property
    def scored_slot(self) -> int | None:  # type: ignore[override]
        return 0 if self.has_modes else None

    @property
    def wants_decay(self) -> bool:  # type: ignore[override]
        return getattr(self.factory, "wants_decay", not self.has_modes)

    @property
    def rate_scale(self) -> float:  # type: ignore[override]
        return getattr(self.factory, "rate_scale", 1.0)

    @cached_property
    def evaluations_per_step(self) -> int:  # type: ignore[override]
        """Counted over a few steps down a bowl."""
        layout = network_layout((3, 3, 3))
        x, g, counts = np.cos(np.arange(layout.size)), np.empty(layout.size), []

        def bowl() -> float:
            g[:] = x
            return float(x @ x) / 2

        engine = self.with_settings(lr=0.01).start(x, g, layout, 0)
        with engine.running():
            for batch in (Batch(bowl) for _ in range(3)):
                batch.evaluate()
                engine.step(0.01, batch)
                counts.append(batch.evaluations)
        return min(counts)

    def start(self, x: Array, g: Array, layout: Layout | None, seed: int) -> Engine:
        return library(f"{__package__}.torch_engine", self.name).TorchEngine(self, x, g, layout, seed)

    def failure(self, doing: str, error: Exception) -> ValueError:
        said = super().failure(doing, error)
        hints = [hint for words, hint in _HINTS.items() if any(word in str(error).lower() for word in words)]
        return ValueError(f"{str(said).rstrip('.')}. {hints[0]}") if hints else said
