"""Reading the rows that a trained model is to predict."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fastgd.tables.encoder import Encoder, Scaled
from fastgd.tables.labels import read_known_labels
from fastgd.tables.names import find_column, hint, name_key, near_names, quote, quoted
from fastgd.tables.numbers import read_numbers
from fastgd.tables.sources import read_table
from fastgd.tables.table import Table, release_memory

_FAR = 50  # standard deviations: more often another unit than a real value


@dataclass(frozen=True, eq=False)
class NewRows:
    """``features`` for ``Encoder.transform``, and the same ``rows`` as the user wrote them."""

    features: pd.DataFrame
    rows: pd.DataFrame
    notes: tuple[str, ...]


def read_features(source: str | Path | pd.DataFrame, encoder: Encoder) -> NewRows:
    """Read the columns that ``encoder`` was fitted on, each as the kind it had in training."""
    table = read_table(source, encoder.columns)
    encoder.check_size(len(table.cells))
    features = {}
    for step, name in zip(encoder.steps, _match(encoder.columns, list(table.cells.columns)), strict=True):
        if isinstance(step, Scaled):
            column = _read_scaled(table, name, step)
        else:
            column = read_known_labels(table, name, [label for label in step.categories if label])
        if len(gaps := column.index[column.isna()]):
            table.notes.append(f"Column {quote(name)} has no value in {table.where(gaps)}; it is imputed.")
        features[step.name] = column.array
        release_memory()
    rows = source.copy() if isinstance(source, pd.DataFrame) else table.cells.reset_index(drop=True)
    return NewRows(pd.DataFrame(features, copy=False), rows, tuple(table.notes))


def _match(wanted: tuple[str, ...], columns: list[str]) -> list[str]:
    # A column that has one wanted name exactly cannot also stand for another, as "x" would for "X".
    spare = sorted(set(columns) - set(wanted), key=columns.index)
    exact, keys = set(columns), set(map(name_key, spare))
    missing = [name for name in wanted if name not in exact and name_key(name) not in keys]
    if missing:
        near = near_names(missing[0], spare) if len(missing) == 1 else []
        raise ValueError(
            f"the table has no column {quoted(missing)}, which the model needs; {hint(near, columns)}"
        )
    return [name if name in exact else find_column(name, spare) for name in wanted]


def _read_scaled(table: Table, name: str, step: Scaled) -> pd.Series:
    values = read_numbers(table, name, step)
    far = (values - step.mean).abs() > _FAR * step.scale
    if far.any():
        example = table.first(table.cells[name][far])
        table.notes.append(f"Column {quote(name)} has {example}, far from the training data; check its unit.")
    return values
