"""A problem from a user's table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from fastgd._core.losses import LOSSES
from fastgd.problems.fitting import Split
from fastgd.problems.on_data import DataProblem
from fastgd.problems.own import on_rows
from fastgd.tables import Dataset, load_dataset
from fastgd.tables.model import Preprocessing


@dataclass(frozen=True, eq=False, kw_only=True)
class TableProblem(DataProblem):
    """A problem that knows how its table was read, and hands that on to the model."""

    dataset: Dataset

    def split(self, size: int | None = None) -> Split:
        raw = DataProblem.split(replace(self, standardize=False), size)
        scalable, conventions = LOSSES[self.model.loss].scalable, self.dataset.conventions
        steps = Preprocessing.fit(*raw.train, self.target, scale_target=scalable, conventions=conventions)
        parts = (raw.train, raw.validation, raw.test)
        train, validation, test = ((steps.encoder.transform(X), steps.scaled(y)) for X, y in parts)
        return Split(train, validation, test, steps)

    def identity(self) -> Iterator[bytes]:
        yield from super().identity()
        if self.dataset.conventions.log_target:
            yield b"log"


def from_table(
    source: Any,
    target: str | None,
    task: str | None = None,
    drop: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    missing: Sequence[object] = (),
    header: bool = True,
) -> TableProblem:
    """The arguments are those of ``load_dataset``. Only a LIBSVM file needs no ``target``."""
    data = load_dataset(source, target, task, drop, columns=columns, missing=missing, header=header)
    is_file = not isinstance(source, pd.DataFrame)
    options = {"task": task, "drop": drop, "columns": columns, "missing": data.conventions.missing}
    recipe = [repr(str(source)) if is_file else "df", f"target={data.target!r}"]
    recipe += [f"{name}={value!r}" for name, value in options.items() if value]
    recipe += [] if header else ["header=False"]
    problem = on_rows(
        data.features,
        data.y,
        data.task,
        True,
        (*data.cautions, *data.notes),
        name=Path(source).name if is_file else "table",
        description=f"Predict {data.target} from {data.features.shape[1]} columns of {len(data.y):,} rows",
        recipe=", ".join(recipe),
        target=data.target,
        readings=data.readings,
    )
    return TableProblem(**vars(problem), dataset=data)
