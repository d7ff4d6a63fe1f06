"""The verdict: a sweep's findings in plain words. It only formats the result's tables."""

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

VERY_WIDE = 100  # the ends of an interval that spans more than this factor are not worth showing
_SECONDS_MARGIN = 1.2  # wider than the margin for steps, since the intervals leave out timing noise


class Verdict(NamedTuple):
    """The parts of a verdict. Any but ``advice`` may be empty."""

    advice: str
    ending: str = ""  # on the final loss
    speed: str = ""  # on the steps to the target loss
    changes: str = ""  # how the result changes in seconds, in shorter runs, or along the axis
    lesson: str = ""
    cautions: str = ""

    @property
    def lines(self) -> list[str]:
        return list(filter(None, [*self[:4], sentences(self.cautions, self.lesson)]))


def global_share(sweep: SweepResult, optimizer: str) -> float:
    """For a function of one variable, the share of evenly spaced starts that end at the global minimum."""
    return float(np.mean(sweep.details.plot_data[f"ends/{optimizer}"] <= sweep.setup.good_enough))


def ratio_text(ratio: float, low: float, high: float) -> str:
    """A ratio with its interval, or only a bound if one end of the interval is open."""

    def text(value: float) -> str:
        return format(value, ".2f" if 0.1 <= value < 10 else ".2g" if value < 1 else ",.0f")

    if math.isnan(ratio):
        return "–"
    if (low == 0) != (high == math.inf):
        return f"under {text(high)}×" if low == 0 else f"over {text(low)}×"
    if math.inf > high > VERY_WIDE * low:
        return f"{text(ratio)}× (very uncertain)"
    return f"{text(ratio)}× ({text(low)} to {text(high)})" if 0 < low < high else f"{text(ratio)}×"


def _others(sweep: SweepResult, measure: str, first: str) -> str:
    """How the other optimizers compare with ``first``. If several are worse, only the tables name them."""
    same, worse = ("fast", "slower") if measure == "steps" else ("good", "worse")
    names: dict[str, list[str]] = {"same": [], "unresolved": [], "worse": [], "better": []}
    for name in sweep.race.optimizer[sweep.race.optimizer != first]:
        names[sweep.standing(measure, name, first)].append(name)
    equal, unresolved, behind = names["same"], names["unresolved"], names["worse"]
    return sentences(
        equal and f"{listed(equal)} {'is' if len(equal) == 1 else 'are'} just as {same}.",
        unresolved and f"There is no significant difference from {listed(unresolved)}.",
        len(behind) == 1 and f"{behind[0]} is significantly {worse}.",
        len(behind) > 1
        and f"{'The rest' if equal or unresolved else 'All the others'} are significantly {worse}.",
    )


def _score(setup: Setup, score: float, low: float = math.nan, high: float = math.nan) -> str:
    """For example, "test accuracy 0.985 (95% interval 0.972 to 0.992)"."""
    text = setup.metric.text
    return f"{setup.score_name()} {text(score)}" + (
        f" (95% interval {text(low)} to {text(high)})" if text(low) != text(high) else ""
    )


def _main_value(setup: Setup) -> str:
    return f" with {setup.value_label(setup.main_value)}" if len(setup.values) > 1 else ""


def _final_loss(sweep: SweepResult, best: Any) -> str:
    setup, facts = sweep.setup, sweep.details.facts
    score = _score(setup, best.test_score, best.test_low, best.test_high)
    if math.isfinite(facts.get("test_auc", math.nan)):
        score += f", AUC {facts['test_auc']:.3f}"
    if "test_rmse" in facts:
        score += f", RMSE {facts['test_rmse']:.4g} in the units of {setup.target}"
    rows = _main_value(setup) if best.optimizer == setup.subject else ""
    return sentences(
        f"After {counted(setup.steps, 'step')}{rows}, {best.optimizer} has the lowest {setup.loss_name()}.",
        _others(sweep, "loss", best.optimizer),
        f"The recommended setting gets {score}.",
    )


def _lead(sweep: SweepResult) -> str:
    """The fastest optimizer's speedup over the baseline or, if it is the baseline, over the runner-up."""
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
    return f", a speedup of {ratio_text(*ratios)} over {rival}"


