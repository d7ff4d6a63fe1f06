"""Converting a fitted estimator to scikit-learn's class."""

import copy
from typing import Any

import numpy as np
from sklearn import neural_network
from sklearn.base import is_classifier
from sklearn.preprocessing import LabelBinarizer


def to_sklearn(ours: Any, example_y: Any = None) -> Any:
    """``example_y`` has the form and the labels of a classifier's y."""
    theirs = neural_network.MLPClassifier() if is_classifier(ours) else neural_network.MLPRegressor()
    settings = {name: value for name, value in ours.get_params().items() if name in theirs.get_params()}
    if ours.solver not in ("adam", "sgd", "lbfgs"):
        del settings["solver"]
    theirs.set_params(**copy.deepcopy(settings))
    fitted = {name: value for name, value in vars(ours).items() if name.endswith("_")}
    del fitted["validation_loss_curve_"]
    vars(theirs).update(copy.deepcopy(fitted))
    theirs.coefs_, theirs.intercepts_ = (
        list(map(np.array, parts)) for parts in (ours.coefs_, ours.intercepts_)
    )
    if example_y is not None:
        theirs._label_binarizer = LabelBinarizer().fit(example_y)
    # scikit-learn needs these private attributes to continue training.
    theirs._no_improvement_count = 0
    theirs._best_coefs, theirs._best_intercepts = copy.deepcopy((theirs.coefs_, theirs.intercepts_))
    return theirs
