"""The final model beside HistGradientBoosting's defaults, on the same rows of each table in a folder.

    python -m bench.tables FOLDER penguins.csv=species mpg.csv=mpg [--bundled] [--seeds 3]

"trees" get the columns as they were read, with their own handling of categories and gaps; "verdict" are
those that the verdict quotes.
The seconds are the sweep's, with its model and baselines. The script fails if our mean score is over 0.005
behind the better trees'.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets, ensemble

import fastgd

ALLOWED = 0.005
BUNDLED = ("breast_cancer", "diabetes", "digits", "wine")


def for_trees(X: pd.DataFrame) -> pd.DataFrame:
    def plain(column: pd.Series) -> pd.Series:
        if column.dtype.kind == "M":
            return (column - column.min()).dt.total_seconds()
        return column.cat.codes if column.dtype == "category" and column.nunique() > 255 else column

    return pd.DataFrame({name: plain(column) for name, column in X.items()})


def trees_score(problem: Any) -> float:
    *pools, test = problem.pools()
    known, X = np.concatenate(pools), for_trees(problem.X)
    y = np.log(problem.y) if problem.conventions.log_target else problem.y
    classifies = problem.classes is not None
    kind = ensemble.HistGradientBoostingClassifier if classifies else ensemble.HistGradientBoostingRegressor
    trees = kind(categorical_features="from_dtype", random_state=0)
    return trees.fit(X.iloc[known], y[known]).score(X.iloc[test], y[test])


def measure(source: Any, target: str, seed: int, optimizers: Any) -> tuple[dict[str, float], str]:
    problem = fastgd.problem(source, target, seed=seed)
    began = time.perf_counter()
    sweep = fastgd.sweep(problem, optimizers=optimizers)
    seconds, card = {"seconds": time.perf_counter() - began}, sweep.shipped.card
    assert card is not None
    in_verdict = card.scores.get("trees", [np.nan])[0]
    scores = {"ours": card.scores["model"][0], "trees": trees_score(problem), "verdict": in_verdict}
    return scores | seconds, card.design


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", metavar="FILE=TARGET")
    parser.add_argument("--bundled", action="store_true", help="add four of scikit-learn's tables")
    parser.add_argument("--seeds", type=int, default=1, help="splits of each table")
    parser.add_argument("--optimizers", type=lambda text: text.split(","), help="for a smaller sweep")
    asked = parser.parse_args()
    pairs = [entry.split("=", 1) for entry in asked.tables]
    tables = {name: (asked.folder / name, target) for name, target in pairs}
    for name in BUNDLED if asked.bundled else ():
        tables[name] = getattr(datasets, f"load_{name}")(as_frame=True).frame, "target"
    if not tables:
        parser.error("name a table, or pass --bundled")
    measure(datasets.load_iris(as_frame=True).frame, "target", 0, asked.optimizers)  # compiles and imports
    line, rows = "{:22}{:7.3f}{:7.3f}{:9.3f}{:9.1f}  {}", []
    print(f"{'table':22}{'ours':>7}{'trees':>7}{'verdict':>9}{'seconds':>9}")
    for name, (source, target) in tables.items():
        for seed in range(asked.seeds):
            figures, design = measure(source, target, seed, asked.optimizers)
            print(line.format(name, *figures.values(), design), flush=True)
            rows.append(figures)
    means = pd.DataFrame(rows).mean()
    print(line.format("mean", *means, ""))
    return int(means.ours < max(means.trees, means.verdict) - ALLOWED)


if __name__ == "__main__":
    sys.exit(main())
