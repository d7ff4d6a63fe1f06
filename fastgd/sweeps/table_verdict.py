"""What a verdict says of a user's own rows: what may mislead, how they were split, and the model to keep."""

import math
from collections.abc import Iterator

from fastgd._core.metrics import Metric
from fastgd.problems.splits import AT_RANDOM
from fastgd.sweeps.results import ModelCard, Setup, SweepResult
from fastgd.sweeps.verdict import verdict
from fastgd.tables.keys import AS_REQUESTED
from fastgd.tables.names import quoted

_MOST_COLUMNS, _LEAST_SHARE = 5, 0.05  # of the first column's importance
_FEW_OF_A_CLASS = 10  # test rows


def score_text(metric: Metric, figures: list[float]) -> str:
    """A score with its interval."""
    return "{} ({} to {})".format(*map(metric.text, figures))


def _rows_decide(count: float) -> str:
    return "One test row decides" if count == 1 else f"Just {count:.0f} test rows decide"


def _split(setup: Setup) -> str:
    if setup.own_test:
        return f"The {setup.split[2]:,} test rows are your own. The others were split {setup.splitting}."
    advice = " --group, --time, --test or --split random overrules this."
    if setup.splitting == AT_RANDOM:
        advice = " If they share subjects or follow in time, pass --group or --time."
    return f"Rows were split {setup.splitting}.{'' if AS_REQUESTED in setup.splitting else advice}"


def _score(setup: Setup, card: ModelCard) -> Iterator[str]:
    metric, ours, scale = setup.metric, card.scores["model"], " on the log scale" if card.own_units else ""
    yield f"The model to keep is {card.design}, fitted on {card.rows:,} rows."
    first = "It" if card.rows == card.scored_rows else "Fitted first without the test rows, it"
    auc = f", and AUC {card.auc:.3f}" if math.isfinite(card.auc) else ""
    yield f"{first} got {metric} {score_text(metric, ours)}{scale}{auc}."
    if "trees" in card.scores:
        theirs = card.scores["trees"][0]
        ahead = ", which is higher" if round(theirs, 3) > round(ours[0], 3) else ""
        yield f"Boosted trees with scikit-learn's defaults get {metric.text(theirs)}{ahead}."
    if card.own_units:
        trees = (
            f", and the trees {metric.text(card.own_units['trees'][0])}" if "trees" in card.own_units else ""
        )
        figures = score_text(metric, card.own_units["model"])
        yield f"In the target's own units, which predict gives, it gets {figures}{trees}."
    if card.deciding_rows:
        units = " in those units" if card.own_units else ""
        yield f"{_rows_decide(card.deciding_rows)} its score{units}, so the interval may not hold."
    if card.never_right:
        yield f"It gets no test row of {quoted(card.never_right)} right."


def _columns(card: ModelCard) -> Iterator[str]:
    least = _LEAST_SHARE * max(card.importance.values())
    if len(card.importance) > 1 and least > 0:
        names = [name for name, rise in card.importance.items() if rise >= least]
        yield f"The columns that matter most: {quoted(names[:_MOST_COLUMNS])}."


def _too_few(sweep: SweepResult) -> list[str]:
    """What stands in place of the ranking when it rests on a few test rows."""
    facts, card = sweep.details.facts, sweep.shipped.card
    if count := facts.get("deciding_rows"):
        return [
            f"{_rows_decide(count)} the score, so no winner is named, and no interval can be trusted.",
            "Check the target's most extreme values.",
        ]
    count = facts.get("rarer_rows", math.inf)
    if count < _FEW_OF_A_CLASS and not facts["learnt"] and card and math.isfinite(card.fold_auc):
        return [
            f"The rarer class has only {count:.0f} of the test rows, too few to show what was learnt, so no "
            f"winner is named. Over all rows, each held out in turn, the model's AUC is {card.fold_auc:.2f}, "
            "where chance gives 0.5; stopping at the best epoch flatters that.",
            "To rank the optimizers, bring more rows of that class.",
        ]
    return []


def full_verdict(sweep: SweepResult) -> list[str]:
    """The verdict on the optimizers, between the lines about a user's rows, if they are a user's."""
    setup = sweep.setup
    if not setup.splitting:
        return verdict(sweep)
    if sweep.winner is None:
        return [*verdict(sweep), *setup.cautions]
    remarks = [_split(setup)]
    if card := sweep.shipped.card:
        remarks += [" ".join(_score(setup, card)), *(_columns(card) if sweep.details.facts["learnt"] else ())]
    if few := _too_few(sweep):
        return [*setup.cautions, *few[:-1], *remarks, few[-1]]
    return [*setup.cautions, *verdict(sweep, remarks)]
