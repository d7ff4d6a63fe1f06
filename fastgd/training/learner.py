"""Set up a learner: a model and an optimizer that the user's own loop drives, one call at a time."""

import functools
from typing import Any

import numpy as np

from fastgd._core import backends, checks
from fastgd._core.layout import layers_in
from fastgd._core.learning import Learning, shapes_of
from fastgd.models.base import Model, check_model
from fastgd.optimizers import why_not_compiled
from fastgd.optimizers.constants import step_constants
from fastgd.optimizers.entries import as_optimizer
from fastgd.training.stepper import Stepper


def make_learner(
    backend: str, model: Model, optimizer: Any, inputs: Any, outputs: Any, rows: Any, seed: Any, dtype: Any
) -> Any:
    """The body of ``kernels.learner`` and of its twin."""
    check_model(model)
    optimizer, package = as_optimizer(optimizer), backends.load(backend)
    rows, seed = checks.whole("rows", rows), checks.whole("seed", seed, least=0)
    schema = model.schema_of_widths(inputs, outputs, dtype)
    if schema.dtype not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64; got {schema.dtype}")
    layout, objective = model.layout(schema.inputs, schema.outputs), model.objective(schema)
    if (cells := rows * schema.positions * layers_in(layout.table)[-1].end) > checks.MAX_CELLS:
        raise ValueError(
            f"rows={rows:,} needs {cells:,} stored activations; the limit is {checks.MAX_CELLS:,}"
        )
    params, gradient = (package.aligned(layout.size, schema.dtype) for _ in range(2))
    params[:], gradient[:] = model.initial_params(layout, seed), 0
    if (stepper := Stepper(package, optimizer, params, layout, 0, 1)).in_python:
        cause = why_not_compiled(optimizer) or "its matrix rule can't be compiled for these layers"
        raise ValueError(f"a learner needs a compiled rule, which {optimizer.state_name()} lacks: {cause}")
    return package.assemble_learner(
        Learning(
            objective,
            model.loss,
            shapes_of(layout.table, schema.loss, rows),
            params,
            gradient,
            stepper.update,
            np.zeros(1, np.intp),
            bool(optimizer.probe),
            functools.partial(step_constants, optimizer, dtype=schema.dtype),
            functools.partial(make_learner, backend, model, optimizer, inputs, outputs, rows, seed, dtype),
        )
    )
