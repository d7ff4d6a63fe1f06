"""A report's sections: each question's table and figures, with captions that fit this sweep."""

import math
from collections.abc import Iterator

from fastgd import plot
from fastgd._core.text import counted, listed, sentences
from fastgd.report import tables
from fastgd.report.page import Section
from fastgd.report.pictures import pictures
from fastgd.report.svg import Chart, chart
from fastgd.report.tabular import data_section, model_section
from fastgd.sweeps.rates import COMMON_RATE
from fastgd.sweeps.results import BATCH_SIZE, SIZE, WIDTH, SweepResult
from fastgd.tabular.findings import Findings

_BARS = "Bars are 95% intervals."
_BANDS = "Lines are medians over fresh seeds, and bands hold the middle half of the runs."
_FOOT = "Anything nearer the minimum than the axis shows lies along its foot."


def _frontier(sweep: SweepResult) -> Section:
    setup, charts = sweep.setup, []
    if sweep.at(sweep.frontier).steps.nunique() > 1:
        caption = sentences(
            "Read downwards for which ends best, and along the dotted line for which gets there soonest. "
            "Bands are 95% intervals.",
            setup.minimum is not None and _FOOT,
        )
        charts.append(chart("Loss against steps", caption, plot.frontier, sweep))
        if sweep.ranking.seconds_per_step.notna().any():
            caption = sentences(
                "The same points, at each optimizer's time per step on the hardware named at the end.",
                sweep.ranking.compiled.nunique() > 1 and "Optimizers that ran in Python are left out.",
            )
            charts.append(chart("Loss against time", caption, plot.frontier, sweep, by="time"))
    lead = "Each point is the end of a run, with the optimizer tuned for a run of that length."
    return Section("frontier", "The frontier", lead, charts=charts)


def _curves(sweep: SweepResult, title: str, setting: str) -> Iterator[Chart]:
    if (sweep.at(sweep.curves).setting == setting).any():
        caption = sentences(_BANDS, sweep.setup.minimum is not None and _FOOT)
        yield chart(title, caption, plot.loss_curves, sweep, setting=setting)


def _pairs(sweep: SweepResult, title: str, measure: str) -> Iterator[Chart]:
    compared = sweep.at(sweep.pairs)
    compared = compared[compared.measure == measure]
    if sweep.ranking.lr.notna().sum() > 1 and len(compared):
        apart = compared.outcome.isin(["a", "b"]).sum()
        caption = f"Read along a row. Pairs that differ significantly: {apart} of {len(compared)}."
        yield chart(title, caption, plot.pairs, sweep, measure=measure)


def _race(sweep: SweepResult) -> Section:
    setup, ranking, charts = sweep.setup, sweep.ranking, []
    if ranking.speedup.notna().sum() > 1 and not ranking.flat.any():
        charts.append(chart("Speedup in steps", f"Further right is sooner. {_BARS}", plot.race, sweep))
        if ranking.seconds_speedup.notna().any():
            charts.append(chart("Speedup in time", "Steps differ in cost.", plot.race, sweep, by="time"))
    charts += _pairs(sweep, "Every pair, by steps", "steps")
    charts += _curves(sweep, "The shortest runs that reach the target", "quick")
    lead = "There is no target, as the baseline always diverged."
    if ranking.target_loss.notna().any():
        lead = sentences(
            f"The target is a {setup.loss_name()} of {ranking.target_loss.iloc[0]:.4g}.",
            ranking.flat.iloc[0] and "No doubling of the run clearly gains, so these steps rank nothing.",
        )
    return Section("race", "Which gets there soonest?", lead, [tables.race(sweep)], charts)


def _ending(sweep: SweepResult, tabular: Findings) -> Section:
    setup, charts = sweep.setup, []
    caption = "No optimizer has a score to show." if sweep.leader is None else _BARS
    charts.append(chart(f"The {setup.score_name()}", caption, plot.ranking, sweep))
    charts += _pairs(sweep, "Every pair, by final loss", "loss")
    charts += _curves(sweep, "The longest runs, by step", "best")
    if setup.split and sweep.leader is not None:
        caption = "The training figure is the mean over the batches since the point before."
        charts.append(chart(f"The leader's loss by {setup.progress_unit}", caption, plot.by_epoch, sweep))
        if setup.metric.is_proportion:
            charts.append(
                chart(
                    f"The leader's accuracy by {setup.progress_unit}",
                    _BANDS,
                    plot.by_epoch,
                    sweep,
                    metric="accuracy",
                )
            )
    lead = sentences(
        f"Each optimizer is tuned for the longest run, of {counted(setup.steps, 'step')}.",
        tabular.deciding_rows and "A few test rows decide these figures, so the order names no winner.",
    )
    return Section("ranking", "Which ends best?", lead, [tables.ending(sweep)], charts)


