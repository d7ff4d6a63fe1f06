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
            help="A built-in problem (see `fastgd problems`), a table (CSV, Excel, Parquet, ARFF or LIBSVM), "
            "or a text file.",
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
        Path | None,
        Option(metavar="FILE", exists=True, dir_okay=False, help="A separate table of test rows."),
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
        Option(
            metavar="NAME=A,B",
            help="Repeat the comparison at each value of batch-size, width, or a hyperparameter such as "
            "beta1.",
        ),
    ] = None,
    steps: options.Steps = None,
    epochs: options.Epochs = None,
    batch_size: options.BatchSize = None,
    hidden: options.Hidden = None,
    activation: options.Activation = None,
    loss: options.Loss = None,
    features: Annotated[
        int | None, Option(metavar="N", help="The number of features of `least-squares`.")
    ] = None,
    condition: Annotated[
        float | None, Option(metavar="NUMBER", help="The condition number of `least-squares`.")
    ] = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Tune and compare optimizers on one problem.

    Every optimizer is tuned on the same budget for each of several run lengths. The command prints which one
    to use and at what learning rate, and writes an HTML report. If it is interrupted, the same command
    resumes it.
    """
    options.check_running(out, overwrite, jobs, scheduler)
    plan_options = options.for_plan(optimizers=optimizers, lr=lr, schedules=schedules, sizes=sizes)
    plan_options["vary"] = options.varied(vary)
    table_options = options.for_table(drop=drop, column=column, no_header=no_header)
    widths = options.widths(hidden)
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
            problem, target, **table_options, task=task, missing=missing, group=group, time=time, test=test,
            split=split, epochs=epochs, batch_size=batch_size, hidden=widths, activation=activation,
            loss=loss, features=features, condition=condition, seed=seed, steps=steps,
        )  # fmt: skip
        plan = make_plan(
            found,
            **plan_options,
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
