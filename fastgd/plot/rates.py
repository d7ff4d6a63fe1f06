"""How the outcome depends on the learning rate."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd._core.status import Status
from fastgd.plot._canvas import axes, key, label_ticks, legend, panels
from fastgd.plot._scales import HUGE, Scale, finite, near_best
from fastgd.plot._style import FAINT, GREY, INK, PALE, Style
from fastgd.plot._sweeps import at_size, by_optimizer, looks_of, loss_name, score_name
from fastgd.sweeps.results import SweepResult

_RING: dict[str, Any] = {"marker": "o", "markersize": 10, "markerfacecolor": "none", "linestyle": ""}
_CROSS: dict[str, Any] = {"marker": "x", "markersize": 5, "markeredgewidth": 1.5, "linestyle": ""}


class _Series(NamedTuple):
    """One optimizer's tuning runs with one schedule."""

    rates: Array
    values: Array  # NaN where any run diverged
    chosen: float  # the rate, if its schedule is this one; otherwise NaN


def _series(sweep: SweepResult, column: str, size: int | None, schedule: str | None) -> dict[str, _Series]:
    """Means by rate. Without a schedule, each optimizer has the one that was chosen for it."""
    summary, runs = at_size(sweep, sweep.summary, size), sweep.runs
    rates = dict(zip(summary.optimizer, summary.lr, strict=True))
    chosen = dict(zip(summary.optimizer, summary.schedule, strict=True))
    schedules, lost = [*sweep.setup.schedules, "own"], runs.status == Status.DIVERGED
    runs = runs[["optimizer", "size", "lr"]].assign(
        value=np.where(lost, np.nan, runs[column].to_numpy(float).clip(-HUGE, HUGE)),
        kind=runs.schedule.map({name: i for i, name in enumerate(schedules)}),
    )
    runs = at_size(sweep, runs[lost | (sweep.runs.stage == "tune")], size)
    found = {}
    for name, (lr, values, kinds) in by_optimizer(sweep, runs, "lr", "value", "kind").items():
        wanted = schedule or (chosen[name] if chosen[name] in schedules else schedules[int(kinds[0])])
        lr, values = (each[kinds == schedules.index(wanted)] for each in (lr, values))
        if len(grid := np.unique(lr)):
            means = np.array([values[lr == rate].mean() for rate in grid])
            found[name] = _Series(grid, means, rates[name] if wanted == chosen[name] else np.nan)
    if not found:
        raise ValueError(f"no optimizer of this sweep ran with the schedule {schedule!r}")
    return found


def _mark_divergence(
    ax: Axes, lost: Mapping[str, Array], looks: Mapping[str, Style], scale: Scale, strip: float
) -> None:
    """Crosses, stacked in a strip of their own under the values. ``strip`` is its share of the height."""
    label_ticks(ax.yaxis, [tick for tick in ax.get_yticks() if scale.low <= tick <= scale.high])
    ax.set_ylim(scale.at(-strip / (1 - strip)), scale.high)
    ax.axhspan(ax.get_ylim()[0], scale.low, color=PALE, linewidth=0, zorder=2.2)
    totals = Counter(rate for name in looks for rate in lost[name])
    pitch, stacked = strip / (max(totals.values(), default=0) + 1), Counter[float]()
    for name, style in looks.items():
        stacked.update(lost[name])
        heights = [pitch * stacked[rate] for rate in lost[name]]
        ax.plot(lost[name], heights, c=style.color, transform=ax.get_xaxis_transform(), zorder=2.3, **_CROSS)


