"""``fastgd.MLPClassifier`` stands in for scikit-learn's: in a pipeline, under a grid search."""

from sklearn.datasets import load_digits
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastgd import MLPClassifier

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)

network = MLPClassifier(hidden_layer_sizes=(64,), learning_rate_init=0.01, random_state=0)
search = GridSearchCV(make_pipeline(StandardScaler(), network), {"mlpclassifier__alpha": [1e-4, 1e-2, 1]})
search.fit(X_train, y_train)
print(f"Best alpha: {search.best_params_['mlpclassifier__alpha']:g}")
print(f"Test accuracy: {search.score(X_test, y_test):.3f}")

display = ConfusionMatrixDisplay.from_estimator(search, X_test, y_test, cmap="Blues", colorbar=False)
display.figure_.savefig("digits.png", bbox_inches="tight")
