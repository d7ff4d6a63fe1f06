"""What a run keeps for predicting and for resuming, and how that is saved."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from fastgd._core import archive
from fastgd._core.layout import Layout
from fastgd._core.losses import LOSSES
from fastgd._core.records import METRICS, Array
from fastgd._core.status import Status
from fastgd.models.base import Model
from fastgd.models.networks import Linear, Network
from fastgd.models.schema import Schema
from fastgd.models.transformer import TokenSchema, Transformer

KIND = "model"
# Spelled out, so that a change to Checkpoint cannot change the format unnoticed.
_CHECKPOINT = {
    "optimizer": str, "steps": int, "seed": int, "monitor": str, "best": float, "stale": int, "check": float,
    "start_loss": float, "evaluations": int,
}  # fmt: skip


class Checkpoint(NamedTuple):
    """What a run needs, besides its result, to resume exactly where it stopped."""

    optimizer: str  # the class whose state this is
    state: Array
    params: Array  # the latest weights, which need not be the best or the averaged ones
    steps: int
    seed: int
    monitor: str  # the metric behind `best` and `stale`; empty without patience
    best: float
    stale: int
    check: float  # the monitored loss at the result's params, which shows whether the data is the same
    start_loss: float  # NaN unless the divergence test has needed it
    evaluations: int = 0  # of the gradient, in all of the history
    external: Any = None  # the state of a PyTorch or optax optimizer, which is not saved to files


def _described(model: Model) -> dict[str, Any]:
    """The model's kind, and any settings other than its widths, activation and loss."""
    if isinstance(model, Transformer):
        return {"model": "transformer", "settings": {"heads": model.heads, "norm": model.norm}}
    if isinstance(model, Network):
        return {"model": "network", "settings": {"norm": model.norm, "residual": model.residual}}
    return {"model": "linear"}


def _model(header: dict[str, Any]) -> Model:
    (inputs, *hidden, outputs), settings = header["sizes"], header.get("settings", {})
    if header["model"] == "transformer":
        shape = {"width": hidden[0], "layers": len(hidden), "context": inputs, "vocabulary": outputs}
        return Transformer(**shape, activation=header["activation"], **settings)
    if header["model"] == "linear":
        return Linear(header["loss"])
    return Network(tuple(hidden), header["activation"], header["loss"], **settings)


@dataclass(frozen=True, eq=False)
class SavedRun:
    model: Model
    status: Status
    loss: float  # of `params` on the training rows, with any penalty
    params: Array = field(repr=False)  # the model's tensors, flattened and concatenated
    history: dict[str, Array] = field(repr=False)  # one value for each epoch
    schema: Schema = field(repr=False)
    checkpoint: Checkpoint = field(repr=False)
    backend: str = field(default="numba", repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"loss": self.loss}

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.schema.inputs, *self.model.hidden, self.schema.outputs)

    @property
    def layout(self) -> Layout:
        return self.model.layout(self.schema.inputs, self.schema.outputs)

    def save(self, path: str | Path) -> None:
        """Write a file that ``fastgd.load`` opens. It holds no pickle."""
        archive.write(path, KIND, *self.parts())

    def parts(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The run as plain data: a header for JSON, and arrays."""
        model, schema, checkpoint = self.model, self.schema, self.checkpoint
        header = {
            **_described(model),
            "sizes": [int(size) for size in self.sizes],
            "activation": model.activation,
            "loss": model.loss,
            "columns": schema.columns,
            "status": str(self.status),
            "final_loss": float(self.loss),
            "checkpoint": {name: kind(getattr(checkpoint, name)) for name, kind in _CHECKPOINT.items()},
            "table": None,  # the preprocessing of a model that takes a table's rows
        }
        arrays = {"params": self.params, "state": checkpoint.state, "last_params": checkpoint.params}
        arrays |= {f"history/{name}": values for name, values in self.history.items()}
        return header, arrays if schema.classes is None else {**arrays, "classes": schema.classes}

    @classmethod
    def from_parts(cls, header: dict[str, Any], arrays: dict[str, Array]) -> Self:
        """The inverse of ``parts``. Every shape is checked, since the kernels don't check bounds."""
        (inputs, *_, outputs), loss, model = header["sizes"], LOSSES[header["loss"]], _model(header)
        params, state, last = (arrays[name] for name in ("params", "state", "last_params"))
        columns = None if header["columns"] is None else tuple(map(str, header["columns"]))
        classes, labels = arrays.get("classes"), (outputs if loss.one_of_many else 2,)
        if not (
            all(type(width) is int and width > 0 for width in (inputs, outputs))
            and params.shape == last.shape == (model.layout(inputs, outputs).size,)
            and loss.name == model.loss
            and state.shape[1:] == params.shape
            and params.dtype == last.dtype == state.dtype
            and params.dtype in (np.float32, np.float64)
            and (columns is None or len(columns) == inputs)
            and (not loss.one_of_many if classes is None else loss.classifies and classes.shape == labels)
        ):
            raise ValueError("the shapes or types of its arrays do not fit its layers")
        history = {"loss": arrays["history/loss"]}
        history |= {name: arrays[f"history/{name}"] for name in METRICS if f"history/{name}" in arrays}
        stored = {"evaluations": header["checkpoint"]["steps"]} | header["checkpoint"]
        facts: dict[str, Any] = {name: kind(stored[name]) for name, kind in _CHECKPOINT.items()}
        kind = TokenSchema if isinstance(model, Transformer) else Schema
        schema = kind(loss, params.dtype, inputs, outputs, classes, columns)
        checkpoint = Checkpoint(state=state, params=last, **facts)
        return cls(model, Status(header["status"]), header["final_loss"], params, history, schema, checkpoint)


def _loss(run: SavedRun) -> float:
    if callable(loss := vars(run)["loss"]):
        loss = vars(run)["loss"] = loss()
    return loss


# A loss that is costly may be given as a function, which is called when it is first read.
SavedRun.loss = property(_loss, lambda run, loss: vars(run).update(loss=loss))  # type: ignore[assignment]