def _draw(
    ax: Axes, sweep: SweepResult, series: dict[str, _Series], scale: Scale, marks: dict[str, float]
) -> None:
    rates = np.concatenate([each.rates for each in series.values()])
    lost = {name: each.rates[np.isnan(each.values)] for name, each in series.items()}
    tallest = max(Counter(np.concatenate(list(lost.values()))).values(), default=0)
    joined: dict[str, Any] = (
        {"linestyle": ""} if sweep.setup.trials else {}
    )  # trials differ in more than rate
    parts, entries = panels(ax, looks_of(sweep, series), sweep.setup.baseline)
    keys = {}
    for panel, looks in parts:
        own = {name: style for name, style in looks.items() if style != FAINT}
        for name, style in looks.items():
            grid, values, chosen = series[name]
            panel.plot(grid, scale.tame(values), **style.line(markersize=4 if panel is ax else 2.5, **joined))
            if name in own and chosen in grid:
                panel.plot(
                    chosen, scale.tame(values[grid == chosen]), color=style.color, clip_on=False, **_RING
                )
                keys["chosen"] = key(**_RING)
        Scale.over([*rates, *marks.values()], log=True).apply(panel, "x")
        scale.apply(panel)
        if tallest:
            _mark_divergence(panel, lost, own, scale, 0.04 * (tallest + 1) if panel is ax else 0.14)
            keys["diverged"] = key(**_CROSS)
        for label, rate in marks.items():
            keys[label] = panel.axvline(rate, color=INK, linestyle=":", linewidth=1, zorder=2.25)
    if len(rates) == sum(map(len, lost.values())) and len(parts) == 1:
        label_ticks(ax.yaxis, [])
        ax.text(0.5, 0.6, "runs diverged at every rate", transform=ax.transAxes, ha="center", color=GREY)
    legend(ax, entries, keys)


def _not_blown_up(series: Mapping[str, _Series]) -> Array:
    """Values no worse than the smallest rate's, which has moved least from the start."""
    each = [finite(one.values) for one in series.values()]
    values = np.concatenate(each)
    return values[values <= max((one[0] for one in each if len(one)), default=0)]


def by_rate(
    sweep: SweepResult,
    ax: Axes | None = None,
    *,
    metric: str = "score",
    schedule: str | None = None,
    size: int | None = None,
    mark: float | None = None,
) -> Axes:
    """The tuning runs against the rate, with the chosen rates and divergence marked.

    metric: the mean validation "score" or "loss".
    schedule: "constant", "cosine", or "own". By default each optimizer has the one that was chosen for it.
    mark: a rate to draw a line at, such as the one that you would have used.
    """
    setup = sweep.setup
    checks.one_of("metric", metric, ("score", "loss"))
    if schedule is not None:
        checks.one_of("schedule", schedule, [*setup.schedules, "own"])
    series = _series(sweep, f"val_{metric}", size, schedule)
    values = np.concatenate([each.values for each in series.values()])
    if metric == "loss":
        label, scale = loss_name(setup), Scale.over(_not_blown_up(series))
    elif setup.metric.higher_is_better:
        label, scale = score_name(setup, "validation"), Scale.over(near_best(values, setup.metric), log=False)
    else:
        label, scale = score_name(setup), Scale.over(_not_blown_up(series))
    ax = axes(ax, "peak learning rate" if schedule == "cosine" else "learning rate", label)
    _draw(ax, sweep, series, scale, {} if mark is None else {f"rate {mark:g}": mark})
    return ax


def gap_to_exact(sweep: SweepResult, ax: Axes | None = None) -> Axes:
    """For least squares: how far above the exact solution's the training loss ends, against the rate.

    The runs have constant rates, if any did. A line marks the rate above which plain full-batch descent
    must diverge.
    """
    facts = sweep.details.facts
    if "exact_loss" not in facts:
        raise ValueError("this figure needs a sweep of least squares: a linear model with a squared loss")
    least, schedule = facts["exact_loss"], "constant" if (sweep.runs.schedule == "constant").any() else None
    gaps = {
        name: each._replace(values=np.maximum(each.values - least, np.finfo(float).eps * least))
        for name, each in _series(sweep, "loss", None, schedule).items()
    }
    ax = axes(ax, "learning rate", "training loss above the least")
    _draw(ax, sweep, gaps, Scale.over(_not_blown_up(gaps), log=True), {"critical rate": facts["critical_lr"]})
    return ax