def _tuning(sweep: SweepResult) -> Section:
    setup, rates = sweep.setup, sweep.at(sweep.rates)
    caption = "All else is as it was chosen for the longest run. A ring marks the chosen rate."
    charts = [chart("Loss against learning rate", caption, plot.by_rate, sweep, metric="loss")]
    compared = sweep.ranking.common_lr_score.notna().any() and rates.lr.nunique() > 1
    if (rates.schedule == "constant").any():
        caption, mark = (
            "The rate is constant, and all else has its default.",
            COMMON_RATE if compared else None,
        )
        title = "Score against learning rate, untuned"
        charts.append(chart(title, caption, plot.by_rate, sweep, schedule="constant", mark=mark))
    if compared:
        caption = (
            f"A comparison at one rate mostly shows which optimizer that rate suits. One with no hollow "
            f"marker diverged at {COMMON_RATE:g}, is off the scale, or did not run there."
        )
        charts.append(chart("One rate for all, and tuned", caption, plot.one_rate, sweep))
    if len(sweep.budget) and sweep.leader is not None:
        caption = "The best of the first so many trials for the longest run, on the rows that chose it."
        charts.append(chart("Loss against tuning budget", caption, plot.by_budget, sweep, metric="loss"))
    lead = "These figures are from validation rows, so don't compare them with test figures." * bool(
        setup.split
    )
    return Section(
        "tuning",
        "How much does tuning matter?",
        lead,
        [*tables.settings(sweep), tables.tuning(sweep)],
        charts,
    )


def _speedups(sweep: SweepResult) -> Iterator[Chart]:
    table, setup = sweep.speedups, sweep.setup
    if table.empty:
        return
    failed = [setup.size_label(size) or setup.name for size in table["size"][~table.agree]]
    caption = sentences(
        table.agree.any()
        and "One optimizer's run, compiled and in plain NumPy, timed in turns on one core after checking "
        "that the two agree. Bars are medians, with quartiles. Compiling is not counted.",
        (table.epochs < setup.epochs).any() and "Long runs were cut short, on both sides alike.",
        failed and f"The compiled run and its twin disagree on {listed(failed)}, so no speedup is claimed.",
    )
    yield chart("Speedup over the NumPy twin", caption, plot.speedups, sweep)


def _axis(sweep: SweepResult) -> Section:
    setup, table, charts = sweep.setup, sweep.scaling, []
    title = (
        f"How it changes with the {setup.axis_label}"
        if setup.axis in (SIZE, BATCH_SIZE, WIDTH)
        else f"How it changes with {setup.axis}"
    )
    if len(setup.values) == 1 or table.empty:
        return Section("axis", title)
    perfect = "Along the dotted line, twice the batch halves the steps. " * (setup.axis == BATCH_SIZE)
    for metric, name, caption, applies in [
        (
            "steps",
            "Steps to one target",
            f"{perfect}One that misses the target has no point.",
            setup.axis != SIZE and (table.steps_to_target < math.inf).any(),
        ),
        ("loss", "Final loss", "", (table.val_loss < math.inf).any()),
        (
            "speedup",
            "Speedup",
            "A bar that leaves the figure is a bound.",
            table.speedup[table.optimizer != setup.baseline].notna().any(),
        ),
        ("rate", "Best rate", "", table.lr.notna().any()),
    ]:
        if applies:
            charts.append(
                chart(
                    f"{name} by {setup.axis_label}",
                    sentences(caption, _BARS),
                    plot.scaling,
                    sweep,
                    metric=metric,
                )
            )
    caption = "Lighter is lower. A rate carries over where the rings lie in one column."
    charts.append(chart(f"Loss by rate and {setup.axis_label}", caption, plot.rate_map, sweep))
    if setup.axis == SIZE:
        charts.append(chart("The effect of dataset size", _BARS, plot.by_size, sweep))
    lead = (
        f"The sections above are about {setup.value_label(setup.main_value)}. Each value is tuned on its own."
    )
    shown = [each for each in (*tables.scaling(sweep), tables.critical_batches(sweep)) if each.rows]
    return Section("axis", title, lead, shown, charts)


def _work(sweep: SweepResult) -> dict[str, str]:
    setup, runs = sweep.setup, sweep.runs
    terms = {"Runs": f"{len(runs):,} in all, of which {(runs.status == 'diverged').sum():,} diverged."}
    if setup.metric.of_function:
        return terms
    parts = "{:,} for training, {:,} for validation and {:,} for testing."
    if setup.context:
        parts += f" Each is a window of {setup.context} tokens, drawn from all that there are to use."
    return terms | {
        "Model": setup.model,
        "Rows": parts.format(*setup.split) if setup.split else f"{setup.main_size:,}, with none held out.",
        "Batches": f"{setup.batch_size:,} rows." if setup.batch_size else "All the rows.",
    }


def sections(sweep: SweepResult, tabular: Findings) -> list[Section]:
    """Those that have something to show."""
    setup, card = sweep.setup, tabular.card
    every = [
        _frontier(sweep),
        _race(sweep),
        _ending(sweep, tabular),
        *([model_section(setup, card)] if card else []),
        _tuning(sweep),
        _axis(sweep),
        Section("speed", "Speed", charts=list(_speedups(sweep))),
        Section("problem", "The problem in pictures", charts=list(pictures(sweep, tabular.input_names))),
        data_section(setup, tabular),
        Section("method", "Method", terms=_work(sweep) | setup.method),
        Section("versions", "Versions and hardware", terms=setup.environment),
    ]
    return [each for each in every if each.tables or each.charts or each.terms or each.points]
