"""A sweep's findings in plain words. This only formats the result's tables."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastgd._core.text import counted, listed, percent, sentences
from fastgd.problems.trials import TEST
from fastgd.stats.comparison import Comparison
from fastgd.stats.frontier import GAIN
from fastgd.sweeps.axis_verdict import along_axis
from fastgd.sweeps.rates import COMMON_RATE
from fastgd.sweeps.results import LOSS_MARGIN, Setup, SweepResult

_SECONDS_MARGIN = 1.2  # wider than that for steps, since the intervals leave out the noise of timing


class Verdict(NamedTuple):
    """Any but the first may be empty."""

    advice: str
    ending: str = ""
    speed: str = ""
    changes: str = ""  # in seconds, with the length of the run, or along the axis
    lesson: str = ""
    cautions: str = ""

    @property
    def lines(self) -> list[str]:
        return list(filter(None, [*self[:4], sentences(self.cautions, self.lesson)]))


def global_share(sweep: SweepResult, optimizer: str) -> float:
    """On a curve, the share of evenly spaced starts that end at the global minimum."""
    return float(np.mean(sweep.details.plot_data[f"ends/{optimizer}"] <= sweep.setup.good_enough))


def ratio_text(ratio: float, low: float, high: float) -> str:
    """With its interval, or as a bound if one end is open."""

    def text(value: float) -> str:
        return f"{value:.2f}" if 0.1 <= value < 10 else f"{value:.2g}" if value < 1 else f"{value:,.0f}"

    if math.isnan(ratio):
        return "–"
    if (low == 0) != (high == math.inf):
        return f"under {text(high)}×" if low == 0 else f"over {text(low)}×"
    return f"{text(ratio)}× ({text(low)} to {text(high)})" if 0 < low < high else f"{text(ratio)}×"


def _others(sweep: SweepResult, measure: str, first: str) -> str:
    """The others beside the first. Those that are behind are named only in the tables."""
    same, worse = ("quick", "slower") if measure == "steps" else ("good", "behind")
    names: dict[str, list[str]] = {"same": [], "unresolved": [], "worse": [], "better": []}
    for name in sweep.race.optimizer[sweep.race.optimizer != first]:
        names[sweep.standing(measure, name, first)].append(name)
    behind, level = names["worse"], names["same"] or names["unresolved"]
    return sentences(
        names["same"] and f"As {same}: {listed(names['same'])}.",
        names["unresolved"] and f"No significant difference from {listed(names['unresolved'])}.",
        len(behind) == 1 and f"{behind[0]} is {worse}.",
        len(behind) > 1 and f"{'The rest' if level else 'All the others'} are {worse}.",
    )


def _score(setup: Setup, score: float, low: float = math.nan, high: float = math.nan) -> str:
    """Such as "test accuracy 0.985 (0.972 to 0.992)"."""
    text = setup.metric.text
    return f"{setup.score_name()} {text(score)}" + (
        f" ({text(low)} to {text(high)})" if text(low) != text(high) else ""
    )


def _main_value(setup: Setup) -> str:
    return f" with {setup.value_label(setup.main_value)}" if len(setup.values) > 1 else ""


def _ending(sweep: SweepResult, best: Any) -> str:
    setup, facts = sweep.setup, sweep.details.facts
    score = _score(setup, best.test_score, best.test_low, best.test_high)
    if math.isfinite(facts.get("test_auc", math.nan)):
        score += f", AUC {facts['test_auc']:.3f}"
    if "test_rmse" in facts:
        score += f", RMSE {facts['test_rmse']:.4g} in the units of {setup.target}"
    rows = _main_value(setup) if best.optimizer == setup.subject else ""
    return sentences(
        f"Tuned for {counted(setup.steps, 'step')}{rows}, {best.optimizer} ends best;",
        f"that setting gets {score}.",
        _others(sweep, "loss", best.optimizer),
    )


def _lead(sweep: SweepResult) -> str:
    """How far the soonest is ahead of the baseline or, if it is the baseline, of the runner-up."""
    race, baseline = sweep.race.set_index("optimizer"), sweep.setup.baseline
    first = race.index[0]
    rival = race.index[1] if first == baseline and len(race) > 1 else baseline
    if sweep.standing("steps", first, rival) != "better":
        return ""
    if rival == baseline:
        ratios = race.loc[first, ["speedup", "speedup_low", "speedup_high"]].to_numpy(float)
    else:
        with np.errstate(divide="ignore"):
            ratios = 1 / race.loc[rival, ["speedup", "speedup_high", "speedup_low"]].to_numpy(float)
    return f", {ratio_text(*ratios)} sooner than {rival}"


def _speed(sweep: SweepResult) -> str:
    setup, race = sweep.setup, sweep.race
    first, finishers = race.iloc[0], race[np.isfinite(race.steps_to_target)]
    goal = f"a {setup.loss_name()} of {first.target_loss:.4g}"
    if math.isnan(first.target_loss):
        return f"There is no target, as the baseline, {setup.baseline}, always diverged. Give a target loss."
    if finishers.empty:
        return f"No optimizer reached {goal}."
    if first.flat:
        who = "all" if len(finishers) == len(race) else listed(finishers.optimizer.tolist())
        return (
            f"There is little to choose by speed: no doubling of the run clearly gains {GAIN:.0%} for "
            f"{setup.baseline}, and by {counted(int(finishers.steps_to_target.max()), 'step')} {who} came "
            "that close to its lowest loss."
        )
    lead = _lead(sweep)
    return sentences(
        f"Soonest to {goal}: {first.optimizer}, in {counted(int(first.steps_to_target), 'step')}{lead}.",
        not (lead and len(race) == 2) and _others(sweep, "steps", first.optimizer),
    )


def _shorter_runs(sweep: SweepResult) -> pd.DataFrame:
    return sweep.at(sweep.frontier[sweep.frontier.steps < sweep.setup.steps])


def _overfitting(sweep: SweepResult, best: Any) -> str:
    rows = _shorter_runs(sweep)
    if not rows.beats_longest[rows.optimizer == best.optimizer].any():
        return ""
    lowest = rows.loc[rows.val_loss.idxmin()]
    return f"Long runs overfit, and a shorter one ends lower: for {lowest.steps:,} steps, use {lowest.code}."


def _in_short_runs(sweep: SweepResult, best: Any) -> str:
    """The longest of those in which the leader is behind."""
    rows = _shorter_runs(sweep)
    own = rows[rows.optimizer == best.optimizer]
    if not own.behind.any():
        return f"In shorter runs, none is significantly ahead of {best.optimizer}." * bool(
            len(rows) > len(own)
        )
    other = rows[rows.steps == own.steps[own.behind].max()].nsmallest(1, "val_loss").iloc[0]
    return f"The answer changes in shorter runs: for {other.steps:,} steps, use {other.code}."


def _in_seconds(sweep: SweepResult) -> str:
    race = sweep.race[np.isfinite(sweep.race.seconds_to_target) & sweep.race.compiled]
    pairs = sweep.at(sweep.pairs[sweep.pairs.measure == "steps"])
    if len(race) < 2 or pairs.empty or race.index[0] != sweep.race.index[0]:
        return ""
    first, quickest = race.iloc[0], race.loc[race.seconds_to_target.idxmin()]
    if quickest.optimizer == first.optimizer:
        return "The answer is the same in seconds."
    names, pace = [first.optimizer, quickest.optimizer], race.set_index("optimizer").seconds_per_step
    row = pairs[pairs.a.isin(names) & pairs.b.isin(names)].iloc[0]
    with np.errstate(divide="ignore"):
        effect, low, high = np.log(row[["effect", "low", "high"]].to_numpy(float) * pace[row.b] / pace[row.a])
    if Comparison(row.a, row.b, effect, low, high, math.log(_SECONDS_MARGIN)).better != quickest.optimizer:
        return f"In seconds, {first.optimizer} has no lead over {quickest.optimizer}."
    ratio = first.seconds_to_target / quickest.seconds_to_target
    return (
        f"In seconds the answer changes: {quickest.optimizer} is {ratio:.1f}× sooner than "
        f"{first.optimizer}, whose steps cost more."
    )


def _linear(sweep: SweepResult, learnt: bool) -> Iterator[str]:
    """Only where it is a rival."""
    setup, linear = sweep.setup, sweep.details.linear
    for row in sweep.at(linear[linear.standing != "worse"]).itertuples():
        standing = (
            "is better: use the linear model"
            if row.standing == "better"
            else "is not significantly different"
        )
        if learnt or row.learnt:
            yield f"A linear model gets {_score(setup, row.test_score)}, which {standing}."


def _one_rate(sweep: SweepResult) -> str:
    """The lesson of comparing optimizers untuned."""
    metric, ranking = sweep.setup.metric, sweep.ranking
    both = ranking[ranking.common_lr_score.notna() & ranking.val_score.notna()]
    if len(both) < 2 or sweep.rates.lr.nunique() < 2:
        return ""
    ordered = both.sort_values("common_lr_score", ascending=metric.higher_is_better, kind="stable")
    bad, good = ordered.iloc[0], ordered.iloc[-1]
    untuned, tuned = metric.text(bad.common_lr_score), metric.text(bad.val_score)
    # Tuning goes by the loss, so a score that was already good may dip.
    gains = (bad.val_score > bad.common_lr_score) == metric.higher_is_better
    alike = math.isclose(bad.common_lr_score, good.common_lr_score, rel_tol=LOSS_MARGIN - 1)
    if alike or not gains or untuned in (tuned, metric.text(good.common_lr_score)):
        return ""
    return (
        f"At one constant rate of {COMMON_RATE:g}, the {sweep.setup.score_name('validation')} is "
        f"{metric.text(good.common_lr_score)} for {good.optimizer} but {untuned} for {bad.optimizer}, which "
        f"tuning brings to {tuned}."
    )


def _lesson(sweep: SweepResult, best: Any) -> str:
    _, facts, plot_data, _ = sweep.details
    if "exact_loss" in facts:
        condition = f"{facts['condition']:.3g}".replace("inf", "infinite (some columns are redundant)")
        return (
            f"The training loss is within {max(best.loss - facts['exact_loss'], 1e-12):.3g} of the exact "
            f"solution's {facts['exact_loss']:.6g}. The condition number is {condition}, and plain "
            f"full-batch descent at a constant rate must diverge above {facts['critical_lr']:.3g}."
        )
    if "starts" in plot_data and sweep.setup.minimum is not None:
        names = [name for name in sweep.ranking.optimizer if f"ends/{name}" in plot_data]
        shares = ", ".join(f"{name} {percent(global_share(sweep, name))}" for name in names)
        return f"Starts that settle at the global minimum: {shares}."
    return _one_rate(sweep)


def _cautions(sweep: SweepResult) -> Iterator[str]:
    ranking, runs = sweep.ranking, sweep.runs
    if lost := ranking.optimizer[ranking.lr.isna()].tolist():
        yield f"{listed(lost)} diverged at every rate, in one run or more."
    # Some settings that were tested gave way to others.
    shown = pd.concat([ranking, ranking.assign(lr=ranking.quick_lr)])[["optimizer", "lr"]].drop_duplicates()
    fresh = sweep.at(runs[runs.stage == TEST]).merge(shown).groupby("optimizer", sort=False)
    counts = fresh.collapsed.agg(["sum", "size"]).itertuples()
    if shares := [f"{name} ({count} of {total})" for name, count, total in counts if count]:
        yield f"At the settings shown, some runs collapsed and learnt next to nothing: {listed(shares)}."
    if ranking.compiled.any() and (slow := ranking.optimizer[~ranking.compiled].tolist()):
        yield f"The steps of {listed(slow)} were taken in Python, so their seconds are not comparable."
    if sweep.setup.seeds == 1 and len(sweep.pairs):
        yield "One repeat can't show that a difference is significant."
    if sweep.rates.lr.nunique() == 1:
        yield "You gave one rate, so no rate was tuned: another may change the ranking."
        return
    for edge, further in (("low", "smaller"), ("high", "larger")):
        if names := ranking.optimizer[ranking.lr.notna() & (ranking.edge == edge)].tolist():
            yield (
                f"The best rate for {listed(names)} lies at the {edge} edge of those tried; "
                f"a {further} one may do better."
            )


def verdict(sweep: SweepResult, linear: bool = True) -> Verdict:
    """``linear``: set a linear model beside the runs."""
    setup, best, cautions = sweep.setup, sweep.leader, list(_cautions(sweep))
    if best is None:
        runs = sweep.at(sweep.runs)
        diverged = f"{(runs.status == 'diverged').sum():,} of {len(runs):,} runs"
        return Verdict(
            f"No winner{_main_value(setup)}: every optimizer diverged, in {diverged}. "
            f"Try rates below {runs.lr.min():g}.",
            changes=along_axis(sweep),
        )
    learnt = bool(sweep.details.facts.get("learnt", True))
    cautions = [
        *(_linear(sweep, learnt) if linear and "exact_loss" not in sweep.details.facts else ()),
        *cautions,
    ]
    if not learnt:
        return Verdict(
            f"No winner: after {counted(setup.steps, 'step')}, the leader's model is not measurably better "
            f"than always answering {setup.metric.constant_answer}.",
            f"The leader, {best.optimizer}, gets {_score(setup, best.test_score)}, and that answer gets "
            f"{setup.metric.text(sweep.details.facts['constant_score'])}, so the ranking says little.",
            changes=_overfitting(sweep, best),
            cautions=sentences(*cautions),
        )
    length = counted(setup.steps, "step")
    if setup.updates:
        length = f"{counted(setup.updates, 'update')} ({counted(setup.steps, 'gradient')})"
    return Verdict(
        f"Use {best.optimizer}, for {length}: {best.code or f'a rate of {best.lr:g}'}",
        _ending(sweep, best),
        _speed(sweep),
        sentences(
            _in_seconds(sweep), _overfitting(sweep, best) or _in_short_runs(sweep, best), along_axis(sweep)
        ),
        _lesson(sweep, best),
        sentences(*cautions),
    )
