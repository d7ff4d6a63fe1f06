"""Axis ranges that an outlier can't flatten."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import FixedLocator, FuncFormatter, Locator, LogLocator, MaxNLocator, NullLocator

from fastgd._core.metrics import Metric
from fastgd._core.records import Array
from fastgd.plot._text import number

HUGE = 1e100  # matplotlib's arithmetic overflows on the largest floats
_LOG_RATIO, _MOST_DECADES = 20, 16


def finite(values: Any) -> Array:
    flat = np.ravel(np.asarray(values, np.float64))
    return flat[np.isfinite(flat)].clip(-HUGE, HUGE)


def _log_locator(low: float, high: float, most: int) -> Locator:
    """The finest round ticks of which no more than ``most`` lie in the range."""
    decades = np.log10(high / low)
    if decades < 0.75:
        return MaxNLocator(most - 1, steps=[1, 2, 5, 10])
    for multiples in ((1, 2, 5), (1, 3)):
        if decades * len(multiples) <= most:
            return LogLocator(subs=multiples, numticks=99)
    powers = np.arange(np.ceil(np.log10(low)), np.log10(high))
    return FixedLocator(list(10.0 ** powers[:: -(-len(powers) // most)]))


class Scale(NamedTuple):
    low: float
    high: float
    log: bool = False

    @classmethod
    def over(cls, values: Any, log: bool | None = None) -> "Scale":
        """A range that shows these values. By default it is logarithmic if they span decades."""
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

    def share(self, values: Any) -> Array:
        """The reverse of ``at``, from 0 to 1."""
        low, high = self._forward(self.low), self._forward(self.high)
        return (self._forward(np.clip(values, self.low, self.high)) - low) / (high - low)

    def clipped(self, values: Any) -> Array:
        """Clip far values. They stay out of view, except at the bottom of a log axis."""
        foot = self.at(0.01) if self.log else self.at(-3)
        return np.asarray(values, np.float64).clip(foot, self.at(2))

    def _tick(self, value: float, _position: object) -> str:
        """A tick label with enough digits to differ from its neighbours."""
        narrow = np.log10(max(abs(self.low), abs(self.high)) / (self.high - self.low))
        return number(value, digits=4 + max(int(narrow), 0))

    def apply(self, ax: Any, axis: str = "y") -> None:
        """Set an axis to this range, widened to keep any range that an earlier drawing has set."""
        scale = self
        if not getattr(ax, f"get_autoscale{axis}_on")():
            ends = [self.low, self.high, *getattr(ax, f"get_{axis}lim")()]
            was_log = getattr(ax, f"get_{axis}scale")() == "log"
            scale = Scale(min(ends), max(ends), (self.log or was_log) and min(ends) > 0)
            if was_log and not scale.log:
                getattr(ax, f"set_{axis}scale")("linear")
        scale._set(ax, axis)

    def _set(self, ax: Any, axis: str) -> None:
        ticks, inset = getattr(ax, f"{axis}axis"), ax.get_axes_locator() is not None
        getattr(ax, f"set_autoscale{axis}_on")(False)  # or the limits would first be fitted to the data
        getattr(ax, f"set_{axis}lim")(self.low, self.high)
        if self.log:
            getattr(ax, f"set_{axis}scale")("log")
            ticks.set_major_locator(_log_locator(self.low, self.high, 3 if inset else 6))
            ticks.set_minor_locator(NullLocator())
        else:
            ticks.set_major_locator(MaxNLocator(3 if inset else 5, steps=[1, 2, 2.5, 5, 10]))
        ticks.set_major_formatter(FuncFormatter(self._tick))


def near_best(scores: Any, metric: Metric) -> Array:
    """The scores without outliers, which are so bad that the rest would look alike beside them."""
    kept = finite(scores)
    if not len(kept) or np.isfinite(metric.low):
        return kept
    if metric.higher_is_better:
        return kept[kept >= min(kept.max() - 1.2, 3 * kept.max())]
    # A function has no scale of its own, so the better half sets one.
    best, middle = kept.min(), np.quantile(kept, 0.5, method="lower")
    reach = 1e10 * max(middle, 1e-6) if best >= 0 else middle + 10 * max(middle - best, abs(best))
    return kept[kept <= reach]
