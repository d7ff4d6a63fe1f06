"""From a table and the name of its target to features and labels."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fastgd._core import checks
from fastgd.tabular.reading import leaks, outliers, subjects
from fastgd.tabular.reading.columns import DECLARED, LEFT_OUT, NUMBER, Columns, Reading, is_row_number
from fastgd.tabular.reading.conventions import Conventions
from fastgd.tabular.reading.keys import Ambiguity, Key, KeyName
from fastgd.tabular.reading.layout import numbered
from fastgd.tabular.reading.names import find_columns, listing, quote
from fastgd.tabular.reading.roles import Roles
from fastgd.tabular.reading.similarity import RowPairs
from fastgd.tabular.reading.sources import Source, read_table
from fastgd.tabular.reading.table import Table, check_widths
from fastgd.tabular.reading.target import TASKS, as_target, read_target_cells, with_original_type
from fastgd.tabular.reading.totals import refuse_totals


@dataclass(frozen=True, eq=False)
class Dataset:
    """A cleaned table, with its rows in the file's order."""

    features: pd.DataFrame  # of floats, categories and dates
    y: np.ndarray
    task: str
    target: str
    readings: tuple[Reading, ...]  # of every column
    notes: tuple[str, ...]  # what was inferred, left out or read differently
    cautions: tuple[str, ...]  # reasons why a score may be misleading, for the top of the verdict
    conventions: Conventions  # for Preprocessing.fit
    subjects: Key | None  # a split must keep the rows of each subject together
    times: Key | None  # a split must hold out the latest rows
    ambiguities: tuple[Ambiguity, ...]


def load_dataset(
    source: Source,
    target: str | None,
    task: str | None = None,
    drop: Sequence[str] = (),
    *,
    columns: Mapping[str, str] | None = None,
    missing: Sequence[object] = (),
    header: bool = True,
    group: KeyName = None,
    time: KeyName = None,
    subjects_from_data: bool = True,
) -> Dataset:
    """Read a file or a DataFrame, to predict its column ``target``. docs/tables.md describes how.

    Raises ValueError, naming the line and the column, where the table is broken or ambiguous.

    >>> frame = pd.DataFrame({"floor": [1, 2, 1, -9], "sold": ["no", "yes", "yes", "no"]})
    >>> data = load_dataset(frame, "sold", columns={"floor": "category"}, missing=[-9])
    >>> data.features["floor"].tolist(), data.readings[0].kind
    (['1', '2', '1', nan], 'category')
    """
    if task is not None:
        checks.one_of("task", task, TASKS)
    table = read_table(source, [] if target is None else [str(target)], header)
    if (target := table.target if target is None else target) is None:
        raise ValueError("a table needs a target: the name of the column to predict")
    names = list(table.cells.columns)
    (target,) = find_columns([str(target)], names)
    kinds = _declared(names, columns or {}, _as_list(drop))
    if kinds.get(target) == "drop":
        raise ValueError(f"the target {quote(target)} cannot be dropped")
    markers = [str(value).strip().removesuffix(".0") for value in _as_list(missing)]
    table.conventions = Conventions(header or names != numbered(len(names)), markers, names, kinds)
    declared = frozenset(name for name, kind in kinds.items() if kind != "drop")

    cells, others = read_target_cells(table, target, task), [name for name in names if name != target]
    subject = subjects.subjects_in(table, find_columns([str(group)], others)[0]) if group else None
    if table.group and group is None and not time and table.group not in declared:
        subject = subjects.subjects_in(table, group := table.group, "because the file has query IDs")
    inputs, readable = _read_columns(table, others, subject)
    refuse_totals(table, inputs.values | {target: cells})
    inputs.leave_out(lambda _, column: column.nunique(dropna=False) == 1, "the same in every row")
    inputs.leave_out(is_row_number, "row numbers or identifiers", unless_all=True)  # the x of a curve stays
    y, reading = as_target(table, target, cells, task)
    task = "regression" if reading.kind == NUMBER else "classification"
    outcome = pd.Series(y, dtype=float if task == "regression" else "category")
    inputs.leave_out(
        lambda _, column: leaks.recodes_target(column, outcome), "a recoding of the target", True
    )
    cautions = outliers.check_target(table, y, target) if task == "regression" else []
    cautions += outliers.mask_outliers(inputs)

    pairs = RowPairs(inputs.values, outcome)
    roles = Roles(inputs, readable, declared, pairs, outcome)
    times = roles.time(time, others)
    from_data = subjects_from_data and not time
    candidates = roles.subject_candidates(others, from_data, bool(times)) if group is None else {}
    subject = subject or subjects.choose(table, candidates.values())
    ambiguities = roles.ambiguities(candidates, subject, times, time is None)
    if subject:
        roles.leave_out_identifiers(subject, candidates)
    cautions = leaks.cautions(inputs, pairs, subject, times) + cautions
    if not inputs.values:
        why = listing([f"{quote(name)} ({why})" for name, _, why in inputs.readings.values()])
        raise ValueError(f"no column is left to predict from; --column NAME=KIND keeps one of: {why}")
    widths = {n: v.nunique(dropna=False) if v.dtype == "category" else 1 for n, v in inputs.values.items()}
    check_widths(len(y), widths)
    keeps_type = task == "classification" and isinstance(source, pd.DataFrame)
    return Dataset(
        features=table.features(inputs.values),
        y=with_original_type(y, table.cells[target]) if keeps_type else y,
        task=task,
        target=target,
        readings=tuple(inputs.readings.get(name, reading) for name in names),
        notes=table.all_notes(),
        cautions=tuple(cautions),
        conventions=table.conventions,
        subjects=subject,
        times=times,
        ambiguities=ambiguities,
    )


def _read_columns(
    table: Table, names: list[str], subject: Key | None
) -> tuple[Columns, dict[str, pd.Series]]:
    """The features, and the values of every readable column: a dropped one can still define the split."""
    inputs, kinds = Columns(table), table.conventions.kinds
    dropped = Columns(
        replace(table, column_notes={}, conventions=Conventions(missing=table.conventions.missing))
    )
    for name in names:
        try:
            inputs.read(name)
        except ValueError:  # identifiers may mix numbers and words
            if name in kinds or not (
                (subject and name == subject.name) or subjects.is_named_identifier(table, name)
            ):
                raise
            inputs.readings[name] = Reading(name, LEFT_OUT, "identifiers or free text")
        if kinds.get(name) == "drop":
            with suppress(ValueError):
                dropped.read(name)
    return inputs, inputs.values | dropped.values


def _as_list(values: object) -> list[object]:
    return list(values) if pd.api.types.is_list_like(values) else [values]  # type: ignore[call-overload]


def _declared(names: list[str], columns: Mapping[str, str], drop: list[object]) -> dict[str, str]:
    if not isinstance(columns, Mapping):
        raise ValueError(f'columns must be a dict such as {{"zip": "category"}}, not {quote(columns)}')
    kinds = {str(name): kind for name, kind in columns.items()} | {str(name): "drop" for name in drop}
    for name in (name for name in kinds if kinds[name] not in DECLARED):
        raise ValueError(
            f"the kind of {quote(name)} must be one of {', '.join(DECLARED)}; got {kinds[name]!r}"
        )
    return dict(zip(find_columns(list(kinds), names), kinds.values(), strict=True))
