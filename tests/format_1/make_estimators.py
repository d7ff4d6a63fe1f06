"""Wrote estimators.pickle and estimators.joblib. It must run on the release that wrote format 1, 0.1.0."""

import copy
import pickle
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastgd
from fastgd import MLPClassifier, MLPRegressor
from fastgd.optimizers import OPTIMIZERS

warnings.simplefilter("ignore")
X = np.random.default_rng(0).normal(size=(40, 3))
Y = X[:, 0] - X[:, 1] ** 2
TEXT = np.array(["low", "mid", "top"])[np.digitize(Y, [-1, 0])]
SMALL = {"hidden_layer_sizes": 3, "batch_size": 16, "max_iter": 6, "random_state": 0, "warm_start": True}
FAST = SMALL | {"learning_rate_init": 0.1}
PLATEAUS = {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.05, "n_iter_no_change": 1}
SCHEDULE = fastgd.Warmup(fastgd.CosineDecay(0.05, 40), 4)
FITS = {
    "text labels": (MLPClassifier(**FAST, class_weight={"top": 2}), X, TEXT),
    "two classes in float32": (MLPClassifier(**FAST), X.astype(np.float32), Y > 0),
    "multi-label": (MLPClassifier(**FAST), X, (X > 0).astype(int)),
    "regressor": (MLPRegressor(**FAST), X, np.column_stack([Y, X[:, 2]])),
    "named columns": (MLPClassifier(**FAST), pd.DataFrame(X, columns=list("abc")), TEXT),
    "lbfgs": (MLPClassifier(**SMALL, solver="lbfgs"), X, TEXT),
    "schedule": (MLPRegressor(**SMALL, solver=fastgd.AdamW(SCHEDULE, clip_norm=1)), X, Y),
    "invscaling": (MLPRegressor(**FAST, solver="sgd", learning_rate="invscaling"), X, Y),
    "early stopping": (MLPRegressor(**FAST, early_stopping=True, validation_fraction=0.3), X, Y),
    "stopped": (MLPClassifier(**FAST, early_stopping=True, n_iter_no_change=1), X, TEXT),
    "partial_fit": (MLPRegressor(**FAST, **PLATEAUS), X, Y),
    "pipeline": (make_pipeline(StandardScaler(), MLPClassifier(**FAST)), X, TEXT),
}


def seen(model, X):
    last = model[-1] if hasattr(model, "steps") else model
    attributes = {name: value for name, value in vars(last).items() if name.endswith("_")}
    methods = [name for name in ("predict", "predict_proba") if hasattr(model, name)]
    return copy.deepcopy({"attributes": attributes, "outputs": {m: getattr(model, m)(X) for m in methods}})


def case(name, model, X, y):
    calls = ["partial_fit"] * 8 if name == "partial_fit" else ["fit"]
    stages = []
    for _ in range(2):
        for call in calls:
            getattr(model, call)(X, y)
        stages.append((copy.deepcopy(model), seen(model, X)))
    (stored, before), (_, after) = stages
    return {"model": stored, "X": np.asarray(X), "y": y, "calls": calls, "before": before, "after": after}


rates = [SCHEDULE, fastgd.StepDecay(0.1, 5), fastgd.ExponentialDecay(0.1, 0.9), 0.1]
contents = {
    "fitted": {name: case(name, *parts) for name, parts in FITS.items()},
    "unfitted": {
        name: MLPRegressor(solver=kind(rates[i % 4])) for i, (name, kind) in enumerate(OPTIMIZERS.items())
    },
}
Path(__file__).with_name("estimators.pickle").write_bytes(pickle.dumps(contents))
joblib.dump(contents, Path(__file__).with_name("estimators.joblib"), compress=3)
