"""``results.npz``: all that it takes to show a finished sweep again."""

import math
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from fastgd._core import archive, metrics
from fastgd._core.records import Array
from fastgd.problems.on_data import split_points
from fastgd.problems.source import optimizer_from
from fastgd.problems.trials import CONSTANT, TUNE
from fastgd.sweeps import results
from fastgd.sweeps.results import Details, Setup, SweepResult

KIND = "sweep"


def _column(values: pd.Series) -> Array:
    return values.to_numpy() if values.dtype.kind in "fiub" else values.to_numpy(str)


def write(sweep: SweepResult, path: Path, extra: Mapping[str, Any]) -> None:
    """``extra`` has more entries for the header, which are the caller's to read."""
    linear, facts, plot_data, _ = sweep.details
    tables = {
        name: getattr(sweep, name) for name in ("runs", "summary", "pairs", "curves", "budget", "speedups")
    }
    tables["linear"] = linear
    header = {
        "setup": sweep.setup._asdict() | {"metric": sweep.setup.metric.name},
        "facts": facts,
        **extra,
        "tables": {name: list(table.columns) for name, table in tables.items()},
        "plot_data": list(plot_data),  # their names hold users' text, so the arrays go by number
    }
    arrays = {
        f"{name}/{column}": _column(table[column]) for name, table in tables.items() for column in table
    }
    arrays |= {f"plot_data/{number}": array for number, array in enumerate(plot_data.values())}
    archive.write(path, KIND, header, arrays)


def _setup_of_format_1(old: Mapping[str, Any]) -> dict[str, Any]:
    rows = [split_points(size)[0] if old["split"] else size for size in old["sizes"]] if old["model"] else []
    main_rows = rows[old["sizes"].index(old["main_size"])] if rows else 1
    return dict(old) | {
        "format": 1,
        "training_rows": rows,
        "steps": old["epochs"] * math.ceil(main_rows / (old["batch_size"] or main_rows)),
        "seed": 0,
        "race_seeds": old["fresh_seeds"],
        "schedules": [CONSTANT],
        "trials": None,
        "baseline": "",
        "target_source": "field" if old["minimum"] is None else "minimum",
    }


def _tables_of_format_1(old: Mapping[str, pd.DataFrame], setup: Setup) -> dict[str, pd.DataFrame]:
    runs, summary = old["runs"], old["summary"]
    grids = runs[runs.stage == TUNE].groupby("size").lr.unique()
    # Only the winner's value was stored, within the snippet.
    found = re.search(
        r"(?:\*data\.train, |^    (?!problem|model))(.*?),(?: steps=\d+, grad=.*)?$", setup.snippet, re.M
    )
    is_winner = (summary["size"] == setup.main_size) & (summary["rank"] == 1)
    code = [found[1] if found and wins else "" for wins in is_winner]
    summary = summary.assign(
        **dict.fromkeys(("settings", "quick_settings"), ""),
        **dict.fromkeys(("schedule", "quick_schedule"), CONSTANT),
        quick_lr=summary.lr,
        code=code,
        quick_code=code,
        collapsed=0,
        compiled=True,
        training_rows=[
            dict(zip(setup.sizes, setup.training_rows, strict=False)).get(s, 0) for s in summary["size"]
        ],
        range_edge=[
            results.range_edge(row.lr_low, row.lr_high, grids[row.size]) for row in summary.itertuples()
        ],
    )
    return {
        "runs": runs.assign(schedule=CONSTANT, settings="", collapsed=False).reindex(
            columns=results.RUN_COLUMNS
        ),
        "summary": summary.reindex(columns=results.SUMMARY_COLUMNS),
        "pairs": pd.DataFrame(columns=results.PAIR_COLUMNS),
        "curves": old["curves"].assign(setting="best"),
        "budget": pd.DataFrame(columns=results.BUDGET_COLUMNS),
        "speedups": old["speedups"],
        "linear": old["linear"].assign(learnt=False).reindex(columns=results.LINEAR_COLUMNS),
    }


def _given(value: Any) -> Any:
    return value


def read(path: Path, model: Any) -> SweepResult:
    with archive.reading(path, KIND) as (header, arrays):
        is_first = header["format"] == 1
        named = _setup_of_format_1(header["setup"]) if is_first else header["setup"]
        named["metric"] = metrics.BY_NAME[named["metric"]]
        setup = Setup(**{name: named[name] for name in Setup._fields if name in named})
        tables = {
            name: pd.DataFrame({column: arrays[f"{name}/{column}"] for column in columns})
            for name, columns in header["tables"].items()
        }
        tables, key = (_tables_of_format_1(tables, setup), "exhibits") if is_first else (tables, "plot_data")
        plot_data = {name: arrays[f"{key}/{number}"] for number, name in enumerate(header[key])}
        details, speedups = (
            Details(tables.pop("linear"), header["facts"], plot_data, model),
            tables.pop("speedups"),
        )
        ranking = tables["summary"][tables["summary"]["size"] == setup.main_size]
        values = zip(ranking.optimizer, map(optimizer_from, ranking.code), strict=True)
        return SweepResult(
            setup=setup,
            summary=tables["summary"],
            tuned={name: value for name, value in values if value is not None},
            find_table=tables.__getitem__,
            find_details=partial(_given, details),
            measure_speedups=partial(_given, speedups),
        )
