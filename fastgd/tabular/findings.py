"""What a sweep of a user's table adds to the sweep's result, as plain data."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.metrics import R_SQUARED
from fastgd.problems.base import Problem
from fastgd.sweeps.results import SweepResult
from fastgd.tabular.card import ModelCard, deciding_rows
from fastgd.tabular.model import Preprocessing, TableModel
from fastgd.tabular.problem import TableProblem
from fastgd.tabular.reading.table import is_number_type


class Shipped(NamedTuple):
    model: Any
    card: ModelCard | None  # None if the model is a single run of the sweep


class Findings(NamedTuple):
    """The defaults describe a problem that is not a table. The field names are keys in stored results."""

    model: Any = None  # the final model, which takes raw rows
    card: ModelCard | None = None
    readings: Sequence[Sequence[str]] = ()  # each column's name, its kind, and the reason for that kind
    columns: Sequence[str] = ()  # the inputs' names, if each input is one of the user's columns
    cautions: Sequence[str] = ()  # reasons why a score may be misleading
    splitting: str = ""  # how and why the rows were split: a clause that follows "Rows were split"
    own_test: bool = False  # whether the user gave the test rows
    lopsided: bool = False  # whether one large group unbalanced the split
    deciding_rows: int = 0  # how many test rows dominate the winner's R², if a few do
    rarer_rows: float = math.inf  # with two classes, the number of test rows in the minority class

    @property
    def input_names(self) -> list[str]:
        """The axis labels for a plot of a problem with two inputs."""
        scaled = "scaled " if isinstance(self.model, TableModel) else ""
        return [f"{scaled}{name}" for name in self.columns or ("input 1", "input 2")]

    def header(self) -> dict[str, Any]:
        """The fields to store in ``results.npz``. The model has a file of its own."""
        table = {name: getattr(self, name) for name in self._fields[2:]}
        return {"card": self.card and self.card._asdict(), "table": table}


def from_header(header: Mapping[str, Any], model: Any) -> Findings:
    """The reverse of ``Findings.header``."""
    card, stored = ModelCard(**header["card"]) if header.get("card") else None, header["table"]
    return Findings(model, card, **{name: stored[name] for name in Findings._fields[2:] if name in stored})


def of_sweep(problem: Problem, sweep: SweepResult, n_jobs: int) -> Findings:
    """The findings of a finished sweep. This fits the final model, so it may be slow."""
    if not isinstance(problem, TableProblem):
        return Findings()
    split, lopsided = problem.split(sweep.setup.main_size), problem.splitter.imbalance(problem.pools())
    names = list(getattr(problem.X, "columns", ()))
    is_named = len(names) == np.shape(split.train[0])[1] and all(isinstance(name, str) for name in names)
    found = Findings(
        readings=problem.readings,
        columns=names if is_named and all(is_number_type(column) for _, column in problem.X.items()) else (),
        cautions=(*lopsided, *problem.cautions),
        splitting=problem.splitter.description,
        own_test=problem.test is not None,
        lopsided=bool(lopsided),
    )
    if (run := sweep.details.model) is None:
        return found
    X, y = split.test
    if found.splitting and problem.metric == R_SQUARED:
        found = found._replace(deciding_rows=deciding_rows(y, run.predict(X)))
    elif problem.classes is not None and len(problem.classes) == 2:
        found = found._replace(rarer_rows=min(int(np.sum(y == label)) for label in problem.classes))
    model = TableModel(run, steps) if isinstance(steps := split.preprocessing, Preprocessing) else run
    card = None
    # Per-parameter learning rates fit only the sweep's own model, so no other design can be trained.
    if problem.has_final_model and not isinstance(next(iter(sweep.tuned.values())).lr, tuple):
        from fastgd.tabular.final_model import fit  # scikit-learn is slow to import

        model, card = fit(problem, sweep, n_jobs) or (model, None)
    return found._replace(model=model, card=card)
