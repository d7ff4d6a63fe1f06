"""The built-in problems that are real tables, from scikit-learn."""

from dataclasses import replace
from functools import partial

from fastgd.models.networks import Network
from fastgd.problems.base import Problem
from fastgd.tabular.from_arrays import from_arrays
from fastgd.tabular.splits import Splitter

DESCRIPTIONS = {
    "diabetes": "Disease progression of 442 patients (regression; from scikit-learn)",
    "breast-cancer": "Benign or malignant, for 569 tumours (from scikit-learn)",
    "digits": "1,797 handwritten digits of 8 by 8 pixels (from scikit-learn)",
}


def _bundled(name: str) -> Problem:
    from sklearn import datasets  # slow to import

    data = getattr(datasets, "load_" + name.replace("-", "_"))()
    y = data.target_names[data.target] if name == "breast-cancer" else data.target
    problem = from_arrays(data.data, y, "regression" if name == "diabetes" else "classification")
    return replace(
        problem, name=name, description=DESCRIPTIONS[name], recipe=repr(name), splitter=Splitter(), epochs=30,
        model=Network((64, 32) if name == "digits" else (32, 16), "tanh", problem.model.loss),
    )  # fmt: skip


BUILDERS = {name: partial(_bundled, name) for name in DESCRIPTIONS}
