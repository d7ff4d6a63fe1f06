"""A result of ``train`` as a file, with all that it takes to predict and to train on."""

from pathlib import Path
from typing import Any

import numpy as np

from fastgd._core import archive
from fastgd._core.records import BINARY, METRICS, SQUARED, Array, count_parameters
from fastgd._core.status import Status
from fastgd.models.networks import LOSSES, Linear, Network
from fastgd.models.results import Checkpoint, TrainResult
from fastgd.models.schema import Schema

KIND = "model"
# Spelled out, so that a change to Checkpoint cannot change the format unnoticed.
_CHECKPOINT = {
    "optimizer": str,
    "steps": int,
    "seed": int,
    "monitor": str,
    "best": float,
    "stale": int,
    "check": float,
    "start_loss": float,
}


def write(path: str | Path, result: TrainResult, table: dict[str, Any] | None = None) -> None:
    """``table`` is the preprocessing of a model that takes a table's rows."""
    model, schema, checkpoint = result.model, result.schema, result.checkpoint
    header = {
        "model": "linear" if isinstance(model, Linear) else "network",
        "sizes": [int(size) for size in result.sizes],
        "activation": model.activation,
        "loss": model.loss,
        "columns": schema.columns,
        "status": str(result.status),
        "final_loss": float(result.loss),
        "checkpoint": {name: kind(getattr(checkpoint, name)) for name, kind in _CHECKPOINT.items()},
        "table": table,
    }
    arrays = {"params": result.params, "state": checkpoint.state, "last_params": checkpoint.params}
    arrays |= {f"history/{name}": values for name, values in result.history.items()}
    archive.write(
        path, KIND, header, arrays if schema.classes is None else {**arrays, "classes": schema.classes}
    )


def build(header: dict[str, Any], arrays: dict[str, Array]) -> TrainResult:
    """From what ``archive.reading`` gives. Kernels trust these shapes, so all are checked."""
    (inputs, *hidden, outputs), loss = header["sizes"], header["loss"]
    model = (
        Linear(loss) if header["model"] == "linear" else Network(tuple(hidden), header["activation"], loss)
    )
    params, state, last, classes = (
        arrays["params"],
        arrays["state"],
        arrays["last_params"],
        arrays.get("classes"),
    )
    columns = None if header["columns"] is None else tuple(map(str, header["columns"]))
    size = (count_parameters((inputs, *model.hidden, outputs)),)
    labels = (2 if LOSSES[loss] == BINARY else outputs,)
    if not (
        all(type(width) is int and width > 0 for width in (inputs, outputs))
        and params.shape == last.shape == state.shape[1:] == size
        and params.dtype == last.dtype == state.dtype
        and params.dtype in (np.float32, np.float64)
        and (columns is None or len(columns) == inputs)
        and (
            LOSSES[loss] <= BINARY if classes is None else LOSSES[loss] != SQUARED and classes.shape == labels
        )
    ):
        raise ValueError("its arrays do not fit its layers")
    history = {"loss": arrays["history/loss"]}
    history |= {name: arrays[f"history/{name}"] for name in METRICS if f"history/{name}" in arrays}
    settings: dict[str, Any] = {name: kind(header["checkpoint"][name]) for name, kind in _CHECKPOINT.items()}
    schema = Schema(LOSSES[loss], params.dtype, inputs, outputs, classes, columns)
    checkpoint = Checkpoint(state=state, params=last, **settings)
    return TrainResult(
        model, Status(header["status"]), header["final_loss"], params, history, schema, checkpoint
    )
