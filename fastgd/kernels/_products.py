"""Matrix products and transposes, blocked so that their running totals stay in registers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from fastgd.kernels._simd import (
    REGISTERS,
    Pointer,
    Value,
    Variable,
    either,
    first_lanes,
    join,
    loop,
    routine,
    shuffle,
    stack_array,
    when,
    where,
)
from fastgd.kernels._vectors import blocks, sums, transpose, vectors

# Yields an operand's vectors, given the index k of the sum, a block's first row or column, and its size.
Reader = Callable[[Value, Value, int], Iterator[Value]]
# Returns a block's initial accumulators, given its places in the result, its first row and its height.
Start = Callable[[list[Pointer], Value, int], Iterable[Value]]
Shapes = Mapping[int, Sequence[int]]
# A block's heights, by its width in vectors. It takes eight accumulators to keep the multipliers busy, and a
# fused activation needs some registers too. Each shape adds compile time, which matters less in a sweep than
# in a first call of ``train``. BARE_BLOCKS are for products without an activation.
if REGISTERS == 32:
    BLOCKS: Shapes = {4: (4, 2, 1), 2: (8, 2, 1), 1: (8, 2, 1)}
    LANE_BLOCKS: Shapes = {4: (5, 4, 2, 1), 2: (8, 2, 1), 1: (8, 2, 1)}
    BARE_BLOCKS: Shapes = {5: (5, 4, 2, 1), 4: (5, 4, 2, 1), 2: (8, 2, 1), 1: (10, 2, 1)}
else:
    BLOCKS = {4: (3, 2, 1), 3: (4, 3, 2, 1), 2: (6, 5, 2, 1), 1: (8, 2, 1)}
    LANE_BLOCKS = BARE_BLOCKS = {5: (2, 1), 3: (4, 3, 2, 1), 2: (5, 4, 2, 1), 1: (10, 2, 1)}
# A layer at least this wide on both sides goes to BLAS, which packs its weights and can use more cores.
BLAS_WIDTH = 192
_STREAM_ROWS, _STREAM_DEPTHS = (4, 1) if REGISTERS == 32 else (2, 1), (4, 1)
_DOT_ROWS, _DOT_COLUMNS = (4, 3, 2, 1) if REGISTERS == 32 else (3, 2, 1), (4, 2, 1)


def _pairs(firsts: Iterable[Any], seconds: Iterable[Any], holds_first: bool) -> Iterator[tuple[Any, Any]]:
    """Every pair. One side is read first and held in registers, while the other passes through one."""
    if holds_first:
        return ((a, b) for b, a in _pairs(seconds, firsts, False))
    held = list(seconds)
    return ((a, b) for a in firsts for b in held)


def product_blocks(
    C: Pointer,
    c_row: Value,
    left: Reader,
    right: Reader,
    shape: tuple[Any, ...],
    start: tuple[Value, Start] | None = None,
    sizes: Shapes = BLOCKS,
) -> Iterator[list[tuple[Pointer, Value]]]:
    """``Σₖ left(k) ⊗ right(k)`` a block at a time, as each vector's place in C and its value.

    ``shape`` is (rows, depth, width), with a width of whole vectors. ``start`` is a condition, and what the
    sums then start from.
    """
    (rows, depth, width), lanes = shape, C.lanes
    for column, count in blocks(width, list(sizes), lanes):
        for row, height in blocks(rows, sizes[count]):
            corner = C + row * c_row + column
            places = [corner + r * c_row + n * lanes for r in range(height) for n in range(count)]
            totals = [Variable(C.zeros()) for _ in places]
            if start is not None:
                with when(start[0]):
                    for running, first in zip(totals, start[1](places, row, height), strict=True):
                        running.value = first
            for k in loop(depth):
                sides = enumerate(left(k, row, height)), enumerate(right(k, column, count))
                for (r, factor), (n, vector) in _pairs(*sides, holds_first=height < count):
                    totals[r * count + n].add_product(factor, vector)
            yield [(place, running.value) for place, running in zip(places, totals, strict=True)]


def scalars(S: Pointer, s_row: Value, s_step: Value) -> Reader:
    """A matrix with any two strides, whose entries spread across the lanes."""

    def read(k: Value, row: Value, count: int) -> Iterator[Value]:
        first = S + row * s_row + k * s_step
        return (first[r * s_row].spread(S.lanes) for r in range(count))

    return read


def lane_entries(S: Pointer, s_row: Value, s_step: Value) -> Reader:
    """A matrix with any two strides, whose entries are vectors."""

    def read(k: Value, row: Value, count: int) -> Iterator[Value]:
        first = S + row * s_row + k * s_step
        return ((first + r * s_row).load() for r in range(count))

    return read


def rows_of(V: Pointer, width: Value) -> Reader:
    """A (depth, width) matrix, along its rows."""

    def read(k: Value, column: Value, count: int) -> Iterator[Value]:
        first = V + k * width + column
        return ((first + n * V.lanes).load() for n in range(count))

    return read


@routine()
def stream(C: Pointer, c_row: Value, S: Pointer, s_step: Value, V: Pointer, shape: tuple[Value, ...]) -> None:
    """``C[r, :] = Σₖ S[k, r] · V[k, :]`` for a few rows and a large V, which is read once and in order.

    ``shape`` is (rows, depth, width). V may have any width, but C's rows are whole vectors.
    """
    (rows, depth, width), lanes = shape, C.lanes
    for i in loop(rows * c_row, lanes):
        (C + i).store(C.zeros())
    for first, count in blocks(depth, _STREAM_DEPTHS):
        for row, height in blocks(rows, _STREAM_ROWS):
            corner = S + first * s_step + row
            factors = [[corner[k * s_step + r].spread(lanes) for k in range(count)] for r in range(height)]
            for column, mask in vectors(width, lanes):
                inputs = [(V + (first + k) * width + column).load(mask) for k in range(count)]
                for r in range(height):
                    target = C + (row + r) * c_row + column
                    running = Variable(target.load())
                    for scalar, vector in zip(factors[r], inputs, strict=True):
                        running.add_product(scalar, vector)
                    target.store(running.value)


@routine()
def dots(C: Pointer, c_row: Value, A: Pointer, B: Pointer, shape: tuple[Value, ...], add: Value) -> None:
    """``C[r, j] = A[r, :] · B[j, :]``, or ``+=``. ``shape`` is (rows, columns, a width of whole vectors)."""
    (rows, columns, width), lanes = shape, C.lanes
    for column, count in blocks(columns, _DOT_COLUMNS):
        for row, height in blocks(rows, _DOT_ROWS):
            totals = [Variable(C.zeros()) for _ in range(height * count)]
            for k in loop(width, lanes):
                left = [(A + (row + r) * width + k).load() for r in range(height)]
                for j in range(count):
                    right = (B + (column + j) * width + k).load()
                    for r in range(height):
                        totals[r * count + j].add_product(left[r], right)
            for first in range(0, len(totals), lanes):
                group = [running.value for running in totals[first : first + lanes]]
                packed = sums(group)
                for lane in range(0, len(group), count):
                    part = shuffle(packed, packed, range(lane, lane + count)) if packed.lanes > 1 else packed
                    place = C + (row + (first + lane) // count) * c_row + column
                    place.store(where(add, part + place.load(lanes=count), part))


@routine()
def gather(
    C: Pointer, c_row: Value, S: Pointer, s_row: Value, picks: Pointer, shape: tuple[Value, ...]
) -> None:
    """``C[j, i] = S[picks[i], j]``. ``shape`` is (picks, columns of S).

    Each row of C is filled up to whole vectors by repeating the last pick.
    """
    (count, columns), lanes = shape, C.lanes
    whole, last_picks = count & -lanes, stack_array(lanes)
    with when(whole < count):
        wide = picks.lanes
        for lane in range(0, lanes, wide):
            present = first_lanes(count - whole - lane, wide)
            (last_picks + lane).store(where(present, (picks + whole + lane).load(present), picks[count - 1]))

    for column, width in blocks(columns, sorted({lanes, 4, 2, 1}, reverse=True)):
        for first in loop(count + (lanes - 1), lanes):
            block = either(first < whole, picks, last_picks + -whole) + first
            pieces = [(S + column + block[lane] * s_row).load(lanes=width) for lane in range(lanes)]
            for j, vector in enumerate(transpose([join(pieces[i::width]) for i in range(width)])):
                (C + (column + j) * c_row + first).store(vector)
