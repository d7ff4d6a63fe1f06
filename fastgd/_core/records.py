"""The plain records that the API hands to either backend."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Compiled code sees each name as its position.
FUSED_ACTIVATIONS = ("identity", "tanh", "relu", "sigmoid")  # those whose output gives their derivative
ACTIVATIONS = (*FUSED_ACTIVATIONS, "gelu")
IDENTITY, TANH, RELU, SIGMOID, GELU = range(5)
METRICS = ("loss", "accuracy", "val_loss", "val_accuracy")
LOSS, ACCURACY, VAL_LOSS, VAL_ACCURACY = range(4)
# For each lane: the losses, right labels and rows since the last check; the steps that had a finite loss,
# and whether one since had none; and the loss on all the training rows, at the end.
LOSS_SUM, HIT_SUM, ROW_SUM, GOOD_STEPS, LOST, END_LOSS, LANE_SUMS = range(7)
RUNNING, CONVERGED, STOPPED, DIVERGED = range(4)

IN_ORDER = np.empty(0, np.intp)
SHUFFLE_ROUNDS, SHUFFLE_LEAST_BITS = 6, 8
NO_LIMIT = 2**62  # on evaluations of the gradient
WEIGHT_STREAM = 2**63  # of random_bits; no epoch has this number


class Objective(NamedTuple):
    """A model and its loss, which is ``factor`` times a sum over rows, or their mean."""

    layers: Array  # a Layout's table
    formula: int  # a position in FORMULAS
    factor: float
    mean: bool
    l2: float


class Data(NamedTuple):
    """Read-only, C-ordered arrays of one precision. A row is a sample, or a sequence of them: its tokens."""

    X: Array  # (rows, inputs), or (rows, positions) token numbers
    Y: Array  # (samples, outputs), or (samples, 1) class numbers
    weights: Array  # (samples,), or empty


class Stopping(NamedTuple):
    """When a run ends early. The defaults never end it."""

    tol: float = -1.0  # for the gradient's norm; negative: never test it
    patience: int = 0  # checks without progress; zero: never stop for lack of it
    min_improvement: float = 0.0
    monitor: int = LOSS  # a position in METRICS
    keep_best: bool = True  # with patience, the result has the best weights and not the last
    evaluations: int = NO_LIMIT  # stop after the step that takes more gradients than this


class Run(NamedTuple):
    """All that stays in place during a training run."""

    objective: Objective
    data: Data
    validation: Data  # may have no rows
    batch: int
    order: Array  # (rows,) takes each epoch's shuffled order; or IN_ORDER
    seed: int
    stopping: Stopping
    params: Array
    best_params: Array  # kept up only with patience
    rate_row: int = -1  # the state's row with the rate that the rule has found; negative if it finds none


class LaneRuns(NamedTuple):
    """All that stays in place while runs train side by side, one in each vector lane."""

    objective: Objective  # without a penalty
    data: Data  # without weights; the rows of each split, one split after another
    validation: Data  # likewise
    split_of_lane: Array  # (lanes,) every split has a lane, and as many rows as the others
    batch: int
    seeds: Array  # (distinct seeds,)
    orders: Array  # (distinct seeds, rows) takes each epoch's orders; without columns, nothing is shuffled
    seed_of_lane: Array  # (lanes,) positions in ``seeds``
    params: Array  # (parameters, lanes)
    sums: Array  # (LANE_SUMS, lanes) float64, from zeros


class Progress(NamedTuple):
    """Where a training run stands between two calls of the loop."""

    step: int = 0  # batches done, counted over all epochs
    checked: int = 0  # rows of the history that the last call filled
    rows: int = 0  # trained on since the last check
    loss: float = 0.0  # the sum of their losses
    hits: float = 0.0
    best: float = np.inf  # the monitored metric, negated if higher is better
    stale: int = 0  # checks since it last improved
    status: int = RUNNING
    end_loss: float = np.nan  # of the scored weights on the training rows, if that was asked for
    rate: float = np.inf  # the learning rate at the last check
    evaluations: int = 0  # gradients that the optimizer has been given


class Descent(NamedTuple):
    """Where a descent on a function stands."""

    x: Array  # one vector, or one number for each start
    gradient: Array  # room, shaped like x
    value: Array  # float64; f at x, one entry for each start
    tol: float  # negative: never test the gradient
    halt: Array  # (1,) set by another thread to abandon the descent
    steps: Array  # (2, len(x)) of a numerical gradient, above and below x, in units of max(1, |x|)
    evaluations: Array  # (2,) the gradients so far, and a limit: the step that passes it is the last


def loss_scale(objective: Objective, rows: int) -> float:
    """What turns the sum over a batch of this many rows into its loss."""
    return objective.factor / rows if objective.mean else objective.factor


def random_bits(seed: Any, stream: Any, number: Any) -> Any:
    """64 well-mixed bits, from any integers that wrap round at 64 bits. Each epoch is a stream.

    Unlike NumPy's generators it needs no setting up, and no new version can change what a seed means.
    """
    key = seed * 0x2545F4914F6CDD1D + number
    for extra in (stream, 0x1E3779B97F4A7C15, 0):
        key = (key ^ (key >> 31)) * 0x7FB5D329728EA185 + extra
    return key ^ (key >> 33)


def effective_rate(lr: float, state: Array, rate_row: int) -> float:
    """A step's rate, times any that the rule has found for itself."""
    rate = np.float64(lr)  # Numba's ``float`` would keep float32
    return rate * state[rate_row, 0] if rate_row >= 0 else rate


def judge_check(
    stopping: Stopping, metrics: Array, best: float, stale: int, rate_rose: bool
) -> tuple[float, int, bool]:
    """Early stopping: the best value so far, the checks without progress, and whether this is the best.

    Slow progress during a warm-up is no plateau, so a check is not counted if the rate rose since the last.
    """
    monitor = stopping.monitor
    maximised = (monitor == ACCURACY) | (monitor == VAL_ACCURACY)  # ``in`` takes a compile of its own
    value = -metrics[monitor] if maximised else metrics[monitor]
    stale = 0 if value < best - stopping.min_improvement else stale if rate_rose else stale + 1
    return (value, stale, True) if value < best else (best, stale, False)
