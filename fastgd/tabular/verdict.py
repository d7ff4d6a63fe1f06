"""What a verdict says of a user's own rows: what may mislead, how they were split, and the model to keep."""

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
from fastgd.tabular.reading.names import quote, quoted
from fastgd.tabular.splits import AT_RANDOM

_MOST_COLUMNS, _LEAST_SHARE = 5, 0.05  # of the first column's importance
_FEW_OF_A_CLASS = 10  # test rows
_NEAR_PERFECT = 0.01  # of a constant prediction's error
_BASELINES = {"linear": "scikit-learn's linear model gets", "trees": "boosted trees get"}


def score_text(metric: Metric, figures: list[float]) -> str:
    """A score with its interval."""
    return "{} ({} to {})".format(*map(metric.text, figures))


def _rows_decide(count: float) -> str:
    return "One test row decides" if count == 1 else f"Just {count:.0f} test rows decide"


def _split(setup: Setup, table: Findings) -> str:
    if table.own_test:
        return f"The {setup.split[2]:,} test rows are your own. The others were split {table.splitting}."
    advice = " --group, --time, --test or --split random overrules this."
    if table.splitting == AT_RANDOM:
        advice = " If they share subjects or follow in time, pass --group or --time."
    return f"Rows were split {table.splitting}.{'' if AS_REQUESTED in table.splitting else advice}"


def _baseline(metric: Metric, card: ModelCard, name: str) -> str:
    score, significant = card.scores[name][0], card.significant.get(name)
    side = "significantly higher" if score > card.scores["model"][0] else "significantly lower"
    remark = "" if significant is None else f" ({side if significant else 'no significant difference'})"
    return f"{_BASELINES[name]} {metric.text(score)}{remark}"


def _score(setup: Setup, card: ModelCard) -> Iterator[str]:
    metric, ours, scale = setup.metric, card.scores["model"], " on the log scale" if card.own_units else ""
    yield f"The model to keep is {card.design}, fitted on {card.rows:,} rows."
    first = "It" if card.rows == card.scored_rows else "Fitted first without the test rows, it"
    auc = f", and AUC {card.auc:.3f}" if math.isfinite(card.auc) else ""
    yield f"{first} got {metric} {score_text(metric, ours)}{scale}{auc}."
    if others := [_baseline(metric, card, name) for name in _BASELINES if name in card.scores]:
        yield f"From the same {card.scored_rows:,} rows, {', and '.join(others)}."
    if card.own_units:
        figures = score_text(metric, card.own_units["model"])
        yield f"In the target's own units, which predict gives, it gets {figures}."
    if card.deciding_rows:
        units = " in those units" if card.own_units else ""
        yield f"{_rows_decide(card.deciding_rows)} its score{units}, so the interval may not hold."
    if card.never_right:
        yield f"It gets no test row of {quoted(card.never_right)} right."


def _main_columns(card: ModelCard) -> list[str]:
    least = _LEAST_SHARE * max(card.importance.values())
    return [name for name, rise in card.importance.items() if rise >= least > 0][:_MOST_COLUMNS]


def _doubts(sweep: SweepResult, card: ModelCard) -> Iterator[str]:
    """Reasons not to believe the model's score."""
    metric, (score, low, high) = sweep.setup.metric, card.scores["model"]
    for name, roles, flags, figures in card.other_ways:
        if low <= figures[0] <= high and figures[1] <= score <= figures[2]:  # nothing hangs on it
            continue
        yield (
            f"The rows don't show what {quote(name)} is. As {roles[0]}, which is assumed here, the model's "
            f"{metric} is {metric.text(score)}; as {roles[1]}, it is {score_text(metric, figures)}. "
            f"Pass {flags[0]} for the first, or {flags[1]} for the second."
        )
    constant = max(sweep.details.facts["constant_score"], 0)
    if 1 - score < _NEAR_PERFECT * (1 - constant) and (names := _main_columns(card)):
        yield (
            f"The model's {metric} of {metric.text(score)} is near perfect, and rests on {quoted(names)}. "
            "If any of these is not known before the target is, or is part of it, leave it out with --drop."
        )


def _too_few(sweep: SweepResult, table: Findings) -> list[str]:
    """What stands in place of the ranking when it rests on a few test rows."""
    facts, card = sweep.details.facts, table.card
    if table.deciding_rows:
        return [
            f"{_rows_decide(table.deciding_rows)} the score, so no winner is named, and no interval can be "
            "trusted.",
            "Bring the rows of more subjects."
            if table.lopsided
            else "Check the target's most extreme values.",
        ]
    count = table.rarer_rows
    if count < _FEW_OF_A_CLASS and not facts["learnt"] and card and math.isfinite(card.fold_auc):
        return [
            f"The rarer class has only {count:.0f} of the test rows, too few to show what was learnt, so no "
            f"winner is named. Over all rows, each held out in turn, the model's AUC is {card.fold_auc:.2f}, "
            "where chance gives 0.5; stopping at the best epoch flatters that.",
            "To rank the optimizers, bring more rows of that class.",
        ]
    return []


def winner(sweep: SweepResult, table: Findings) -> pd.Series | None:
    """The leader, unless the verdict names none."""
    if sweep.leader is None or not sweep.details.facts.get("learnt", True) or table.deciding_rows:
        return None
    return sweep.leader


def verdict(sweep: SweepResult, table: Findings) -> list[str]:
    """At most five lines. For a user's own rows, three of them are about those, and the model."""
    if not table.splitting:
        return of_sweep.verdict(sweep).lines
    cautions, card, model = list(table.cautions), table.card, list[str]()
    # The sweep's own linear model has fewer rows than the final model, so it must not stand beside it.
    found = of_sweep.verdict(sweep, linear=not (card and "linear" in card.scores))
    if card:
        cautions += _doubts(sweep, card)
        model += _score(sweep.setup, card)
        if sweep.details.facts["learnt"] and len(card.importance) > 1 and (names := _main_columns(card)):
            model.append(f"The columns that matter most: {quoted(names)}.")
    if sweep.leader is not None and (few := _too_few(sweep, table)):
        found = of_sweep.Verdict(sentences(*few))
    ranking = sentences(found.ending, found.speed, found.changes, found.cautions)
    return list(
        filter(
            None, [found.advice, sentences(*cautions), ranking, _split(sweep.setup, table), sentences(*model)]
        )
    )
