"""Turning numbers, labels and dates into inputs, with the fitted values kept as plain data."""

import math
import sys
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fastgd.tabular.reading.layout import check_unique
from fastgd.tabular.reading.names import quote, quoted
from fastgd.tabular.reading.table import as_text, check_widths, is_number_type

BINS = 16
FAR = 50.0  # standard deviations; a value this far from the mean is probably in another unit
_YEAR = 365.2425  # days


def mean_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation. A constant column is scaled by its magnitude instead."""
    # Dividing by a power of two is exact, and keeps the squares from overflowing or vanishing.
    unit = np.ldexp(1.0, np.frexp(np.abs(values).max(axis=0))[1] - 1)
    near_one = values / unit
    mean, scale = near_one.mean(axis=0), near_one.std(axis=0)
    constant = scale <= 8 * np.finfo(float).eps * np.abs(mean)
    return mean * unit, np.where(constant, np.where(mean == 0, 1, unit), scale * unit)


@dataclass(frozen=True)
class Scaled:
    """A numeric column: ``z = (x - mean) / scale``, with ``fill`` for a missing x.

    Each pair of adjacent ``edges`` adds an input that rises from 0 to 1 as z goes from one to the other.
    """

    name: str
    fill: float
    mean: float
    scale: float
    edges: tuple[float, ...] = ()
    reach: float = FAR  # a new value with a larger |z| gets a note
    kind = "number"

    @property
    def width(self) -> int:
        return max(1, len(self.edges))

    @classmethod
    def fit(cls, name: str, column: pd.Series, bins: bool = False) -> "Scaled":
        values = _floats(name, column)
        missing = np.isnan(values)
        fill = 0.0 if missing.all() else 2 * float(np.median(values[~missing] / 2))
        mean, scale = map(float, mean_and_scale(np.where(missing, fill, values)))
        edges, reach = [], _reach(values, mean, scale)
        if bins and not missing.all():
            quantiles = np.quantile(values[~missing], np.linspace(0, 1, BINS + 1), method="nearest")
            edges = np.unique((quantiles - mean) / scale).tolist()
        return cls(name, fill, mean, scale, tuple(edges) if len(edges) > 2 else (), reach)

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        values = _floats(self.name, column)
        try:
            with np.errstate(over="raise"):
                out[:, 0] = z = (np.where(np.isnan(values), self.fill, values) - self.mean) / self.scale
        except FloatingPointError:
            raise ValueError(f"column {quote(self.name)} has a value too large to scale") from None
        for i, edges in enumerate(pairwise(self.edges), 1):
            out[:, i] = np.interp(z, edges, (0, 1))


@dataclass(frozen=True)
class Calendar:
    """A column of dates: the standardised days since 1970, and the cycles that the training rows span.

    The week is seven indicators; the year and the day are each a sine and a cosine. NaT gives zeros.
    """

    name: str
    mean: float
    scale: float
    week: bool
    year: bool
    day: bool
    reach: float = FAR
    kind = "date"

    @property
    def width(self) -> int:
        return 1 + 7 * self.week + 2 * self.year + 2 * self.day

    @classmethod
    def fit(cls, name: str, column: pd.Series) -> "Calendar":
        days = days_since_1970(name, column.dropna()) if column.notna().any() else np.zeros(1)
        mean, scale = map(float, mean_and_scale(days))
        # In monthly data, which has few distinct days of the month, the weekday is noise.
        week = bool(np.ptp(days) >= 7 and np.ptp(days // 1 % 7) > 0 and column.dt.day.nunique() > 4)
        year, day = bool(np.ptp(days) >= 0.9 * _YEAR), bool(np.ptp(days % 1) > 1e-6)
        return cls(name, mean, scale, week, year, day, _reach(days, mean, scale))

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        days = days_since_1970(self.name, column)
        parts = [(days - self.mean) / self.scale]
        if self.week:
            parts += [days // 1 % 7 == weekday for weekday in range(7)]
        for period in (period for period, used in [(_YEAR, self.year), (1, self.day)] if used):
            parts += [wave(2 * np.pi * days / period) for wave in (np.sin, np.cos)]
        out[:] = np.nan_to_num(np.column_stack(parts))


@dataclass(frozen=True)
class OneHot:
    """A column of labels: an indicator for each category. The category "" stands for a missing value."""

    name: str
    categories: tuple[str, ...]
    kind = "category"

    @property
    def width(self) -> int:
        return len(self.categories)

    @classmethod
    def fit(cls, name: str, column: pd.Series) -> "OneHot":
        return cls(name, tuple(sorted(as_text(column).unique())))

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        codes, labels = as_text(column).factorize()
        positions = pd.Index(self.categories).get_indexer(labels)[codes]
        seen = np.flatnonzero(positions >= 0)
        out[seen, positions[seen]] = 1


Step = Scaled | Calendar | OneHot


@dataclass(frozen=True)
class Encoder:
    """Turns feature columns into a model's inputs. It is plain data, so a stored model needs no pickle."""

    steps: tuple[Step, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(step.name for step in self.steps)

    @property
    def width(self) -> int:
        """The number of encoded inputs."""
        return sum(step.width for step in self.steps)

    @classmethod
    def fit(cls, features: pd.DataFrame, bins: bool = False) -> "Encoder":
        """With ``bins``, each number also gets up to 16 piecewise-linear inputs, between its quantiles."""
        if features.empty:
            raise ValueError(f"features must have rows and columns, but its shape is {features.shape}")
        columns = _by_name(features).items()
        encoder = cls(tuple(_fit(name, column, bins) for name, column in columns))
        encoder.check_size(len(features))
        return encoder

    def check_size(self, rows: int) -> None:
        check_widths(rows, {step.name: step.width for step in self.steps})

    def transform(self, features: pd.DataFrame) -> np.ndarray:
        """A C-contiguous float32 array of shape (rows, width). An unseen category is all zeros."""
        columns = _by_name(features)
        if missing := [name for name in self.columns if name not in columns]:
            raise ValueError(f"the table has no column {quoted(missing)}")
        self.check_size(len(features))
        out = np.zeros((len(features), self.width), np.float32)
        start = 0
        for step in self.steps:
            step.write(columns[step.name], out[:, start : start + step.width])
            start += step.width
        return out

    def to_dict(self) -> dict[str, Any]:
        return {"columns": [{"kind": step.kind, **asdict(step)} for step in self.steps]}

    @classmethod
    def from_dict(cls, stored: object) -> "Encoder":
        match stored:
            case {"columns": [_, *_] as columns}:
                encoder = cls(tuple(_step(entry, number) for number, entry in enumerate(columns, 1)))
                check_unique(encoder.columns, "the stored preprocessing")
                return encoder
        raise ValueError("the stored preprocessing has no list of columns")


def _fit(name: str, column: pd.Series, bins: bool) -> Step:
    if is_number_type(column):
        return Scaled.fit(name, column, bins)
    return Calendar.fit(name, column) if column.dtype.kind == "M" else OneHot.fit(name, column)


def _reach(values: np.ndarray, mean: float, scale: float) -> float:
    """Twice as far from the mean as any training row, in standard deviations."""
    return 2 * float(np.nanmax(np.abs(values / scale - mean / scale), initial=0.5))


def _finite(*values: Any) -> bool:
    return all(type(value) in (int, float) and abs(value) <= sys.float_info.max for value in values)


def _step(entry: Any, number: int) -> Step:
    match entry:
        case {"kind": "number", "name": str(name), "fill": fill, "mean": mean, "scale": scale}:
            edges = tuple(entry.get("edges", ()))
            if _finite(fill, mean, scale, *edges) and scale > 0 and all(a < b for a, b in pairwise(edges)):
                reach = float(entry.get("reach", FAR))
                return Scaled(name, float(fill), float(mean), float(scale), edges, reach)
        case {"kind": "date", "name": str(name), "mean": mean, "scale": scale, **rest}:
            week, year, day = (rest.get(cycle) is True for cycle in ("week", "year", "day"))
            if _finite(mean, scale) and scale > 0:
                return Calendar(name, mean, scale, week, year, day, float(entry.get("reach", FAR)))
        case {"kind": "category", "name": str(name), "categories": [_, *_] as labels}:
            if all(isinstance(label, str) for label in labels) and len(set(labels)) == len(labels):
                return OneHot(name, tuple(labels))
    raise ValueError(f"column {number} of the stored preprocessing is malformed")


def _by_name(features: pd.DataFrame) -> dict[str, pd.Series]:
    check_unique([str(name) for name in features.columns], "the table")
    return {str(name): column for name, column in features.items()}


def _floats(name: str, column: pd.Series) -> np.ndarray:
    try:
        values = column.to_numpy(np.float64, na_value=math.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {quote(name)} must be numeric, as it was in training") from error
    if len(rows := np.flatnonzero(np.isinf(values))):
        raise ValueError(f"column {quote(name)} is infinite in row {rows[0] + 1}; fix or empty that cell")
    return values


def days_since_1970(name: str, column: pd.Series) -> np.ndarray:
    if column.dtype.kind != "M":
        raise ValueError(f"column {quote(name)} must hold dates, as it did in training")
    return (column.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
