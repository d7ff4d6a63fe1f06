"""A problem from a user's table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fastgd.problems.on_data import DataProblem
from fastgd.problems.own import on_rows
from fastgd.tables import load_dataset


def from_table(
    source: Any, target: str | None, task: str | None = None, drop: Sequence[str] = ()
) -> DataProblem:
    if target is None:
        raise ValueError("a table needs a target: the name of the column to predict")
    table, is_file = load_dataset(source, target, task, drop), not isinstance(source, pd.DataFrame)
    options = f", task={task!r}" * (task is not None) + f", drop={drop!r}" * bool(drop)
    return on_rows(
        table.features,
        table.y,
        table.task,
        True,
        table.notes,
        name=Path(source).name if is_file else "table",
        description=f"Predict {table.target} from {table.features.shape[1]} columns of {len(table.y):,} rows",
        recipe=f"{repr(str(source)) if is_file else 'df'}, target={table.target!r}{options}",
        target=table.target,
    )
