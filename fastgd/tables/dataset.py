"""From a table and the name of its target to features and labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fastgd.tables.encoder import check_cells
from fastgd.tables.kinds import is_row_number, kind_of, mostly_distinct
from fastgd.tables.labels import read_labels
from fastgd.tables.names import find_column, listing, quote, quoted
from fastgd.tables.numbers import read_numbers
from fastgd.tables.sources import read_table
from fastgd.tables.table import Table, release_memory
from fastgd.tables.target import read_target
from fastgd.tables.totals import check_labelled_totals, refuse_unlabelled_total


@dataclass(frozen=True, eq=False)
class Dataset:
    """A cleaned table. ``notes`` tells the user what was inferred, left out or read differently."""

    features: pd.DataFrame
    y: np.ndarray
    task: str
    target: str
    notes: tuple[str, ...]


def load_dataset(
    source: str | Path | pd.DataFrame, target: str, task: str | None = None, drop: Sequence[str] = ()
) -> Dataset:
    """Read a CSV, TSV, Excel or Parquet file, or a DataFrame, to predict its column ``target``.

    Raises ValueError, naming the line and the column, where the table is broken or ambiguous.
    """
    if task not in (None, "classification", "regression"):
        raise ValueError(f'task must be "classification" or "regression", not {quote(task)}')
    table = read_table(source, [str(target)])
    columns = list(table.cells.columns)
    target = find_column(str(target), columns)
    dropped = [find_column(str(name), columns) for name in ([drop] if isinstance(drop, str) else drop)]
    if target in dropped:
        raise ValueError(f"the target {quote(target)} cannot be dropped")
    if dropped:
        table.notes.append(f"Left out {quoted(dropped)}, as requested.")

    check_labelled_totals(table)  # first, as a total also counts the rows without a target
    y, task = read_target(table, target, task)
    if task == "classification" and isinstance(source, pd.DataFrame):
        y = _as_given(y, table.cells[target])
    features = _read_columns(table, [name for name in columns if name != target and name not in dropped])
    refuse_unlabelled_total(table, [*features.values(), pd.Series(y)])
    widths = {
        name: column.nunique(dropna=False) if column.dtype == "category" else 1
        for name, column in features.items()
    }
    check_cells(len(y), widths)
    _note_gaps(table, features)
    frame = pd.DataFrame({name: column.array for name, column in features.items()}, copy=False)
    notes = tuple(table.notes)
    del table
    release_memory()
    return Dataset(frame, y, task, target, notes)


def _as_given(y: np.ndarray, cells: pd.Series) -> np.ndarray:
    """A DataFrame's labels keep their type: the text "1" and the number 1 are not equal."""
    _, first, positions = np.unique(y, return_index=True, return_inverse=True)
    given = np.array(cells.iloc[first].tolist())
    retyped = given.dtype.kind in "biufU" and (given.dtype.kind == "U") != (y.dtype.kind == "U")
    return given[positions] if retyped else y


def _read_columns(table: Table, names: list[str]) -> dict[str, pd.Series]:
    features, unused = {}, {}
    for name in names:
        release_memory()
        kind = kind_of(table, name)
        if kind in ("numbers", "booleans"):
            features[name] = read_numbers(table, name)
        elif kind not in ("categories", "codes"):
            unused[name] = str(kind)
        else:
            labels = read_labels(table, name)
            if mostly_distinct(labels.nunique(), labels.count()):
                unused[name] = "identifiers or free text"
                continue
            features[name] = labels
            if kind == "codes":
                table.notes.append(f"Read column {quote(name)} as categories, because it has leading zeros.")
    counters = [n for n, column in features.items() if column.dtype == float and is_row_number(n, column)]
    if len(counters) < len(features):  # with nothing else to go on, 1, 2, 3... is the x of a curve
        for name in counters:
            del features[name]
            unused[name] = "row numbers or identifiers"
    if not features:
        why = listing([f"{quote(name)} holds {kind}" for name, kind in unused.items()])
        raise ValueError("no column is left to predict from" + (f": {why}" if why else ""))
    table.notes += [f"Left out column {quote(name)}, which holds {kind}." for name, kind in unused.items()]
    return features


def _note_gaps(table: Table, features: dict[str, pd.Series]) -> None:
    for name, column in features.items():
        if len(gaps := column.index[column.isna()]):
            stand_in = "the median of the training rows" if column.dtype == float else "a category of its own"
            table.notes.append(
                f"Column {quote(name)} has no value in {table.where(gaps)}; {stand_in} stands in."
            )
