"""``fastgd suite``."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fastgd
from fastgd.cli import options


def _file_and_column(text: str) -> tuple[str, str | None] | None:
    """Split FILE or FILE:COLUMN, where either part may hold colons. None if the text names no table."""
    from fastgd._core.user_code import is_in_file
    from fastgd.api.problems import DEFAULT, DESCRIPTIONS

    if is_in_file(text) or text.lower().replace("_", "-") in (DEFAULT, *DESCRIPTIONS):
        return None
    for end in [len(text), *(i for i, letter in enumerate(text) if letter == ":")]:
        if Path(text[:end]).is_file():
            return text[:end], text[end + 1 :] or None
    return None


def _entries(
    texts: list[str], target: str | None, of_tables: Mapping[str, Any], loss: str | None
) -> list[Any]:
    """The tables are read here, since their flags apply to no other problem."""
    tables = [_file_and_column(text) for text in texts]
    if not any(tables) and any(value is not None for value in (target, *of_tables.values())):
        raise ValueError("--target and the other flags for tables need a file among the problems")
    return [
        fastgd.problem(table[0], table[1] or target, loss=loss, **of_tables) if table else text
        for text, table in zip(texts, tables, strict=True)
    ]


def suite(
    problems: Annotated[
        list[str] | None,
        Argument(
            metavar="[PROBLEM | FILE:COLUMN | my.py:NAME]...",
            help="By default thirteen built-in problems, which the word `default` also stands for.",
        ),
    ] = None,
    target: options.Target = None,
    task: options.Task = None,
    drop: options.Drop = None,
    column: options.Column = None,
    missing: options.Missing = None,
    no_header: options.NoHeader = False,
    group: options.Group = None,
    time: options.Time = None,
    split: options.Split = None,
    optimizers: options.Optimizers = None,
    lr: options.Rates = None,
    schedules: options.Schedules = None,
    trials: options.Trials = None,
    quick: options.Quick = False,
    baseline: options.Baseline = None,
    target_loss: options.TargetLoss = None,
    seed: options.Seed = None,
    seeds: options.Seeds = None,
    sizes: options.Sizes = None,
    steps: options.Steps = None,
    epochs: options.Epochs = None,
    batch_size: options.BatchSize = None,
    hidden: options.Hidden = None,
    activation: options.Activation = None,
    loss: options.Loss = None,
    report: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Also draw this problem's full report, or `all`. Repeatable."),
    ] = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Rank optimizers over several problems."""
    from fastgd._core import checks
    from fastgd.api.problems import DEFAULT, input_files, named_problems
    from fastgd.api.suites import run
    from fastgd.api.sweeps import write_results
    from fastgd.cli import terminal
    from fastgd.report import drawn
    from fastgd.report.suite import problem_key
    from fastgd.sweeps import cluster
    from fastgd.sweeps.folder import REPORT_FILE
    from fastgd.sweeps.suites import folder
    from fastgd.sweeps.suites.plan import make_plans
    from fastgd.sweeps.suites.results import SHOWN
    from fastgd.tabular.problem import TableProblem

    options.check_running(out, overwrite, jobs, scheduler)
    planned = options.for_plan(optimizers=optimizers, lr=lr, schedules=schedules, sizes=sizes)
    of_tables = options.for_table(drop=drop, column=column, no_header=no_header)
    of_tables |= {"task": task, "missing": missing, "group": group, "time": time, "split": split}
    of_all = {
        "epochs": epochs, "batch_size": batch_size, "hidden": options.widths(hidden),
        "activation": activation, "loss": loss, "seed": seed, "steps": steps,
    }  # fmt: skip
    with terminal.Display(quick) as display, cluster.connected(scheduler):
        display.stage("Reading the data")
        found = named_problems(_entries(problems or [DEFAULT], target, of_tables, loss), of_all)
        asked = [checks.one_of("--report", name, [*found, "all"]) for name in report or []]
        plans = make_plans(
            found,
            **planned,
            trials=trials,
            seeds=seeds,
            baseline=baseline,
            target_loss=target_loss,
            quick=quick,
        )
        reported = list(found) if "all" in asked else asked
        plans = {name: replace(plan, shows_rates=name in reported) for name, plan in plans.items()}
        with folder.opened(out, plans, overwrite, input_files(found.values())) as (out, stores):
            for name, plan in plans.items():
                display.say(f"{name}: {plan.problem.description}")
                # A table that was misread gives a wrong result, so show how it was read.
                if isinstance(plan.problem, TableProblem) and plan.problem.file:
                    display.say(
                        *terminal.reading_lines(plan.problem), *plan.problem_notes, *plan.problem.cautions
                    )
            display.say(*next(iter(plans.values())).entry_notes)
            result = run(plans, stores, jobs, display)
            folder.write_tables(result, out)
            display.stage("Drawing the report")
            for name in reported:
                draw = partial(drawn, suite_link=f"../{REPORT_FILE}#{problem_key(result, name)}")
                write_results(
                    result.sweeps[name], stores[name], lambda *parts, draw=draw: partial(draw, *parts)
                )
            page = result.report(out / REPORT_FILE, folder.current_reports(result, stores))
            result.figures(out)
    for (tuning, measure), title in SHOWN.items():
        rows = result.text_rows(tuning, measure)
        terminal.say("", title, style="bold")
        terminal.show_table(
            ["Optimizer", *next(iter(rows.values()))],
            ([name, *cells.values()] for name, cells in rows.items()),
            spare=("Setting", "Reached", "Score"),
        )
    terminal.say("", result.legend, "", *result.verdict)
    terminal.say("", f"Wrote {page}, with ranking.csv, ranking.tex, grid.csv and PDF figures beside it.")
