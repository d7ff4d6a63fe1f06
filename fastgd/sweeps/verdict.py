"""A sweep's findings in plain words."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastgd.sweeps.rates import COMMON_RATE


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def global_share(sweep: Any, optimizer: str) -> float:
    """On a curve, the share of evenly spaced starts that end at the target: the global minimum."""
    return float(np.mean(sweep.details.exhibits[f"ends/{optimizer}"] <= sweep.ranking["target_loss"].iloc[0]))


def _has_interval(setup: Any) -> bool:
    return bool(setup.split) or not setup.deterministic


def _measure(setup: Any) -> str:
    if setup.metric.of_function:
        return "final value" if setup.deterministic else "mean final value"
    return f"{'test ' * bool(setup.split)}{setup.metric}"


def _nothing_learnt(sweep: Any) -> Iterator[str]:
    setup, best = sweep.setup, sweep.winner
    score, constant = (setup.metric.text(s) for s in (best.test_score, sweep.details.facts["constant_score"]))
    answer = setup.metric.constant_answer
    yield (
        f"No optimizer does measurably better than always answering {answer}, which has a "
        f"{_measure(setup)} of {constant}."
    )
    yield f"The best, {best.optimizer} at rate {best.lr:g}, gets {score}, so the ranking says little."
    for row in sweep.details.linear[sweep.details.linear["size"] == setup.main_size].itertuples():
        yield f"A plain linear model gets {setup.metric.text(row.test_score)}."


def _headline(sweep: Any) -> Iterator[str]:
    setup, best, ranking = sweep.setup, sweep.winner, sweep.ranking
    score = f"{_measure(setup)} {setup.metric.text(best.test_score)}"
    if _has_interval(setup):
        low, high = (setup.metric.text(end) for end in (best.test_low, best.test_high))
        score += f" (95% interval {low} to {high})"
    rows = f" on {setup.main_size:,} rows" * (len(setup.sizes) > 1)
    tied = [f"{row.optimizer} ({row.lr:g})" for row in ranking[ranking.tied].iloc[1:].itertuples()]
    behind = ranking[~ranking.tied & ranking.lr.notna()].optimizer.tolist()
    if len(ranking) == 1:
        yield f"The best rate for {best.optimizer}{rows} is {best.lr:g}: {score}."
    else:
        yield f"{best.optimizer} at rate {best.lr:g} {'scores best' if tied else 'wins'}{rows}: {score}."
    if tied:
        yield f"It is tied with {listed(tied)}: this sweep can't tell them apart."
    if tied and behind:
        yield f"{listed(behind)} {'is' if len(behind) == 1 else 'are'} measurably behind."


def _tuning(sweep: Any) -> Iterator[str]:
    metric, ranking = sweep.setup.metric, sweep.ranking
    both = ranking[ranking.common_lr_score.notna() & ranking.val_score.notna()]
    if len(both) > 1 and sweep.runs.lr.nunique() > 1:
        good, bad = (both.loc[pick()] for pick in (both.common_lr_score.idxmax, both.common_lr_score.idxmin))
        good, bad = (bad, good) if not metric.higher_is_better else (good, bad)
        common, tuned = (
            [metric.text(row[name]) for row in (good, bad)] for name in ("common_lr_score", "val_score")
        )
        if common[0] != common[1]:
            measure = "validation " * bool(sweep.setup.split) + metric.name
            if metric.of_function:
                measure = _measure(sweep.setup) + " from the tuning starts" * (not sweep.setup.deterministic)
            lost = ranking[ranking.common_lr_score.isna()].optimizer.tolist()
            aside = f", and {listed(lost)} diverged" if lost else ""
            yield (
                f"At one rate of {COMMON_RATE:g} for all, the {measure} runs from "
                f"{common[1]} ({bad.optimizer}) to {common[0]} ({good.optimizer}){aside}. "
                f"Tuned, {bad.optimizer} gets {tuned[1]} and {good.optimizer} {tuned[0]}."
            )
    quickest = ranking.nsmallest(1, "steps_to_target", keep="all")
    if len(ranking) > 1 and math.isfinite(steps := quickest.steps_to_target.min()):
        target, names = quickest.target_loss.iloc[0], listed(quickest.optimizer.tolist())
        what = "value" if metric.of_function else "loss"
        yield f"Quickest to a {what} of {target:.4g}: {names}, in {steps:,.0f} steps."


def _problem(sweep: Any) -> Iterator[str]:
    setup, best, (linear, facts, exhibits, _) = sweep.setup, sweep.winner, sweep.details
    if "test_rmse" in facts:
        yield f"The winner's test error (RMSE) is {facts['test_rmse']:.4g}, in the units of {setup.target}."
    for row in linear[linear["size"] == setup.main_size].itertuples():
        standing = {
            "better": "and beats the network: use the linear model",
            "tied": "which this sweep can't tell from the network's score",
            "worse": "measurably below the network",
        }[row.standing]
        yield f"A plain linear model gets {setup.metric.text(row.test_score)}, {standing}."
    if "exact_loss" in facts:
        condition = f"{facts['condition']:.3g}".replace("inf", "infinite (some columns are redundant)")
        gap = max(best.loss - facts["exact_loss"], 0)
        yield (
            f"The winner's training loss is {gap:.3g} above the exact solution's {facts['exact_loss']:.6g}. "
            f"The condition number is {condition}, and plain full-batch descent must diverge "
            f"above a rate of {facts['critical_lr']:.3g}."
        )
    if "starts" in exhibits and setup.minimum is not None:
        shares = [
            f"{name} {global_share(sweep, name):.0%}"
            for name in sweep.ranking.optimizer
            if f"ends/{name}" in exhibits
        ]
        yield f"Starts that settle at the global minimum: {', '.join(shares)}."


def _cautions(sweep: Any) -> Iterator[str]:
    ranking = sweep.ranking
    if lost := ranking[ranking.lr.isna()].optimizer.tolist():
        yield f"{listed(lost)} diverged at every rate, in one run or more."
    runs = sweep.runs[(sweep.runs["size"] == sweep.setup.main_size) & (sweep.runs.stage == "test")]
    for (name, lr), count in runs[runs.status == "diverged"].groupby(["optimizer", "lr"]).size().items():
        yield (
            f"{name} did well in tuning at {lr:g}, but then diverged in {count} of "
            f"{sweep.setup.fresh_seeds} fresh runs, so that rate was struck out."
        )
    for edge, further in (("low", "smaller"), ("high", "larger")):
        names = ranking[ranking.lr.notna() & (ranking.edge == edge)].optimizer.tolist()
        if names and sweep.runs.lr.nunique() > 1:
            grid = "your grid" if sweep.setup.own_grid else "the grid"
            yield (
                f"The best rate for {listed(names)} lies at the {edge} edge of {grid}; "
                f"a {further} one may do better."
            )
    if sweep.runs.lr.nunique() == 1:
        yield "Your grid has one rate, so nothing was tuned: another rate may change the ranking."


def verdict(sweep: Any) -> list[str]:
    if sweep.winner is not None and not sweep.details.facts.get("learnt", True):
        return [*_nothing_learnt(sweep), *_cautions(sweep)]
    if sweep.winner is not None:
        return [*_headline(sweep), *_problem(sweep), *_tuning(sweep), *_cautions(sweep)]
    runs = sweep.runs[sweep.runs["size"] == sweep.setup.main_size]
    diverged = int((runs.status == "diverged").sum())
    if diverged == len(runs):
        return [f"No winner: all {diverged:,} runs diverged. Try rates below {runs.lr.min():g}."]
    return [
        f"No winner: every optimizer diverged, in {diverged:,} of {len(runs):,} runs. Try smaller rates.",
        *_cautions(sweep),
    ]
