"""A sweep's findings in plain words."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core.text import percent
from fastgd.problems.trials import RACE, TEST
from fastgd.sweeps.pairs import STEPS_MARGIN
from fastgd.sweeps.rates import COMMON_RATE
from fastgd.sweeps.results import Setup, SweepResult

_MOST_NAMED = 6
_RELIABLE = 0.9  # the leader's misses are mentioned if a smaller share of its runs finish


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


def _ratio(*values: float) -> str:
    """A ratio and its interval, all to the same decimal place."""
    decimals = 2 if values[0] < 1.5 or values[1] < 1.1 else 1 if values[0] < 20 else 0
    ratio, low, high = (f"{value:,.{decimals}f}" for value in values)
    return f"{ratio}×" if low == high else f"{ratio}× ({low} to {high})"


def _standings(standings: dict[str, str], same: str, worse: str) -> list[str]:
    """The others beside the leader, as sentences. Those that are behind are named only in the tables."""
    alike = [name for name, standing in standings.items() if standing == "same"]
    unresolved = [name for name, standing in standings.items() if standing not in ("same", "worse")]
    behind = [name for name, standing in standings.items() if standing == "worse"]
    parts = []
    for opening, names in ((same, alike), ("Can't be told from it", unresolved)):
        if names:
            parts.append(
                f"{opening}: {'all the others' if len(names) == len(standings) > 2 else _some(names)}."
            )
    if behind:
        parts.append(f"The others are {worse}." if len(behind) > 1 else f"{behind[0]} is {worse}.")
    return parts


def _lead(sweep: SweepResult) -> str:
    """How far the race's leader is ahead of the baseline or, if it is the baseline, of the runner-up."""
    race, baseline = sweep.race.set_index("optimizer"), sweep.setup.baseline
    leader = race.index[0]
    rival = race.index[1] if leader == baseline and len(race) > 1 else baseline
    if sweep.standing("steps", leader, rival) != "better" or math.isinf(race.steps_to_target[rival]):
        return ""
    if rival == baseline:
        ratios = race.loc[leader, ["speedup", "speedup_low", "speedup_high"]]
    else:
        ratios = 1 / race.loc[rival, ["speedup", "speedup_high", "speedup_low"]]
    return f", {_ratio(*ratios)} sooner than {rival}"


def _race(sweep: SweepResult) -> Iterator[str]:
    setup, race = sweep.setup, sweep.race
    first = race.iloc[0]
    what = "value" if setup.metric.of_function else "validation loss" if setup.split else "loss"
    goal = f"a {what} of {first.target_loss:.4g}"
    if math.isnan(first.target_loss):
        yield f"There was no race, as its baseline, {setup.baseline}, always diverged. Give a target loss."
    elif not race.reached.any():
        yield f"No optimizer reached {goal}, so there was no race."
    elif math.isinf(first.steps_to_target):
        share = percent(first.reached)
        yield f"No optimizer usually reached {goal}: {first.optimizer} did in {share} of runs."
    elif not setup.has_race:
        yield f"Soonest to {goal}: {first.optimizer}, in {first.steps_to_target:,.0f} steps."
    else:
        parts = [
            f"Soonest to {goal}: {first.optimizer}, in {first.steps_to_target:,.0f} steps{_lead(sweep)}."
        ]
        if first.reached < _RELIABLE:
            parts.append(f"It misses in {percent(1 - first.reached)} of its runs.")
        standings = {name: sweep.standing("steps", name, first.optimizer) for name in race.optimizer.iloc[1:]}
        yield " ".join(parts + _standings(standings, f"As quick, within {STEPS_MARGIN - 1:.0%}", "slower"))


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
        score += f" ({setup.metric.text(best.test_low)} to {setup.metric.text(best.test_high)})"
    if math.isfinite(facts.get("test_auc", math.nan)):
        score += f", AUC {facts['test_auc']:.3f}"
    if "test_rmse" in facts:
        score += f", RMSE {facts['test_rmse']:.4g} in the units of {setup.target}"
    rows = f" on {setup.size_label(setup.main_size)}" if len(setup.sizes) > 1 else ""
    parts = [f"Best at the end{rows}: {best.optimizer}, with {score}."]
    rest = ranking[ranking.lr.notna()].iloc[1:]
    standings = {}
    for name, tied in zip(rest.optimizer, rest.tied, strict=True):
        standings[name] = sweep.standing("loss", name, best.optimizer)
        # Unsteady runs widen an interval, which must not earn a place beside the leader.
        if not tied and standings[name] != "same":
            standings[name] = "worse"
    margins = sweep.pairs.margin[(sweep.pairs["size"] == setup.main_size) & (sweep.pairs.measure == "loss")]
    yield " ".join(parts + _standings(standings, f"As good, within {margins.max():.2g}", "behind"))


