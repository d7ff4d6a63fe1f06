"""A problem from a user's table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fastgd.tabular.own_test_rows import read_test_rows
from fastgd.tabular.problem import TableProblem
from fastgd.tabular.reading.dataset import load_dataset
from fastgd.tabular.reading.keys import KeyName
from fastgd.tabular.splits import check_split, choose_splitter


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
) -> TableProblem:
    """``test`` is a table of test rows, and ``split`` may be "random". See ``load_dataset`` for the rest."""
    check_split(split, group, time)
    if not isinstance(test, str | Path | pd.DataFrame | None):
        raise ValueError(f"with a table, test must be a file or a DataFrame; got {type(test).__name__}")
    data = load_dataset(
        source, target, task, drop, columns=columns, missing=missing, header=header, group=group, time=time,
        subjects_from_data=split is None,
    )  # fmt: skip
    is_file = not isinstance(source, pd.DataFrame)
    options = {"task": task, "drop": drop, "columns": columns, "missing": data.conventions.missing}
    recipe = [repr(str(source)) if is_file else "df", f"target={data.target!r}"]
    recipe += [f"{name}={value!r}" for name, value in options.items() if value]
    recipe += [] if header else ["header=False"]
    keys = {"group": group, "time": time, "split": split}
    recipe += [f"{name}={value!r}" for name, value in keys.items() if value is not None]
    test_rows, notes, cautions = None, data.notes, data.cautions
    if test is not None:
        test_rows, test_notes, test_cautions = read_test_rows(test, data)
        notes, cautions = (*notes, *test_notes), (*cautions, *test_cautions)
        recipe.append("test=test" if isinstance(test, pd.DataFrame) else f"test={str(test)!r}")
    X, y, classifies = data.features, data.y, data.task == "classification"
    return TableProblem.of(
        X, y, data.task, notes, cautions, name=Path(source).name if is_file else "table",
        description=f"Predict {data.target} from {X.shape[1]} columns of {len(y):,} rows",
        recipe=", ".join(recipe), file=Path(source) if is_file else None, target=data.target, test=test_rows,
        splitter=choose_splitter(X, y, classifies, data.subjects, data.times, split), readings=data.readings,
        conventions=data.conventions, ambiguities=data.ambiguities if test is None and split is None else (),
    )  # fmt: skip
