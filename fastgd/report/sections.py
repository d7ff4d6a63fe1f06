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
from fastgd.sweeps.results import BATCH_SIZE, SIZE, WIDTH, Setup, SweepResult
from fastgd.tabular.findings import Findings

_BARS = "Bars are 95% intervals."
_FLOOR = "A value too close to the minimum for the axis is drawn along the bottom."


def target(sweep: SweepResult) -> str:
    """The loss that steps are counted to, and where it comes from."""
    setup, first = sweep.setup, sweep.ranking.iloc[0]
    if math.isnan(first.target_loss):
        return f"There is no target, because the baseline, {setup.baseline}, always diverged."
    return sentences(
        f"The target is a {setup.loss_name()} of {first.target_loss:.4g}.",
        setup.method.get("Target"),
        first.flat
        and "Longer runs gain so little here that the steps to this target don't rank the optimizers.",
    )


def frontier(sweep: SweepResult, title: str) -> Iterator[Chart]:
    """The runs from which the steps to the target are read."""
    if sweep.at(sweep.frontier).steps.nunique() > 1:
        caption = sentences(
            "Each point is the final loss of runs that were tuned for that length; lower is better. The "
            "steps in the table are where a line first crosses the dotted target. Bands are 95% intervals.",
            sweep.setup.minimum is not None and _FLOOR,
        )
        yield chart(title, caption, plot.frontier, sweep)


def speedup(sweep: SweepResult, title: str) -> Iterator[Chart]:
    if sweep.ranking.speedup.notna().sum() > 1 and not sweep.ranking.flat.any():
        caption = f"The steps of {sweep.setup.baseline} divided by each optimizer's. Further right is faster."
        yield chart(title, sentences(caption, _BARS), plot.race, sweep)


def _pairs(sweep: SweepResult, title: str, measure: str) -> Iterator[Chart]:
    compared = sweep.at(sweep.pairs)
    compared = compared[compared.measure == measure]
    if sweep.ranking.lr.notna().sum() > 1 and len(compared):
        caption = (
            "Each cell compares the optimizer of its row with that of its column. Pairs that differ "
            f"significantly: {compared.outcome.isin(['a', 'b']).sum()} of {len(compared)}."
        )
        yield chart(title, caption, plot.pairs, sweep, measure=measure)


def _race(sweep: SweepResult) -> Section:
    ranking, charts = sweep.ranking, list(frontier(sweep, "Loss against steps"))
    if charts and ranking.seconds_per_step.notna().any():
        caption = sentences(
            "The same points, at each optimizer's time per step on one core.",
            ranking.compiled.nunique() > 1 and "Optimizers that ran in Python are left out.",
        )
        charts.append(chart("Loss against time", caption, plot.frontier, sweep, by="time"))
    in_steps = list(speedup(sweep, "Speedup in steps"))
    charts += in_steps
    if in_steps and ranking.seconds_speedup.notna().any():
        caption = "The same ratio in time, which includes what each optimizer's step costs."
        charts.append(chart("Speedup in time", caption, plot.race, sweep, by="time"))
    charts += _pairs(sweep, "Every pair, by steps", "steps")
    return Section(
        "race", "Which reaches the target loss soonest?", target(sweep), [tables.race(sweep)], charts
    )


def _learning_curves(sweep: SweepResult) -> Iterator[Chart]:
    setup, curves = sweep.setup, sweep.at(sweep.curves)
    runs = curves.seed[curves.setting == "best"].nunique()
    # On a function, a few stuck starts can decide the ranking, which medians of other runs would contradict.
    if not runs or (setup.metric.of_function and not setup.deterministic):
        return
    bands = runs > 1 and f"Lines are medians of {runs:,} runs, and bands span their quartiles."
    caption = sentences(
        "Each optimizer at its best setting for the longest run.",
        bands,
        runs > 1 and f"The table's {setup.loss_name()} is a geometric mean of other runs, so it can differ.",
        setup.minimum is not None and _FLOOR,
    )
    yield chart("Loss during the longest runs", caption, plot.loss_curves, sweep)
    if setup.split and sweep.leader is not None:
        unit = setup.progress_unit
        caption = sentences("The training loss is averaged over the batches since the previous point.", bands)
        yield chart(f"The best optimizer's loss by {unit}", caption, plot.by_epoch, sweep)
        if setup.metric.is_proportion:
            caption = sentences("Accuracy in the same runs.", bands)
            yield chart(
                f"The best optimizer's accuracy by {unit}", caption, plot.by_epoch, sweep, metric="accuracy"
            )


