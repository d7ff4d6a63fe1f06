"""Imputing, scaling and one-hot encoding, with the fitted values kept as plain data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fastgd.tables.layout import check_unique
from fastgd.tables.names import quote, quoted
from fastgd.tables.table import as_text, is_number_type

MAX_CELLS = 1_000_000_000  # 4 GB of float32


def check_cells(rows: int, widths: Mapping[str, int]) -> None:
    """Refuse a table that is too large, given the number of inputs that each column becomes."""
    width = sum(widths.values())
    if rows * width > MAX_CELLS:
        widest = max(widths, key=widths.__getitem__)
        hint = f"drop {quote(widest)}, which has {widths[widest]:,} categories, or " * (widths[widest] > 1)
        raise ValueError(
            f"{rows:,} rows of {width:,} encoded columns are over the limit of {MAX_CELLS:,} cells; "
            f"{hint}use fewer rows"
        )


@dataclass(frozen=True)
class Scaled:
    """A numeric column: ``(x - mean) / scale``, with ``fill`` for a missing x."""

    name: str
    fill: float
    mean: float
    scale: float
    width = 1

    @classmethod
    def fit(cls, name: str, column: pd.Series) -> "Scaled":
        values = _floats(name, column)[:, None]
        if np.nanmax(np.abs(values), initial=0) > 1e150:  # the variance would overflow
            raise ValueError(f"column {quote(name)} has values beyond 1e150, which are too large to scale")
        imputer = SimpleImputer(strategy="median", keep_empty_features=True)
        scaler = StandardScaler().fit(imputer.fit_transform(values))
        return cls(name, float(imputer.statistics_[0]), float(scaler.mean_[0]), float(scaler.scale_[0]))

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        values = _floats(self.name, column)
        try:
            with np.errstate(over="raise"):
                out[:, 0] = (np.where(np.isnan(values), self.fill, values) - self.mean) / self.scale
        except FloatingPointError:
            raise ValueError(f"column {quote(self.name)} has a value too large to scale") from None

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "kind": "number",
            "fill": self.fill,
            "mean": self.mean,
            "scale": self.scale,
        }


@dataclass(frozen=True)
class OneHot:
    """A column of labels: an indicator for each category. The category "" stands for an empty cell."""

    name: str
    categories: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.categories)

    @classmethod
    def fit(cls, name: str, column: pd.Series) -> "OneHot":
        labels = np.array(as_text(column).unique(), dtype=object)
        return cls(name, tuple(OneHotEncoder().fit(labels[:, None]).categories_[0]))

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        codes, labels = as_text(column).factorize()
        positions = pd.Index(self.categories).get_indexer(labels)[codes]
        seen = np.flatnonzero(positions >= 0)
        out[seen, positions[seen]] = 1

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "kind": "category", "categories": list(self.categories)}


@dataclass(frozen=True)
class Encoder:
    """Turns feature columns into a model's inputs.

    scikit-learn fits the values. They are applied here, so that a stored model needs no pickle.
    """

    steps: tuple[Scaled | OneHot, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns that go in."""
        return tuple(step.name for step in self.steps)

    @property
    def width(self) -> int:
        """The number of inputs that come out."""
        return sum(step.width for step in self.steps)

    @classmethod
    def fit(cls, features: pd.DataFrame) -> "Encoder":
        if features.empty:
            raise ValueError(f"features must have rows and columns, but its shape is {features.shape}")
        columns = _by_name(features).items()
        encoder = cls(tuple((Scaled if is_number_type(c) else OneHot).fit(name, c) for name, c in columns))
        encoder.check_size(len(features))
        return encoder

    def check_size(self, rows: int) -> None:
        check_cells(rows, {step.name: step.width for step in self.steps})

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
        return {"columns": [step.to_dict() for step in self.steps]}

    @classmethod
    def from_dict(cls, stored: object) -> "Encoder":
        match stored:
            case {"columns": [_, *_] as columns}:
                encoder = cls(tuple(_step(entry, number) for number, entry in enumerate(columns, 1)))
                check_unique(encoder.columns, "the stored preprocessing")
                return encoder
        raise ValueError("the stored preprocessing has no list of columns")


def _step(entry: object, number: int) -> Scaled | OneHot:
    match entry:
        case {"kind": "number", "name": str(name), "fill": fill, "mean": mean, "scale": scale}:
            if all(type(v) in (int, float) and abs(v) < 1e300 for v in (fill, mean, scale)) and scale > 0:
                return Scaled(name, float(fill), float(mean), float(scale))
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
