"""The report's sections on a user's own rows: how they were read, and the model to keep."""

from fastgd.report.page import Row, Section, Table
from fastgd.sweeps.results import Setup
from fastgd.tabular.card import ModelCard
from fastgd.tabular.findings import Findings
from fastgd.tabular.verdict import score_text

_MOST_COLUMNS = 20
_NAMES = {"model": "This model", "linear": "A linear model", "trees": "Boosted trees"}


def _scores(setup: Setup, card: ModelCard) -> Table:
    metric, by_heading = setup.metric, {f"Test {setup.metric}": card.scores}
    if card.own_units:
        by_heading = {f"Test {metric}, log scale": card.scores, "In the target's own units": card.own_units}
    rows = [
        Row(
            _NAMES[name],
            {
                heading: score_text(metric, scores[name]) if name in scores else "–"
                for heading, scores in by_heading.items()
            },
        )
        for name in card.scores
    ]
    note = (
        f"All were fitted on the same {card.scored_rows:,} rows, and scored on the test rows. Brackets hold "
        "95% intervals. The others are scikit-learn's ridge or logistic regression, and HistGradientBoosting."
    )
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


def model_section(setup: Setup, card: ModelCard) -> Section:
    """Its score beside the baselines', the designs that were tried, and the columns that matter."""
    lead = f"It is {card.design}, fitted on {card.rows:,} rows."
    return Section("model", "The model to keep", lead, [_scores(setup, card), _designs(card), _columns(card)])


def data_section(setup: Setup, tabular: Findings) -> Section:
    rows = [Row(name, {"Read as": kind, "Why": why}) for name, kind, why in tabular.readings]
    tables = [Table("Column", rows, prose=True)] if rows else []
    return Section("data", "How the data was read", "", tables, points=setup.notes)
