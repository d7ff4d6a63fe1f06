"""The figures that every kind of problem has, each with a caption that fits this sweep."""

from collections.abc import Iterator
from typing import NamedTuple

from fastgd import plot
from fastgd.report.method import counted, coverage, draw_name, has_intervals
from fastgd.report.pictures import pictures
from fastgd.report.svg import Chart, chart
from fastgd.sweeps.rates import COMMON_RATE
from fastgd.sweeps.results import Setup, SweepResult
from fastgd.sweeps.verdict import listed


class Section(NamedTuple):
    key: str
    title: str
    figures: list[Chart]


def _ranking(sweep: SweepResult) -> Iterator[Chart]:
    setup = sweep.setup
    caption = "Bars are 95% intervals, explained below." if has_intervals(setup) else coverage(setup)
    if sweep.ranking.test_score.isna().all():
        caption = "No optimizer has a score to show."
    if (sweep.details.linear["size"] == setup.main_size).any():
        kind = "logistic" if setup.metric.is_proportion else "ridge"
        caption += f" The linear model is {kind} regression, with its penalty chosen on the validation rows."
    yield chart("Each at its best rate", caption, plot.ranking, sweep)

    runs = sweep.runs[(sweep.runs["size"] == setup.main_size)]
    common = COMMON_RATE if runs.lr.nunique() > 1 and (runs.lr == COMMON_RATE).any() else None
    seeds = counted(setup.seeds, draw_name(setup))
    sentences = [f"Each point is the mean of {seeds}."] if setup.seeds > 1 else []
    if sweep.ranking.lr.notna().any():
        by_loss = " It is chosen by loss, so another may score higher." if setup.metric.is_proportion else ""
        sentences.append(f"A ring marks the best rate.{by_loss}")
    if (runs.status == "diverged").any():
        sentences.append("A cross marks a rate at which one run or more diverged.")
    if setup.metric.of_function and runs.val_score[runs.stage == "tune"].min() >= 0:
        sentences.append("Any value too small for the axis lies along its foot.")
    if common:
        sentences.append(f"The dotted line is a comparison at one rate for all, {common:g}.")
    yield chart("Score against learning rate", " ".join(sentences), plot.by_rate, sweep, mark=common)


def _bands(setup: Setup) -> str:
    if setup.deterministic:
        return "Every run repeats exactly, so there are no bands."
    return f"Lines are medians over fresh {draw_name(setup)}s, and bands hold the middle half of the runs."


def _curves(sweep: SweepResult) -> Iterator[Chart]:
    setup = sweep.setup
    if not (sweep.curves["size"] == setup.main_size).any():
        return
    caption = f"Each optimizer at its best rate. {_bands(setup)}"
    if sweep.ranking.lr.isna().any():
        caption += " Runs that diverged are left out."
    if setup.minimum is not None:
        caption += " Anything nearer the minimum than the axis shows lies along its foot."
    yield chart("By step", caption, plot.loss_curves, sweep)
    caption = "The same runs, at each optimizer's usual time per step on the hardware named below."
    yield chart("By time", caption, plot.loss_curves, sweep, by="time")
    if setup.split and sweep.winner is not None:
        caption = "The training figure is the mean over an epoch's batches; validation comes after the epoch."
        yield chart("The winner's loss by epoch", caption, plot.by_epoch, sweep)
        if setup.metric.is_proportion:
            yield chart(
                "The winner's accuracy by epoch", _bands(setup), plot.by_epoch, sweep, metric="accuracy"
            )


def _sizes(sweep: SweepResult) -> Iterator[Chart]:
    setup = sweep.setup
    if len(setup.sizes) > 1 and sweep.summary.test_score.notna().any():
        caption = f"Rates are tuned again at each size. Every run has {counted(setup.epochs, 'epoch')}"
        longer = sweep.runs.groupby("size").steps.max().nunique() > 1
        caption += ", so more rows also mean more steps." if longer else "."
        caption += " Bars are 95% intervals." if has_intervals(setup) else ""
        yield chart("The effect of dataset size", caption, plot.by_size, sweep)


def _speedups(sweep: SweepResult) -> Iterator[Chart]:
    table, sentences = sweep.speedups, []
    if table.empty:
        return
    if table.agree.any():
        sentences.append(
            "A winner's run, compiled and in plain NumPy, timed in turns on one core after checking "
            "that the two agree. Bars are medians, with quartiles. Compiling is not counted."
        )
        if (table.epochs < sweep.setup.epochs).any():
            sentences.append("Long runs were cut short, on both sides alike.")
    if not table.agree.all():
        sizes = listed([f"{size:,}" for size in table["size"][~table.agree]])
        where = f" on {sizes} rows" if not sweep.setup.metric.of_function else ""
        sentences.append(f"The compiled run and its twin disagree{where}, so no speedup is claimed.")
    yield chart("Speedup over the NumPy twin", " ".join(sentences), plot.speedups, sweep)


def sections(sweep: SweepResult) -> list[Section]:
    """The first belongs with the ranking's table."""
    sizes = list(_sizes(sweep))
    return [
        Section("ranking", "Ranking", list(_ranking(sweep))),
        Section("curves", "Loss curves", list(_curves(sweep))),
        Section("scale", "Size and speed" if sizes else "Speed", [*sizes, *_speedups(sweep)]),
        Section("problem", "The problem", list(pictures(sweep))),
    ]
