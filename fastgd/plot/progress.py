"""Loss and accuracy as training goes on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.plot._canvas import axes, key, legend
from fastgd.plot._scales import HUGE, Scale, finite
from fastgd.plot._style import GREY, INK, Style, styles
from fastgd.plot._sweeps import at_size, by_optimizer, loss_name
from fastgd.plot._text import literal
from fastgd.sweeps.results import SweepResult

_DECADES_BELOW_TARGET = 4


def _quartiles(curves: Any, column: str) -> tuple[Array, Array]:
    """The steps, and three rows: the lower quartile, median and upper quartile over the seeds."""
    wide = curves.pivot(index="step", columns="seed", values=column)
    values = np.nan_to_num(wide.to_numpy(), nan=HUGE).clip(-HUGE, HUGE)
    return wide.index.to_numpy(), np.quantile(values, [0.25, 0.5, 0.75], axis=1)


def _loss_scale(curves: list[Array], also: Any = (), floor: float = -np.inf) -> Scale:
    """From where the curves typically begin to their least: an overshoot may leave the plot."""
    values, ends = finite(np.concatenate(curves)), finite([curve[-1] for curve in curves])
    begun = finite([curve[0] for curve in curves])
    if len(begun):
        typical = np.quantile(begun, 0.5, method="lower")
        reach = typical + 4 * max(typical - values.min(), abs(typical))
        values = values[values <= max(reach, min(ends, default=reach))]
    values = np.concatenate([values, finite(also)]).clip(min=floor)
    spans_a_decade = len(values) and values.min() >= 0 and values.max() > 8 * values.min()
    return Scale.over(values, log=bool(spans_a_decade))


def _banded(ax: Axes, x: Array, quartiles: Array, style: Style, **changes: Any) -> Any:
    low, median, high = quartiles
    if (low != high).any():
        ax.fill_between(x, low, high, color=style.color, alpha=0.15, linewidth=0)
    return ax.plot(x, median, **style.line(markevery=[-1], **changes))[0]


def _fresh_curves(sweep: SweepResult, size: int | None) -> dict[str, Any]:
    curves = by_optimizer(sweep, at_size(sweep, sweep.curves, size))
    if not curves:
        raise ValueError("every optimizer diverged, so this sweep has no curves")
    return curves


def loss_curves(
    sweep: SweepResult, ax: Axes | None = None, *, by: str = "step", size: int | None = None
) -> Axes:
    """The fresh runs' validation loss at each best rate, ``by`` "step" or "time", and the target.

    Lines are medians, and bands hold the middle half of the runs. A known minimum is subtracted.
    """
    setup, curves = sweep.setup, _fresh_curves(sweep, size)
    timed, least = checks.one_of("by", by, ("step", "time")) == "time", setup.minimum or 0.0
    longest = max(rows.seconds.max() for rows in curves.values())
    unit, per_second = ("seconds", 1) if longest >= 1 else ("milliseconds", 1000)
    label = f"{loss_name(setup)} above the minimum" if least else loss_name(setup)
    ax, look = axes(ax, f"training time in {unit}" if timed else "step", label), styles(setup.optimizers)
    target = at_size(sweep, sweep.summary, size).target_loss.iloc[0] - least
    xs, bands = {}, {}
    for name, rows in curves.items():
        steps, quartiles = _quartiles(rows, "val_loss")
        xs[name] = steps * (per_second * rows.seconds.iloc[0] / rows.step.iloc[0] if timed else 1)
        bands[name] = quartiles - least
    floor = -np.inf if setup.minimum is None else target / 10.0**_DECADES_BELOW_TARGET
    scale = _loss_scale([band[1] for band in bands.values()], [target], floor)
    entries = {name: _banded(ax, xs[name], scale.tame(bands[name]), look[name]) for name in curves}
    goal = ax.axhline(scale.tame(target), color=INK, linestyle=":", linewidth=1)
    Scale.over(np.concatenate(list(xs.values())), log=True).apply(ax, "x")
    scale.apply(ax)
    legend(ax, entries, {"target": goal})
    return ax


def _finish(ax: Axes, metric: str, curves: list[Array]) -> Scale:
    scale = _loss_scale(curves) if metric == "loss" else Scale.over(np.concatenate(curves), log=False)
    scale.apply(ax)
    ax.locator_params("x", integer=True, min_n_ticks=1, nbins=6)
    return scale


def by_epoch(
    sweep: SweepResult,
    ax: Axes | None = None,
    *,
    metric: str = "loss",
    optimizer: str | None = None,
    size: int | None = None,
) -> Axes:
    """One optimizer's "loss" or "accuracy" on training and validation rows; by default the best one's.

    Lines are medians of the fresh runs, and bands hold their middle half.
    """
    setup, curves = sweep.setup, _fresh_curves(sweep, size)
    checks.one_of("metric", metric, ("loss", "accuracy") if setup.metric.is_proportion else ("loss",))
    best = next(name for name in at_size(sweep, sweep.summary, size).optimizer if name in curves)
    name = checks.one_of("optimizer", best if optimizer is None else optimizer, curves)
    ax, style = axes(ax, "epoch", f"{metric} of {literal(name, 22)}"), styles(setup.optimizers)[name]
    steps, training = _quartiles(curves[name], metric)
    validation, epochs = _quartiles(curves[name], f"val_{metric}")[1], steps / steps[0]
    scale = _finish(ax, metric, [training[1], validation[1]])
    entries = {"training rows": _banded(ax, epochs, scale.tame(training), Style(GREY, "--", "."))}
    if setup.split:
        entries["validation rows"] = _banded(ax, epochs, scale.tame(validation), style, linestyle="-")
    legend(ax, entries)
    return ax


def history(results: Any, ax: Axes | None = None, *, metric: str = "loss") -> Axes:
    """The "loss" or "accuracy" of a result of ``train`` or ``minimize``, or of several in a dict by name.

    Where a run had validation rows, those get the strong line and the training rows a faint one.
    """
    named = results if isinstance(results, Mapping) else {"": results}
    if not named:
        raise ValueError("results is empty")
    for result in named.values():
        checks.one_of("metric", metric, [name for name in result.history if not name.startswith("val_")])
    by_step = all(hasattr(result, "path") for result in named.values())
    ax, look = axes(ax, "step" if by_step else "epoch", metric), styles(named)
    columns = (f"val_{metric}", metric)
    curves = {name: [run.history[c] for c in columns if c in run.history] for name, run in named.items()}
    scale = _finish(
        ax, metric, [curve for pair in curves.values() for curve in pair if len(curve)] or [np.ones(1)]
    )
    entries, keys = {}, {}
    for name, (strong, *faint) in curves.items():
        epochs = np.arange(1, len(strong) + 1)
        (entries[name],) = ax.plot(epochs, scale.tame(strong), **look[name].line(markevery=slice(-1, None)))
        for training in faint:
            ax.plot(epochs, scale.tame(training), color=look[name].color, linewidth=3, alpha=0.3)
            keys = {"validation": key(linestyle="-"), "training": key(linestyle="-", linewidth=3, alpha=0.3)}
    legend(ax, entries if named is results else {}, keys)
    return ax
