"""Wrote this folder. It must run on the release that wrote format 4, 0.4.0."""

import json
import shutil
from pathlib import Path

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
for path in [*HERE.glob("*/*.csv"), *HERE.glob("*/.*")]:  # nothing opens them
    path.unlink()
