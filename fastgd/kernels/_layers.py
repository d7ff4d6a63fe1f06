"""One tile of samples through the dense layers, forward and back.

``work.units`` holds a (width + 1, stride) block for each layer. In a single run the last row is ones, so
the bias is one more row of weights, just as the flat parameter vector stores it. The backward pass
overwrites each block with the loss's derivative by that layer's pre-activations.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fastgd._core.records import IDENTITY
from fastgd.kernels._activations import SLOPE, activate, finish_all, layer_product
from fastgd.kernels._products import dots, gather, stream
from fastgd.kernels._simd import Pointer, Value, Variable, gemm, loop, routine, when, where
from fastgd.kernels.buffers import BLAS_WIDTH

_BLAS_STRIDE = 48  # on fewer samples, packing the weights costs more than it saves


class Layer(NamedTuple):
    inputs: Value
    width: Value
    A: Pointer  # the block of its inputs
    Z: Pointer  # the block of its outputs, or of the derivative by them
    start: Value  # of its weights, among the parameters
    finish: Value  # what ``layer_product`` does to its results


def padded(count: Value, lanes: int) -> Value:
    """The stride of a tile of this many samples: whole vectors."""
    return (count + (lanes - 1)) & -lanes


def outputs(units: Pointer, sizes: Pointer, stride: Value) -> Pointer:
    """The last layer's block."""
    rows = Variable(0)
    for layer in loop(sizes.size - 1):
        rows.value += sizes[layer] + 1
    return units + rows.value * stride


def _is_wide(inputs: Value, width: Value) -> Value:
    return (inputs >= BLAS_WIDTH) & (width >= BLAS_WIDTH)


def _wide_product(Z: Pointer, A: Pointer, W: Pointer, shape: tuple[Value, ...], work: Any) -> None:
    """``Z = Wᵀ A``, where ``shape`` is (samples, rows of W, columns of W). It reads W along its rows."""
    count, depth, width = shape
    stride = padded(count, Z.lanes)
    row = padded(width, Z.lanes) | Z.lanes  # an odd number of vectors, as for the tile
    with when(stride >= _BLAS_STRIDE):
        gemm("nt", width, count, depth, (W, width), (A, stride), (work.scratch, row))
    with when(stride < _BLAS_STRIDE):
        stream.emit(work.scratch, row, A, stride, W, shape)
    gather.emit(Z, stride, work.scratch, row, work.counting, (count, width))


def forward_layers(units: Pointer, sizes: Pointer, activation: Value, stride: Value) -> Iterator[Layer]:
    """Each layer from the first."""
    block, weights = Variable(0), Variable(0)
    for layer in loop(sizes.size - 1):
        inputs, width, A = sizes[layer], sizes[layer + 1], units + block.value
        finish = where(layer + 2 < sizes.size, activation, IDENTITY)
        yield Layer(inputs, width, A, A + (inputs + 1) * stride, weights.value, finish)
        block.value += (inputs + 1) * stride
        weights.value += (inputs + 1) * width


def backward_layers(
    units: Pointer, sizes: Pointer, activation: Value, stride: Value, parameters: Value
) -> Iterator[Layer]:
    """Each layer from the last."""
    last, block, weights = outputs(units, sizes, stride), Variable(0), Variable(parameters)
    for done in loop(sizes.size - 1):
        inputs, width, D = sizes[sizes.size - 2 - done], sizes[sizes.size - 1 - done], last + block.value
        block.value -= (inputs + 1) * stride
        weights.value -= (inputs + 1) * width
        yield Layer(inputs, width, last + block.value, D, weights.value, activation + SLOPE)


@routine()
def forward(
    params: Pointer,
    sizes: Pointer,
    activation: Value,
    X: Pointer,
    picks: Pointer,
    count: Value,
    work: Any,
) -> None:
    """Fill ``work.units`` from the rows ``picks[:count]`` of X."""
    stride = padded(count, X.lanes)
    gather.emit(work.units, stride, X, sizes[0], picks, (count, sizes[0]))
    for inputs, width, A, Z, start, finish in forward_layers(work.units, sizes, activation, stride):
        for i in loop(stride, A.lanes):
            (A + inputs * stride + i).store(A.zeros() + 1)
        wide = _is_wide(inputs, width)
        with when(wide):
            _wide_product(Z, A, params + start, (count, inputs + 1, width), work)
            finish_all.emit(Z, Z, width * stride, finish)
        with when(~wide):
            activate(Z, (params + start, 1, width), A, (width, inputs, stride), finish, False)


def _weight_gradient(
    G: Pointer, A: Pointer, D: Pointer, shape: tuple[Value, ...], scratch: Pointer, counting: Pointer
) -> None:
    """``G = A Dᵀ``, where ``shape`` is (rows of A, rows of D, samples)."""
    (rows, width, count), lanes = shape, G.lanes
    stride = padded(count, lanes)
    # With enough rows to repay transposing D, units can lie across the lanes, and no lanes need summing.
    across = where(rows >= 16, width & -lanes, 0)
    gather.emit(scratch, across, D, stride, counting, (across, stride))
    layer_product.emit(G, width, (A, stride, 1), scratch, (rows, count, across), IDENTITY, 0, False)
    dots.emit(G + across, width, A, D + across * stride, (rows, width - across, stride))


@routine()
def backward(params: Pointer, sizes: Pointer, activation: Value, count: Value, work: Any) -> None:
    """Fill ``work.gradient`` from the outputs' derivatives, which must be zero in the padding."""
    scratch, stride = work.scratch, padded(count, work.units.lanes)
    for inputs, width, A, D, start, finish in backward_layers(
        work.units, sizes, activation, stride, work.gradient.size
    ):
        W, G, blas = params + start, work.gradient + start, _is_wide(inputs, width) & (stride >= _BLAS_STRIDE)
        with when(blas):
            gemm("tn", width, inputs + 1, count, (D, stride), (A, stride), (G, width))
            with when(start > 0):
                gemm("nn", stride, inputs, width, (D, stride), (W, width), (scratch, stride))
                finish_all.emit(A, scratch, inputs * stride, finish)
        with when(~blas):
            _weight_gradient(G, A, D, (inputs + 1, width, count), scratch, work.counting)
            with when(start > 0):
                layer_product.emit(A, stride, (W, width, 1), D, (inputs, width, stride), finish, 0, False)
