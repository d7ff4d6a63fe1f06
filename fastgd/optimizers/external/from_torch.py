"""The adapter for ``torch.optim.Optimizer`` classes."""

import sys
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from fastgd._core import checks
from fastgd._core.layout import TENSOR_ROLES, Layout
from fastgd._core.records import Array
from fastgd.optimizers.base import Ranges
from fastgd.optimizers.external.base import Engine, External, keyword_defaults, library
from fastgd.optimizers.external.torch_engine import REST, TorchEngine

_HINTS = {
    ("create_graph", "grad_fn", "hessian"): "It needs second derivatives, which the kernels don't give",
    ("2d", "ndim", "matri"): 'If it takes only matrices, give it roles=["hidden"], and AdamW takes the rest',
    ("use_muon", "__contains__"): "If it needs parameter groups, give them by role, as in "
    'groups={"hidden": {"use_muon": True}, "rest": {"use_muon": False}}',
    ("sparse",): "The kernels' gradients are dense",
}


def is_torch_class(value: Any) -> bool:
    """Whether ``value`` is a PyTorch optimizer class, or a ``functools.partial`` of one."""
    torch, kind = sys.modules.get("torch"), value.func if isinstance(value, partial) else value
    return bool(torch and isinstance(kind, type) and issubclass(kind, torch.optim.Optimizer))


def _numbered(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Split ``betas`` into ``beta1``, ``beta2`` and so on, which a sweep can tune separately."""
    if not isinstance(betas := settings.get("betas"), tuple | list):
        return dict(settings)
    others = {name: value for name, value in settings.items() if name != "betas"}
    return {f"beta{number}": beta for number, beta in enumerate(betas, 1)} | others


class TorchOptimizer(External):
    """Use a PyTorch optimizer class, unchanged, with fastgd's gradients. Other keywords go to the class.

    lr: by default the class's own. A schedule scales every group's rate, as ``LambdaLR`` does.
    groups: the options of the parameter group for each role, such as ``{"bias": {"weight_decay": 0}}``.
        The remaining tensors form the group "rest". ``lr_ratio`` gives a group a multiple of the rate.
    roles: the class updates only the tensors with these roles, and ``torch.optim.AdamW`` updates the others.
    ranges: the settings for a sweep to tune, each with its (low, high). The default is the betas, the
        momentum and the weight decay, where they are switched on.

    ``groups``, ``roles``, ``ranges``, ``rate_scale`` and ``wants_decay`` may also be attributes of the class.
    For example:

        fastgd.TorchOptimizer(torch.optim.AdamW, lr=0.01, betas=(0.9, 0.99))
    """

    groups: dict[str, dict[str, Any]]
    roles: tuple[str, ...]
    library_name, hints = "torch", _HINTS
    gets_closure = True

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
        for group in groups.values():
            if checks.real("lr_ratio", group.get("lr_ratio", 1), least=0) != 1 and "lr" in group:
                raise ValueError("a group takes lr or lr_ratio, not both")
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

    @cached_property
    def needs_closure(self) -> bool:
        """Whether the optimizer's ``step`` fails without a closure."""
        vars(without := self.with_settings()).update(gets_closure=False)
        try:
            without.observe()
        except ValueError:
            return True
        return False

    def keywords(self, group: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The optimizer's options, or a group's, with the betas joined again as the class expects."""
        options, betas = dict(self.options if group is None else group), list[Any]()
        if "beta1" in keyword_defaults(self.factory) or not any(f"beta{n}" in options for n in (1, 2, 3)):
            return options
        usual = self.defaults | self.options
        while (name := f"beta{len(betas) + 1}") in options or name in usual:
            betas.append(options.pop(name, usual.get(name)))
        return options | {"betas": tuple(betas)}

    def arguments(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in ("groups", "roles")}
        own = {name: each for name, each in given.items() if each and not hasattr(self.factory, name)}
        return super().arguments() | own

    @property
    def rate_scale(self) -> float:  # type: ignore[override]
        return getattr(self.factory, "rate_scale", 1.0)

    def start(self, x: Array, g: Array, layout: Layout | None, seed: int) -> Engine:
        return TorchEngine(self, x, g, layout, seed)
