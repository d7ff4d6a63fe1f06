"""The report's section on the model that a sweep of a user's rows ships."""

from fastgd.report.page import Row, Section, Table
from fastgd.sweeps.results import ModelCard, Setup
from fastgd.sweeps.table_verdict import score_text

_MOST_COLUMNS = 20
_NAMES = {"model": "This model", "trees": "Boosted trees"}


def _scores(setup: Setup, card: ModelCard) -> Table:
    metric, by_heading = setup.metric, {f"Test {setup.metric}": card.scores}
    if card.own_units:
        by_heading = {f"Test {metric}, log scale": card.scores, "In the target's own units": card.own_units}
    rows = [
        Row(
            _NAMES[name],
            {heading: score_text(metric, scores[name]) for heading, scores in by_heading.items()},
        )
        for name in card.scores
    ]
    note = f"Fitted on {card.scored_rows:,} rows, and scored on the test rows. Brackets hold 95% intervals."
    if "trees" in card.scores:
        note += " The trees are scikit-learn's HistGradientBoosting with its defaults."
    return Table("Model", rows, [note])


def _designs(card: ModelCard) -> Table:
    rows = [
        Row(
            design.capitalize(),
            {"Held-out loss": f"{loss:#.4g}"},
            "kept" if design == card.design else "",
            "best",
        )
        for design, loss in sorted(card.losses.items(), key=lambda item: item[1])
    ]
    note = "Each fold of the rows chooses one member's best epoch or penalty. The test rows take no part."
    return Table("Design", rows, [note])


def _columns(card: ModelCard) -> Table:
    shown = list(card.importance.items())[:_MOST_COLUMNS]
    note = "Columns that say the same thing stand in for each other, so each may seem to matter less."
    if len(shown) < len(card.importance):
        note += f" These are the first {len(shown)} of {len(card.importance):,}."
    rows = [Row(name, {"Rise in test loss when shuffled": f"{rise:z.3f}"}) for name, rise in shown]
    return Table("Column", rows, [note])


def section(setup: Setup, card: ModelCard) -> Section:
    """Its score beside the trees', the designs that were tried, and the columns that matter."""
    lead = f"It is {card.design}, fitted on {card.rows:,} rows."
    return Section("model", "The model to keep", lead, [_scores(setup, card), _designs(card), _columns(card)])
