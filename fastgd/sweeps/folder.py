"""A sweep's folder: whose it is, and the files in it."""

import functools
import itertools
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core import archive, metrics
from fastgd._core.files import check_folder, replacing
from fastgd._core.records import Array
from fastgd._core.status import expecting_divergence
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.results import Details, Setup, SweepResult
from fastgd.sweeps.store import RunStore
from fastgd.tables import write_csv
from fastgd.tables.model import MODEL_FILE

STORE_FILE, RESULTS_FILE, REPORT_FILE = "runs.sqlite", "results.npz", "report.html"
# The store comes last: while any other file is left, it still says whose that file is.
_FILES = (
    REPORT_FILE,
    "runs.csv",
    "summary.csv",
    MODEL_FILE,
    RESULTS_FILE,
    f"{STORE_FILE}-journal",
    STORE_FILE,
)
_DEFAULT_PARENT = Path("fastgd-results")
_KIND = "sweep"


def _replays(plan: SweepPlan, store: RunStore) -> bool:
    """Do some stored runs of each optimizer come out the same now? A user's code may have been edited."""
    stored = store.read()
    with expecting_divergence():
        for name, optimizer in plan.optimizers.items():
            trials = [trial for trial in stored if trial.optimizer == name]
            for trial in trials[:: len(trials) // 8 + 1]:
                (again,) = plan.workloads[trial.size].tune(trial.setting.applied(optimizer), [trial.seed])
                if not np.allclose(again.loss, stored[trial].loss, rtol=1e-9, atol=0, equal_nan=True):
                    return False
    return True


def _obstacle(folder: Path, plan: SweepPlan) -> str | None:
    """Why this sweep may not use the folder."""
    try:
        store = RunStore(folder / STORE_FILE)
        stored = store.fingerprint()
    except ValueError as error:
        return str(error).partition(";")[0]
    if stored is not None:
        same = stored == plan.fingerprint() and _replays(plan, store)
        return None if same else f"{folder} holds a sweep with other data or settings"
    taken = [name for name in _FILES if not name.startswith(STORE_FILE) and (folder / name).exists()]
    return f"{folder} already has a {taken[0]}" if taken else None


def default_folder(plan: SweepPlan) -> Path:
    """The first of NAME, NAME-2, ... that is free, or that holds this very sweep."""
    name = re.sub(r"[^\w-]+", "-", Path(plan.problem.name).stem).strip("-") or "sweep"
    folders = (
        _DEFAULT_PARENT / (name if number == 1 else f"{name}-{number}") for number in itertools.count(1)
    )
    return next(folder for folder in folders if not folder.is_file() and _obstacle(folder, plan) is None)


def open_store(folder: Path, plan: SweepPlan, overwrite: bool) -> RunStore:
    check_folder("out", folder)
    obstacle = _obstacle(folder, plan)
    # This very sweep, cut short, goes on: people repeat a command as they typed it.
    if overwrite and (obstacle or (folder / RESULTS_FILE).exists()):
        for name in _FILES:
            (folder / name).unlink(missing_ok=True)
    elif obstacle:
        raise ValueError(
            f"{obstacle}; choose another folder, or replace it with --overwrite (overwrite=True)"
        )
    folder.mkdir(parents=True, exist_ok=True)
    store = RunStore(folder / STORE_FILE)
    store.begin(plan.fingerprint())
    return store


def _column(values: pd.Series) -> Array:
    return values.to_numpy() if values.dtype.kind in "fiub" else values.to_numpy(str)


def write_results(sweep: SweepResult, folder: Path) -> None:
    """The tables, the winning model, and all that it takes to draw the report."""
    for name, table in (("runs.csv", sweep.runs), ("summary.csv", sweep.summary)):
        with replacing(folder / name) as draft:
            write_csv(table, draft)
    if sweep.model is not None:
        sweep.model.save(folder / MODEL_FILE)
    linear, facts, exhibits, _ = sweep.details
    tables = {
        "runs": sweep.runs,
        "summary": sweep.summary,
        "curves": sweep.curves,
        "speedups": sweep.speedups,
    }
    tables["linear"] = linear
    header = {
        "setup": sweep.setup._asdict() | {"metric": sweep.setup.metric.name},
        "facts": facts,
        "tables": {name: list(table.columns) for name, table in tables.items()},
        "exhibits": list(exhibits),  # their names hold users' text, so the arrays go by number
    }
    arrays = {
        f"{name}/{column}": _column(table[column]) for name, table in tables.items() for column in table
    }
    arrays |= {f"exhibits/{number}": array for number, array in enumerate(exhibits.values())}
    archive.write(folder / RESULTS_FILE, _KIND, header, arrays)


def _given(value: Any) -> Any:
    return value


def read_results(folder: Path) -> SweepResult:
    """A finished sweep, without its data or its model."""
    if not (folder / RESULTS_FILE).exists():
        if (folder / STORE_FILE).exists():
            raise ValueError(f"the sweep in {folder} is not finished; run the same sweep command again")
        raise ValueError(f"{folder} holds no sweep")
    with archive.reading(folder / RESULTS_FILE, _KIND) as (header, arrays):
        runs, summary, curves, speedups, linear = (
            pd.DataFrame({column: arrays[f"{name}/{column}"] for column in header["tables"][name]})
            for name in ("runs", "summary", "curves", "speedups", "linear")
        )
        exhibits = {name: arrays[f"exhibits/{number}"] for number, name in enumerate(header["exhibits"])}
        details = Details(linear, header["facts"], exhibits, None)
        later = (functools.partial(_given, value) for value in (details, speedups))
        setup = Setup(**header["setup"] | {"metric": metrics.BY_NAME[header["setup"]["metric"]]})
        return SweepResult(setup, runs, summary, curves, *later)
