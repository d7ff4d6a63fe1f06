"""``fastgd.MLPClassifier`` beside scikit-learn's, with the same constructor call."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import fastgd
from bench.peers.table import Table
from fastgd.speed.cases import check_agreement, data
from fastgd.speed.cases.runs import CIRCLES, DIGITS, Training


def _settings(training: Training) -> dict[str, Any]:
    return {
        "hidden_layer_sizes": training.model.hidden,
        "activation": training.model.activation,
        "learning_rate_init": training.optimizer.lr,
        "batch_size": training.batch_size,
        "max_iter": training.epochs,
        "n_iter_no_change": training.epochs,  # so that both take every epoch
    }


def _compare(table: Table, work: str, pair: data.Pair, settings: dict[str, Any]) -> None:
    X, test_X, y, test_y = train_test_split(*pair, test_size=0.3, random_state=0)

    def ours() -> Any:
        return fastgd.MLPClassifier(random_state=0, **settings).fit(X, y)

    def theirs() -> Any:
        return MLPClassifier(random_state=0, **settings).fit(X, y)

    # Each draws its own weights and order, so only the accuracies can match.
    models = ours(), theirs()
    scores = [model.score(test_X, test_y) for model in models]
    check_agreement(work, scores[0], scores[1], 0.03)
    our_fit, their_fit = (
        f"{model.n_iter_} epochs, accuracy {score:.3f}" for model, score in zip(models, scores, strict=True)
    )
    table.race(f"`MLPClassifier`, {work} ({our_fit})", ours, f"scikit-learn's ({their_fit})", theirs)


def run(table: Table) -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name, layers, make, rows, training in [
        ("circles", "2-10-10-1", data.circles, 2000, CIRCLES),
        ("digits", "64-64-32-10", data.digits, 1797, DIGITS),
    ]:
        for dtype in ("float32", "float64"):
            _compare(table, f"{layers} on {name}, {dtype}", make(rows, dtype), _settings(training))
        _compare(table, f"all defaults on {name}, float64", make(rows, np.float64), {})
