"""One tile of samples through the dense layers, forward and back.

``work.units`` holds a (width + 1, stride) block for each layer. The last row is ones, so the
bias is one more row of weights, just as the flat parameter vector stores it. The backward pass
overwrites each block with the loss's derivative by that layer's pre-activations.
"""

from typing import Any

from fastgd._core.records import IDENTITY, RELU, SIGMOID, TANH
from fastgd.kernels._approximations import sigmoid, tanh
from fastgd.kernels._products import dots, gather, mix, stream
from fastgd.kernels._simd import Pointer, Value, Variable, at_least, gemm, loop, routine, when, where
from fastgd.kernels.buffers import BLAS_WIDTH

_ACTIVATIONS = {TANH: tanh, RELU: lambda z: at_least(z, 0), SIGMOID: sigmoid}
# From the activation's output a and the derivative d by it.
_DERIVATIVES = {
    IDENTITY: lambda a, d: d,
    TANH: lambda a, d: d * (1 - a * a),
    RELU: lambda a, d: where(a > 0, d, 0),
    SIGMOID: lambda a, d: d * a * (1 - a),
}
_BLAS_STRIDE = 48  # on fewer samples, packing the weights costs more than it saves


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
    units, lanes, layers = work.units, work.units.lanes, sizes.size - 1
    stride = padded(count, lanes)
    gather.emit(units, stride, X, sizes[0], picks, (count, sizes[0]))
    block, weights = Variable(0), Variable(0)
    for layer in loop(layers):
        inputs, width = sizes[layer], sizes[layer + 1]
        A, W = units + block.value, params + weights.value
        Z = A + (inputs + 1) * stride
        for i in loop(stride, lanes):
            (A + inputs * stride + i).store(A.zeros() + 1)
        wide = _is_wide(inputs, width)
        with when(wide):
            _wide_product(Z, A, W, (count, inputs + 1, width), work)
        with when(~wide):
            mix.emit(Z, stride, W, 1, width, A, (width, inputs + 1, stride))
        for code, activate in _ACTIVATIONS.items():
            with when((activation == code) & (layer + 1 < layers)):
                for i in loop(width * stride, lanes):
                    (Z + i).store(activate((Z + i).load()))
        block.value += (inputs + 1) * stride
        weights.value += (inputs + 1) * width


def _weight_gradient(
    G: Pointer, A: Pointer, D: Pointer, shape: tuple[Value, ...], scratch: Pointer, counting: Pointer
) -> None:
    """``G = A Dᵀ``, where ``shape`` is (rows of A, rows of D, samples)."""
    (rows, width, count), lanes = shape, G.lanes
    stride = padded(count, lanes)
    # With enough rows to repay transposing D, units can lie across the lanes, and no lanes need summing.
    across = where(rows >= 16, width & -lanes, 0)
    gather.emit(scratch, across, D, stride, counting, (across, stride))
    mix.emit(G, width, A, stride, 1, scratch, (rows, count, across))
    dots.emit(G + across, width, A, D + across * stride, (rows, width - across, stride))


@routine()
def backward(params: Pointer, sizes: Pointer, activation: Value, count: Value, work: Any) -> None:
    """Fill ``work.gradient`` from the outputs' derivatives, which must be zero in the padding."""
    units, scratch, lanes = work.units, work.scratch, work.units.lanes
    stride = padded(count, lanes)
    block, weights = Variable(0), Variable(work.gradient.size)
    last = outputs(units, sizes, stride)
    for done in loop(sizes.size - 1):
        layer = sizes.size - 2 - done
        inputs, width = sizes[layer], sizes[layer + 1]
        D = last + block.value
        block.value -= (inputs + 1) * stride
        weights.value -= (inputs + 1) * width
        A, W, G = last + block.value, params + weights.value, work.gradient + weights.value
        blas = _is_wide(inputs, width) & (stride >= _BLAS_STRIDE)
        with when(blas):
            gemm("tn", width, inputs + 1, count, (D, stride), (A, stride), (G, width))
        with when(~blas):
            _weight_gradient(G, A, D, (inputs + 1, width, count), scratch, work.counting)
        with when(layer > 0):
            with when(blas):
                gemm("nn", stride, inputs, width, (D, stride), (W, width), (scratch, stride))
            with when(~blas):
                mix.emit(scratch, stride, W, width, 1, D, (inputs, width, stride))
            for code, derivative in _DERIVATIVES.items():
                with when(activation == code):
                    for i in loop(inputs * stride, lanes):
                        (A + i).store(derivative((A + i).load(), (scratch + i).load()))
