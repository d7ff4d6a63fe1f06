"""Write and read ``results.npz``, which has everything needed to show a finished sweep again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fastgd._core import archive, metrics
from fastgd.problems.source import optimizer_from
from fastgd.sweeps import old_formats
from fastgd.sweeps.results import TABLES, Details, Setup, SweepResult

KIND = "sweep"


def write(sweep: SweepResult, path: Path, extra: Mapping[str, Any]) -> None:
    """``extra`` has more entries for the header, which ``read`` hands back."""
    linear, facts, plot_data, _ = sweep.details
    tables = {name: getattr(sweep, name) for name in (*TABLES, "speedups")} | {"linear": linear}
    header = {
        "setup": sweep.setup._asdict() | {"metric": sweep.setup.metric.name},
        "facts": facts,
        **extra,
        "tables": {name: list(table.columns) for name, table in tables.items()},
        "plot_data": list(plot_data),  # these names contain users' text, so the arrays are stored by number
    }
    columns = {f"{name}/{column}": table[column] for name, table in tables.items() for column in table}
    arrays = {key: values.to_numpy() for key, values in columns.items() if values.dtype.kind in "fiub"}
    header["text"] = {key: values.tolist() for key, values in columns.items() if key not in arrays}
    arrays |= {f"plot_data/{number}": array for number, array in enumerate(plot_data.values())}
    archive.write(path, KIND, header, arrays)


def read(path: Path, model: Any) -> tuple[SweepResult, dict[str, Any]]:
    """The result, and the header, which includes the ``extra`` entries given to ``write``."""
    with archive.reading(path, KIND) as (header, arrays):
        stored = arrays | header.get("text", {})
        tables = {
            name: pd.DataFrame({column: stored[f"{name}/{column}"] for column in columns})
            for name, columns in header["tables"].items()
        }
        old_formats.convert(header, tables, arrays)
        setup = Setup(**header["setup"] | {"metric": metrics.BY_NAME[header["setup"]["metric"]]})
        plot_data = {name: arrays[f"plot_data/{number}"] for number, name in enumerate(header["plot_data"])}
        ranking = tables["summary"][tables["summary"]["value"] == setup.main_value]
        values = zip(ranking.optimizer, map(optimizer_from, ranking.code), strict=True)
        return SweepResult(
            setup=setup,
            **{name: tables[name] for name in TABLES},
            tuned={name: value for name, value in values if value is not None},
            details=Details(tables["linear"], header["facts"], plot_data, model),
            measure_speedups=tables["speedups"].copy,
        ), header
