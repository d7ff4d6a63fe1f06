"""Axis ranges that an outlier can't flatten."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from fastgd._core.metrics import Metric
from fastgd._core.records import Array
from fastgd.plot._text import number

HUGE = 1e100  # matplotlib's arithmetic overflows on the largest floats
_LOG_RATIO, _MOST_DECADES = 20, 16


def finite(values: Any) -> Array:
    flat = np.ravel(np.asarray(values, np.float64))
    return flat[np.isfinite(flat)].clip(-HUGE, HUGE)


def logarithmic(ax: Any, axis: str, low: float, high: float) -> None:
    ax.set(**{f"{axis}scale": "log", f"{axis}lim": (low, high)})
    ticks, decades = getattr(ax, f"{axis}axis"), np.log10(high / low)
    if decades < 0.6:
        locator = LogLocator(subs="all")
    else:
        locator = LogLocator(
            subs=(1, 2, 5) if decades < 1.5 else (1, 3) if decades < 2.6 else (1,),
            numticks=6 if axis == "x" else 7,
        )
    ticks.set(major_locator=locator, minor_locator=NullLocator(), major_formatter=FuncFormatter(number))


class Scale(NamedTuple):
    low: float
    high: float
    log: bool = False

    @classmethod
    def over(cls, values: Any, log: bool | None = None) -> "Scale":
        """One that shows these values: by default logarithmic if they span decades."""
        shown = finite(values)
        positive = shown[shown > 0]
        if log is None:
            log = bool(len(positive) and shown.min() >= 0 and shown.max() / _LOG_RATIO > positive.min())
        if log and len(positive):
            high = positive.max()
            low = max(positive.min(), high / 10.0**_MOST_DECADES, 1 / HUGE)
            margin = max((high / low) ** 0.05, 1.1)
            return cls(low / margin, max(high, low) * margin, True)
        low, high = (shown.min(), shown.max()) if len(shown) else (0.0, 1.0)
        distinct = high - low > 1e-9 * abs(high) + 1 / HUGE
        margin = 0.06 * (high - low) if distinct else 0.05 * abs(high) + 0.01
        return cls(low - margin, high + margin)

    def _forward(self, values: Any) -> Any:
        return np.log(values) if self.log else values

    def at(self, share: float) -> float:
        """The value this far from the low end to the high one."""
        low, high = self._forward(self.low), self._forward(self.high)
        return float((np.exp if self.log else float)(low + share * (high - low)))

    def tame(self, values: Any) -> Array:
        """Far values are brought nearer, but stay off the axis. On a log scale, the least lie at its foot."""
        foot = self.at(0.01) if self.log else self.at(-3)
        return np.asarray(values, np.float64).clip(foot, self.at(2))

    def apply(self, ax: Any, axis: str = "y") -> None:
        if self.log:
            logarithmic(ax, axis, self.low, self.high)
        else:
            ax.set(**{f"{axis}lim": (self.low, self.high)})
            ax.locator_params(axis, nbins=5)
            ax.ticklabel_format(axis=axis, useOffset=False, scilimits=(-4, 6))


def near_best(scores: Any, metric: Metric) -> Array:
    """The scores without those so bad that the rest would look alike."""
    kept = finite(scores)
    if not len(kept) or np.isfinite(metric.low):
        return kept
    if metric.higher_is_better:
        return kept[kept >= min(kept.max() - 1.2, 3 * kept.max())]
    # A function has no scale of its own, so the better half sets one.
    best, middle = kept.min(), np.quantile(kept, 0.5, method="lower")
    reach = 1e10 * max(middle, 1e-6) if best >= 0 else middle + 10 * max(middle - best, abs(best))
    return kept[kept <= reach]
