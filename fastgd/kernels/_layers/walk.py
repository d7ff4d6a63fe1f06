"""The loop over a model's layers. Dense layers are compiled into it, and the others are called by address."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fastgd._core import layout
from fastgd._core.layout import COLUMN, DENSE
from fastgd._core.records import Array
from fastgd.kernels._layers import attention, dense, elementwise, embedding, norms
from fastgd.kernels._layers.tile import FORWARD, Operands, Tile, count_layers, layer_at, padded
from fastgd.kernels._products import gather
from fastgd.kernels._simd import Pointer, Value, call_address, either, loop, routine, when
from fastgd.kernels._stages import Signature

_SIGNATURE = Signature(Operands, floats=4, integers=2)
Pass = Callable[[Tile], None]
_PASSES: dict[int, tuple[Pass, Pass]] = {
    layout.ACTIVATION: (elementwise.activation_forward, elementwise.activation_backward),
    layout.LAYER_NORM: (norms.forward, norms.backward),
    layout.RMS_NORM: (norms.forward, norms.backward),
    layout.FORK: (elementwise.unchanged, elementwise.add),
    layout.ADD: (elementwise.add, elementwise.unchanged),
    layout.EMBEDDING: (embedding.forward, embedding.backward),
    layout.ATTENTION: (attention.forward, attention.backward),
}


def _either_pass(kind: int, in_lanes: bool, operands: Operands) -> None:
    forward, backward = _PASSES[kind]
    with when(operands.direction == FORWARD):
        forward(Tile(operands, in_lanes))
    with when(operands.direction != FORWARD):
        backward(Tile(operands, in_lanes))


def addresses(kinds: set[int], dtype: np.dtype, in_lanes: bool) -> Array:
    """The address of the kernel for each kind of layer. Only the given kinds are compiled."""
    found = np.zeros(layout.KINDS, np.intp)
    for kind in kinds - {DENSE}:
        found[kind] = _SIGNATURE.stage(dtype, _either_pass, kind, in_lanes)
    return found


def _walk(
    layers: Pointer,
    numbers: Iterable[Value],
    params: Pointer,
    job: tuple,
    work: Any,
    on_dense: Pass,
    in_lanes: bool,
) -> None:
    """``job`` is (samples, direction)."""
    counting = work.picks if in_lanes else work.counting  # unused in lanes, which never transpose
    for number in numbers:
        row = layers + number * len(COLUMN)
        operands = Operands(params, work.gradient, work.units, work.scratch, counting, row, *job)
        with when(row[COLUMN.kind] == DENSE):
            on_dense(Tile(operands, in_lanes))
        with when(row[COLUMN.kind] != DENSE):
            call_address(work.addresses[row[COLUMN.kind]], *operands)


@routine()
def forward(layers: Pointer, params: Pointer, samples: Value, work: Any, in_lanes: bool) -> None:
    """Fill ``work.units`` from its first block, which has the inputs."""
    job = samples, samples.like(FORWARD)
    _walk(layers, loop(count_layers(layers)), params, job, work, dense.forward, in_lanes)


@routine()
def backward(layers: Pointer, params: Pointer, job: tuple, work: Any, in_lanes: bool) -> None:
    """Fill ``work.gradient`` from the gradient of the outputs. ``job`` is (samples, direction)."""
    count = count_layers(layers)
    _walk(layers, (count - 1 - done for done in loop(count)), params, job, work, dense.backward, in_lanes)


def forward_rows(
    layers: Pointer, params: Pointer, X: Pointer, picks: Pointer, count: Value, work: Any
) -> tuple[Pointer, Value]:
    """A single run's ``forward`` on the rows ``picks[:count]``. Return the samples' indices and count."""
    first = layer_at(layers, 0)
    positions, samples = first.positions, count * first.positions
    with when(positions > 1):
        for row in loop(count):
            for position in loop(positions):
                work.picks[row * positions + position] = picks[row] * positions + position
    picks = either(positions > 1, work.picks, picks)
    gather.emit(work.units, padded(samples, X.lanes), X, first.inputs, picks, (samples, first.inputs))
    forward.emit(layers, params, samples, work, False)
    return picks, samples


def outputs(layers: Pointer, units: Pointer, stride: Value) -> tuple[Pointer, Value]:
    """The last layer's block, and its width."""
    last = layer_at(layers, count_layers(layers) - 1)
    return units + last.target * stride, last.width
