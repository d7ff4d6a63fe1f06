"""Reading the rows that a trained model is to predict."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from fastgd.tabular.encoder import FAR, Calendar, Encoder, OneHot, Step, days_since_1970
from fastgd.tabular.reading.conventions import Conventions
from fastgd.tabular.reading.dates import read_dates
from fastgd.tabular.reading.labels import read_known_labels
from fastgd.tabular.reading.layout import numbered
from fastgd.tabular.reading.names import find_columns, quoted
from fastgd.tabular.reading.numbers import read_numbers
from fastgd.tabular.reading.outliers import are_outliers
from fastgd.tabular.reading.sources import Source, read_table
from fastgd.tabular.reading.table import Table, release_memory


class NewRows(NamedTuple):
    """``features`` for ``Encoder.transform``, and the same ``rows`` as the user wrote them."""

    features: pd.DataFrame
    rows: pd.DataFrame
    notes: tuple[str, ...]


def read_features(
    source: Source, encoder: Encoder, conventions: Conventions, target: str = "", header: bool | None = None
) -> NewRows:
    """Read the columns that ``encoder`` was fitted on as training did, unless ``header`` is given."""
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
    table.conventions = replace(conventions, kinds=kinds, percentages=[])
    features = table.features({name: _read(table, name, step, conventions) for name, step in steps.items()})
    features.columns = encoder.columns
    rows = source.copy() if isinstance(source, pd.DataFrame) else rows.reset_index(drop=True)
    return NewRows(features, rows, table.all_notes())


def _read(table: Table, name: str, step: Step, trained: Conventions) -> pd.Series:
    release_memory()
    cells = table.cells[name]
    if isinstance(step, OneHot):
        return read_known_labels(table, name, set(step.categories) - {""}, trained.pooled.get(step.name, []))
    if isinstance(step, Calendar):
        values = read_dates(table, name)[0]
        numbers = pd.Series(days_since_1970(name, values), values.index)
    else:
        values = read_numbers(table, name, abs(step.mean) + FAR * step.scale)
        if (limits := trained.limits.get(step.name)) and (outliers := are_outliers(values, limits)).any():
            table.note("Outliers are read as missing values", name, table.cite(cells[outliers]))
            values = values.mask(outliers)
        if step.name in trained.percentages and name not in table.conventions.percentages and values.any():
            example = table.cite(cells[values.notna()])
            table.note("Training had percentages, so 1 is read as 100%", name, example)
        numbers = values
    if (far := (numbers - step.mean).abs() / step.reach > step.scale).any():
        table.note("Values are far from the training data, so check their unit", name, table.cite(cells[far]))
    return values
