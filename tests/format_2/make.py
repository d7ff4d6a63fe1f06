"""Wrote this folder. It must run on the release that wrote format 2, 0.2.0."""

import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import fastgd

warnings.simplefilter("ignore")
HERE = Path(__file__).parent
rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
y = X[:, 0] - X[:, 1] ** 2
homes = pd.DataFrame(
    {
        "area": rng.integers(40, 160, 60),
        "side": rng.choice(["north", "south"], 60),
        "built": pd.Timestamp("2001-01-01") + pd.to_timedelta(rng.integers(0, 7000, 60), "D"),
    }
)
homes["price"] = (2 * homes.area + 30 * (homes.side == "south") + rng.normal(0, 20, 60)).round(1)
homes.to_csv(HERE / "homes.csv", index=False)

small = {"optimizers": ["sgd", "adam"], "learning_rates": [0.01, 0.1], "seeds": 2, "epochs": 5}
for name in ("homes", "wave"):
    shutil.rmtree(HERE / name, ignore_errors=True)
sweeps = {
    "homes": fastgd.sweep(homes, "price", hidden=(3,), out=HERE / "homes", **small),
    "wave": fastgd.sweep("wave", out=HERE / "wave", **small),
}

optimizers = {
    "soap": fastgd.SOAP(0.01),
    "schedule_free": fastgd.ScheduleFreeAdamW(0.01),
    "averaged": fastgd.Adam(fastgd.CosineDecay(0.05, 40), average=0.9),
}
expected = {"X": X, "y": y, "homes": sweeps["homes"].model.predict(homes)}
expected |= {f"{name} losses": sweep.runs.val_loss.to_numpy() for name, sweep in sweeps.items()}
estimators = {}
for name, optimizer in optimizers.items():
    result = fastgd.train(fastgd.Network((3, 3), "tanh", "huber"), X, y, optimizer, epochs=3, batch_size=16)
    result.save(HERE / f"{name}.npz")
    expected[f"{name} saved"] = result.predict(X)
    model = fastgd.MLPRegressor(
        hidden_layer_sizes=(3, 3), solver=optimizer, max_iter=3, random_state=0, warm_start=True
    )
    estimators[name] = pickle.loads(pickle.dumps(model.fit(X, y)))
    expected[f"{name} fitted"] = model.predict(X)
    expected[f"{name} continued"] = model.fit(X, y).predict(X)
(HERE / "estimators.pickle").write_bytes(pickle.dumps(estimators))
np.savez_compressed(HERE / "expected.npz", **expected)
for table in HERE.glob("*/*.csv"):  # for reading only; nothing opens them
    table.unlink()
