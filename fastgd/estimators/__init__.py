"""scikit-learn's interface, as a thin shell over ``training``."""

from fastgd.estimators.classifier import MLPClassifier
from fastgd.estimators.regressor import MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]

MLPClassifier.__module__ = MLPRegressor.__module__ = "fastgd"  # what a pickle names
