"""The compiled kernels. ``fastgd.reference`` has a plain NumPy twin of each.

The functions in ``__all__`` check their arguments, and work from Python and inside your own ``@njit``
functions. The others are the backend of ``train`` and ``minimize``, and check nothing.
"""

import numba as _numba_package

from fastgd import reference as _twins
from fastgd.kernels.buffers import aligned as aligned
from fastgd.kernels.buffers import lane_workspace as lane_workspace
from fastgd.kernels.buffers import workspace as workspace
from fastgd.kernels.dense import dense_backward, dense_forward
from fastgd.kernels.dense import fill_outputs as fill_outputs
from fastgd.kernels.descent import descent_loop as descent_loop
from fastgd.kernels.elementary import cos, exp, gelu, log, sigmoid, sin, tanh
from fastgd.kernels.lanes import train_lanes as train_lanes
from fastgd.kernels.learners import assemble_learner as assemble_learner
from fastgd.kernels.learners import backward, forward, learner, loss, step
from fastgd.kernels.least_squares import line_ssr, line_ssr_grad, line_ssr_surface, ssr, ssr_grad
from fastgd.kernels.losses import batch_loss as batch_loss
from fastgd.kernels.losses import batch_loss_for as batch_loss_for
from fastgd.kernels.shuffling import shuffle as shuffle
from fastgd.kernels.training import train_steps as train_steps
from fastgd.kernels.updates import apply_lane_update as apply_lane_update
from fastgd.kernels.updates import apply_probe as apply_probe
from fastgd.kernels.updates import apply_update as apply_update
from fastgd.kernels.updates import compile_rule as compile_rule

__all__ = [
    "backward",
    "cos",
    "dense_backward",
    "dense_forward",
    "exp",
    "forward",
    "gelu",
    "learner",
    "line_ssr",
    "line_ssr_grad",
    "line_ssr_surface",
    "log",
    "loss",
    "sigmoid",
    "sin",
    "ssr",
    "ssr_grad",
    "step",
    "tanh",
]

if _numba_package.config.DISABLE_JIT:  # SIMD code can't run uncompiled, so use the twins
    globals().update({name: twin for name, twin in vars(_twins).items() if callable(twin) and name[0] != "_"})
