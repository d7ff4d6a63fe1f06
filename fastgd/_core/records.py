"""The plain records that the API hands to either backend."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Compiled code identifies an activation or a metric by its index here.
FUSED_ACTIVATIONS = ("identity", "tanh", "relu", "sigmoid")  # the derivative follows from the output
ACTIVATIONS = (*FUSED_ACTIVATIONS, "gelu")
IDENTITY, TANH, RELU, SIGMOID, GELU = range(5)
METRICS = ("loss", "accuracy", "val_loss", "val_accuracy")
LOSS, ACCURACY, VAL_LOSS, VAL_ACCURACY = range(4)
# The rows of ``LaneRuns.sums``.
(
    LOSS_SUM,  # the sum of the losses since the last check
    HIT_SUM,  # the number of correct predictions since then
    ROW_SUM,  # the number of rows since then
    FINITE_STEPS,  # the number of steps with a finite loss
    NOT_FINITE,  # nonzero once a loss was not finite
    END_LOSS,  # the final loss on all the training rows
    LANE_SUMS,
) = range(7)
RUNNING, CONVERGED, STOPPED, DIVERGED = range(4)

IN_ORDER = np.empty(0, np.intp)  # as an ``order``: do not shuffle the rows
SHUFFLE_ROUNDS, SHUFFLE_LEAST_BITS = 6, 8
NO_LIMIT = 2**62  # on evaluations of the gradient
WEIGHT_STREAM = 2**63  # the stream of random_bits for initial weights; no epoch has this number


class Objective(NamedTuple):
    """A model and its loss. The loss is ``factor`` times the sum over the rows, or their ``mean``."""

    layers: Array  # a Layout's table
    formula: int  # a position in FORMULAS
    factor: float
    mean: bool
    l2: float


class Data(NamedTuple):
    """Read-only, C-ordered arrays of one dtype. A row of X is one sample, or a sequence of tokens."""

    X: Array  # (rows, inputs), or (rows, positions) token numbers
    Y: Array  # (samples, outputs), or (samples, 1) class numbers
    weights: Array  # (samples,), or empty


class Stopping(NamedTuple):
    """The conditions for stopping early. With the defaults, a run takes all its steps.

    A *check* is a step after which the metrics are recorded, normally the last step of an epoch.
    """

    tol: float = -1.0  # for the gradient's norm; negative: never test it
    patience: int = 0  # checks without improvement before stopping; zero: no limit
    min_improvement: float = 0.0
    monitor: int = LOSS  # a position in METRICS
    keep_best: bool = True  # with patience, the result has the best weights and not the last
    evaluations: int = NO_LIMIT  # stop after the step that takes more gradients than this


class Run(NamedTuple):
    """The data, settings and buffers that stay fixed during a training run."""

    objective: Objective
    data: Data
    validation: Data  # may have no rows
    batch: int
    order: Array  # (rows,) a buffer for each epoch's shuffled order; or IN_ORDER
    seed: int
    stopping: Stopping
    params: Array
    best_params: Array  # updated only with patience
    rate_row: int = -1  # the row of the state that holds a self-tuned rate; negative if there is none


class LaneRuns(NamedTuple):
    """The data, settings and buffers of runs that train together, one in each vector lane."""

    objective: Objective  # without a penalty
    data: Data  # without weights; the rows of each split, one split after another
    validation: Data  # likewise
    split_of_lane: Array  # (lanes,) every split is used by a lane, and all have equally many rows
    batch: int
    seeds: Array  # (distinct seeds,)
    orders: Array  # (distinct seeds, rows) a buffer for each epoch's orders; no columns: no shuffling
    seed_of_lane: Array  # (lanes,) positions in ``seeds``
    params: Array  # (parameters, lanes)
    sums: Array  # (LANE_SUMS, lanes) float64, initially zero


class Progress(NamedTuple):
    """The state of a training run between two calls of the loop."""

    step: int = 0  # batches done, counted over all epochs
    checked: int = 0  # rows of the history that the last call filled
    rows: int = 0  # trained on since the last check
    loss: float = 0.0  # the sum of their losses
    hits: float = 0.0  # how many of them were predicted correctly
    best: float = np.inf  # the monitored metric, negated if higher is better
    stale: int = 0  # checks since it last improved
    status: int = RUNNING
    end_loss: float = np.nan  # the training loss of ``Update.scored``, if it was requested
    rate: float = np.inf  # the learning rate at the last check
    evaluations: int = 0  # gradients that the optimizer has been given


class Descent(NamedTuple):
    """The state of a descent on a function."""

    x: Array  # one vector, or one number for each start
    gradient: Array  # a buffer shaped like x
    value: Array  # float64; f at x, one entry for each start
    tol: float  # negative: never test the gradient
    halt: Array  # (1,) set by another thread to abandon the descent
    steps: Array  # (2, len(x)) finite-difference steps above and below x, in units of max(1, |x|)
    evaluations: Array  # (2,) the count of gradients, and a limit; the step that exceeds it is the last


def loss_scale(objective: Objective, rows: int) -> float:
    """The factor that turns the sum over a batch of this many rows into the batch's loss."""
    return objective.factor / rows if objective.mean else objective.factor


def random_bits(seed: Any, stream: Any, number: Any) -> Any:
    """A counter-based generator: 64 random bits from three integers that wrap at 64 bits.

    Each epoch is a stream. Unlike NumPy's generators it needs no setup, and no new version of NumPy can
    change what a seed produces.
    """
    key = seed * 0x2545F4914F6CDD1D + number
    for extra in (stream, 0x1E3779B97F4A7C15, 0):
        key = (key ^ (key >> 31)) * 0x7FB5D329728EA185 + extra
    return key ^ (key >> 33)


def effective_rate(lr: float, state: Array, rate_row: int) -> float:
    """A step's learning rate, multiplied by the optimizer's self-tuned rate if it has one."""
    rate = np.float64(lr)  # Numba's ``float`` would keep float32
    return rate * state[rate_row, 0] if rate_row >= 0 else rate


def judge_check(
    stopping: Stopping, metrics: Array, best: float, stale: int, rate_rose: bool
) -> tuple[float, int, bool]:
    """Return early stopping's best value, its checks without improvement, and whether this check is the best.

    Slow progress during a warm-up is not a plateau, so a check does not count against patience if the rate
    rose since the previous check.
    """
    monitor = stopping.monitor
    maximised = (monitor == ACCURACY) | (monitor == VAL_ACCURACY)  # ``in`` would compile an extra function
    value = -metrics[monitor] if maximised else metrics[monitor]
    stale = 0 if value < best - stopping.min_improvement else stale if rate_rose else stale + 1
    return (value, stale, True) if value < best else (best, stale, False)
