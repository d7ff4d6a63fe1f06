"""Reading a user's own test rows as the training table was read."""

from collections.abc import Iterator

import pandas as pd

from fastgd.problems.fitting import Rows
from fastgd.tabular.encoder import Encoder
from fastgd.tabular.new_rows import read_features
from fastgd.tabular.reading.dataset import Dataset
from fastgd.tabular.reading.labels import label_key
from fastgd.tabular.reading.names import name_key, quote
from fastgd.tabular.reading.sources import Source
from fastgd.tabular.reading.table import as_text, column_flag


def read_test_rows(source: Source, data: Dataset) -> tuple[Rows, list[str], list[str]]:
    """Returns the test rows that have a target, the notes on reading them, and cautions."""
    long_labels = data.conventions.long_labels
    column = pd.Series(data.y).replace(long_labels) if long_labels else data.y
    encoder = Encoder.fit(data.features.assign(**{data.target: column}))
    try:
        new = read_features(source, encoder, data.conventions, data.target)
    except ValueError as error:
        raise ValueError(f"in the test rows, {error}") from None
    rows = new.features.dropna(subset=data.target)
    notes = [f"Test rows: {note}" for note in new.notes]
    if len(rows) < len(new.features):
        notes.append(f"Left out {len(new.features) - len(rows):,} of the test rows: no value for the target.")
    y = rows.pop(data.target).astype(object).replace({full: short for short, full in long_labels.items()})
    if data.task == "classification" and (unknown := set(y) - set(data.y.tolist())):
        raise ValueError(f"the test rows have the class {quote(min(unknown))}, which the table does not have")
    if data.conventions.log_target and (y <= 0).any():
        raise ValueError(
            f"the test rows have a target of {y.min():g}, which has no logarithm; "
            f"pass {column_flag(data.target, 'number')}"
        )
    return (rows, y.to_numpy(data.y.dtype)), notes, [*_shared_subjects(new.rows.iloc[rows.index], data)]


def _shared_subjects(rows: pd.DataFrame, data: Dataset) -> Iterator[str]:
    """A caution if test rows share subjects with the table, or values of a column that may be subjects."""
    subjects = next(filter(None, [data.subjects, *(each.keys[0] for each in data.ambiguities)]), None)
    for name, column in rows.items():
        if subjects and name_key(str(name)) == name_key(subjects.name):
            known = as_text(column).map(label_key).isin(set(map(label_key, subjects.labels)))
            if count := known.sum():
                yield (
                    f"{count:,} of your {len(rows):,} test rows have a {quote(name)} that is also in the "
                    "table, so the score may be too optimistic for new subjects."
                )
