"""A trained model with its preprocessing, and ``fastgd.load``."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core import archive, checks
from fastgd._core.records import Array
from fastgd.models import saving as model_file
from fastgd.models.results import TrainResult
from fastgd.tables import Encoder, read_features

MODEL_FILE = "model.npz"


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """From a table's columns to a model's inputs, and from its outputs to the target's own units."""

    encoder: Encoder
    target: str
    mean: Array | None = None  # of each regression output, over the training rows
    scale: Array | None = None

    def scaled(self, y: Array) -> Array:
        return y if self.scale is None else (y - self.mean) / self.scale

    def unscaled(self, predicted: Array) -> Array:
        return predicted if self.scale is None else predicted * self.scale + self.mean


@dataclass(frozen=True, eq=False)
class TableModel:
    """Takes raw rows: a DataFrame, a file, or an array with the columns in their order."""

    result: TrainResult
    preprocessing: Preprocessing

    @property
    def params(self) -> Array:
        return self.result.params

    @property
    def classes(self) -> Array | None:
        return self.result.classes

    def _inputs(self, rows: Any) -> Array:
        encoder = self.preprocessing.encoder
        if not isinstance(rows, pd.DataFrame | str | Path):
            rows = checks.finite("X", checks.matrix("X", rows))
            if rows.shape[1] != len(encoder.columns):
                raise ValueError(f"X has {rows.shape[1]} columns but the model takes {len(encoder.columns)}")
            return encoder.transform(pd.DataFrame(rows.astype(np.float64), columns=list(encoder.columns)))
        new = read_features(rows, encoder)
        for note in new.notes:
            warnings.warn(note, stacklevel=3)
        return encoder.transform(new.features)

    def predict(self, rows: Any) -> Array:
        """Labels, or values in the target's own units."""
        return self.preprocessing.unscaled(self.result.predict(self._inputs(rows)))

    def predict_proba(self, rows: Any) -> Array:
        return self.result.predict_proba(self._inputs(rows))

    def annotate(self, rows: str | Path | pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """The rows with their predictions as further columns, and notes on how they were read."""
        steps = self.preprocessing
        new = read_features(rows, steps.encoder)
        inputs, name = steps.encoder.transform(new.features), f"predicted_{steps.target}"
        predicted = steps.unscaled(self.result.predict(inputs))
        added = (
            {name: predicted}
            if predicted.ndim == 1
            else {f"{name}_{i}": v for i, v in enumerate(predicted.T)}
        )
        if self.classes is not None:
            added["probability"] = self.result.predict_proba(inputs).max(axis=1)
        for name, values in added.items():
            while name in new.rows:  # the user's own columns stay as they are
                name += "_"
            new.rows[name] = values
        return new.rows, new.notes

    def save(self, path: str | Path) -> None:
        steps = self.preprocessing
        mean, scale = (None if part is None else part.tolist() for part in (steps.mean, steps.scale))
        table = {"encoder": steps.encoder.to_dict(), "target": steps.target, "mean": mean, "scale": scale}
        header, arrays = self.result.parts()
        archive.write(path, model_file.KIND, header | {"table": table}, arrays)


def load(path: str | Path) -> TrainResult | TableModel:
    """Open a saved model, or the winning model in a sweep's folder. This runs no code from the file."""
    if Path(path).is_dir():
        if not Path(path, MODEL_FILE).exists():
            raise ValueError(
                f"{path} has no {MODEL_FILE}: it needs a finished sweep that trained a winning model"
            )
        path = Path(path, MODEL_FILE)
    with archive.reading(path, model_file.KIND) as (header, arrays):
        result, table = TrainResult.from_parts(header, arrays), header["table"]
        if table is None:
            return result
        mean, scale = (
            None if table["scale"] is None else np.array(table[name], np.float64).reshape(result.sizes[-1])
            for name in ("mean", "scale")
        )
        steps = Preprocessing(Encoder.from_dict(table["encoder"]), str(table["target"]), mean, scale)
        if steps.encoder.width != result.sizes[0]:
            raise ValueError("its preprocessing does not fit its first layer")
        return TableModel(result, steps)
