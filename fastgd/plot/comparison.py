"""How the optimizers end, side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fastgd._core import checks
from fastgd._core.metrics import FUNCTION_VALUE, Metric
from fastgd._core.records import Array
from fastgd.plot._canvas import axes, key, keys_of, label_ticks, legend, name_rows, panels
from fastgd.plot._intervals import interval, note
from fastgd.plot._scales import Scale, near_best
from fastgd.plot._style import BLUE, GREY, INK, SMALL, Style, styles
from fastgd.plot._sweeps import by_optimizer, looks_of, loss_floor
from fastgd.plot._text import literal, literals
from fastgd.sweeps.results import SIZE, SweepResult

_LINEAR = Style(GREY, ":", "o")
_COLUMNS = {
    "score": ["test_low", "test_score", "test_high"],
    "loss": ["test_loss_low", "test_loss", "test_loss_high"],
    "val_loss": ["val_loss_low", "val_loss", "val_loss_high"],
}


def _ends(table: pd.DataFrame, metric: str = "score") -> Array:
    """Rows of (low, estimate, high). An estimate with no interval is its own ends."""
    ends = table.reindex(columns=_COLUMNS[metric]).to_numpy(float)
    return np.where(np.isnan(ends), ends[:, 1:2], ends)


def _scale(metric: Metric, ends: Array) -> Scale:
    """A range that shows the estimates that aren't outliers, and their intervals."""
    ends = ends[np.isin(ends[:, 1], near_best(ends[:, 1], metric))]
    if metric.higher_is_better:  # on a few test rows, the interval of an R² can be very wide
        return Scale.over(np.maximum(ends, 3 * ends[:, 1:2].clip(max=0) - 1), log=False)
    # With few repeats an interval can span decades, and would squeeze the estimates into a corner.
    lowest, highest = ends[:, 1].min(initial=0), ends[:, 1].max(initial=0)
    return Scale.over(ends.clip(4 * lowest, 4 * highest), Scale.over(ends[:, 1]).log)


def _validation_losses(sweep: SweepResult, rows: pd.DataFrame) -> tuple[Array, str]:
    """The losses that rank the optimizers, and their name. A known minimum is subtracted."""
    setup, ends = sweep.setup, _ends(rows, "val_loss")
    if setup.minimum is None:
        return ends, f"final {setup.loss_name()}"
    return (ends - setup.minimum).clip(min=loss_floor(setup)), f"{setup.loss_name()} above the minimum"


def ranking(
    sweep: SweepResult, ax: Axes | None = None, *, metric: str = "score", size: int | None = None
) -> Axes:
    """Each optimizer's test "score" or "loss" at its best setting, and any linear model's.

    metric="val_loss" shows the final validation loss instead, which is what ranks them.
    Bars are 95% intervals. A hollow marker is significantly behind the best, by that validation loss.
    """
    setup, looks = sweep.setup, styles(sweep.setup.optimizers)
    checks.one_of("metric", metric, _COLUMNS)
    rows, linear = sweep.at(sweep.summary, size), sweep.at(sweep.details.linear, size)
    # A loss is scaled as a function's value is: lower is better, and it may span decades.
    kind = setup.metric if metric == "score" else FUNCTION_VALUE
    if metric == "val_loss":
        (ends, name), linear = _validation_losses(sweep, rows), linear[:0]
    else:
        ends = np.vstack([_ends(rows, metric), _ends(linear, metric)])
        name = setup.score_name() if metric == "score" else setup.loss_name("test")
    ax = axes(
        ax, name if kind.higher_is_better or len(name) > 22 else f"{name} (lower is better)", "", grid="x"
    )
    scale, close = _scale(kind, ends), _scale(kind, ends[: len(rows)])
    if (linear.standing == "worse").any() and scale.high - scale.low > 3 * (close.high - close.low):
        scale = close  # a far worse linear model would shrink the intervals to dots
    for position, (optimizer, tied) in enumerate(zip(rows.optimizer, rows.tied, strict=True)):
        interval(ax, position, ends[position], scale, looks[optimizer], tied)
    labels = literals(rows.optimizer, 20)
    for standing in linear.standing:
        ax.axhline(len(labels) - 0.5, color=GREY, linewidth=0.6, linestyle=":")
        interval(ax, len(labels), ends[-1], scale, _LINEAR, standing != "worse")
        labels.append("linear model")
    scale.apply(ax, "x")
    name_rows(ax, labels, 22)
    if len(labels) > 1 and rows.tied.any():
        legend(
            ax, {"not shown to be behind": key(marker="o"), "behind the best": key(marker="o", mfc="white")}
        )
    return ax


