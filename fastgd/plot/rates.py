"""How the outcome depends on the learning rate."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastgd._core.records import Array
from fastgd._core.status import Status
from fastgd.plot._canvas import axes, key, legend
from fastgd.plot._scales import HUGE, Scale, finite, near_best
from fastgd.plot._style import GREY, INK, PALE, styles
from fastgd.plot._sweeps import at_size, by_optimizer, score_name
from fastgd.sweeps.results import SweepResult

_RING: dict[str, Any] = {"marker": "o", "markersize": 10, "markerfacecolor": "none", "linestyle": ""}
_CROSS: dict[str, Any] = {"marker": "x", "markersize": 5, "markeredgewidth": 1.5, "linestyle": ""}


def _means(sweep: SweepResult, column: str, size: int | None) -> dict[str, Any]:
    """For each optimizer, the tuning runs' mean by rate; NaN where any run diverged."""
    runs = at_size(sweep, sweep.runs, size)
    runs = runs[(runs.stage == "tune") | (runs.status == Status.DIVERGED)]
    runs = runs.assign(value=runs[column].clip(-HUGE, HUGE).mask(runs.status == Status.DIVERGED))
    by_rate = {name: rows.groupby("lr").value for name, rows in by_optimizer(sweep, runs).items()}
    return {name: values.mean().where(values.count() == values.size()) for name, values in by_rate.items()}


def _mark_divergence(ax: Axes, means: dict[str, Any], scale: Scale) -> bool:
    """Crosses, stacked in a strip of their own under the scores."""
    lost = {name: mean.index[mean.isna()] for name, mean in means.items()}
    tallest = max(Counter(rate for rates in lost.values() for rate in rates).values(), default=0)
    if not tallest:
        return False
    pitch, look = min(0.04, 0.3 / tallest), styles(means)
    strip = pitch * tallest + 0.03
    ax.set_yticks([tick for tick in ax.get_yticks() if scale.low <= tick <= scale.high])
    ax.set_ylim(scale.at(-strip / (1 - strip)), scale.high)
    ax.axhspan(ax.get_ylim()[0], scale.low, color=PALE, linewidth=0, zorder=2.2)
    stacked: Counter[float] = Counter()
    for name, rates in lost.items():
        heights = [0.015 + pitch * (stacked[rate] + 0.5) for rate in rates]
        ax.plot(
            rates, heights, color=look[name].color, transform=ax.get_xaxis_transform(), zorder=2.3, **_CROSS
        )
        stacked.update(rates)
    return True


def _draw(
    ax: Axes,
    sweep: SweepResult,
    size: int | None,
    means: dict[str, Any],
    scale: Scale,
    marks: dict[str, float],
) -> None:
    look, chosen = styles(means), at_size(sweep, sweep.summary, size).set_index("optimizer").lr.dropna()
    entries, keys = {}, {}
    for name, mean in means.items():
        (entries[name],) = ax.plot(mean.index, scale.tame(mean), **look[name].line())
        if name in chosen:
            ax.plot(chosen[name], scale.tame(mean[chosen[name]]), color=look[name].color, **_RING)
            keys["best rate"] = key(**_RING)
    Scale.over([*mean.index, *marks.values()], log=True).apply(ax, "x")
    scale.apply(ax)
    if _mark_divergence(ax, means, scale):
        keys["diverged"] = key(**_CROSS)
    if chosen.empty:
        ax.set_yticks([])
        ax.text(0.5, 0.6, "runs diverged at every rate", transform=ax.transAxes, ha="center", color=GREY)
    for label, rate in marks.items():
        keys[label] = ax.axvline(rate, color=INK, linestyle=":", linewidth=1, zorder=2.25)
    legend(ax, entries, keys)


def _not_blown_up(means: dict[str, Any]) -> Array:
    """Values no worse than the smallest rate's, which has moved least from the start."""
    values = finite([mean.to_numpy() for mean in means.values()])
    gentle = finite([mean.dropna().iloc[0] for mean in means.values() if mean.notna().any()])
    return values[values <= gentle.max()] if len(values) else values


def by_rate(
    sweep: SweepResult, ax: Axes | None = None, *, size: int | None = None, mark: float | None = None
) -> Axes:
    """The tuning runs' mean score against the rate, with the best rates and divergence marked.

    mark: a rate to draw a line at, such as the one that you would have used.
    """
    means, metric = _means(sweep, "val_score", size), sweep.setup.metric
    ax = axes(ax, "learning rate", score_name(sweep.setup, "validation"))
    if metric.of_function:
        scale = Scale.over(_not_blown_up(means))
    else:
        scale = Scale.over(near_best([mean.to_numpy() for mean in means.values()], metric), log=False)
    _draw(ax, sweep, size, means, scale, {} if mark is None else {f"rate {mark:g}": mark})
    return ax


def gap_to_exact(sweep: SweepResult, ax: Axes | None = None) -> Axes:
    """For least squares: how far above the exact solution's the training loss ends, against the rate.

    A line marks the rate above which plain full-batch descent must diverge.
    """
    facts = sweep.details.facts
    if "exact_loss" not in facts:
        raise ValueError("this figure needs a sweep of least squares: a linear model with a squared loss")
    rounding = np.finfo(float).eps * facts["exact_loss"]
    gaps = {
        name: (mean - facts["exact_loss"]).clip(lower=rounding)
        for name, mean in _means(sweep, "loss", None).items()
    }
    ax = axes(ax, "learning rate", "training loss above the least")
    scale = Scale.over(_not_blown_up(gaps), log=True)
    _draw(ax, sweep, None, gaps, scale, {"critical rate": facts["critical_lr"]})
    return ax