def _speed(sweep: SweepResult) -> str:
    setup, race = sweep.setup, sweep.race
    first, finishers = race.iloc[0], race[np.isfinite(race.steps_to_target)]
    goal = f"a {setup.loss_name()} of {first.target_loss:.4g}"
    if math.isnan(first.target_loss):
        return (
            f"There is no target loss, because the baseline, {setup.baseline}, always diverged. "
            "Set one with --target-loss (target_loss)."
        )
    if finishers.empty:
        return f"No optimizer reached {goal}."
    if first.flat:
        who = "every optimizer" if len(finishers) == len(race) else listed(finishers.optimizer.tolist())
        return (
            f"No speedups are given, because doubling the run length never clearly lowers the loss of "
            f"{setup.baseline} by {GAIN:.0%}. By step {int(finishers.steps_to_target.max()):,}, {who} came "
            f"within about {GAIN:.0%} of that baseline's lowest loss."
        )
    lead = _lead(sweep)
    return sentences(
        f"{first.optimizer} reaches {goal} in the fewest steps ({int(first.steps_to_target):,}){lead}.",
        not (lead and len(race) == 2) and _others(sweep, "steps", first.optimizer),
    )


def _shorter_runs(sweep: SweepResult) -> pd.DataFrame:
    return sweep.at(sweep.frontier[sweep.frontier.steps < sweep.setup.steps])


def _overfitting(sweep: SweepResult, best: Any) -> str:
    rows = _shorter_runs(sweep)
    if not rows.beats_longest[rows.optimizer == best.optimizer].any():
        return ""
    lowest = rows.loc[rows.val_loss.idxmin()]
    return f"Long runs overfit, so a shorter run does better: for {lowest.steps:,} steps, use {lowest.code}."


def _in_short_runs(sweep: SweepResult, best: Any) -> str:
    """What to use at the longest run length at which another optimizer beats the leader."""
    rows = _shorter_runs(sweep)
    own = rows[rows.optimizer == best.optimizer]
    if not own.behind.any():
        has_rivals = len(rows) > len(own)
        return (
            f"In shorter runs, nothing is significantly better than {best.optimizer}." if has_rivals else ""
        )
    other = rows[rows.steps == own.steps[own.behind].max()].nsmallest(1, "val_loss").iloc[0]
    return f"Shorter runs have another winner: for {other.steps:,} steps, use {other.code}."


def _in_seconds(sweep: SweepResult) -> str:
    race = sweep.race[np.isfinite(sweep.race.seconds_to_target) & sweep.race.compiled]
    pairs = sweep.at(sweep.pairs[sweep.pairs.measure == "steps"])
    if len(race) < 2 or pairs.empty or race.index[0] != sweep.race.index[0]:
        return ""
    first, quickest = race.iloc[0], race.loc[race.seconds_to_target.idxmin()]
    if quickest.optimizer == first.optimizer:
        return f"{first.optimizer} is also the fastest in seconds."
    names, step_seconds = [first.optimizer, quickest.optimizer], race.set_index("optimizer").seconds_per_step
    row = pairs[pairs.a.isin(names) & pairs.b.isin(names)].iloc[0]
    with np.errstate(divide="ignore"):
        effect, low, high = np.log(
            row[["effect", "low", "high"]].to_numpy(float) * step_seconds[row.b] / step_seconds[row.a]
        )
    if Comparison(row.a, row.b, effect, low, high, math.log(_SECONDS_MARGIN)).better != quickest.optimizer:
        return f"In seconds, {first.optimizer} has no significant lead over {quickest.optimizer}."
    ratio = first.seconds_to_target / quickest.seconds_to_target
    return (
        f"In seconds, {quickest.optimizer} is {ratio:.1f}× as fast as {first.optimizer}, "
        "whose steps take longer."
    )


def _linear(sweep: SweepResult, learnt: bool) -> Iterator[str]:
    """The linear baseline's score, unless it is significantly worse than the leader's model."""
    setup, linear = sweep.setup, sweep.details.linear
    for row in sweep.at(linear[linear.standing != "worse"]).itertuples():
        standing = (
            "is better: use the linear model"
            if row.standing == "better"
            else "is not significantly different"
        )
        if learnt or row.learnt:
            yield f"A linear model gets {_score(setup, row.test_score)}, which {standing}."


def _untuned_comparison(sweep: SweepResult) -> str:
    """How misleading it would be to compare the optimizers at one untuned learning rate."""
    metric, ranking = sweep.setup.metric, sweep.ranking
    both = ranking[ranking.common_lr_score.notna() & ranking.val_score.notna()]
    if len(both) < 2 or sweep.rates.lr.nunique() < 2:
        return ""
    ordered = both.sort_values("common_lr_score", ascending=metric.higher_is_better, kind="stable")
    bad, good = ordered.iloc[0], ordered.iloc[-1]
    untuned, tuned = metric.text(bad.common_lr_score), metric.text(bad.val_score)
    # Tuning minimises the loss, so a score that was already good may dip.
    gains = (bad.val_score > bad.common_lr_score) == metric.higher_is_better
    alike = math.isclose(bad.common_lr_score, good.common_lr_score, rel_tol=LOSS_MARGIN - 1)
    if alike or not gains or untuned in (tuned, metric.text(good.common_lr_score)):
        return ""
    return (
        f"Untuned, at a constant learning rate of {COMMON_RATE:g}, the "
        f"{sweep.setup.score_name('validation')} is {metric.text(good.common_lr_score)} for {good.optimizer} "
        f"but {untuned} for {bad.optimizer}. Tuning brings {bad.optimizer} to {tuned}."
    )