def _baselines(sweep: SweepResult, learnt: bool, with_linear: bool) -> Iterator[str]:
    setup, (linear, facts, _, _) = sweep.setup, sweep.details
    parts = []
    for row in linear[linear["size"] == setup.main_size].itertuples() if with_linear else ():
        score = _score(setup, row, row.test_loss)
        standing = {
            "better": ", which is better: use the linear model",
            "tied": ", which can't be told from the best",
            "worse": "",
        }[row.standing]
        parts.append(f"A linear model gets {score}{standing if learnt or row.learnt else ''}.")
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
    untuned, tuned = metric.text(bad.common_lr_score), metric.text(bad.val_score)
    # Tuning goes by the loss, so a score that was already good may dip.
    gains = (bad.val_score > bad.common_lr_score) == metric.higher_is_better
    if gains and untuned not in (tuned, metric.text(good.common_lr_score)):
        measure = (
            "final value in tuning"
            if metric.of_function
            else f"validation {metric}"
            if setup.split
            else metric
        )
        yield (
            f"At one constant rate of {COMMON_RATE:g}, the {measure} is {metric.text(good.common_lr_score)} "
            f"for {good.optimizer} but {untuned} for {bad.optimizer}, which tuning brings to {tuned}."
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
        shares = ", ".join(f"{name} {percent(global_share(sweep, name))}" for name in names)
        yield f"Starts that settle at the global minimum: {shares}."


def _collapses(fresh: pd.DataFrame) -> Iterator[str]:
    """The quickest setting is often the rasher one, so the two are counted apart."""
    for stage, setting in ((TEST, "best"), (RACE, "quickest")):
        counts = fresh[fresh.stage == stage].groupby("optimizer", sort=False).collapsed.agg(["sum", "size"])
        if shares := [f"{name} ({count} of {runs})" for name, count, runs in counts.itertuples() if count]:
            yield f"at the {setting} setting: {_some(shares)}"


def _cautions(sweep: SweepResult) -> Iterator[str]:
    setup, ranking = sweep.setup, sweep.ranking
    if lost := ranking[ranking.lr.isna()].optimizer.tolist():
        yield f"{listed(lost)} diverged at every rate, in one run or more."
    fresh = sweep.runs[(sweep.runs["size"] == setup.main_size) & sweep.runs.stage.isin([TEST, RACE])]
    if struck := fresh.optimizer[fresh.status == "diverged"].unique().tolist():
        yield f"For {_some(struck)}, a chosen setting diverged with a fresh seed, and was struck out."
    if collapses := list(_collapses(fresh)):
        yield f"Runs that collapsed, and ended with next to nothing learnt, {'; '.join(collapses)}."
    if ranking.compiled.any() and (slow := ranking.optimizer[~ranking.compiled].tolist()):
        yield f"{listed(slow)} could not be compiled, and ran on NumPy: its seconds are not comparable."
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


def _advice(sweep: SweepResult, best: Any, learnt: bool) -> Iterator[str]:
    """If the race decided something, its leader is offered too, as the best setting may be slow."""
    first = sweep.race.iloc[0]
    beaten = [
        name for name in sweep.race.optimizer if sweep.standing("steps", first.optimizer, name) == "better"
    ]
    if learnt and beaten and first.quick_code != best.code:
        alike = first.tied and first.optimizer != best.optimizer
        reason = f"{first.optimizer} is not measurably behind at the end. " if alike else ""
        steps = f"{first.steps_to_target:,.0f} steps"
        yield f"{reason}For a good result soonest, in about {steps}, use {first.quick_code}"
    if best.code:
        yield f"For the best result in {sweep.setup.steps:,} steps, use {best.code}"


def verdict(sweep: SweepResult, remarks: Sequence[str] = (), linear: bool = True) -> list[str]:
    """``remarks`` go before the advice, which comes last. ``linear``: set a linear model beside the runs."""
    setup, best = sweep.setup, sweep.winner
    if best is None:
        return _no_winner(sweep)
    if learnt := bool(sweep.details.facts.get("learnt", True)):
        lines = [
            *_race(sweep),
            *_ending(sweep, best),
            *_baselines(sweep, learnt, linear),
            *_problem(sweep, best),
            *_one_rate(sweep),
        ]
    else:
        lines = [
            f"No optimizer does measurably better than always answering {setup.metric.constant_answer}.",
            f"The best, {best.optimizer}, gets {_score(setup, best, best.test_loss)}, "
            "so the ranking says little.",
            *_baselines(sweep, learnt, linear),
        ]
    return [*lines, *_cautions(sweep), *remarks, *_advice(sweep, best, learnt)]