def _ending(sweep: SweepResult, tabular: Findings) -> Section:
    setup = sweep.setup
    caption = f"Each optimizer at its best setting. {_BARS} “Behind” is judged by the {setup.loss_name()}."
    if sweep.leader is None:
        caption = "No optimizer has a score to show."
    charts = [
        chart(f"The {setup.score_name()}", caption, plot.ranking, sweep),
        *_pairs(sweep, "Every pair, by final loss", "loss"),
        *_learning_curves(sweep),
    ]
    lead = sentences(
        f"Each optimizer is tuned for the longest run, of {counted(setup.steps, 'step')}.",
        tabular.card and "These results are for single networks, not for the final model.",
        tabular.deciding_rows and "A few test rows dominate these results, so the order names no winner.",
    )
    return Section("ranking", "Which ends with the lowest loss?", lead, [tables.ending(sweep)], charts)


def _snippet(setup: Setup, tabular: Findings) -> Section:
    lead = sentences(
        "This reproduces one run of the best optimizer at its best setting. The comment is its output.",
        tabular.card and "It trains a single network, not the final model.",
    )
    return Section("code", "Repeat a run in Python", lead, code=setup.snippet)


def _tuning(sweep: SweepResult) -> Section:
    setup, rates = sweep.setup, sweep.at(sweep.rates)
    caption = (
        "The final loss of the longest run, with the other settings at their tuned values. A ring marks the "
        "chosen rate."
    )
    charts = [chart("Loss against learning rate", caption, plot.by_rate, sweep, metric="loss")]
    compared = sweep.ranking.common_lr_score.notna().any() and rates.lr.nunique() > 1
    if (rates.schedule == "constant").any():
        caption = "The longest run at a constant learning rate, with the other settings at their defaults."
        title, mark = "Score against learning rate, untuned", COMMON_RATE if compared else None
        charts.append(chart(title, caption, plot.by_rate, sweep, schedule="constant", mark=mark))
    if compared:
        caption = (
            f"Each line runs from the score at a constant rate of {COMMON_RATE:g} to the score after tuning. "
            "A comparison at one rate mostly shows which optimizer that rate suits."
        )
        charts.append(chart("One rate for all, and tuned", caption, plot.one_rate, sweep))
    if len(sweep.budget) and sweep.leader is not None:
        caption = (
            "The lowest loss so far in the search for the longest run. It is measured on the runs that made "
            "the choice, so it is optimistic. A line that still falls would gain from more trials."
        )
        charts.append(chart("Loss against tuning budget", caption, plot.by_budget, sweep, metric="loss"))
    lead = (
        "These results are from validation rows, so don't compare them with test results."
        if setup.split
        else ""
    )
    shown = [*tables.settings(sweep), tables.tuning(sweep)]
    return Section("tuning", "How much does tuning matter?", lead, shown, charts)


def _compiled_speed(sweep: SweepResult) -> Iterator[Chart]:
    table, setup = sweep.speedups, sweep.setup
    if table.empty:
        return
    failed = [setup.size_label(size) or setup.name for size in table["size"][~table.agree]]
    caption = sentences(
        table.agree.any()
        and "The same run, compiled and in plain NumPy, timed in turns on one core after checking that the "
        "results agree. Bars are medians, with quartiles. The time to compile is not counted.",
        (table.epochs < setup.epochs).any() and "Long runs were cut short, on both sides alike.",
        failed and f"The compiled run and NumPy's disagree on {listed(failed)}, so no speedup is claimed.",
    )
    yield chart("Speedup over NumPy", caption, plot.speedups, sweep)


