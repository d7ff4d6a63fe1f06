"""What the figures ask of a sweep's result. They take it by its shape, since the harness imports them."""

from typing import Any

Sweep = Any


def score_name(setup: Any, rows: str = "test") -> str:
    if setup.metric.name == "f":
        return "final value" if setup.deterministic else "mean final value"
    return f"{rows} {setup.metric.name}" if setup.split else setup.metric.name


def loss_name(setup: Any) -> str:
    return "value of f" if setup.metric.name == "f" else "validation loss" if setup.split else "loss"


def chosen_size(sweep: Sweep, size: int | None) -> int:
    if size is not None and size not in sweep.setup.sizes:
        raise ValueError(f"size must be one of {sweep.setup.sizes}; got {size!r}")
    return sweep.setup.main_size if size is None else size


def at_size(sweep: Sweep, table: Any, size: int | None) -> Any:
    return table[table["size"] == chosen_size(sweep, size)]


def by_optimizer(sweep: Sweep, table: Any) -> dict[str, Any]:
    """The rows of each optimizer that has any, in the sweep's order."""
    groups = dict(iter(table.groupby("optimizer")))
    return {name: groups[name] for name in sweep.setup.optimizers if name in groups}


def exhibit(sweep: Sweep, name: str, problems: str) -> Any:
    if name not in sweep.details.exhibits:
        raise ValueError(f"this figure needs a sweep of {problems}, with a winner")
    return sweep.details.exhibits[name]


def exhibits_under(sweep: Sweep, folder: str) -> dict[str, Any]:
    """The arrays that each optimizer has, best first."""
    shown = sweep.details.exhibits
    return {name: shown[key] for name in sweep.ranking.optimizer if (key := f"{folder}/{name}") in shown}
