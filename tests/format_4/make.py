"""Wrote this folder. It must run on the release that wrote format 4, 0.4.0."""

import json
import shutil
from pathlib import Path

import numpy as np

import fastgd

HERE = Path(__file__).parent
shutil.rmtree(HERE / "circles", ignore_errors=True)
sweep = fastgd.sweep(
    "circles", optimizers=["sgd", "adam"], sizes=[100], steps=60, seeds=2, trials=4, out=HERE / "circles"
)
expected = {
    "losses": sweep.runs.val_loss.tolist(),
    "frontier": sweep.frontier.to_dict("list"),
    "params": sweep.model.params.tolist(),
}
(HERE / "expected.json").write_text(json.dumps(expected))
text = np.arange(60).reshape(12, 5) % 7
for name, model in {
    "transformer": fastgd.Transformer(4, 1, 2, 4, 7, norm="layer"),
    "network": fastgd.Network((3, 3), "gelu", "mse", norm="rms", residual=True),
}.items():
    result = fastgd.train(model, text[:, :-1], text[:, 1:], fastgd.Adam(0.01), 3)
    result.save(HERE / f"{name}.npz")
    np.save(HERE / f"{name}-outputs.npy", result.decision_function(text[:, :-1]))
for path in [*HERE.glob("*/*.csv"), *HERE.glob("*/.*")]:  # nothing opens them
    path.unlink()