def _scaling(sweep: SweepResult) -> Iterator[Chart]:
    setup, table = sweep.setup, sweep.scaling

    def of(metric: str, name: str, *caption: object) -> Chart:
        title = f"{name} by {setup.axis_label}"
        return chart(title, sentences(*caption, _BARS), plot.scaling, sweep, metric=metric)

    if setup.axis != SIZE and (table.steps_to_target < math.inf).any():
        perfect = setup.axis == BATCH_SIZE and "Along the dotted line, twice the batch halves the steps."
        yield of("steps", "Steps to one target", perfect, "An optimizer that misses the target has no point.")
    if (table.val_loss < math.inf).any():
        yield of("loss", "Final loss", "The loss after the longest run; lower is better.")
    if table.speedup[table.optimizer != setup.baseline].notna().any():
        yield of("speedup", "Speedup", "Higher is faster. A wide interval may leave the figure.")
    if table.lr.notna().any():
        yield of("rate", "Best learning rate", "The rate that was chosen for the longest run.")
    caption = "Lighter is a lower final loss. If the rings line up, one learning rate suits every row."
    yield chart(f"Loss by learning rate and {setup.axis_label}", caption, plot.rate_map, sweep)
    if setup.axis == SIZE:
        caption = f"Each optimizer is tuned again at each size. {_BARS}"
        yield chart("The effect of dataset size", caption, plot.by_size, sweep)


def _axis(sweep: SweepResult) -> Section:
    setup = sweep.setup
    varied = f"the {setup.axis_label}" if setup.axis in (SIZE, BATCH_SIZE, WIDTH) else setup.axis
    title = f"How it changes with {varied}"
    if len(setup.values) == 1 or sweep.scaling.empty:
        return Section("axis", title)
    lead = (
        f"The sections above are about {setup.value_label(setup.main_value)}. "
        "Here every optimizer is tuned again for each value."
    )
    shown = [each for each in (*tables.scaling(sweep), tables.critical_batches(sweep)) if each.rows]
    return Section("axis", title, lead, shown, list(_scaling(sweep)))


def workload(setup: Setup) -> dict[str, str]:
    """The model, rows and batches. A function has none of them."""
    if setup.metric.of_function:
        return {}
    parts = "{:,} for training, {:,} for validation and {:,} for testing."
    if setup.context:
        parts += f" Each is a window of {setup.context} tokens, drawn at random from the text."
    return {
        "Model": setup.model,
        "Rows": parts.format(*setup.split) if setup.split else f"{setup.main_size:,}, with none held out.",
        "Batches": f"{setup.batch_size:,} rows." if setup.batch_size else "All the rows.",
    }


def _method(sweep: SweepResult) -> Section:
    runs = f"{len(sweep.runs):,} in all, of which {(sweep.runs.status == 'diverged').sum():,} diverged."
    return Section("method", "Method", terms={"Runs": runs} | workload(sweep.setup) | sweep.setup.method)


def sections(sweep: SweepResult, tabular: Findings) -> list[Section]:
    """The sections that have something to show. For a user's table, the model and the data come first."""
    setup, card, data = sweep.setup, tabular.card, data_section(sweep.setup, tabular)
    every = [
        *([model_section(sweep, card), data] if card else []),
        _race(sweep),
        _ending(sweep, tabular),
        _snippet(setup, tabular),
        _tuning(sweep),
        _axis(sweep),
        Section("speed", "Compiled code beside NumPy", charts=list(_compiled_speed(sweep))),
        Section("problem", "The problem in pictures", charts=list(pictures(sweep, tabular))),
        *([] if card else [data]),
        _method(sweep),
        Section("versions", "Versions and hardware", terms=setup.environment),
    ]
    return [each for each in every if each.tables or each.charts or each.terms or each.points or each.code]