def draw_scores(scores: Mapping[str, Any], metric: Metric, label: str, ax: Axes) -> Axes:
    """Models' scores, each given as (estimate, low, high). The first model is the one that matters."""
    ends = np.array(list(scores.values()), float)[:, [1, 0, 2]]
    ax, scale = axes(ax, label, "", grid="x"), _scale(metric, ends)
    for position, each in enumerate(ends):
        interval(ax, position, each, scale, _LINEAR if position else Style(BLUE, "-", "o"))
    scale.apply(ax, "x")
    name_rows(ax, list(scores), 30)
    return ax


def by_size(sweep: SweepResult, ax: Axes | None = None) -> Axes:
    """The score against the number of training rows, with each optimizer tuned again at each size."""
    setup, linear = sweep.setup, sweep.details.linear
    if not setup.training_rows:
        raise ValueError("this figure needs a sweep on data: a function has no rows")
    if setup.axis != SIZE:
        raise ValueError(f"this sweep varies {setup.axis}, not the rows; see plot.scaling")
    series = by_optimizer(sweep, sweep.summary, "size", *_COLUMNS["score"])
    ax, scale = (
        axes(ax, "training rows", setup.score_name(), "y"),
        _scale(setup.metric, np.vstack([_ends(sweep.summary), _ends(linear)])),
    )
    parts, keys = panels(ax, looks_of(sweep, series), setup.baseline, grid="y")
    for panel, looks in parts:
        for turn, (name, style) in enumerate(looks.items()):
            # Side by side, so that no interval hides another.
            x = np.searchsorted(setup.sizes, series[name][0]) + 0.3 * ((turn + 0.5) / len(looks) - 0.5)
            low, score, high = scale.clipped(series[name][1:])
            panel.plot(np.repeat(x, 3), np.c_[low, high, np.nan * x].ravel(), c=style.color, lw=1, alpha=0.7)
            panel.plot(x, score, **style.line())
        panel.plot(
            np.searchsorted(setup.sizes, linear["size"]), scale.clipped(linear.test_score), **_LINEAR.line()
        )
        scale.apply(panel)
        ticks = np.unique(np.linspace(0, len(setup.sizes) - 1, 5 if panel is ax else 2).round().astype(int))
        label_ticks(panel.xaxis, ticks, [f"{setup.training_rows[tick]:,}" for tick in ticks])
        panel.set_xlim(-0.5, len(setup.sizes) - 0.5)
    legend(ax, keys, keys_of({"linear model": _LINEAR} if len(linear) else {}))
    return ax


def speedups(sweep: SweepResult, ax: Axes | None = None) -> Axes:
    """How many times faster than plain NumPy one optimizer's compiled run is, at each size.

    Bars are medians, with quartiles. The first use of a sweep's speedups times them.
    """
    table, setup = sweep.speedups, sweep.setup
    if table.empty:
        raise ValueError("this sweep has no compiled winner, so nothing was timed")
    ax, looks, labels = axes(ax, "times as fast as NumPy", "", grid="x"), styles(setup.optimizers), []
    for position, row in enumerate(table.itertuples()):
        labels.append(f"{setup.size_label(row.size)}\n{literal(row.optimizer, 20)}".strip())
        if not row.agree:
            note(ax, position, "results differ: not timed")
            continue
        ax.plot([0, row.speedup], [position] * 2, c=looks[row.optimizer].color, lw=14, solid_capstyle="butt")
        ax.plot([row.low, row.high], [position] * 2, color="white", linewidth=3)  # or a dark bar hides it
        ax.plot([row.low, row.high], [position] * 2, color=INK, marker="|", linewidth=1.2)
        text = f"{row.speedup:,.{int(row.speedup < 10)}f}×"
        ax.annotate(text, (row.high, position), (5, 0), textcoords="offset points", va="center", size=SMALL)
    ax.axvline(1, color=GREY, linestyle=":", linewidth=1)
    Scale(0, 1.25 * np.nanmax([*table.high, 1])).apply(ax, "x")
    name_rows(ax, labels, 36)
    return ax
