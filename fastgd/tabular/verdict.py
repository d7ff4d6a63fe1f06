"""The verdict's lines about a user's table: cautions, the split, and the final model."""

import math
from collections.abc import Iterator

import pandas as pd

from fastgd._core.metrics import Metric
from fastgd._core.text import sentences
from fastgd.sweeps import verdict as of_sweep
from fastgd.sweeps.results import Setup, SweepResult
from fastgd.tabular.card import ModelCard
from fastgd.tabular.findings import Findings
from fastgd.tabular.reading.keys import AS_REQUESTED
from fastgd.tabular.reading.leaks import LEAK_ADVICE
from fastgd.tabular.reading.names import quote, quoted
from fastgd.tabular.splits import AT_RANDOM

_MOST_COLUMNS, _LEAST_SHARE = 5, 0.05  # the share is of the greatest importance
_FEW_OF_A_CLASS = 10  # test rows
_NEAR_PERFECT = 0.01  # the model's error, as a share of a constant prediction's
_BASELINES = {"linear": "scikit-learn's linear model gets", "trees": "boosted trees get"}


def score_text(metric: Metric, figures: list[float]) -> str:
    """A score with its interval."""
    return "{} ({} to {})".format(*map(metric.text, figures))


def _rows_dominate(count: float) -> str:
    return "One test row dominates" if count == 1 else f"Just {count:.0f} test rows dominate"


def _split(setup: Setup, table: Findings) -> str:
    if table.own_test:
        return f"The {setup.split[2]:,} test rows are your own. The others were split {table.splitting}."
    advice = " To override this, pass --group, --time, --test or --split random."
    if table.splitting.startswith(AT_RANDOM):
        advice = " If several rows come from one subject, pass --group; for a time series, pass --time."
    return f"Rows were split {table.splitting}.{'' if AS_REQUESTED in table.splitting else advice}"


def _baseline(metric: Metric, card: ModelCard, name: str) -> str:
    score, significant = card.scores[name][0], card.significant.get(name)
    side = "significantly higher" if score > card.scores["model"][0] else "significantly lower"
    remark = "" if significant is None else f" ({side if significant else 'no significant difference'})"
    return f"{_BASELINES[name]} {metric.text(score)}{remark}"


def _score(setup: Setup, card: ModelCard) -> Iterator[str]:
    metric, ours, scale = setup.metric, card.scores["model"], " on the log scale" if card.own_units else ""
    yield f"The final model is {card.design}, fitted on {card.rows:,} rows."
    first = "It" if card.rows == card.scored_rows else "When fitted without the test rows, it"
    auc = f", and AUC {card.auc:.3f}" if math.isfinite(card.auc) else ""
    yield f"{first} got test {metric} {score_text(metric, ours)}{scale}{auc}."
    if others := [_baseline(metric, card, name) for name in _BASELINES if name in card.scores]:
        yield f"Fitted on the same {card.scored_rows:,} rows, {', and '.join(others)}."
    if card.own_units:
        figures = score_text(metric, card.own_units["model"])
        yield f"In the target's own units, in which it predicts, the final model gets {figures}."
    if card.deciding_rows:
        units = " in those units" if card.own_units else ""
        yield f"{_rows_dominate(card.deciding_rows)} the model's score{units}, so its interval is unreliable."
    if card.never_right:
        yield f"The model misclassifies every test row of {quoted(card.never_right)}."


def _main_columns(card: ModelCard) -> list[str]:
    least = _LEAST_SHARE * max(card.importance.values())
    return [name for name, rise in card.importance.items() if rise >= least > 0][:_MOST_COLUMNS]


def _doubts(sweep: SweepResult, card: ModelCard) -> Iterator[str]:
    """Reasons not to believe the model's score."""
    metric, (score, low, high) = sweep.setup.metric, card.scores["model"]
    for name, roles, flags, figures in card.other_ways:
        if low <= figures[0] <= high and figures[1] <= score <= figures[2]:  # the two scores agree
            continue
        yield (
            f"The role of {quote(name)} is ambiguous. If it is {roles[0]}, as assumed here, the model's "
            f"{metric} is {metric.text(score)}; if it is {roles[1]}, {score_text(metric, figures)}. "
            f"Pass {flags[0]} for the first, or {flags[1]} for the second."
        )
    constant = max(sweep.details.facts["constant_score"], 0)
    if 1 - score < _NEAR_PERFECT * (1 - constant) and (names := _main_columns(card)):
        yield (
            f"The model's {metric} of {metric.text(score)} is near perfect, and depends mostly on "
            f"{quoted(names)}. {LEAK_ADVICE}"
        )


def _too_few_rows(sweep: SweepResult, table: Findings) -> str:
    """The text that replaces the ranking if it depends on a few test rows, and otherwise ""."""
    facts, card = sweep.details.facts, table.card
    if table.deciding_rows:
        advice = "Add rows from more subjects." if table.lopsided else "Check the target for outliers."
        return (
            f"{_rows_dominate(table.deciding_rows)} the score, so no winner is named, and the intervals are "
            f"unreliable. {advice}"
        )
    count = table.rarer_rows
    if count < _FEW_OF_A_CLASS and not facts["learnt"] and card and math.isfinite(card.fold_auc):
        return (
            f"The minority class has only {count:.0f} of the test rows, too few to show what was learnt, so "
            f"no winner is named. The model's cross-validated AUC is {card.fold_auc:.2f} (chance is 0.5), "
            "which early stopping makes optimistic. To rank the optimizers, add more rows of that class."
        )
    return ""


def winner(sweep: SweepResult, table: Findings) -> pd.Series | None:
    """The leader, unless the verdict names none."""
    return sweep.leader if sweep.details.facts.get("learnt", True) and not table.deciding_rows else None


def verdict(sweep: SweepResult, table: Findings) -> list[str]:
    """At most five lines. For a user's table, three of them give cautions, the split and the final model."""
    if not table.splitting:
        return of_sweep.verdict(sweep).lines
    cautions, card, model = list(table.cautions), table.card, list[str]()
    # The sweep's linear baseline saw fewer rows than the final model's, so only the latter is reported.
    found = of_sweep.verdict(sweep, linear=not (card and "linear" in card.scores))
    if card:
        cautions += _doubts(sweep, card)
        model += _score(sweep.setup, card)
        if sweep.details.facts["learnt"] and len(card.importance) > 1 and (names := _main_columns(card)):
            model.append(f"The most important columns, by permutation importance: {quoted(names)}.")
    if sweep.leader is not None and (few := _too_few_rows(sweep, table)):
        found = of_sweep.Verdict(few)
    ranking = sentences(found.ending, found.speed, found.changes, found.cautions)
    lines = [found.advice, sentences(*cautions), ranking, _split(sweep.setup, table), sentences(*model)]
    return [line for line in lines if line]
