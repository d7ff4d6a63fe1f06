"""The buffers of a run. They hold one tile of rows, so their size does not grow with the data."""

import ctypes
import functools
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.layout import DENSE, MOST_LANES, decoded, layers_in
from fastgd._core.records import Array
from fastgd.kernels import _jit, _numba
from fastgd.kernels._layers.walk import addresses
from fastgd.kernels._products import BLAS_WIDTH
from fastgd.kernels._simd import VECTOR_BYTES, Pointer, Value, constant, gemm, routine

_TILE, _LANE_TILE = 288, 20  # whole blocks of a product
_SEQUENCE_TILE = 64  # a transformer has many units, which should all stay in the cache
_BLAS_TILE = 496  # an odd number of vectors: rows a power of two apart compete for the same cache sets


class Workspace(NamedTuple):
    """Within a tile, each unit has one row of values, and samples lie across the vector lanes."""

    tile: int  # most rows in one pass
    units: Array  # the activations, in a block for each layer
    scratch: Array  # fits any padded layer, transposed or not, or one head of attention
    counting: Array  # 0, 1, 2, ...: the indices of rows that are not shuffled
    gradient: Array  # (parameters,)
    totals: Array  # (parameters,) float64, sums over tiles
    picks: Array  # the indices of the samples in a tile of sequences
    addresses: Array  # of the layers' kernels


def _address(array: Array) -> int:
    """In Python, ``array.ctypes`` takes longer than the allocation."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array.data))


@_jit.by_type(_address)
def _compiled_address(array: Any) -> Any:
    return lambda array: np.intp(array.ctypes.data)


@_jit.shared
def aligned(size: int, dtype: Any) -> Array:
    """An uninitialised array aligned to a vector boundary, so that no load straddles two cache lines."""
    spare = np.empty(size + VECTOR_BYTES, dtype)
    skip = (VECTOR_BYTES - _address(spare) % VECTOR_BYTES) // spare.itemsize
    return spare[skip : skip + size]


def _load_blas(room: Array) -> None:
    """Load BLAS before the loops run: they can't raise, and its threads would inherit their float mode."""
    import_module(_numba.BLAS_MODULE)


@routine(results=1)
def _empty_product(room: Pointer) -> Value:
    return gemm("nn", constant(0), constant(0), constant(0), *[(room, constant(1))] * 3)


@_jit.by_type(_load_blas)
def _compiled_load_blas(room: Any) -> Any:
    def load(room: Array) -> None:
        if _empty_product(room):
            raise ImportError("wide layers need SciPy's BLAS, which could not be loaded")

    return load


@_jit.shared
def workspace_with(extent: tuple, rows: int, dtype: Any, addresses: Array) -> Workspace:
    """``workspace``, in a form that compiled code can call.

    ``extent`` is (rows of activations, parameters, positions, the largest width of a layer, the largest
    ``min(inputs, width)`` of a dense layer).
    """
    units, parameters, positions, widest, both_sides = extent
    most = _BLAS_TILE if both_sides >= BLAS_WIDTH else _TILE if positions == 1 else _SEQUENCE_TILE
    whole = (most + positions - 1) // positions
    tile = whole if whole < rows else rows  # ``min`` would compile an extra function
    stride = (tile * positions + MOST_LANES - 1) & -MOST_LANES
    scratch, counted = units * stride, stride + widest
    gradient = scratch + (widest + positions + 2 * MOST_LANES) * stride
    room = aligned(gradient + parameters, dtype)  # a stride is whole vectors, so each part is aligned
    numbers = np.arange(counted + stride)
    work = Workspace(
        tile, room[:scratch], room[scratch:gradient], numbers[:counted], room[gradient:],
        np.empty(parameters), numbers[counted:], addresses,
    )  # fmt: skip
    if both_sides >= BLAS_WIDTH:
        _load_blas(work.scratch)
    return work


@functools.lru_cache(64)
def _needs(table: bytes, dtype: Any, in_lanes: bool) -> tuple[tuple, Array]:
    """The extent of these layers, and their kernels' addresses."""
    layers = decoded(table)
    widest = max(each.width for each in layers)
    both_sides = max(min(each.inputs, each.width) for each in layers if each.kind == DENSE)
    extent = layers[-1].end, layers[-1].stop, layers[-1].positions, widest, both_sides
    return extent, addresses({each.kind for each in layers}, np.dtype(dtype), in_lanes)


def workspace(layers: Array, rows: int, dtype: Any) -> Workspace:
    """The buffers for a model with these layers, on batches of up to ``rows``."""
    extent, kernels = _needs(layers.tobytes(), dtype, False)
    return workspace_with(extent, rows, dtype, kernels)


class LaneWorkspace(NamedTuple):
    """As in a Workspace, but each sample of a tile fills a whole vector: one value for each run."""

    tile: int  # most samples in one pass
    units: Array
    scratch: Array  # (outputs · tile · lanes,) the targets
    picks: Array  # (tile · lanes,) each sample's row, in each run
    gradient: Array  # (parameters, lanes)
    totals: Array  # (2, lanes) float64: the losses and correct predictions of the last pass
    addresses: Array


def lane_workspace(layers: Array, dtype: Any) -> LaneWorkspace:
    """The buffers for one run in each lane. Lanes are the gradient's last axis."""
    lanes, last = VECTOR_BYTES // np.dtype(dtype).itemsize, layers_in(layers)[-1]
    units, targets = (aligned(rows * _LANE_TILE * lanes, dtype) for rows in (last.end, last.width))
    gradient = aligned(last.stop * lanes, dtype).reshape(-1, lanes)
    picks, totals = np.empty(_LANE_TILE * lanes, np.intp), np.empty((2, lanes))
    _, kernels = _needs(layers.tobytes(), dtype, True)
    return LaneWorkspace(_LANE_TILE, units, targets, picks, gradient, totals, kernels)
