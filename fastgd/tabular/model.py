"""A trained model with its preprocessing, and ``fastgd.load``."""

import math
import warnings
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core import archive, checks
from fastgd._core.archive import MODEL_FILE
from fastgd._core.records import Array
from fastgd.models import saving as model_file
from fastgd.models.results import TrainResult
from fastgd.tabular.encoder import Encoder, mean_and_scale
from fastgd.tabular.new_rows import NewRows, read_features
from fastgd.tabular.reading.conventions import Conventions
from fastgd.tabular.reading.sources import Source

_LARGEST_LOG = 709.0  # exp overflows above this


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """From a table's columns to a model's inputs, and from its outputs to the target's own units."""

    encoder: Encoder
    target: str
    mean: Array | None = None  # of each regression target, over the training rows
    scale: Array | None = None
    conventions: Conventions = field(default_factory=Conventions)
    least: float = -math.inf  # the lower bound of predictions: 0 if no training target is negative
    factor: float = 1.0  # the smearing factor, which turns a log-scale model's median into a mean

    @classmethod
    def fit(
        cls,
        X: pd.DataFrame,
        y: Array,
        target: str = "y",
        *,
        scale_target: bool,
        conventions: Conventions | None = None,
        bins: bool = False,
    ) -> "Preprocessing":
        """Fit on the training rows; a model then learns ``scaled(y)`` from ``encoder.transform(X)``.

        ``conventions`` says how to read new rows, and whether to take the logarithm of a scaled target.

        >>> steps = Preprocessing.fit(pd.DataFrame({"x": [1, 2]}), np.array([0, 4e300]), scale_target=True)
        >>> steps.scaled(np.array([0, 4e300])).tolist()
        [-1.0, 1.0]
        """
        conventions = conventions or Conventions()
        if not scale_target:
            return cls(Encoder.fit(X, bins), target, conventions=replace(conventions, log_target=False))
        y = np.asarray(y, np.float64).reshape(len(y), -1)
        mean, scale = mean_and_scale(np.log(y) if conventions.log_target else y)
        return cls(Encoder.fit(X, bins), target, mean, scale, conventions, 0 if y.min() >= 0 else -math.inf)

    @property
    def unit(self) -> float:
        """One unit of the scaled target in the target's own units; NaN on the log scale."""
        scale = 1.0 if self.scale is None else float(self.scale[0])
        return math.nan if self.conventions.log_target else scale

    def with_smearing(self, y: Array, outputs: Array) -> "Preprocessing":
        """A copy with Duan's smearing factor, estimated from scaled targets and out-of-fold outputs."""
        if not self.conventions.log_target or self.scale is None:
            return self
        return replace(self, factor=float(np.exp((y - outputs[:, 0]) * self.scale).mean()))

    def encoded(self, rows: tuple[Any, Array]) -> tuple[Array, Array]:
        return self.encoder.transform(rows[0]), self.scaled(rows[1])

    def scaled(self, y: Array) -> Array:
        y = np.log(y) if self.conventions.log_target else y
        return y if self.scale is None else (y - self.mean) / self.scale

    def unscaled(self, predicted: Array) -> Array:
        """The inverse of ``scaled``: values in the target's own units, or class labels at full length."""
        if long_labels := self.conventions.long_labels:
            return np.array([long_labels.get(label, label) for label in predicted.tolist()], object)
        predicted = predicted if self.scale is None else predicted * self.scale + self.mean
        return np.exp(np.minimum(predicted, _LARGEST_LOG)) if self.conventions.log_target else predicted

    def predictions(self, predicted: Array) -> Array:
        own = self.unscaled(predicted)
        return own if self.scale is None else np.maximum(own * self.factor, self.least)

    def read(self, rows: Source, header: bool | None = None) -> NewRows:
        """New rows, read as the training rows were."""
        return read_features(rows, self.encoder, self.conventions, self.target, header)


