"""Loss and accuracy as training goes on."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.plot._canvas import Keys, axes, colours_on, key, legend, panels
from fastgd.plot._scales import HUGE, Scale, finite
from fastgd.plot._style import FAINT, GREY, INK, Style, styles
from fastgd.plot._sweeps import by_optimizer, looks_of, loss_floor
from fastgd.plot._text import literal
from fastgd.sweeps.results import SweepResult


def _quartiles(steps: Array, seeds: Array, values: Array) -> tuple[Array, Array]:
    """The distinct steps, and three rows: the lower quartile, median and upper quartile over the seeds."""
    (steps, rows), (seeds, columns) = (np.unique(each, return_inverse=True) for each in (steps, seeds))
    wide = np.full((len(steps), len(seeds)), HUGE)
    wide[rows, columns] = np.nan_to_num(values, nan=HUGE).clip(-HUGE, HUGE)
    return steps, np.quantile(wide, [0.25, 0.5, 0.75], axis=1)


def _loss_scale(curves: list[Array], also: Any = (), floor: float = -np.inf) -> Scale:
    """From the curves' typical first loss down to their lowest. A spike may leave the plot."""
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
    if style != FAINT and (low != high).any():
        ax.add_artist(
            Polygon(np.c_[[*x, *x[::-1]], [*low, *high[::-1]]], color=style.color, alpha=0.15, lw=0)
        )
    return ax.plot(x, median, **style.line(**{"markevery": [-1]} | changes))[0]


def _target_line(ax: Axes, target: float, scale: Scale) -> Keys:
    line = ax.axhline(float(scale.clipped(target)), color=INK, linestyle=":", linewidth=1)
    return {"target": line} if math.isfinite(target) else {}


def _curves(sweep: SweepResult, size: int | None, setting: str, *columns: str) -> dict[str, Array]:
    curves = sweep.at(sweep.curves, size)
    found = by_optimizer(sweep, curves[curves.setting == setting], *columns)
    if not found:
        raise ValueError("every optimizer diverged, so this sweep has no curves")
    return found


def frontier(
    sweep: SweepResult, ax: Axes | None = None, *, by: str = "step", size: int | None = None
) -> Axes:
    """The final validation loss against the run's length, ``by`` "step" or "time", tuned for each length.

    The lowest point at a length ends best there, and the first line to cross the target reaches it soonest.
    Bands are 95% intervals. A known minimum is subtracted.
    """
    setup, summary = sweep.setup, sweep.at(sweep.summary, size).set_index("optimizer")
    timed, least = checks.one_of("by", by, ("step", "time")) == "time", setup.minimum or 0.0
    series = by_optimizer(sweep, sweep.at(sweep.frontier, size), "steps", "low", "val_loss", "high")
    if not series:
        raise ValueError("every optimizer diverged, so this sweep has no frontier")
    if timed and summary.compiled[list(series)].any():  # times in Python are not comparable
        series = {name: each for name, each in series.items() if summary.compiled[name]}
    xs = {
        name: each[0] * (1000 * summary.seconds_per_step[name] if timed else 1)
        for name, each in series.items()
    }
    bands = {
        name: np.where(np.isfinite(each[1:]), each[1:], each[2]) - least for name, each in series.items()
    }
    target = summary.target_loss.iloc[0] - least
    losses = np.concatenate([[target], *(band[1] for band in bands.values())])
    scale = Scale.over(losses.clip(min=loss_floor(setup)), log=bool(finite(losses).min() >= 0))
    label = f"{setup.loss_name()} above the minimum" if least else f"final {setup.loss_name()}"
    ax = axes(ax, f"length of the run, in {'milliseconds' if timed else 'steps'}", label)
    parts, keys = panels(ax, looks_of(sweep, series), setup.baseline)
    for panel, looks in parts:
        for name, style in looks.items():
            _banded(panel, xs[name], scale.clipped(bands[name]), style, markevery=None)
        target_key = _target_line(panel, target, scale)
        Scale.over(np.concatenate(list(xs.values())), log=True).apply(panel, "x")
        scale.apply(panel)
    legend(ax, keys, target_key)
    return ax


