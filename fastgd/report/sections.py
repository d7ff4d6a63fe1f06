"""A report's sections: each question's table and figures, with captions that fit this sweep."""

from collections.abc import Iterator

from fastgd import plot
from fastgd.plot._sweeps import at_size, loss_name, score_name
from fastgd.report import method, tables
from fastgd.report.method import SCHEDULES, counted, draw_name, has_intervals, sentences
from fastgd.report.page import Section
from fastgd.report.pictures import pictures
from fastgd.report.svg import Chart, chart
from fastgd.report.tabular import data_section, model_section
from fastgd.sweeps.rates import COMMON_RATE
from fastgd.sweeps.results import Setup, SweepResult
from fastgd.sweeps.verdict import listed
from fastgd.tabular.findings import Findings


def _bands(setup: Setup) -> str:
    if setup.deterministic:
        return "Every run repeats exactly, so there are no bands."
    return f"Lines are medians over fresh {draw_name(setup)}s, and bands hold the middle half of the runs."


def _curves(sweep: SweepResult, title: str, setting: str, by: str = "step") -> Iterator[Chart]:
    if sweep.winner is None:
        return
    caption = sentences(
        _bands(sweep.setup) if by == "step" else "The same runs, at each optimizer's usual time per step.",
        sweep.ranking.lr.isna().any() and "Runs that diverged are left out.",
        by == "time" and sweep.ranking.compiled.nunique() > 1 and "Rules that ran on NumPy are left out.",
        sweep.setup.minimum is not None
        and "Anything nearer the minimum than the axis shows lies along its foot.",
    )
    yield chart(title, caption, plot.loss_curves, sweep, setting=setting, by=by)


def _pairs(sweep: SweepResult, title: str, measure: str) -> Iterator[Chart]:
    compared = at_size(sweep, sweep.pairs, None)
    compared = compared[compared.measure == measure]
    if sweep.ranking.lr.notna().sum() > 1 and len(compared):
        margin = compared.margin.iloc[0]
        caption = (
            f"Read along a row. {compared.outcome.isin(['a', 'b']).sum()} of "
            f"{counted(len(compared), 'pair')} "
            "are told apart. A difference matters above "
        ) + (f"{margin - 1:.0%}." if measure == "steps" else f"{margin:.2g}.")
        yield chart(title, caption, plot.pairs, sweep, measure=measure)


def _race(sweep: SweepResult) -> Section:
    setup, charts = sweep.setup, []
    if sweep.ranking.reached.any() and len(setup.optimizers) > 1:
        bars = "" if setup.deterministic else " Bars are 95% intervals."
        charts.append(chart("The race, by steps", f"Further right is sooner.{bars}", plot.race, sweep))
        if sweep.ranking.seconds_speedup.notna().any():
            caption = "Steps differ in cost. These times are from the hardware named at the end."
            charts.append(chart("The race, by time", caption, plot.race, sweep, by="time"))
    charts += _curves(sweep, "The quickest settings, by step", "quick")
    charts += _curves(sweep, "The quickest settings, by time", "quick", "time")
    charts += _pairs(sweep, "Every pair, by steps", "steps")
    lead = "No run gave a loss to set a target by."
    if sweep.winner is not None:
        lead = (
            f"Each optimizer has the setting that is quickest to the target {loss_name(setup)}, "
            f"{sweep.winner.target_loss:.4g}."
        )
    return Section("race", "Which gets there soonest?", lead, [tables.race(sweep)], charts)


def _ending(sweep: SweepResult, tabular: Findings) -> Section:
    setup, charts = sweep.setup, []
    bars = "Bars are 95% intervals." if has_intervals(setup) else method.coverage(setup)
    by_loss = setup.has_race and not setup.metric.of_function
    if by_loss and sweep.winner is not None:
        caption = sentences(
            bars, setup.split and "All share the test rows, so two whose bars overlap can still differ."
        )
        charts.append(chart(f"The {loss_name(setup, 'test')}", caption, plot.ranking, sweep, metric="loss"))
    caption = "No optimizer has a score to show." if sweep.winner is None else bars
    charts.append(chart(f"The {score_name(setup)}", caption, plot.ranking, sweep))
    charts += _pairs(sweep, "Every pair, by final loss", "loss")
    charts += _curves(sweep, "The best settings, by step", "best")
    if not setup.has_race:
        charts += _curves(sweep, "The best settings, by time", "best", "time")
    if setup.split and sweep.winner is not None:
        caption = "The training figure is the mean over the batches since the point before."
        charts.append(chart("The winner's loss by epoch", caption, plot.by_epoch, sweep))
        if setup.metric.is_proportion:
            title = "The winner's accuracy by epoch"
            charts.append(chart(title, _bands(setup), plot.by_epoch, sweep, metric="accuracy"))
    order = loss_name(setup, "test") if by_loss else score_name(setup)
    lead = (
        f"Each optimizer has the setting that ends at the lowest {loss_name(setup)}. "
        f"They are ranked by {order}."
    )
    if tabular.deciding_rows:
        lead += " A few test rows decide these figures, so the order names no winner."
    return Section("ranking", "Which ends best?", lead, [tables.ending(sweep)], charts)


