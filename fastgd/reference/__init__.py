"""The twins of ``fastgd.kernels``: the same names and signatures, in plain NumPy."""

from fastgd.reference.buffers import aligned as aligned
from fastgd.reference.buffers import lane_workspace as lane_workspace
from fastgd.reference.buffers import workspace as workspace
from fastgd.reference.dense import dense_backward, dense_forward
from fastgd.reference.dense import fill_outputs as fill_outputs
from fastgd.reference.descent import descent_loop as descent_loop
from fastgd.reference.elementary import cos, exp, gelu, log, sigmoid, sin, tanh
from fastgd.reference.lanes import train_lanes as train_lanes
from fastgd.reference.learners import assemble_learner as assemble_learner
from fastgd.reference.learners import backward, forward, learner, loss, step
from fastgd.reference.least_squares import line_ssr, line_ssr_grad, line_ssr_surface, ssr, ssr_grad
from fastgd.reference.losses import batch_loss as batch_loss
from fastgd.reference.losses import batch_loss_for as batch_loss_for
from fastgd.reference.shuffling import shuffle as shuffle
from fastgd.reference.training import train_steps as train_steps
from fastgd.reference.updates import apply_lane_update as apply_lane_update
from fastgd.reference.updates import apply_probe as apply_probe
from fastgd.reference.updates import apply_update as apply_update
from fastgd.reference.updates import compile_rule as compile_rule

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