@dataclass(frozen=True, eq=False)
class TableModel:
    """A model that predicts from raw rows: a DataFrame, a file, or an array with the columns in order."""

    result: TrainResult
    preprocessing: Preprocessing
    others: tuple[Array, ...] = ()  # the parameters of the ensemble's other members

    @property
    def params(self) -> Array:
        """The parameters of all members, concatenated."""
        return np.concatenate([self.result.params, *self.others])

    @property
    def classes(self) -> Array | None:
        classes = self.result.classes
        return None if classes is None else self.preprocessing.unscaled(classes)

    def _inputs(self, rows: Any) -> Array:
        encoder = self.preprocessing.encoder
        if not isinstance(rows, pd.DataFrame | str | Path):
            rows = checks.finite("X", checks.matrix("X", rows))
            if rows.shape[1] != len(encoder.columns):
                raise ValueError(f"X has {rows.shape[1]} columns but the model takes {len(encoder.columns)}")
            return encoder.transform(pd.DataFrame(rows.astype(np.float64), columns=list(encoder.columns)))
        new = self.preprocessing.read(rows)
        for note in new.notes:
            warnings.warn(note, stacklevel=3)
        return encoder.transform(new.features)

    def outputs(self, inputs: Array) -> Array:
        """The mean of the members' raw outputs, such as logits, for rows that are already encoded."""
        members = [self.result, *(replace(self.result, params=params) for params in self.others)]
        return np.mean([member.decision_function(inputs) for member in members], axis=0)

    def predict(self, rows: Any) -> Array:
        """Labels, or values in the target's own units."""
        return self.preprocessing.predictions(self.result.schema.predict(self.outputs(self._inputs(rows))))

    def predict_proba(self, rows: Any) -> Array:
        """Class probabilities, with a column for each of ``classes``."""
        return self.result.schema.probabilities(self.outputs(self._inputs(rows)))

    def annotate(self, rows: Source, header: bool | None = None) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """The rows with their predictions as further columns, and notes on how they were read.

        A file has a header if the training table had one, unless ``header`` says otherwise.
        """
        steps = self.preprocessing
        new = steps.read(rows, header)
        outputs, name = self.outputs(steps.encoder.transform(new.features)), f"predicted_{steps.target}"
        predicted = steps.predictions(self.result.schema.predict(outputs))
        added = {name: predicted}
        if predicted.ndim > 1:
            added = {f"{name}_{i}": column for i, column in enumerate(predicted.T)}
        if self.classes is not None:
            probabilities = self.result.schema.probabilities(outputs)
            added["probability"] = probabilities.max(axis=1)
            added |= {f"probability_{label}": probabilities[:, i] for i, label in enumerate(self.classes)}
        columns: dict[str, Array] = {}
        for name, values in added.items():
            while name in new.rows or name in columns:  # the user's own columns stay as they are
                name += "_"
            columns[name] = values
        return pd.concat([new.rows, pd.DataFrame(columns, new.rows.index)], axis=1), new.notes

    def save(self, path: str | Path) -> None:
        steps = self.preprocessing
        mean, scale = (None if part is None else part.tolist() for part in (steps.mean, steps.scale))
        table = {"encoder": steps.encoder.to_dict(), "target": steps.target, "mean": mean, "scale": scale}
        table |= {"conventions": asdict(steps.conventions), "least": steps.least, "factor": steps.factor}
        header, arrays = self.result.parts()
        arrays |= {"others": np.array(self.others)} if self.others else {}
        archive.write(path, model_file.KIND, header | {"table": table}, arrays)


def load(path: str | Path) -> TrainResult | TableModel:
    """Open a saved model, or the model in a sweep's folder. This runs no code from the file."""
    if Path(path).is_dir():
        if not Path(path, MODEL_FILE).exists():
            raise ValueError(f"{path} has no {MODEL_FILE}; only a finished sweep with a winner writes one")
        path = Path(path, MODEL_FILE)
    with archive.reading(path, model_file.KIND) as (header, arrays):
        result, table = TrainResult.from_parts(header, arrays), header["table"]
        if table is None:
            return result
        mean, scale = (
            None if table["scale"] is None else np.array(table[name], np.float64).reshape(result.sizes[-1])
            for name in ("mean", "scale")
        )
        encoder = Encoder.from_dict(table["encoder"])
        conventions = Conventions(**table.get("conventions", {}))
        adjustments = {name: float(table[name]) for name in ("least", "factor") if name in table}
        steps = Preprocessing(encoder, str(table["target"]), mean, scale, conventions, **adjustments)
        if steps.encoder.width != result.sizes[0]:
            raise ValueError(
                f"its preprocessing gives {encoder.width} inputs, but it takes {result.sizes[0]}"
            )
        others = tuple(arrays.get("others", ()))
        if any((other.shape, other.dtype) != (result.params.shape, result.params.dtype) for other in others):
            raise ValueError("the members of its ensemble differ in shape or dtype")
        return TableModel(result, steps, others)
