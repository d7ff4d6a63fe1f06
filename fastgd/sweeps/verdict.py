"""A sweep's findings in plain words."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastgd.problems.trials import CONSTANT, COSINE, TUNE
from fastgd.sweeps.pairs import STEPS_MARGIN
from fastgd.sweeps.rates import COMMON_RATE
from fastgd.sweeps.results import Setup, SweepResult

_MOST_NAMED = 6
_FEW_VALIDATION_ROWS = 200


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _some(names: Sequence[str]) -> str:
    if len(names) <= _MOST_NAMED:
        return listed(names)
    return listed([*names[: _MOST_NAMED - 2], f"{len(names) - _MOST_NAMED + 2} others"])


def global_share(sweep: SweepResult, optimizer: str) -> float:
    """On a curve, the share of evenly spaced starts that end at the target: the global minimum."""
    ends = sweep.details.plot_data[f"ends/{optimizer}"]
    return float(np.mean(ends <= sweep.ranking["target_loss"].iloc[0]))


def _setting(lr: float, schedule: str, others: str) -> str:
    rate = {CONSTANT: f"rate {lr:g}", COSINE: f"rate {lr:g} with cosine decay"}.get(
        schedule, f"peak rate {lr:g}"
    )
    return f"{rate}, {others}" if others else rate


def _ratio(value: float) -> str:
    return f"{value:.2f}" if value < 1.2 else f"{value:.1f}" if value < 20 else f"{value:,.0f}"


def _standings(
    sweep: SweepResult, measure: str, leader: str, others: Sequence[str], margin: str
) -> list[str]:
    """The others beside the leader, as sentences."""
    found: dict[str, list[str]] = {"same": [], "unresolved": [], "lower": [], "worse": []}
    untied = set(sweep.ranking.optimizer[~sweep.ranking.tied]) if measure == "loss" else set()
    for name in others:
        standing = sweep.standing(measure, name, leader).replace("better", "unresolved")
        found["lower" if standing == "unresolved" and name in untied else standing].append(name)
    openings = {
        "same": f"No difference that matters (within {margin})",
        "unresolved": "Unresolved",
        "lower": "Behind on average, with unsteady runs",
        "worse": "Measurably later" if measure == "steps" else "Measurably behind",
    }
    return [f"{openings[kind]}: {_some(names)}." for kind, names in found.items() if names]


def _beside_baseline(sweep: SweepResult) -> str:
    """The leader's ratio to the baseline, or the runner-up's if the baseline leads."""
    race, baseline = sweep.race, sweep.setup.baseline
    rivals = race[(race.optimizer != baseline) & race.speedup.notna()]
    if rivals.empty or math.isinf(race.steps_to_target[race.optimizer == baseline].iloc[0]):
        return ""
    rival = rivals.iloc[0]
    if math.isinf(rival.steps_to_target):
        return ""
    names, ratios = (rival.optimizer, baseline), [rival.speedup, rival.speedup_low, rival.speedup_high]
    if rival.speedup < 1:
        names, ratios = names[::-1], [1 / ratios[0], 1 / ratios[2], 1 / ratios[1]]
    ratio, low, high = map(_ratio, ratios)
    ratio += "×" if low == high else f"× ({low} to {high})"
    if sweep.standing("steps", *names) == "better":
        return f"{names[0]} gets there {ratio} sooner than {names[1]}."
    return f"The speedup of {names[0]} over {names[1]} is {ratio}."


def _race(sweep: SweepResult) -> Iterator[str]:
    setup, race = sweep.setup, sweep.race
    first, what = (
        race.iloc[0],
        "value" if setup.metric.of_function else "validation loss" if setup.split else "loss",
    )
    goal = f"a {what} of {first.target_loss:.4g}"
    if math.isnan(first.target_loss):
        yield f"There was no race, as its baseline, {setup.baseline}, always diverged. Give a target loss."
    elif not race.reached.any():
        yield f"No optimizer reached {goal}, so there was no race."
    else:
        pace = f"in {first.steps_to_target:,.0f} steps"
        pace = (
            pace if math.isfinite(first.steps_to_target) else f"but in only {first.reached:.0%} of its runs"
        )
        setting = _setting(first.quick_lr, first.quick_schedule, first.quick_settings)
        parts = [f"Soonest to {goal}: {first.optimizer} at {setting}, {pace}."]
        if setup.has_race:
            rest = race.iloc[1:]
            finishers, lost = (
                rest.optimizer[rest.reached > 0].tolist(),
                rest.optimizer[rest.reached == 0].tolist(),
            )
            parts += [_beside_baseline(sweep)]
            parts += _standings(sweep, "steps", first.optimizer, finishers, f"{STEPS_MARGIN - 1:.0%}")
            parts += [f"Never there: {_some(lost)}."] if lost else []
        yield " ".join(filter(None, parts))


def _score(setup: Setup, row: Any, loss: float) -> str:
    """Such as "test loss 0.04, accuracy 0.985"."""
    score = setup.metric.text(row.test_score)
    if setup.metric.of_function:
        return f"final value {score}" if setup.deterministic else f"mean final value {score}"
    rows = "test " if setup.split else ""
    return (
        f"{rows}{setup.metric} {score}"
        if math.isnan(loss)
        else f"{rows}loss {loss:.4g}, {setup.metric} {score}"
    )


def _ending(sweep: SweepResult, best: Any) -> Iterator[str]:
    setup, ranking, facts = sweep.setup, sweep.ranking, sweep.details.facts
    score = _score(setup, best, best.test_loss)
    if setup.split or not setup.deterministic:
        score += f" (95% interval {setup.metric.text(best.test_low)} to {setup.metric.text(best.test_high)})"
    if math.isfinite(facts.get("test_auc", math.nan)):
        score += f", AUC {facts['test_auc']:.3f}"
    if "test_rmse" in facts:
        score += f", RMSE {facts['test_rmse']:.4g} in the units of {setup.target}"
    rows = f" on {setup.size_label(setup.main_size)}" if len(setup.sizes) > 1 else ""
    setting = _setting(best.lr, best.schedule, best.settings)
    parts = [f"Best at the end{rows}: {best.optimizer} at {setting}: {score}."]
    rest = ranking[ranking.lr.notna()].iloc[1:]
    if setup.has_race and len(rest):
        pairs = sweep.pairs[(sweep.pairs["size"] == setup.main_size) & (sweep.pairs.measure == "loss")]
        parts += _standings(
            sweep, "loss", best.optimizer, rest.optimizer.tolist(), f"{pairs.margin.iloc[0]:.2g}"
        )
    elif len(rest):
        groups = {"Tied with it": rest.optimizer[rest.tied], "Measurably behind": rest.optimizer[~rest.tied]}
        parts += [f"{opening}: {_some(names.tolist())}." for opening, names in groups.items() if len(names)]
    yield " ".join(parts)


def _baselines(sweep: SweepResult, learnt: bool) -> Iterator[str]:
    setup, (linear, facts, _, _) = sweep.setup, sweep.details
    parts = []
    for row in linear[linear["size"] == setup.main_size].itertuples():
        score = _score(setup, row, row.test_loss)
        standing = {
            "better": ", and beats it: use the linear model",
            "tied": ", which this sweep can't tell from the best",
            "worse": ", measurably worse",
        }[row.standing]
        parts.append(f"A plain linear model gets {score}{standing if learnt or row.learnt else ''}.")
    if "constant_score" in facts:
        loss = f"loss {facts['constant_loss']:.4g}, " if "constant_loss" in facts else ""
        score = f"{setup.metric} {setup.metric.text(facts['constant_score'])}"
        parts.append(f"A constant prediction gets {loss}{score}.")
    if parts:
        yield " ".join(parts)


def _one_rate(sweep: SweepResult) -> Iterator[str]:
    """The lesson of comparing optimizers untuned."""
    setup, metric, ranking = sweep.setup, sweep.setup.metric, sweep.ranking
    both = ranking[ranking.common_lr_score.notna() & ranking.val_score.notna()]
    if len(both) < 2 or sweep.runs.lr.nunique() < 2:
        return
    ordered = both.sort_values("common_lr_score", ascending=metric.higher_is_better, kind="stable")
    bad, good = ordered.iloc[0], ordered.iloc[-1]
    if metric.text(bad.common_lr_score) != metric.text(good.common_lr_score):
        measure = (
            "final value in tuning"
            if metric.of_function
            else f"validation {metric}"
            if setup.split
            else metric
        )
        yield (
            f"At one constant rate of {COMMON_RATE:g} for all, the {measure} runs from "
            f"{metric.text(bad.common_lr_score)} ({bad.optimizer}) to {metric.text(good.common_lr_score)} "
            f"({good.optimizer}). "
            f"Tuned, they get {metric.text(bad.val_score)} and {metric.text(good.val_score)}."
        )


def _problem(sweep: SweepResult, best: Any) -> Iterator[str]:
    _, facts, plot_data, _ = sweep.details
    if "exact_loss" in facts:
        condition = f"{facts['condition']:.3g}".replace("inf", "infinite (some columns are redundant)")
        gap = max(best.loss - facts["exact_loss"], 0)
        yield (
            f"The winner's training loss is {gap:.3g} above the exact solution's {facts['exact_loss']:.6g}. "
            f"The condition number is {condition}, and plain full-batch descent at a constant rate must "
            f"diverge above {facts['critical_lr']:.3g}."
        )
    if "starts" in plot_data and sweep.setup.minimum is not None:
        names = [name for name in sweep.ranking.optimizer if f"ends/{name}" in plot_data]
        shares = ", ".join(f"{name} {global_share(sweep, name):.0%}" for name in names)
        yield f"Starts that settle at the global minimum: {shares}."


def _cautions(sweep: SweepResult) -> Iterator[str]:
    setup, ranking = sweep.setup, sweep.ranking
    if lost := ranking[ranking.lr.isna()].optimizer.tolist():
        yield f"{listed(lost)} diverged at every rate, in one run or more."
    fresh = sweep.runs[(sweep.runs["size"] == setup.main_size) & (sweep.runs.stage != TUNE)]
    if struck := fresh.optimizer[fresh.status == "diverged"].unique().tolist():
        yield f"For {_some(struck)}, a chosen setting diverged with a fresh seed, and was struck out."
    counts = (
        fresh.groupby(["optimizer", "seed"], sort=False)
        .collapsed.any()
        .groupby("optimizer")
        .agg(["sum", "size"])
    )
    if shares := [f"{name} ({count} of {seeds})" for name, count, seeds in counts.itertuples() if count]:
        yield f"Fresh seeds that collapsed, and learnt next to nothing: {_some(shares)}."
    if ranking.compiled.any() and (slow := ranking.optimizer[~ranking.compiled].tolist()):
        yield f"{listed(slow)} could not be compiled, and ran on NumPy: its seconds are not comparable."
    if setup.split and setup.split[1] < _FEW_VALIDATION_ROWS and sweep.pairs.outcome.isin(["a", "b"]).any():
        yield f"With only {setup.split[1]} validation rows, another split may reorder them: try --seed."
    if sweep.runs.lr.nunique() == 1:
        yield "Your grid has one rate, so no rate was tuned: another may change the ranking."
        return
    for edge, further in (("low", "smaller"), ("high", "larger")):
        if names := ranking[ranking.lr.notna() & (ranking.edge == edge)].optimizer.tolist():
            grid = "your grid" if setup.own_grid else "the grid"
            yield (
                f"The best rate for {_some(names)} lies at the {edge} edge of {grid}; "
                f"a {further} one may do better."
            )


def _no_winner(sweep: SweepResult) -> list[str]:
    runs = sweep.runs[sweep.runs["size"] == sweep.setup.main_size]
    diverged = int((runs.status == "diverged").sum())
    if diverged == len(runs):
        return [f"No winner: all {diverged:,} runs diverged. Try rates below {runs.lr.min():g}."]
    headline = (
        f"No winner: every optimizer diverged, in {diverged:,} of {len(runs):,} runs. Try smaller rates."
    )
    return [headline, *_cautions(sweep)]


def verdict(sweep: SweepResult) -> list[str]:
    setup, best = sweep.setup, sweep.winner
    if best is None:
        return _no_winner(sweep)
    if learnt := bool(sweep.details.facts.get("learnt", True)):
        lines = [
            *_race(sweep),
            *_ending(sweep, best),
            *_baselines(sweep, learnt),
            *_problem(sweep, best),
            *_one_rate(sweep),
        ]
    else:
        lines = [
            f"No optimizer does measurably better than always answering {setup.metric.constant_answer}.",
            f"The best, {best.optimizer}, gets {_score(setup, best, best.test_loss)}, "
            "so the ranking says little.",
            *_baselines(sweep, learnt),
        ]
    length = f"{setup.steps:,} steps"
    return [
        *lines,
        *_cautions(sweep),
        *([f"For the best result in {length}, use {best.code}"] if best.code else []),
    ]
