"""A problem from a user's table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fastgd.problems.on_data import DataProblem
from fastgd.problems.own import check_split, on_rows
from fastgd.tables import load_dataset
from fastgd.tables.held_out import read_test_rows
from fastgd.tables.keys import KeyName


def from_table(
    source: Any,
    target: str | None,
    task: str | None = None,
    drop: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    missing: Sequence[object] = (),
    header: bool = True,
    group: KeyName = None,
    time: KeyName = None,
    test: Any = None,
    split: str | None = None,
) -> DataProblem:
    """``test`` is a table of test rows; most others are ``load_dataset``'s. LIBSVM needs no ``target``."""
    check_split(split, group, time)
    if not isinstance(test, str | Path | pd.DataFrame | None):
        raise ValueError("test must be a file or a DataFrame, with the table's columns")
    data = load_dataset(
        source, target, task, drop, columns=columns, missing=missing, header=header, group=group, time=time
    )
    is_file = not isinstance(source, pd.DataFrame)
    options = {"task": task, "drop": drop, "columns": columns, "missing": data.conventions.missing}
    recipe = [repr(str(source)) if is_file else "df", f"target={data.target!r}"]
    recipe += [f"{name}={value!r}" for name, value in options.items() if value]
    recipe += [] if header else ["header=False"]
    keys = {"group": group, "time": time, "split": split}
    recipe += [f"{name}={value!r}" for name, value in keys.items() if value is not None]
    test_rows, notes = None, data.notes
    if test is not None:
        X, y, test_notes = read_test_rows(test, data)
        test_rows, notes = (X, y), (*notes, *test_notes)
        recipe.append("test=test" if isinstance(test, pd.DataFrame) else f"test={str(test)!r}")
    return on_rows(
        data.features,
        data.y,
        data.task,
        True,
        notes,
        cautions=data.cautions,
        subjects=data.subjects,
        times=data.times,
        test=test_rows,
        split=split,
        conventions=data.conventions,
        name=Path(source).name if is_file else "table",
        description=f"Predict {data.target} from {data.features.shape[1]} columns of {len(data.y):,} rows",
        recipe=", ".join(recipe),
        target=data.target,
        readings=data.readings,
    )