def _lesson(sweep: SweepResult, best: Any) -> str:
    _, facts, plot_data, _ = sweep.details
    if "exact_loss" in facts:
        condition = f"{facts['condition']:.3g}".replace("inf", "infinite (some columns are redundant)")
        return (
            f"The training loss is within {max(best.loss - facts['exact_loss'], 1e-12):.3g} of the exact "
            f"solution's {facts['exact_loss']:.6g}. The condition number is {condition}, and plain "
            f"full-batch gradient descent diverges at any constant learning rate above "
            f"{facts['critical_lr']:.3g}."
        )
    if "starts" in plot_data and sweep.setup.minimum is not None:
        names = [name for name in sweep.ranking.optimizer if f"ends/{name}" in plot_data]
        shares = ", ".join(f"{name} {percent(global_share(sweep, name))}" for name in names)
        return f"The share of starting points that have converged to the global minimum by the end: {shares}."
    return _untuned_comparison(sweep)


def _cautions(sweep: SweepResult) -> Iterator[str]:
    ranking, runs = sweep.ranking, sweep.runs
    if diverged := ranking.optimizer[ranking.lr.isna()].tolist():
        yield f"{listed(diverged)} diverged in at least one run at every learning rate."
    # Some tested settings were then rejected, so count only the runs of those that are shown.
    shown = pd.concat([ranking, ranking.assign(lr=ranking.quick_lr)])[["optimizer", "lr"]].drop_duplicates()
    fresh = sweep.at(runs[runs.stage == TEST]).merge(shown).groupby("optimizer", sort=False)
    counts = fresh.collapsed.agg(["sum", "size"]).itertuples()
    if shares := [f"{name} ({count} of {total})" for name, count, total in counts if count]:
        yield f"At the settings shown, some runs learnt almost nothing: {listed(shares)}."
    if ranking.compiled.any() and (slow := ranking.optimizer[~ranking.compiled].tolist()):
        yield f"{listed(slow)} ran in Python, so times in seconds are not comparable with the others'."
    if sweep.setup.seeds == 1 and len(sweep.pairs):
        yield "With only one repeat, no difference can be significant. Use more --seeds."
    if sweep.rates.lr.nunique() == 1:
        yield "You gave only one learning rate, and another may change the ranking."
        return
    for edge, further in (("low", "smaller"), ("high", "larger")):
        if names := ranking.optimizer[ranking.lr.notna() & (ranking.edge == edge)].tolist():
            yield (
                f"The best learning rate for {listed(names)} is at the {edge} edge of those tried, "
                f"so a {further} one may do better."
            )


def verdict(sweep: SweepResult, linear: bool = True) -> Verdict:
    """The verdict at the main value. ``linear`` is whether to mention the linear baseline."""
    setup, best, cautions = sweep.setup, sweep.leader, list(_cautions(sweep))
    if best is None:
        runs = sweep.at(sweep.runs)
        diverged = f"{(runs.status == 'diverged').sum():,} of {len(runs):,} runs"
        return Verdict(
            f"No winner{_main_value(setup)}: every optimizer diverged, in {diverged}. "
            f"Try learning rates below {runs.lr.min():g}.",
            changes=along_axis(sweep),
        )
    learnt = bool(sweep.details.facts.get("learnt", True))
    cautions = [
        *(_linear(sweep, learnt) if linear and "exact_loss" not in sweep.details.facts else ()),
        *cautions,
    ]
    if not learnt:
        return Verdict(
            f"No winner: after {counted(setup.steps, 'step')}, the best model is not significantly better "
            f"than always predicting {setup.metric.constant_answer}.",
            f"The best optimizer, {best.optimizer}, gets {_score(setup, best.test_score)}, and the constant "
            f"prediction gets {setup.metric.text(sweep.details.facts['constant_score'])}, "
            "so the ranking says little.",
            changes=_overfitting(sweep, best),
            cautions=sentences(*cautions),
        )
    length = counted(setup.steps, "step")
    if setup.updates:
        length = f"{counted(setup.updates, 'update')} ({counted(setup.steps, 'gradient')})"
    return Verdict(
        f"Use {best.optimizer}, for {length}: {best.code or f'a learning rate of {best.lr:g}'}",
        _final_loss(sweep, best),
        _speed(sweep),
        sentences(
            _in_seconds(sweep), _overfitting(sweep, best) or _in_short_runs(sweep, best), along_axis(sweep)
        ),
        _lesson(sweep, best),
        sentences(*cautions),
    )
