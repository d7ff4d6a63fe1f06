"""How the answer changes with the rows, the batch size, the width or a setting."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from fastgd._core import checks
from fastgd.plot._canvas import axes, key, label_ticks, legend, name_rows, panels
from fastgd.plot._scales import Scale, finite
from fastgd.plot._style import GREY, INK, PALE, RED, Style
from fastgd.plot._sweeps import by_optimizer, looks_of
from fastgd.plot._text import literal, number
from fastgd.sweeps.results import BATCH_SIZE, Setup, SweepResult

_COLUMNS = {
    "loss": ["val_loss_low", "val_loss", "val_loss_high"],
    "rate": ["best_lr_low", "lr", "best_lr_high"],
    "steps": ["steps_to_target_low", "steps_to_target", "steps_to_target_high"],
    "speedup": ["speedup_low", "speedup", "speedup_high"],
}
_TRAINING = ["loss_low", "loss", "loss_high"]
_SHADES = colormaps["viridis_r"]
_RING: dict[str, Any] = {"marker": "o", "markersize": 8, "markerfacecolor": "white", "linestyle": ""}
_CROSS: dict[str, Any] = {"marker": "x", "markersize": 6, "markeredgewidth": 1.5, "linestyle": ""}


def _label(setup: Setup, metric: str, target: float) -> str:
    return {
        "loss": f"final {setup.loss_name()}",
        "rate": "best learning rate",
        "steps": f"steps to a loss of {number(target, digits=3)}",
        "speedup": f"speedup over {literal(setup.baseline, 14)}",
    }[metric]


def _with_bars(
    ax: Axes, x: Any, ends: Any, scale: Scale, style: Style, bounds: bool = False, **changes: Any
) -> None:
    """Estimates with error bars. A missed target has no point, and a single repeat has no bar.

    With ``bounds``, an estimate that is only an upper bound is drawn at that bound.
    """
    low, middle, high = np.where(np.isfinite(ends[1]), ends, np.nan)
    is_open = np.isinf(high)
    low, middle, high = scale.clipped(
        [
            np.where(is_open & (low <= 0), np.nan, low),
            np.where((low == 0) & ~is_open & bounds, high, middle),
            high,
        ]
    )
    ax.plot(np.repeat(x, 3), np.c_[low, high, np.nan * x].ravel(), c=style.color, lw=1, alpha=0.7)
    ax.plot(x, middle, **style.line(**changes))


def scaling(sweep: SweepResult, ax: Axes | None = None, *, metric: str = "loss") -> Axes:
    """The final "loss", the best "rate", the "steps" to the target or the "speedup", against what varies.

    Bars are 95% intervals. Beside the validation loss is the training loss. Beside the steps against the
    batch size are the line of perfect scaling, and each critical batch size.
    """
    setup, table, columns = sweep.setup, sweep.scaling, _COLUMNS[checks.one_of("metric", metric, _COLUMNS)]
    shown = [columns, _TRAINING] if metric == "loss" and setup.split else [columns]
    if not len(estimates := finite(table[[each[1] for each in shown]])):
        raise ValueError(f"this sweep has no {metric} to show")
    by_batch = setup.axis == BATCH_SIZE
    # Batch sizes get a log axis. Other values may be 0, or close together, so they are evenly spaced.
    places = np.log2(setup.values) if by_batch else np.arange(len(setup.values))
    perfect = None
    if by_batch and metric == "steps":
        first = table.loc[
            table.steps_to_target[
                table.value == table.value[np.isfinite(table.steps_to_target)].min()
            ].idxmin()
        ]
        perfect = first.steps_to_target * first.value / np.array(setup.values)
    ends = finite(table[[column for each in shown for column in each]]).clip(
        estimates.min() - abs(estimates.min()) / 2, estimates.max() + abs(estimates.max())
    )
    scale = Scale.over(
        [*estimates, *ends, *([] if perfect is None else perfect.clip(min=estimates.min() / 3))],
        log=bool(estimates.min() > 0),
    )
    ax = axes(ax, literal(setup.axis_label), _label(setup, metric, table.target_loss.iloc[0]), "y")
    series = [by_optimizer(sweep, table, "value", *each) for each in shown]
    (parts, entries), keys = panels(ax, looks_of(sweep, series[0]), setup.baseline, grid="y"), {}
    critical, room = sweep.critical_batch.set_index("optimizer").dropna(), np.ptp(places) or 1
    for panel, looks in parts:
        for turn, (name, style) in enumerate(looks.items()):
            # Side by side, so that no interval hides another.
            aside = 0.08 * room * ((turn + 0.5) / len(looks) - 0.5)
            x = places[np.searchsorted(setup.values, series[0][name][0])] + aside
            _with_bars(panel, x, series[0][name][1:], scale, style, bounds=metric == "speedup")
            for training in series[1:]:
                _with_bars(panel, x, training[name][1:], scale, style, linestyle=":", marker="", linewidth=1)
                keys = {"validation": key(linestyle="-"), "training": key(linestyle=":")}
            if perfect is not None and name in critical.index:
                knee = np.log2(critical.batch[name])
                panel.plot(knee, 0.04, "^", c=style.color, transform=panel.get_xaxis_transform(), ms=7)
                keys["critical batch"] = key(marker="^")
        if perfect is not None:
            (keys["perfect scaling"],) = panel.plot(places, perfect, color=INK, linestyle=":", linewidth=1)
        scale.apply(panel)
        ticks = np.unique(np.linspace(0, len(places) - 1, 7 if panel is ax else 2).round().astype(int))
        label_ticks(panel.xaxis, places[ticks], [setup.value_text(setup.values[tick]) for tick in ticks])
        panel.set_xlim(places[0] - 0.12 * room, places[-1] + 0.12 * room)
    legend(ax, entries, keys)
    return ax


def rate_map(sweep: SweepResult, ax: Axes | None = None, *, optimizer: str | None = None) -> Axes:
    """One optimizer's final validation loss over the rate and what varies; by default the leader's.

    At each value, all but the rate is as it was chosen there.
    Rings mark the chosen rates, and crosses divergence.
    """
    setup, table = sweep.setup, sweep.rates
    name = checks.one_of("optimizer", setup.subject if optimizer is None else optimizer, setup.optimizers)
    table = table[table.optimizer == name]
    table = table[table.tuned == table.groupby("value").tuned.transform("max")]  # untuned if all diverged
    chosen = sweep.summary[sweep.summary.optimizer == name].set_index("value").lr
    starts = table.groupby("value").val_loss.first()  # a rate that blows up would take all the colours
    shades = Scale.over(table.val_loss.clip(upper=starts.max()), log=bool(table.val_loss.min() > 0))
    ax = axes(ax, f"learning rate of {literal(name, 22)}", literal(setup.axis_label), grid=None)
    for position, value in enumerate(setup.values):
        rates, losses = table.loc[table.value == value, ["lr", "val_loss"]].to_numpy(float).T
        edges = np.r_[rates[0] / 1.8, np.sqrt(rates[:-1] * rates[1:]), rates[-1] * 1.8]
        colours = _SHADES.with_extremes(bad=PALE)(np.ma.masked_invalid(shades.share(losses)))
        ax.barh(position, np.diff(edges), 0.9, edges[:-1], color=colours, linewidth=0)
        ax.plot(rates[np.isnan(losses)], np.full(np.isnan(losses).sum(), position), c=RED, **_CROSS)
        ax.plot(chosen[value], position, c=INK, **_RING)
    Scale.over([table.lr.min() / 1.5, table.lr.max() * 1.5], log=True).apply(ax, "x")
    name_rows(ax, [setup.value_text(value) for value in setup.values], 34)
    shown = {
        f"loss {number(shades.at(at), digits=2)}": key(marker="s", color=_SHADES(at))
        for at in (0.05, 0.5, 0.95)
    }
    marks = {"chosen": key(color=GREY, **_RING), "diverged": key(color=RED, **_CROSS)}
    legend(ax, shown if starts.notna().any() else {}, marks)
    return ax
