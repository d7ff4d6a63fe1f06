"""scikit-learn estimators over ``train``."""

from fastgd.estimators.classifier import MLPClassifier
from fastgd.estimators.regressor import MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
