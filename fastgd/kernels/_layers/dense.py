"""A dense layer, with any activation that is fused into it.

In a single run the row after a layer's inputs is ones, so the bias is one more row of weights, just as the
flat parameter vector stores it.
"""

from collections.abc import Iterator

from fastgd._core.records import IDENTITY
from fastgd.kernels._activations import ADDING, SLOPE, activate, apply_epilogue, layer_product
from fastgd.kernels._layers.tile import Tile, padded
from fastgd.kernels._products import (
    BARE_BLOCKS,
    BLAS_WIDTH,
    Reader,
    dots,
    gather,
    lane_entries,
    product_blocks,
    stream,
)
from fastgd.kernels._simd import Pointer, Value, gemm, loop, routine, when, where

_BLAS_STRIDE = 48  # on fewer samples, packing the weights costs more than it saves
_BIAS_BLOCKS = dict.fromkeys(BARE_BLOCKS, (1,))


def _is_wide(tile: Tile) -> Value:
    return (tile.layer.inputs >= BLAS_WIDTH) & (tile.layer.width >= BLAS_WIDTH)


def _wide_product(tile: Tile) -> None:
    """``y = Wᵀ x`` for a wide layer, reading W row by row."""
    (count, depth, width), stride = (tile.samples, tile.layer.inputs + 1, tile.layer.width), tile.stride
    row = padded(width, tile.lanes) | tile.lanes  # an odd number of vectors, as for the tile
    with when(stride >= _BLAS_STRIDE):
        gemm("nt", width, count, depth, (tile.params, width), (tile.x, stride), (tile.scratch, row))
    with when(stride < _BLAS_STRIDE):
        stream.emit(tile.scratch, row, tile.x, stride, tile.params, (count, depth, width))
    gather.emit(tile.y, stride, tile.scratch, row, tile.counting, (count, width))


def forward(tile: Tile) -> None:
    inputs, width, epilogue = tile.layer.inputs, tile.layer.width, tile.layer.activation
    A, Z, stride, lanes = tile.x, tile.y, tile.stride, tile.lanes
    if tile.in_lanes:
        activate(Z, (tile.params, lanes, width * lanes), A, (width, inputs, stride), epilogue, True)
        return
    for i in loop(stride, lanes):
        (A + inputs * stride + i).store(A.zeros() + 1)
    with when(_is_wide(tile)):
        _wide_product(tile)
        apply_epilogue.emit(Z, Z, width * stride, epilogue)
    with when(~_is_wide(tile)):
        activate(Z, (tile.params, 1, width), A, (width, inputs, stride), epilogue, False)


def _weight_gradient(tile: Tile) -> None:
    """``G = A Dᵀ``, where A is the inputs with their row of ones, and D is the gradient of the outputs."""
    G, A, D, stride = tile.gradient, tile.x, tile.y, tile.stride
    rows, width, epilogue = tile.layer.inputs + 1, tile.layer.width, where(tile.adds, ADDING, IDENTITY)
    # With enough rows to repay transposing D, units can lie across the lanes, and no lanes need summing.
    across = where(rows >= 16, width & -tile.lanes, 0)
    gather.emit(tile.scratch, across, D, stride, tile.counting, (across, stride))
    layer_product.emit(
        G, width, (A, stride, 1), tile.scratch, (rows, tile.samples, across), epilogue, 0, False
    )
    dots.emit(G + across, width, A, D + across * stride, (rows, width - across, stride), tile.adds)


@routine()
def _lane_weight_gradient(G: Pointer, A: Pointer, D: Pointer, shape: tuple[Value, ...], add: Value) -> None:
    """``G[r, j] = Σₛ A[r, s] · D[j, s]``, or ``+=``, and a last row of ``Σₛ D[j, s]`` for the biases.

    ``shape`` is (rows of A, samples, rows of D).
    """
    (rows, count, width), lanes = shape, G.lanes
    stride, row = count * lanes, width * lanes

    def derivative(sample: Value, column: Value, size: int) -> Iterator[Value]:
        first = D + column * count + sample * lanes
        return ((first + n * stride).load() for n in range(size))

    ones: Reader = lambda *_: iter([G.zeros() + 1])  # noqa: E731
    so_far = add, lambda places, *_: [place.load() for place in places]
    for C, left, height, sizes in [
        (G, lane_entries(A, stride, count.like(lanes)), rows, BARE_BLOCKS),
        (G + rows * row, ones, 1, _BIAS_BLOCKS),
    ]:
        for block in product_blocks(C, row, left, derivative, (height, count, row), so_far, sizes):
            for place, value in block:
                place.store(value)


def backward_to_inputs(tile: Tile) -> None:
    """The gradient of a single run's inputs: ``x = W D``, times the derivative of any fused activation."""
    layer, stride = tile.layer, tile.stride
    weights, shape = (tile.params, layer.width, 1), (layer.inputs, layer.width, stride)
    layer_product.emit(tile.x, stride, weights, tile.y, shape, layer.source_activation + SLOPE, 0, False)


def backward(tile: Tile) -> None:
    inputs, width, epilogue = tile.layer.inputs, tile.layer.width, tile.layer.source_activation + SLOPE
    A, D, W, G, scratch, stride = tile.x, tile.y, tile.params, tile.gradient, tile.scratch, tile.stride
    count, follows_another = tile.samples, tile.layer.source > 0
    if tile.in_lanes:
        _lane_weight_gradient.emit(G, A, D, (inputs, count, width), tile.adds)
        with when(follows_another):
            transposed = W, width * tile.lanes, tile.lanes
            layer_product.emit(A, stride, transposed, D, (inputs, width, stride), epilogue, 0, True)
        return
    blas = _is_wide(tile) & (stride >= _BLAS_STRIDE)
    with when(blas):
        gemm("tn", width, inputs + 1, count, (D, stride), (A, stride), (G, width), add=tile.adds)
        with when(follows_another):
            gemm("nn", stride, inputs, width, (D, stride), (W, width), (scratch, stride))
            apply_epilogue.emit(A, scratch, inputs * stride, epilogue)
    with when(~blas):
        _weight_gradient(tile)
        with when(follows_another):
            backward_to_inputs(tile)
