"""``fastgd sweep``."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fastgd
from fastgd.cli import options
from fastgd.cli.drawer import drawer


def sweep(
    problem: Annotated[
        str,
        Argument(
            metavar="[PROBLEM | FILE]",
            help="See `fastgd problems`; or a table: CSV, Excel, Parquet, ARFF, LIBSVM; or a text.",
        ),
    ] = "circles",
    target: options.Target = None,
    task: options.Task = None,
    drop: options.Drop = None,
    column: options.Column = None,
    missing: options.Missing = None,
    no_header: options.NoHeader = False,
    group: options.Group = None,
    time: options.Time = None,
    test: Annotated[
        Path | None, Option(metavar="FILE", exists=True, dir_okay=False, help="Your own test rows.")
    ] = None,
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
    vary: Annotated[
        list[str] | None,
        Option(metavar="NAME=A,B", help="batch-size, width or a setting such as beta1, with its values."),
    ] = None,
    steps: options.Steps = None,
    epochs: options.Epochs = None,
    batch_size: options.BatchSize = None,
    hidden: options.Hidden = None,
    activation: options.Activation = None,
    loss: options.Loss = None,
    features: Annotated[int | None, Option(metavar="N", help="For least-squares: columns.")] = None,
    condition: Annotated[float | None, Option(help="For least-squares: the condition number.")] = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Tune the optimizers for each run length, compare them, and write a report."""
    options.check_running(out, overwrite, jobs, scheduler)
    planned = options.for_plan(optimizers=optimizers, lr=lr, schedules=schedules, sizes=sizes)
    planned["vary"] = options.varied(vary)
    of_table, widths = (
        options.for_table(drop=drop, column=column, no_header=no_header),
        options.widths(hidden),
    )
    with ExitStack() as stack:
        draw = stack.enter_context(drawer())
        from fastgd.api.problems import input_files
        from fastgd.api.sweeps import run, write_results
        from fastgd.cli import terminal
        from fastgd.sweeps import cluster, folder
        from fastgd.sweeps.plan import make_plan

        display = stack.enter_context(terminal.Display(quick))
        stack.enter_context(cluster.connected(scheduler))
        display.stage("Reading the data")
        found = fastgd.problem(
            problem, target, **of_table, task=task, missing=missing, group=group, time=time, test=test,
            split=split, epochs=epochs, batch_size=batch_size, hidden=widths, activation=activation,
            loss=loss, features=features, condition=condition, seed=seed, steps=steps,
        )  # fmt: skip
        plan = make_plan(
            found,
            **planned,
            trials=trials,
            seeds=seeds,
            baseline=baseline,
            target_loss=target_loss,
            quick=quick,
        )
        with folder.opened(out, plan, overwrite, input_files([found])) as store:
            display.say(f"{found.name}: {found.description}", *terminal.reading_lines(found), *plan.notes)
            result = run(plan, store, jobs, display)
            display.stage("Drawing the report")
            write_results(result, store, draw)
    terminal.show_sweep(result)
    beside = "runs.csv, summary.csv and model.npz" if result.model else "runs.csv and summary.csv"
    terminal.say("", f"Wrote {store.path.with_name(folder.REPORT_FILE)}, with {beside} beside it.")
