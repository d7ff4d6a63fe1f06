"""The buffers of a run. They hold one tile of rows, so their size does not grow with the data."""

from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.records import Array, count_parameters
from fastgd.kernels import _jit, _numba
from fastgd.kernels._simd import VECTOR_BYTES, Pointer, Value, constant, gemm, routine

# A layer at least this wide on both sides goes to BLAS, which packs its weights and can use more cores.
BLAS_WIDTH = 192
_TILE, _LANE_TILE = 288, 20  # whole blocks of a product
_BLAS_TILE = 496  # an odd number of vectors: rows a power of two apart compete for the same cache sets


class Workspace(NamedTuple):
    """Within a tile, each unit has one row of values, and samples lie across the vector lanes."""

    tile: int  # most samples in one pass; whole vectors
    units: Array  # (Σ (width + 1) · tile,) each layer's values, then a row of ones for the bias
    scratch: Array  # ((widest + 32) · tile,) a layer, padded to whole vectors either way round
    counting: Array  # 0, 1, 2, ...: picks for rows that are not shuffled
    gradient: Array  # (parameters,)
    totals: Array  # (parameters,) float64, sums over tiles


@_jit.shared
def aligned(size: int, dtype: Any) -> Array:
    """Uninitialised room that starts on a vector boundary, so that no load straddles two cache lines."""
    spare = np.empty(size + VECTOR_BYTES, dtype)
    skip = (VECTOR_BYTES - np.intp(spare.ctypes.data) % VECTOR_BYTES) // spare.itemsize
    return spare[skip : skip + size]


def _load_blas(room: Array) -> None:
    """Load it before the loops run: they can't raise, and its threads would inherit their float mode."""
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
def workspace(sizes: Array, rows: int, dtype: Any) -> Workspace:
    """Room for a network of these widths, on batches of up to ``rows``."""
    wide, units, widest, parameters = False, int(sizes[0]) + 1, 0, 0
    for layer in range(1, len(sizes)):
        inputs, width = int(sizes[layer - 1]), int(sizes[layer])
        wide |= min(inputs, width) >= BLAS_WIDTH
        units += width + 1
        widest = max(widest, width)
        parameters += (inputs + 1) * width
    tile = min(_BLAS_TILE if wide else _TILE, (rows + 15) // 16 * 16)
    scratch = units * tile
    gradient = scratch + (widest + 32) * tile
    room = aligned(gradient + parameters, dtype)  # a tile is whole vectors, so each part is aligned
    counting, totals = np.arange(max(tile, widest)), np.empty(parameters)
    work = Workspace(tile, room[:scratch], room[scratch:gradient], counting, room[gradient:], totals)
    if wide:
        _load_blas(work.scratch)
    return work


class LaneWorkspace(NamedTuple):
    """As in a Workspace, but each sample of a tile fills a whole vector: one value for each run."""

    tile: int  # most samples in one pass
    units: Array  # (Σ (width + 1) · tile · lanes,)
    targets: Array  # (outputs · tile · lanes,)
    picks: Array  # (tile · lanes,) each sample's row, in each run
    gradient: Array  # (parameters, lanes)
    totals: Array  # (2, lanes) float64: the losses and the right labels of the last pass over some rows


def lane_workspace(sizes: Array, dtype: Any) -> LaneWorkspace:
    """Room for a run in each lane, which is the gradient's last axis."""
    lanes = VECTOR_BYTES // np.dtype(dtype).itemsize
    units, targets = (
        aligned(int(rows) * _LANE_TILE * lanes, dtype) for rows in ((sizes + 1).sum(), sizes[-1])
    )
    gradient = aligned(count_parameters(sizes) * lanes, dtype).reshape(-1, lanes)
    picks, totals = np.empty(_LANE_TILE * lanes, np.intp), np.empty((2, lanes))
    return LaneWorkspace(_LANE_TILE, units, targets, picks, gradient, totals)
