"""Reading the rows that a trained model is to predict."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from fastgd.tables.conventions import Conventions
from fastgd.tables.dates import read_dates
from fastgd.tables.encoder import Calendar, Encoder, Scaled, Step
from fastgd.tables.labels import read_known_labels
from fastgd.tables.layout import numbered
from fastgd.tables.names import find_columns, quoted
from fastgd.tables.numbers import read_numbers
from fastgd.tables.sources import Source, read_table
from fastgd.tables.table import Table, release_memory
from fastgd.tables.tails import are_wild

_FAR = 50  # standard deviations: more often another unit than a real value


class NewRows(NamedTuple):
    """``features`` for ``Encoder.transform``, and the same ``rows`` as the user wrote them."""

    features: pd.DataFrame
    rows: pd.DataFrame
    notes: tuple[str, ...]


def read_features(
    source: Source, encoder: Encoder, conventions: Conventions, target: str = "", header: bool | None = None
) -> NewRows:
    """Read the columns that ``encoder`` was fitted on as training did. ``header`` overrules its choice."""
    is_frame, known = isinstance(source, pd.DataFrame), conventions.names
    header = (conventions.header or is_frame) if header is None else header
    table = read_table(source, list(encoder.columns) if conventions.header or not header else [], header)
    encoder.check_size(len(table.cells))
    found = list(table.cells.columns)
    nameless = not header and found == numbered(len(found))
    if nameless or not (conventions.header or set(found) <= set(known)):
        layouts = {len(n): n for n in (list(encoder.columns), [n for n in known if n != target], known) if n}
        if len(found) not in layouts:
            widths = " or ".join(map(str, layouts))
            raise ValueError(f"the rows have {len(found)} columns without names; the model takes {widths}")
        found = layouts[len(found)]
        table.notes.append(f"Took the columns to be {quoted(found)}, in this order.")
    rows = table.cells.set_axis(found, axis=1) if nameless else table.cells
    steps = dict(zip(find_columns(encoder.columns, found), encoder.steps, strict=True))
    kinds = {name: conventions.kinds.get(step.name, step.kind) for name, step in steps.items()}
    table.cells, table.takes_flags = table.cells.set_axis(found, axis=1), False
    table.conventions = replace(conventions, kinds=kinds)
    features = table.features({name: _read(table, name, step) for name, step in steps.items()})
    features.columns = encoder.columns
    rows = source.copy() if isinstance(source, pd.DataFrame) else rows.reset_index(drop=True)
    return NewRows(features, rows, table.all_notes())


def _read(table: Table, name: str, step: Step) -> pd.Series:
    release_memory()
    if isinstance(step, Calendar):
        return read_dates(table, name)[0]
    if not isinstance(step, Scaled):
        return read_known_labels(table, name, set(step.categories) - {""})
    values = read_numbers(table, name, abs(step.mean) + _FAR * step.scale)
    if (limits := table.conventions.limits.get(step.name)) and (wild := are_wild(values, limits)).any():
        table.remark("Wild cells are read as empty", name, table.first(table.cells[name][wild]))
        values = values.mask(wild)
    if (far := (values - step.mean).abs() / _FAR > step.scale).any():
        table.remark("Check the unit, far from the training data", name, table.first(table.cells[name][far]))
    return values
