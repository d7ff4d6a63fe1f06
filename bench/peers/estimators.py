"""``fastgd.MLPClassifier`` beside scikit-learn's, with the same constructor call."""

import tracemalloc
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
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


def _peak_memory(fit: Callable[[], Any]) -> tuple[Any, str]:
    """What the fit gives, and the most that it allocates at once."""
    tracemalloc.start()
    try:
        return fit(), f"{tracemalloc.get_traced_memory()[1] / 1e9:.2f} GB"
    finally:
        tracemalloc.stop()


def _compare_on_sparse(table: Table) -> None:
    rows, columns = (1_000, 5_000) if table.quick else (20_000, 50_000)
    random = np.random.default_rng(0)
    X = sparse.random_array((rows, columns), density=50 / columns, format="csr", random_state=random)
    y = X @ random.normal(size=columns) > 0
    # In order and from the same weights, the two take nearly the same steps.
    settings = {"max_iter": 2, "shuffle": False, "random_state": 0}

    def ours() -> Any:
        return fastgd.MLPClassifier(**settings).fit(X, y)  # type: ignore[arg-type]

    def theirs() -> Any:
        return MLPClassifier(**settings).fit(X, y)

    fastgd.MLPClassifier(max_iter=1).fit(X[:9], y[:9])  # so that the compiler's memory is not counted
    (our_model, our_peak), (their_model, their_peak) = _peak_memory(ours), _peak_memory(theirs)
    work = f"sparse {rows:,} × {columns:,} with 50 values a row, 2 epochs"
    check_agreement(work, our_model.loss_curve_, their_model.loss_curve_, 0.03)
    table.race(
        f"`MLPClassifier`, {work} ({our_peak})", ours, f"scikit-learn's ({their_peak})", theirs, 3, False
    )


def run(table: Table) -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name, layers, make, rows, training in [
        ("circles", "2-10-10-1", data.circles, 2000, CIRCLES),
        ("digits", "64-64-32-10", data.digits, 1797, DIGITS),
    ]:
        for dtype in ("float32", "float64"):
            _compare(table, f"{layers} on {name}, {dtype}", make(rows, dtype), _settings(training))
        _compare(table, f"all defaults on {name}, float64", make(rows, np.float64), {})
    _compare_on_sparse(table)
