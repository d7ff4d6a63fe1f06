"""Scores and speedups, side by side."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastgd._core.metrics import Metric
from fastgd.plot._canvas import SMALL, axes, key, legend, name_rows
from fastgd.plot._scales import Scale, near_best
from fastgd.plot._style import GREY, INK, Style, styles
from fastgd.plot._sweeps import at_size, by_optimizer, score_name
from fastgd.plot._text import literal, number
from fastgd.sweeps.results import SweepResult

_LINEAR = Style(GREY, ":", "o")
_SCORES = ["test_low", "test_score", "test_high"]


def _scale(metric: Metric, *tables: Any) -> Scale:
    """Over the scores that aren't outliers, and their intervals."""
    rows = np.vstack([table[_SCORES].to_numpy(float) for table in tables])
    rows = rows[np.isin(rows[:, 1], near_best(rows[:, 1], metric))]
    log = metric.of_function and Scale.over(rows[:, 1]).log
    if metric.higher_is_better and np.isinf(metric.low):  # on a few test rows an interval can be very wide
        rows = np.maximum(rows, 3 * rows[:, 1:2].clip(max=0) - 1)
    return Scale.over(rows, log)


def _note(ax: Axes, position: int, text: str) -> None:
    ax.text(
        0.5, position, text, transform=ax.get_yaxis_transform(), ha="center", va="center", size=SMALL, c=GREY
    )


def _interval(ax: Axes, position: int, row: Any, scale: Scale, style: Style, filled: bool) -> None:
    low, score, high = scale.tame([row.test_low, row.test_score, row.test_high])
    if np.isnan(score):
        _note(ax, position, "diverged")
    elif not scale.low <= row.test_score <= scale.high:
        _note(ax, position, f"{number(float(f'{row.test_score:.3g}'))}, off the scale")
    else:
        ax.plot([low, high], [position] * 2, color=style.color, linewidth=2)
        face = style.color if filled else "white"
        ax.plot(score, position, **style.line(markersize=8, markerfacecolor=face, markeredgewidth=1.4))


def ranking(sweep: SweepResult, ax: Axes | None = None, *, size: int | None = None) -> Axes:
    """Each optimizer's score at its best rate, with its 95% interval, and any linear model's."""
    rows, linear = at_size(sweep, sweep.summary, size), at_size(sweep, sweep.details.linear, size)
    setup, look = sweep.setup, styles(sweep.setup.optimizers)
    direction = "" if setup.metric.higher_is_better else " (lower is better)"
    ax = axes(ax, score_name(setup) + direction, "optimizer", grid="x")
    scale, labels = _scale(setup.metric, rows, linear), []
    close = _scale(setup.metric, rows)
    if (linear.standing == "worse").any() and scale.high - scale.low > 4 * (close.high - close.low):
        scale = close  # a far worse linear model would shrink the intervals to dots
    for position, row in enumerate(rows.itertuples()):
        _interval(ax, position, row, scale, look[row.optimizer], row.tied)
        rate = "" if np.isnan(row.lr) else f"\nrate {row.lr:g}"
        labels.append(literal(row.optimizer, 20) + rate)
    for row in linear.itertuples():
        ax.axhline(len(labels) - 0.5, color=GREY, linewidth=0.6, linestyle=":")
        _interval(ax, len(labels), row, scale, _LINEAR, row.standing != "worse")
        labels.append("linear model")
    scale.apply(ax, "x")
    name_rows(ax, labels, 27)
    if len(labels) > 1 and rows.tied.any():
        legend(ax, {"best or tied": key(marker="o"), "behind": key(marker="o", markerfacecolor="white")})
    return ax


def by_size(sweep: SweepResult, ax: Axes | None = None) -> Axes:
    """The score against the number of rows, with each optimizer tuned again at each size."""
    setup, linear = sweep.setup, sweep.details.linear
    ax, look = axes(ax, "rows, before the split", score_name(setup), grid="y"), styles(setup.optimizers)
    series = [(name, rows, look[name]) for name, rows in by_optimizer(sweep, sweep.summary).items()]
    series += [("linear model", linear, _LINEAR)] if len(linear) else []
    scale, entries = _scale(setup.metric, sweep.summary, linear), []
    for turn, (name, rows, style) in enumerate(series):
        # Side by side, so that no interval hides another.
        x = np.searchsorted(setup.sizes, rows["size"]) + 0.4 * ((turn + 0.5) / len(series) - 0.5)
        low, score, high = scale.tame(rows[_SCORES]).T
        ax.vlines(x, low, high, color=style.color, linewidth=1, alpha=0.7)
        entries.append({name: ax.plot(x, score, **style.line())[0]})
    scale.apply(ax)
    stride = -(-len(setup.sizes) // 6)
    ax.set_xticks(range(len(setup.sizes))[::stride], [f"{size:,}" for size in setup.sizes[::stride]])
    ax.set_xlim(-0.35, len(setup.sizes) - 0.65)
    legend(ax, *entries)
    return ax


def speedups(sweep: SweepResult, ax: Axes | None = None) -> Axes:
    """How many times faster than its NumPy twin the winner runs at each size: the median and quartiles.

    The first use of a sweep's speedups times them.
    """
    table, of_function = sweep.speedups, sweep.setup.metric.of_function
    if table.empty:
        raise ValueError("this sweep has no winner, so nothing was timed")
    ax = axes(ax, "times as fast as NumPy", "optimizer" if of_function else "rows", grid="x")
    look, labels = styles(sweep.setup.optimizers), []
    for position, row in enumerate(table.itertuples()):
        labels.append(("" if of_function else f"{row.size:,}\n") + literal(row.optimizer, 20))
        if not row.agree:
            _note(ax, position, "the twins disagree: not timed")
            continue
        ax.barh(position, row.speedup, 0.55, color=look[row.optimizer].color)
        ax.plot([row.low, row.high], [position] * 2, color="white", linewidth=3)  # or a dark bar hides it
        ax.plot([row.low, row.high], [position] * 2, color=INK, marker="|", linewidth=1.2)
        text = f"{row.speedup:,.{int(row.speedup < 10)}f}×"
        ax.annotate(text, (row.high, position), (5, 0), textcoords="offset points", va="center", size=SMALL)
    ax.axvline(1, color=GREY, linestyle=":", linewidth=1)
    ax.set_xlim(0, 1.2 * np.nanmax([*table.high, 1]))
    name_rows(ax, labels, 36)
    return ax
