"""How much tuning improves each optimizer."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastgd._core import checks
from fastgd.plot._canvas import axes, key, legend, name_rows, panels
from fastgd.plot._intervals import note
from fastgd.plot._scales import Scale, near_best
from fastgd.plot._style import styles
from fastgd.plot._sweeps import by_optimizer, looks_of
from fastgd.plot._text import literals
from fastgd.sweeps.rates import COMMON_RATE
from fastgd.sweeps.results import SweepResult

# It is larger than the tuned score's marker and has no fill, so both show where they coincide.
_RING: dict[str, Any] = {"marker": "o", "markersize": 11, "markerfacecolor": "none", "linestyle": ""}


def one_rate(sweep: SweepResult, ax: Axes | None = None, *, size: int | None = None) -> Axes:
    """Each optimizer's validation score at a constant rate of 0.01, and tuned, on the same seeds."""
    setup, rows = sweep.setup, sweep.at(sweep.summary, size)
    scores, looks = rows[["common_lr_score", "val_score"]].to_numpy(float), styles(setup.optimizers)
    ax, shown = axes(ax, setup.score_name("validation"), "", grid="x"), near_best(scores, setup.metric)
    scale = Scale.over(shown, log=False if setup.metric.higher_is_better else None)
    labels = literals(rows.optimizer, 20)
    for position, (name, (untuned, tuned)) in enumerate(
        zip(rows.optimizer, scale.clipped(scores), strict=True)
    ):
        if np.isnan(untuned) and np.isnan(tuned):
            note(ax, position, "diverged")
        elif not scale.low <= untuned <= scale.high:
            labels[position] += " *"
        ax.plot(
            [untuned, tuned], [position] * 2, **looks[name].line(linestyle="-", markersize=6, markevery=[1])
        )
        ax.plot(untuned, position, color=looks[name].color, **_RING)
    scale.apply(ax, "x")
    name_rows(ax, labels, 22)
    keys = {f"constant rate {COMMON_RATE:g}": key(**_RING), "tuned": key(marker="o")}
    if any(label.endswith(" *") for label in labels):
        keys[f"* diverged or off the axis at {COMMON_RATE:g}"] = key()
    legend(ax, keys)
    return ax


def by_budget(
    sweep: SweepResult, ax: Axes | None = None, *, metric: str = "score", size: int | None = None
) -> Axes:
    """The validation "score" or "loss" of the best trial so far, as the search for the longest run goes on.

    The best is chosen by loss, so a score can fall.
    """
    setup, of_loss = sweep.setup, checks.one_of("metric", metric, ("score", "loss")) == "loss"
    if sweep.budget.empty:
        raise ValueError("this sweep kept no record of its trials")
    series = by_optimizer(sweep, sweep.at(sweep.budget, size), "trials", f"val_{metric}")
    trials, values = np.hstack(list(series.values()))
    if of_loss or not setup.metric.higher_is_better:
        scale = Scale.over(values)
    else:
        scale = Scale.over(near_best(values, setup.metric), log=False)
    ax = axes(ax, "tuning trials so far", setup.loss_name() if of_loss else setup.score_name("validation"))
    parts, keys = panels(ax, looks_of(sweep, series), setup.baseline)
    for panel, looks in parts:
        for name, style in looks.items():
            spent, best = series[name]
            panel.plot(spent, scale.clipped(best), **style.line(drawstyle="steps-post", markevery=[-1]))
        Scale.over(trials, log=True).apply(panel, "x")
        scale.apply(panel)
    legend(ax, keys)
    return ax