def loss_curves(
    sweep: SweepResult,
    ax: Axes | None = None,
    *,
    by: str = "step",
    setting: str = "best",
    size: int | None = None,
) -> Axes:
    """The validation loss during the runs at one setting of each optimizer, ``by`` "step" or "time".

    setting: "best", for the longest run, or "quick", for the shortest that reaches the target.
    Lines are medians, and bands span the quartiles. A known minimum is subtracted.
    The steps to the target come from other and more runs, which ``frontier`` draws.
    """
    setup, summary = sweep.setup, sweep.at(sweep.summary, size)
    checks.one_of("setting", setting, ("best", "quick"))
    timed, least = checks.one_of("by", by, ("step", "time")) == "time", setup.minimum or 0.0
    curves = _curves(sweep, size, setting, "step", "seed", "val_loss", "seconds")
    compiled = set(summary.optimizer[summary.compiled])
    if timed and compiled & set(curves):  # times in Python are not comparable
        curves = {name: curve for name, curve in curves.items() if name in compiled}
    longest = max(seconds.max() for *_, seconds in curves.values())
    unit, per_second = ("seconds", 1) if longest >= 1 else ("milliseconds", 1000)
    target, xs, bands = summary.target_loss.iloc[0] - least, {}, {}
    for name, (steps, seeds, losses, seconds) in curves.items():
        xs[name], bands[name] = _quartiles(steps, seeds, losses - least)
        xs[name] = xs[name] * (per_second * seconds[-1] / steps[-1] if timed else 1)
    floor = loss_floor(setup) / 100  # a median gets closer to the minimum than the frontier's mean does
    # The longest runs cross the target later than runs that are tuned to reach it, so it would mislead there.
    shows_target = setting == "quick"
    scale = _loss_scale([band[1] for band in bands.values()], [target] if shows_target else [], floor)
    label = f"{setup.loss_name()} above the minimum" if least else setup.loss_name()
    ax = axes(ax, f"training time in {unit}" if timed else "step", label)
    x = np.concatenate(list(xs.values()))
    if shows_target:  # the first steps would take up most of the axis, and the race little
        x = x[x >= min(np.append(xs[name][bands[name][1] <= target], x.max())[0] for name in xs) / 20]
    parts, keys = panels(ax, looks_of(sweep, curves), setup.baseline)
    for panel, looks in parts:
        for name, style in looks.items():
            _banded(panel, xs[name], scale.clipped(bands[name]), style)
        target_key = _target_line(panel, target, scale) if shows_target else {}
        Scale.over(x, log=True).apply(panel, "x")
        scale.apply(panel)
    legend(ax, keys, target_key)
    return ax


def _scale(metric: str, curves: list[Array]) -> Scale:
    return _loss_scale(curves) if metric == "loss" else Scale.over(np.concatenate(curves), log=False)


def by_epoch(
    sweep: SweepResult,
    ax: Axes | None = None,
    *,
    metric: str = "loss",
    optimizer: str | None = None,
    size: int | None = None,
) -> Axes:
    """One optimizer's "loss" or "accuracy" on training and validation rows; by default the best one's.

    Lines are medians over the runs at its best setting, and bands span the quartiles.
    """
    setup = sweep.setup
    checks.one_of("metric", metric, ("loss", "accuracy") if setup.metric.is_proportion else ("loss",))
    curves = _curves(sweep, size, "best", "step", "seed", metric, f"val_{metric}")
    best = next(name for name in sweep.at(sweep.summary, size).optimizer if name in curves)
    name = checks.one_of("optimizer", best if optimizer is None else optimizer, curves)
    ax = axes(ax, setup.progress_unit, f"{metric} of {literal(name, 22)}")
    style = styles(setup.optimizers)[name]
    steps, seeds, *values = curves[name]
    (steps, training), (_, validation) = (_quartiles(steps, seeds, each) for each in values)
    rows = max(sweep.at(sweep.summary, size).training_rows.iloc[0], 1)
    epochs, scale = (
        steps if setup.context else steps / math.ceil(rows / (setup.batch_size or rows)),
        _scale(metric, [training[1], validation[1]]),
    )
    Scale.over(epochs, log=False).apply(ax, "x")
    scale.apply(ax)
    entries = {"training rows": _banded(ax, epochs, scale.clipped(training), Style(GREY, "--", "."))}
    if setup.split:
        entries["validation rows"] = _banded(ax, epochs, scale.clipped(validation), style, linestyle="-")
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
    ax, columns = axes(ax, "step" if by_step else "epoch", metric), (f"val_{metric}", metric)
    curves = {name: [run.history[c] for c in columns if c in run.history] for name, run in named.items()}
    drawn = [curve for pair in curves.values() for curve in pair if len(curve)] or [np.ones(1)]
    scale, (parts, entries), keys = _scale(metric, drawn), panels(ax, styles(named, colours_on(ax))), {}
    for panel, looks in parts:
        for name, style in looks.items():
            strong, *faint = curves[name]
            epochs = np.arange(1, len(strong) + 1)
            panel.plot(epochs, scale.clipped(strong), **style.line(markevery=slice(-1, None)))
            for training in faint:
                panel.plot(epochs, scale.clipped(training), color=style.color, linewidth=3, alpha=0.3)
                keys = {
                    "validation": key(linestyle="-"),
                    "training": key(linestyle="-", linewidth=3, alpha=0.3),
                }
        Scale.over([1, max(map(len, drawn))], log=False).apply(panel, "x")
        panel.locator_params("x", integer=True, min_n_ticks=1)
        scale.apply(panel)
    legend(ax, entries if named is results else {}, keys)
    return ax
