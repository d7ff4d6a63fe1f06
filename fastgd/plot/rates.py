"""How the outcome depends on the learning rate."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.plot._canvas import axes, key, label_ticks, legend, panels
from fastgd.plot._scales import HUGE, Scale, finite, near_best
from fastgd.plot._style import FAINT, GREY, INK, PALE, Style
from fastgd.plot._sweeps import by_optimizer, looks_of
from fastgd.problems.trials import OWN, SCHEDULES
from fastgd.sweeps.results import SweepResult

_RING: dict[str, Any] = {"marker": "o", "markersize": 10, "markerfacecolor": "none", "linestyle": ""}
_CROSS: dict[str, Any] = {"marker": "x", "markersize": 5, "markeredgewidth": 1.5, "linestyle": ""}


class _Series(NamedTuple):
    """One optimizer's runs along the rates."""

    rates: Array
    values: Array  # NaN where any run diverged
    chosen: float  # the rate, if all else is as it was chosen; otherwise NaN


def _series(sweep: SweepResult, column: str, size: int | None, schedule: str | None) -> dict[str, _Series]:
    """Means by rate, with all else as it was chosen. Under a given schedule, untuned runs come first."""
    summary, table = sweep.at(sweep.summary, size), sweep.at(sweep.rates, size)
    if schedule is None:  # an optimizer that always diverged has no tuned runs
        table = table[table.tuned == table.groupby("optimizer").tuned.transform("max")]
    else:
        table = table[table.schedule == schedule]
        table = table[table.tuned == table.groupby("optimizer").tuned.transform("min")]
    chosen, found = dict(zip(summary.optimizer, summary.lr, strict=True)), {}
    for name, (rates, values, tuned) in by_optimizer(sweep, table, "lr", column, "tuned").items():
        found[name] = _Series(rates, values.clip(-HUGE, HUGE), chosen[name] if tuned.all() else np.nan)
    if not found:
        raise ValueError(f"no optimizer of this sweep ran with the schedule {schedule!r}")
    return found


def _mark_divergence(
    ax: Axes, diverged: Mapping[str, Array], looks: Mapping[str, Style], scale: Scale, strip: float
) -> None:
    """Crosses, stacked in a strip of their own under the values. ``strip`` is its share of the height."""
    label_ticks(ax.yaxis, [tick for tick in ax.get_yticks() if scale.low <= tick <= scale.high])
    ax.set_ylim(scale.at(-strip / (1 - strip)), scale.high)
    ax.axhspan(ax.get_ylim()[0], scale.low, color=PALE, linewidth=0, zorder=2.2)
    totals = Counter(rate for name in looks for rate in diverged[name])
    pitch, stacked = strip / (max(totals.values(), default=0) + 1), Counter[float]()
    for name, style in looks.items():
        stacked.update(diverged[name])
        heights = [pitch * stacked[rate] for rate in diverged[name]]
        ax.plot(
            diverged[name], heights, c=style.color, transform=ax.get_xaxis_transform(), zorder=2.3, **_CROSS
        )


def _draw(
    ax: Axes, sweep: SweepResult, series: dict[str, _Series], scale: Scale, marks: dict[str, float]
) -> None:
    rates = np.concatenate([each.rates for each in series.values()])
    diverged = {name: each.rates[np.isnan(each.values)] for name, each in series.items()}
    tallest = max(Counter(np.concatenate(list(diverged.values()))).values(), default=0)
    parts, entries = panels(ax, looks_of(sweep, series), sweep.setup.baseline)
    keys = {}
    for panel, looks in parts:
        own = {name: style for name, style in looks.items() if style != FAINT}
        for name, style in looks.items():
            grid, values, chosen = series[name]
            panel.plot(grid, scale.clipped(values), **style.line(markersize=4 if panel is ax else 2.5))
            if name in own and chosen in grid:
                panel.plot(
                    chosen, scale.clipped(values[grid == chosen]), color=style.color, clip_on=False, **_RING
                )
                keys["chosen"] = key(**_RING)
        Scale.over([*rates, *marks.values()], log=True).apply(panel, "x")
        scale.apply(panel)
        if tallest:
            _mark_divergence(panel, diverged, own, scale, 0.04 * (tallest + 1) if panel is ax else 0.14)
            keys["diverged"] = key(**_CROSS)
        for label, rate in marks.items():
            keys[label] = panel.axvline(rate, color=INK, linestyle=":", linewidth=1, zorder=2.25)
    if len(rates) == sum(map(len, diverged.values())) and len(parts) == 1:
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
    """The longest run's outcome against the rate, with the chosen rates and divergence marked.

    metric: the mean validation "score" or "loss".
    schedule: by default all but the rate is as it was chosen. "constant" shows the optimizers untuned,
        and "cosine" or "own" only those that have such a schedule.
    mark: a rate to draw a line at, such as the one that you would have used.
    """
    setup = sweep.setup
    checks.one_of("metric", metric, ("score", "loss"))
    if schedule is not None:
        checks.one_of("schedule", schedule, [*SCHEDULES, OWN])
    series = _series(sweep, f"val_{metric}", size, schedule)
    values = np.concatenate([each.values for each in series.values()])
    if metric == "loss":
        label, scale = setup.loss_name(), Scale.over(_not_blown_up(series))
    elif setup.metric.higher_is_better:
        label, scale = setup.score_name("validation"), Scale.over(near_best(values, setup.metric), log=False)
    else:
        label, scale = setup.score_name(), Scale.over(_not_blown_up(series))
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
    least, schedule = facts["exact_loss"], "constant" if (sweep.rates.schedule == "constant").any() else None
    gaps = {
        name: each._replace(values=np.maximum(each.values - least, np.finfo(float).eps * least))
        for name, each in _series(sweep, "loss", None, schedule).items()
    }
    ax = axes(ax, "learning rate", "training loss above the minimum")
    _draw(ax, sweep, gaps, Scale.over(_not_blown_up(gaps), log=True), {"critical rate": facts["critical_lr"]})
    return ax
