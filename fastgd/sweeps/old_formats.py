"""Convert a stored sweep of an earlier format as it is loaded. It becomes a study with one run length."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core.records import Array
from fastgd.problems.on_data import split_points
from fastgd.problems.trials import CONSTANT, TUNE
from fastgd.sweeps import results
from fastgd.sweeps.rates import edge

Header = dict[str, Any]
Tables = dict[str, pd.DataFrame]


def _from_1(header: Header, tables: Tables, arrays: dict[str, Array]) -> None:
    """Format 1 had constant learning rates, no baseline and no pairwise comparisons."""
    setup, runs, summary = header["setup"], tables["runs"], tables["summary"]
    rows = {
        size: split_points(size)[0] if setup["split"] else size for size in setup["sizes"] if setup["model"]
    }
    main_rows = rows.get(setup["main_size"], 1)
    setup |= {
        "training_rows": list(rows.values()),
        "steps": setup["epochs"] * math.ceil(main_rows / (setup["batch_size"] or main_rows)),
        "seed": 0,
        "baseline": "",
    }
    header["plot_data"] = header["exhibits"]
    arrays |= {name.replace("exhibits/", "plot_data/"): array for name, array in arrays.items()}
    grids = runs[runs.stage == TUNE].groupby("size").lr.unique()
    # Only the winning optimizer's code was stored, within the snippet.
    found = re.search(
        r"(?:\*data\.train, |^    (?!problem|model))(.*?),(?: steps=\d+, grad=.*)?$", setup["snippet"], re.M
    )
    is_winner = (summary["size"] == setup["main_size"]) & (summary["rank"] == 1)
    code = [found[1] if found and wins else "" for wins in is_winner]
    tables["summary"] = summary.assign(
        **dict.fromkeys(("settings", "quick_settings"), ""),
        **dict.fromkeys(("schedule", "quick_schedule"), CONSTANT),
        quick_lr=summary.lr,
        code=code,
        quick_code=code,
        collapsed=0,
        compiled=True,
        training_rows=[rows.get(size, 0) for size in summary["size"]],
        range_edge=[edge(row.lr_low, row.lr_high, grids[row.size]) for row in summary.itertuples()],
    )
    tables["runs"] = runs.assign(schedule=CONSTANT, settings="", test_loss=math.nan, collapsed=False)
    tables["pairs"] = pd.DataFrame(columns=results.PAIR_COLUMNS)
    tables["curves"] = tables["curves"].assign(setting="best")
    tables["budget"] = pd.DataFrame(columns=results.BUDGET_COLUMNS)
    tables["linear"] = tables["linear"].assign(learnt=False).reindex(columns=results.LINEAR_COLUMNS)


def _rates(runs: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """Build the ``rates`` table from the grid of tuning runs."""
    diverged = runs.status == "diverged"
    keys, values = ["size", "optimizer", "schedule", "lr"], results.RATE_COLUMNS[-3:]
    grouped = runs.assign(diverged=diverged)[diverged | (runs.stage == TUNE)].groupby(keys)
    means = grouped[values].mean().where(~grouped.diverged.any(), axis=0).reset_index()
    chosen = means.merge(summary, "left", keys[:2], suffixes=("", "_chosen")).schedule_chosen
    return means.assign(tuned=means.schedule == chosen)[results.RATE_COLUMNS]


def _from_3(header: Header, tables: Tables) -> None:
    """Up to format 3, all runs had one length, and the steps were counted at the first crossing in a run."""
    setup, summary, runs = header["setup"], tables["summary"], tables["runs"]
    # Before format 3, these fields had no entry of their own.
    header.setdefault("table", setup | header["facts"])
    measure = "score" if header["format"] == 1 else "loss"
    method = {
        "An earlier method": f"An earlier fastgd stored this sweep. Every run had {setup['epochs']:,} "
        f"epochs, and each setting ran with {setup['seeds']:,} seeds. The chosen settings ran again with "
        f"{setup['fresh_seeds']:,} fresh ones, and were ranked on any test rows, by their {measure}.",
        "Steps": "Steps are counted to where a run first reached the target loss, which favours optimizers "
        "that need no decay. Run the sweep again for a comparison that is tuned for each run length.",
    }
    main = summary[summary["size"] == setup["main_size"]].iloc[0]
    header["setup"] = {name: setup[name] for name in results.Setup._fields if name in setup}
    header["setup"] |= {
        "method": method,
        "good_enough": float(main.target_loss),
        "axis": results.SIZE,
        "values": setup["sizes"],
    }
    header["setup"] |= {"main_value": setup["main_size"], "subject": main.optimizer}
    steps = summary["size"].map(runs.groupby("size").steps.max())
    summary = summary.assign(
        **dict.fromkeys(("warmup", "quick_warmup"), 0.0),
        flat=False,
        quick_steps=steps,
        seconds_per_step=summary.seconds_to_target / summary.steps_to_target,
    )
    tables["summary"] = summary.reindex(columns=results.SUMMARY_COLUMNS)
    frontier = summary.assign(steps=steps, low=np.nan, high=np.nan, behind=~summary.tied, beats_longest=False)
    tables["frontier"] = frontier.loc[summary.lr.notna(), results.FRONTIER_COLUMNS]
    tables["runs"], tables["rates"] = runs.assign(repeat=0, warmup=0.0), _rates(runs, summary)
    tables |= {
        name: tables[name].assign(value=tables[name]["size"]) for name in (*results.BY_VALUE, "linear")
    }
    # Each size had its own target loss, so steps can't be compared between sizes.
    by_size = tables["summary"][["value", "optimizer", "lr", "val_loss", "loss"]]
    tables["scaling"] = by_size.assign(behind=False, rate_differs=True).reindex(
        columns=results.SCALING_COLUMNS
    )
    tables["critical_batch"] = pd.DataFrame(columns=results.CRITICAL_COLUMNS)


def convert(header: Header, tables: Tables, arrays: dict[str, Array]) -> None:
    """Update the arguments in place to the current format."""
    if header["format"] == 1:
        _from_1(header, tables, arrays)
    if header["format"] <= 3:
        _from_3(header, tables)
