"""The parts of a report on a user's own rows: the final model, and how the rows were read."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fastgd._core.text import listed, sentences
from fastgd.plot.comparison import draw_scores
from fastgd.report.page import Opening, Row, Section, Table
from fastgd.report.pictures import predictions
from fastgd.report.svg import Chart, chart
from fastgd.sweeps.results import Setup, SweepResult
from fastgd.tabular.card import ModelCard
from fastgd.tabular.findings import Findings
from fastgd.tabular.verdict import score_text

_MOST_COLUMNS = 20
_NAMES = {"model": "This model", "linear": "A linear model", "trees": "Boosted trees"}
_COMMAND = "fastgd predict . new.csv > predicted.csv"
_PYTHON = (
    'import fastgd\n\nmodel = fastgd.load("model.npz")\nprint(model.predict("new.csv"))  # or a DataFrame'
)


def _score_name(setup: Setup, card: ModelCard) -> str:
    return f"test {setup.metric}" + (" on the log scale" if card.own_units else "")


def opening(setup: Setup, card: ModelCard, verdict: Sequence[str]) -> Opening:
    """The final model, with its score beside those of the baselines."""
    name, (score, low, high) = _score_name(setup, card), map(setup.metric.text, card.scores["model"])
    ahead = [
        _NAMES[model].lower()
        for model, differs in card.significant.items()
        if differs and card.scores[model][0] > card.scores["model"][0]
    ]
    certainty = sentences(
        f"On {setup.split[2]:,} held-out rows, its {name} was {score} (95% interval {low} to {high}).",
        card.rows > card.scored_rows and "It was then refitted on all the rows.",
        ahead and f"The score is significantly higher for {listed(ahead)}.",
        "The notes below say how the rows were split, and name anything that may make this score misleading.",
    )
    caption = (
        "Further right is better. Bars are 95% intervals, and all models were fitted on the same rows. The "
        "test of significance pairs them row by row, so models can differ although their bars overlap."
    )
    scores = {_NAMES[model]: figures for model, figures in card.scores.items()}
    figure = chart("The model beside standard baselines", caption, draw_scores, scores, setup.metric, name)
    advice = f"To predict {setup.target}, use the model in model.npz. In the sweep's folder, run:"
    points = [f"If you train a network of your own instead: {verdict[0]}", *verdict[1:]]
    return Opening(advice, _COMMAND, certainty, figure, points)


def _scores(setup: Setup, card: ModelCard) -> Table:
    by_heading = {_score_name(setup, card).replace("test", "Test", 1): card.scores}
    if card.own_units:
        by_heading["In the target's own units"] = card.own_units
    rows = [
        Row(
            _NAMES[name],
            {
                heading: score_text(setup.metric, scores[name]) if name in scores else "–"
                for heading, scores in by_heading.items()
            },
        )
        for name in card.scores
    ]
    note = (
        f"All were fitted on the same {card.scored_rows:,} rows, and scored on the test rows. Brackets hold "
        "95% intervals. The baselines are scikit-learn's ridge or logistic regression, and its "
        "HistGradientBoosting."
    )
    return Table("Model", rows, [note])


def _designs(card: ModelCard) -> Table:
    rows = [
        Row(
            design.capitalize(),
            {"Cross-validation loss": f"{loss:#.4g}"},
            "kept" if design == card.design else "",
            "best",
        )
        for design, loss in sorted(card.losses.items(), key=lambda item: item[1])
    ]
    note = (
        "The design with the lowest loss is kept. It averages one model for each fold, whose held-out rows "
        "choose its best epoch or penalty. The test rows take no part. "
        "A name such as 32-16 gives the widths of the hidden layers."
    )
    return Table("Designs that were tried", rows, [note])


def _columns(card: ModelCard) -> Table:
    shown = list(card.importance.items())[:_MOST_COLUMNS]
    note = sentences(
        "This is permutation importance. Correlated columns stand in for each other, so each may seem to "
        "matter less.",
        len(shown) < len(card.importance)
        and f"These are the first {len(shown)} of {len(card.importance):,}.",
    )
    rows = [Row(name, {"Rise in test loss when shuffled": f"{rise:z.3f}"}) for name, rise in shown]
    return Table("Column", rows, [note])


def _predictions(sweep: SweepResult, card: ModelCard) -> list[Chart]:
    """A sweep that an earlier fastgd stored has none, and nor has a target with several labels in a row."""
    setup, classes = sweep.setup, sweep.details.plot_data.get("classes")
    if not card.test_predictions or (setup.metric.is_proportion and classes is None):
        return []
    actual, predicted = map(np.array, card.test_predictions)
    shown = {"actual": actual, "predicted": predicted}
    if classes is not None:
        counts = pd.crosstab(actual, predicted).reindex(index=classes, columns=classes, fill_value=0)
        shown = {"classes": classes, "confusion": counts.to_numpy()}
    return list(predictions(setup, shown, "This is the final model, as fitted without the test rows."))


def model_section(sweep: SweepResult, card: ModelCard) -> Section:
    """How to use the model, its score, the designs that were tried, and the columns that matter."""
    lead = (
        f"It is {card.design}, fitted on {card.rows:,} rows. A sweep saves it in its folder as model.npz, "
        "and in Python it is also the result's .model. It takes new rows with the columns of your table, "
        f"and encodes and scales them itself. Run “{_COMMAND}” in that folder, or use Python:"
    )
    tables = [_scores(sweep.setup, card), _designs(card), _columns(card)]
    return Section("model", "The final model", lead, tables, _predictions(sweep, card), code=_PYTHON)


def data_section(setup: Setup, tabular: Findings) -> Section:
    rows = [Row(name, {"Read as": kind, "Why": why}) for name, kind, why in tabular.readings]
    tables = [Table("Column", rows, prose=True)] if rows else []
    title = "How the data was read" if tabular.splitting else "Notes"
    return Section("data", title, "", tables, points=setup.notes)
