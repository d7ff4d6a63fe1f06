"""Token and position embeddings. A token's vector lies along a row, so the tile is transposed in scratch."""

from collections.abc import Iterator

from fastgd.kernels._layers.tile import Tile, padded
from fastgd.kernels._products import gather
from fastgd.kernels._simd import I64, Pointer, Value, loop, when
from fastgd.kernels._vectors import vectors


def _pieces(tile: Tile, tensors: Pointer) -> Iterator[tuple[Pointer, list[Pointer], Value | None]]:
    """Yield each vector of each sample: its address in scratch, its two embeddings' addresses, and a mask."""
    layer, row = tile.layer, padded(tile.layer.width, tile.lanes)
    of_positions = tensors + (layer.stop - layer.start - layer.positions * layer.width)
    for first in loop(tile.samples, layer.positions):
        for position in loop(layer.positions):
            sample = first + position
            starts = tensors + tile.x[sample].to(I64) * layer.width, of_positions + position * layer.width
            for i, mask in vectors(layer.width, tile.lanes):
                yield tile.scratch + sample * row + i, [start + i for start in starts], mask


def forward(tile: Tile) -> None:
    for place, (token, position), mask in _pieces(tile, tile.params):
        place.store(token.load(mask) + position.load(mask))
    width = tile.layer.width
    gather.emit(
        tile.y, tile.stride, tile.scratch, padded(width, tile.lanes), tile.counting, (tile.samples, width)
    )


def backward(tile: Tile) -> None:
    width = tile.layer.width
    gather.emit(
        tile.scratch, padded(width, tile.lanes), tile.y, tile.stride, tile.counting, (width, tile.stride)
    )
    with when(~tile.adds):
        for i, mask in vectors(tile.layer.stop - tile.layer.start, tile.lanes):
            (tile.gradient + i).store(tile.gradient.zeros(), mask)
    for place, gradients, mask in _pieces(tile, tile.gradient):
        for gradient in gradients:
            gradient.store(gradient.load(mask) + place.load(), mask)
