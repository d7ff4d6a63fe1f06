"""Wrote this folder. It must run on the release that wrote format 3, 0.3.0."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import fastgd

HERE = Path(__file__).parent
rng = np.random.default_rng(0)
shop = np.arange(120) % 12
sales = pd.DataFrame(
    {"shop": [f"s{i}" for i in shop], "discount": [f"{i}%" for i in rng.integers(30, size=120)]}
)
sales["sales"] = np.exp(2 * rng.normal(size=12)[shop] + rng.normal(0, 0.5, 120)).round(3)
sales.to_csv(HERE / "sales.csv", index=False)

shutil.rmtree(HERE / "sales", ignore_errors=True)
small = {
    "optimizers": ["sgd", "adam"],
    "learning_rates": [0.01, 0.1],
    "seeds": 2,
    "epochs": 5,
    "sizes": [120],
}
sweep = fastgd.sweep(sales, "sales", hidden=(3,), out=HERE / "sales", **small)
expected = {
    "losses": sweep.runs.val_loss.tolist(),
    "predicted": sweep.model.annotate(sales)[0].predicted_sales.tolist(),
    "as a subject": sweep.shipped.card.other_ways[0][3],
}
(HERE / "expected.json").write_text(json.dumps(expected))
for path in [*HERE.glob("*/*.csv"), *HERE.glob("*/.*")]:  # nothing opens them
    path.unlink()
