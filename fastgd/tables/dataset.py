"""From a table and the name of its target to features and labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fastgd.tables import keys, leaks
from fastgd.tables.columns import DECLARED, NUMBER, Columns, Reading
from fastgd.tables.conventions import Conventions
from fastgd.tables.encoder import check_cells
from fastgd.tables.layout import numbered
from fastgd.tables.names import find_columns, listing, quote
from fastgd.tables.sources import Source, read_table
from fastgd.tables.table import column_flag, release_memory
from fastgd.tables.target import choose_task, read_target_cells
from fastgd.tables.totals import refuse_totals
from fastgd.tables.wild import empty_wild_cells


@dataclass(frozen=True, eq=False)
class Dataset:
    """A cleaned table, with its rows in the file's order."""

    features: pd.DataFrame  # of floats, categories and dates
    y: np.ndarray
    task: str
    target: str
    readings: tuple[Reading, ...]  # of every column
    notes: tuple[str, ...]  # what was inferred, left out or read differently
    cautions: tuple[str, ...]  # what may make a score mislead, for a verdict's first lines
    conventions: Conventions  # for Preprocessing.fit
    subjects: keys.Key | None  # rows of one subject belong on one side of a split
    times: keys.Key | None  # rows should be tested on their future


def load_dataset(
    source: Source,
    target: str | None,
    task: str | None = None,
    drop: Sequence[str] = (),
    *,
    columns: Mapping[str, str] | None = None,
    missing: Sequence[object] = (),
    header: bool = True,
    group: keys.KeyName = None,
    time: keys.KeyName = None,
) -> Dataset:
    """Read a file or a DataFrame, to predict its column ``target``. docs/tables.md has the rules.

    Raises ValueError, naming the line and the column, where the table is broken or ambiguous.

    >>> frame = pd.DataFrame({"floor": [1, 2, 1, -9], "sold": ["no", "yes", "yes", "no"]})
    >>> data = load_dataset(frame, "sold", columns={"floor": "category"}, missing=[-9])
    >>> data.features["floor"].tolist(), data.readings[0].kind
    (['1', '2', '1', nan], 'category')
    """
    if task not in (None, "classification", "regression"):
        raise ValueError(f'task must be "classification" or "regression", not {quote(task)}')
    table = read_table(source, [] if target is None else [str(target)], header)
    if (target := table.target if target is None else target) is None:
        raise ValueError("a table needs a target: the name of the column to predict")
    table.missing = [str(value).strip().removesuffix(".0") for value in _several(missing)]
    names = list(table.cells.columns)
    (target,) = find_columns([str(target)], names)
    declared = _declared(names, columns or {}, _several(drop))
    if declared.get(target) == "drop":
        raise ValueError(f"the target {quote(target)} cannot be dropped")

    cells = read_target_cells(table, target, task, declared.get(target))
    inputs, others = Columns(table, declared), [name for name in names if name != target]
    subjects = keys.subjects_of(inputs, others, group)
    for name in others:
        if subjects and name == subjects.name and name not in declared:
            inputs.leave_out([name], "says which rows are of one subject")
        else:
            inputs.read(name)
    read = inputs.values | {target: cells}
    with_text = [n for n in names if n not in read or read[n].dtype == "category"]
    refuse_totals(table, [n for n in with_text if declared.get(n) != "category"], list(read.values()))
    times = keys.times_of(inputs, others, time)
    inputs.leave_out_constants()
    inputs.leave_out_counters()
    goal = choose_task(table, target, cells, task, declared.get(target))
    cautions = leaks.check(inputs, goal, subjects, times)
    if goal.log:
        cautions.append(
            f"The target {quote(target)} is skewed, so its logarithm is modelled, and losses and scores are "
            f"on the log scale, unless the loss is Poisson. {column_flag(target, NUMBER)} turns this off."
        )
    _note_inputs(inputs)
    limits, wild = empty_wild_cells(inputs, goal)

    y = goal.y
    if goal.task == "classification" and isinstance(source, pd.DataFrame):
        y = _as_given(y, table.cells[target])
    features = pd.DataFrame({name: column.array for name, column in inputs.values.items()}, copy=False)
    readings = tuple(goal.reading if name == target else inputs.readings[name] for name in names)
    kinds, notes = declared | inputs.date_orders, table.all_notes()
    conventions = Conventions(
        header=header or names != numbered(len(names)),  # LIBSVM has its own names
        missing=table.missing,
        names=names,
        kinds=kinds,
        limits=limits,
        long_labels=goal.long_labels,
        log_target=goal.log,
    )
    del table, inputs
    release_memory()
    return Dataset(
        features=features,
        y=y,
        task=goal.task,
        target=target,
        readings=readings,
        notes=notes,
        cautions=(*cautions, *wild),
        conventions=conventions,
        subjects=subjects,
        times=times,
    )


def _several(values: object) -> list[object]:
    return list(values) if pd.api.types.is_list_like(values) else [values]  # type: ignore[call-overload]


def _declared(names: list[str], columns: Mapping[str, str], drop: list[object]) -> dict[str, str]:
    if not isinstance(columns, Mapping):
        raise ValueError(f'columns must be a dict such as {{"zip": "category"}}, not {quote(columns)}')
    kinds = {str(name): kind for name, kind in columns.items()} | {str(name): "drop" for name in drop}
    for name in (name for name in kinds if kinds[name] not in DECLARED):
        raise ValueError(f"the kind of {quote(name)} must be one of {', '.join(DECLARED)}")
    return dict(zip(find_columns(list(kinds), names), kinds.values(), strict=True))


def _note_inputs(inputs: Columns) -> None:
    if not inputs.values:
        why = listing([f"{quote(name)} ({why})" for name, _, why in inputs.readings.values()])
        raise ValueError(f"no column is left to predict from; --column NAME=KIND keeps one of: {why}")
    widths = {n: v.nunique(dropna=False) if v.dtype == "category" else 1 for n, v in inputs.values.items()}
    check_cells(len(inputs.table.cells), widths)
    for name, column in inputs.values.items():
        inputs.table.note_gaps(name, column)


def _as_given(y: np.ndarray, cells: pd.Series) -> np.ndarray:
    """A DataFrame's labels keep their type: the text "1" and the number 1 are not equal."""
    _, first, positions = np.unique(y, return_index=True, return_inverse=True)
    given = np.array(cells.iloc[first].tolist())
    retyped = given.dtype.kind in "biufU" and (given.dtype.kind == "U") != (y.dtype.kind == "U")
    return given[positions] if retyped else y