def _tuning(sweep: SweepResult) -> Section:
    setup, runs, charts = sweep.setup, at_size(sweep, sweep.runs, None), []
    compared = sweep.ranking.common_lr_score.notna().any() and runs.lr.nunique() > 1
    for schedule in (name for name in SCHEDULES if (runs.schedule == name).any()):
        mark = COMMON_RATE if compared and schedule == "constant" else None
        caption = sentences(
            setup.seeds > 1 and f"Each point is the mean of {counted(setup.seeds, draw_name(setup))}.",
            bool(setup.trials) and "Trials differ in their other settings too.",
            "A ring marks an optimizer's best setting, if that has this schedule.",
            setup.metric.is_proportion and "It is chosen by loss, so another may score higher.",
            setup.metric.of_function
            and runs.val_score.min() >= 0
            and "Any value too small for the axis lies along its foot.",
        )
        title = f"Score against learning rate, with {SCHEDULES[schedule]}"
        charts.append(chart(title, caption, plot.by_rate, sweep, schedule=schedule, mark=mark))
    if compared:
        caption = (
            f"A comparison at one rate mostly shows which optimizer that rate suits. One with no hollow "
            f"marker diverged at {COMMON_RATE:g}, is off the scale, or did not run there."
        )
        charts.append(chart("One rate for all, and tuned", caption, plot.one_rate, sweep))
    if len(sweep.budget) and sweep.winner is not None:
        caption = "The best of the first so many trials. It is chosen by loss, so a score can fall."
        charts.append(chart("Score against tuning budget", caption, plot.by_budget, sweep))
    lead = f"These figures are from the tuning {draw_name(setup)}s"
    lead += (
        " and the validation rows, so compare them with each other, not with the test figures above."
        if setup.split
        else "."
    )
    return Section("tuning", "How much does tuning matter?", lead, [tables.tuning(sweep)], charts)


def _speedups(sweep: SweepResult) -> Iterator[Chart]:
    table, setup = sweep.speedups, sweep.setup
    if table.empty:
        return
    failed = [setup.size_label(size) or setup.name for size in table["size"][~table.agree]]
    caption = sentences(
        table.agree.any()
        and "A winner's run, compiled and in plain NumPy, timed in turns on one core after checking "
        "that the two agree. Bars are medians, with quartiles. Compiling is not counted.",
        (table.epochs < setup.epochs).any() and "Long runs were cut short, on both sides alike.",
        failed and f"The compiled run and its twin disagree on {listed(failed)}, so no speedup is claimed.",
    )
    yield chart("Speedup over the NumPy twin", caption, plot.speedups, sweep)


def _scale(sweep: SweepResult) -> Section:
    setup = sweep.setup
    if len(setup.sizes) == 1 or sweep.summary.test_score.isna().all():
        return Section("scale", "Speed", charts=list(_speedups(sweep)))
    longer = sweep.runs.groupby("size").steps.max().nunique() > 1
    caption = sentences(
        "Every run has "
        f"{counted(setup.epochs, 'epoch')}{', so more rows also mean more steps' if longer else ''}.",
        has_intervals(setup) and "Bars are 95% intervals.",
    )
    charts = [chart("The effect of dataset size", caption, plot.by_size, sweep), *_speedups(sweep)]
    lead = f"The sections above are about {setup.size_label(setup.main_size)}. Each size is tuned on its own."
    return Section("scale", "Size and speed", lead, tables.sizes(sweep), charts)


def sections(sweep: SweepResult, tabular: Findings) -> list[Section]:
    """Those that have something to show."""
    setup, card = sweep.setup, tabular.card
    every = [
        *([_race(sweep)] if setup.has_race else []),
        _ending(sweep, tabular),
        *([model_section(setup, card)] if card else []),
        _tuning(sweep),
        _scale(sweep),
        Section("problem", "The problem in pictures", charts=list(pictures(sweep, tabular.input_names))),
        data_section(setup, tabular),
        Section("terms", "What the terms mean", terms=method.reading(sweep)),
        Section("method", "Method", terms=method.procedure(sweep)),
        Section("versions", "Versions and hardware", terms=setup.environment),
    ]
    return [each for each in every if each.tables or each.charts or each.terms or each.points]
