"""Reading the rows that a trained model is to predict."""

from dataclasses import dataclass

import pandas as pd

from fastgd.tables.conventions import Conventions
from fastgd.tables.dates import read_dates
from fastgd.tables.encoder import Calendar, Encoder, Scaled
from fastgd.tables.labels import read_known_labels
from fastgd.tables.layout import numbered
from fastgd.tables.names import find_columns, quoted
from fastgd.tables.numbers import read_numbers
from fastgd.tables.sources import Source, read_table
from fastgd.tables.table import Table, release_memory
from fastgd.tables.wild import are_wild

_FAR = 50  # standard deviations: more often another unit than a real value


@dataclass(frozen=True, eq=False)
class NewRows:
    """``features`` for ``Encoder.transform``, and the same ``rows`` as the user wrote them."""

    features: pd.DataFrame
    rows: pd.DataFrame
    notes: tuple[str, ...]


def read_features(
    source: Source,
    encoder: Encoder,
    conventions: Conventions | None = None,
    target: str = "",
    header: bool | None = None,
) -> NewRows:
    """Read the columns that ``encoder`` was fitted on as training did. ``header`` overrules its choice."""
    conventions = conventions or Conventions()
    if header is None:
        header = conventions.header or isinstance(source, pd.DataFrame)
    table = read_table(source, list(encoder.columns) if conventions.header or not header else [], header)
    table.missing, table.takes_flags = conventions.missing, False
    found = list(table.cells.columns)
    nameless = not header and found == numbered(len(found))
    if nameless or not (conventions.header or set(found) <= set(conventions.names)):
        found = _by_position(len(found), conventions.names, target, encoder.columns)
        table.notes.append(f"Took the columns to be {quoted(found)}, in this order.")
    rows = source.copy() if isinstance(source, pd.DataFrame) else table.cells.reset_index(drop=True)
    table.cells = table.cells.set_axis(found, axis=1)
    if nameless and not isinstance(source, pd.DataFrame):
        rows.columns = found
    encoder.check_size(len(rows))
    features = {}
    for step, name in zip(encoder.steps, find_columns(encoder.columns, found), strict=True):
        if isinstance(step, Scaled):
            column = _read_scaled(table, name, step, conventions)
        elif isinstance(step, Calendar):
            column, _ = read_dates(table, name, conventions.kinds.get(step.name, "date"))
        else:
            column = read_known_labels(table, name, [label for label in step.categories if label])
        table.note_gaps(name, column)
        features[step.name] = column.array
        release_memory()
    return NewRows(pd.DataFrame(features, copy=False), rows, table.all_notes())


def _by_position(width: int, names: list[str], target: str, inputs: tuple[str, ...]) -> list[str]:
    """Columns without names are all that training had, or all but the target, or just the inputs."""
    layouts = [names, [name for name in names if name != target], list(inputs)]
    for layout in layouts:
        if len(layout) == width:
            return layout
    widths = " or ".join(map(str, sorted({len(layout) for layout in layouts if layout})))
    raise ValueError(f"the rows have {width} columns, but without names the model takes {widths}")


def _read_scaled(table: Table, name: str, step: Scaled, conventions: Conventions) -> pd.Series:
    values = read_numbers(table, name, conventions.kinds.get(step.name), abs(step.mean) + _FAR * step.scale)
    if (limits := conventions.limits.get(step.name)) and (wild := are_wild(values, limits)).any():
        table.remark("Wild cells are read as empty", name, table.first(table.cells[name][wild]))
        values = values.mask(wild)
    if (far := (values - step.mean).abs() / _FAR > step.scale).any():
        table.remark("Check the unit, far from the training data", name, table.first(table.cells[name][far]))
    return values
