"""The figures that every kind of problem has, each with a caption that fits this sweep."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from fastgd import plot
from fastgd.report.method import counted, coverage, draw_name, has_intervals
from fastgd.report.pictures import pictures
from fastgd.report.svg import Exhibit, exhibit
from fastgd.sweeps.rates import COMMON_RATE
from fastgd.sweeps.verdict import listed

if TYPE_CHECKING:
    from fastgd.sweeps.results import Setup, SweepResult


class Section(NamedTuple):
    key: str
    title: str
    figures: list[Exhibit]


def _ranking(sweep: "SweepResult") -> Iterator[Exhibit]:
    setup = sweep.setup
    caption = "Bars are 95% intervals, explained below." if has_intervals(setup) else coverage(setup)
    if sweep.ranking.test_score.isna().all():
        caption = "No optimizer has a score to show."
    if (sweep.details.linear["size"] == setup.main_size).any():
        kind = "ridge" if setup.metric.name == "R²" else "logistic"
        caption += f" The linear model is {kind} regression, with its penalty chosen on the validation rows."
    yield exhibit("Each at its best rate", caption, plot.ranking, sweep)

    runs = sweep.runs[(sweep.runs["size"] == setup.main_size)]
    common = COMMON_RATE if runs.lr.nunique() > 1 and (runs.lr == COMMON_RATE).any() else None
    sentences = [f"Each point is the mean of {counted(setup.seeds, draw_name(setup))}."] * (setup.seeds > 1)
    if sweep.ranking.lr.notna().any():
        by_loss = " It is chosen by loss, so another may score higher." * (setup.metric.name == "accuracy")
        sentences.append(f"A ring marks the best rate.{by_loss}")
    if (runs.status == "diverged").any():
        sentences.append("A cross marks a rate at which one run or more diverged.")
    if setup.metric.name == "f" and runs.val_score[runs.stage == "tune"].min() >= 0:
        sentences.append("Any value too small for the axis lies along its foot.")
    if common:
        sentences.append(f"The dotted line is a comparison at one rate for all, {common:g}.")
    yield exhibit("Score against learning rate", " ".join(sentences), plot.by_rate, sweep, mark=common)


def _bands(setup: "Setup") -> str:
    if setup.deterministic:
        return "Every run repeats exactly, so there are no bands."
    return f"Lines are medians over fresh {draw_name(setup)}s, and bands hold the middle half of the runs."


def _curves(sweep: "SweepResult") -> Iterator[Exhibit]:
    setup = sweep.setup
    if not (sweep.curves["size"] == setup.main_size).any():
        return
    caption = f"Each optimizer at its best rate. {_bands(setup)}"
    if sweep.ranking.lr.isna().any():
        caption += " Runs that diverged are left out."
    if setup.minimum is not None:
        caption += " Anything nearer the minimum than the axis shows lies along its foot."
    yield exhibit("By step", caption, plot.loss_curves, sweep)
    caption = "The same runs, at each optimizer's usual time per step on the hardware named below."
    yield exhibit("By time", caption, plot.loss_curves, sweep, by="time")
    if setup.split and sweep.winner is not None:
        caption = "The training figure is the mean over an epoch's batches; validation comes after the epoch."
        yield exhibit("The winner's loss by epoch", caption, plot.by_epoch, sweep)
        if setup.metric.name == "accuracy":
            yield exhibit(
                "The winner's accuracy by epoch", _bands(setup), plot.by_epoch, sweep, metric="accuracy"
            )


def _sizes(sweep: "SweepResult") -> Iterator[Exhibit]:
    setup = sweep.setup
    if len(setup.sizes) > 1 and sweep.summary.test_score.notna().any():
        caption = f"Rates are tuned again at each size. Every run has {counted(setup.epochs, 'epoch')}"
        longer = sweep.runs.groupby("size").steps.max().nunique() > 1
        caption += ", so more rows also mean more steps." if longer else "."
        caption += " Bars are 95% intervals." * has_intervals(setup)
        yield exhibit("The effect of dataset size", caption, plot.by_size, sweep)


def _speedups(sweep: "SweepResult") -> Iterator[Exhibit]:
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
        where = f" on {sizes} rows" * (sweep.setup.metric.name != "f")
        sentences.append(f"The compiled run and its twin disagree{where}, so no speedup is claimed.")
    yield exhibit("Speedup over the NumPy twin", " ".join(sentences), plot.speedups, sweep)


def sections(sweep: "SweepResult") -> list[Section]:
    """The first belongs with the ranking's table."""
    sizes = list(_sizes(sweep))
    return [
        Section("ranking", "Ranking", list(_ranking(sweep))),
        Section("curves", "Loss curves", list(_curves(sweep))),
        Section("scale", "Size and speed" if sizes else "Speed", [*sizes, *_speedups(sweep)]),
        Section("problem", "The problem", list(pictures(sweep))),
    ]
