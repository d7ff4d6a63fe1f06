"""Opening estimators that were pickled in format 1, which refers to modules that no longer exist."""

import sys
from dataclasses import replace
from types import ModuleType
from typing import Any

from fastgd._core.losses import LOSSES
from fastgd._core.status import Status
from fastgd.models.networks import Network
from fastgd.models.results import TrainResult
from fastgd.models.saving import Checkpoint
from fastgd.models.schema import Schema

_MOVED: dict[str, dict[str, type]] = {
    "fastgd.estimators.network": {"Perceptron": Network},
    "fastgd.result": {"TrainResult": TrainResult, "Checkpoint": Checkpoint},
    "fastgd.schema": {"Schema": Schema},
    "fastgd.status": {"Status": Status},
}
# A pickle names the estimator's class before any of these, so this module is imported first.
for _name, _classes in _MOVED.items():
    vars(sys.modules.setdefault(_name, ModuleType(_name))).update(_classes)


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """Convert an estimator's pickled attributes to the current format, unless they are in it already."""
    state = {"_no_improvement_count" if name == "_stale" else name: value for name, value in state.items()}
    state.pop("_schema", None)
    if isinstance(result := state.get("_result"), TrainResult):
        schema = replace(result.schema, loss=LOSSES[result.model.loss])
        state["_result"] = replace(result, schema=schema).parts()
    return state
