"""Matrix products and transposes, blocked so that their running totals stay in registers."""

from fastgd.kernels._lanes import blocks, sums, transpose, vectors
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

_MIX_ROWS, _MIX_VECTORS = (6, 4, 1), (4, 3, 2, 1) if REGISTERS == 32 else (2, 1)
_STREAM_ROWS, _STREAM_DEPTHS = (4, 1) if REGISTERS == 32 else (2, 1), (4, 1)
_DOT_ROWS, _DOT_COLUMNS = (4, 3, 2, 1) if REGISTERS == 32 else (3, 2, 1), (4, 2, 1)


@routine()
def mix(
    C: Pointer, c_row: Value, S: Pointer, s_row: Value, s_step: Value, V: Pointer, shape: tuple[Value, ...]
) -> None:
    """``C[r, :] = Σₖ S[r, k] · V[k, :]``, with S read through any two strides.

    ``shape`` is (rows, depth, width), and V is (depth, width) with a width of whole vectors.
    """
    (rows, depth, width), lanes = shape, C.lanes
    for column, count in blocks(width, _MIX_VECTORS, lanes):
        for row, height in blocks(rows, _MIX_ROWS):
            totals = [[Variable(C.zeros()) for _ in range(count)] for _ in range(height)]
            for k in loop(depth):
                inputs = [(V + k * width + column + n * lanes).load() for n in range(count)]
                for r, row_totals in enumerate(totals):
                    scalar = (S + row * s_row + k * s_step)[r * s_row].spread(lanes)
                    for running, vector in zip(row_totals, inputs, strict=True):
                        running.add_product(scalar, vector)
            for r, row_totals in enumerate(totals):
                for n, running in enumerate(row_totals):
                    (C + (row + r) * c_row + column + n * lanes).store(running.value)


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
            scalars = [[corner[k * s_step + r].spread(lanes) for k in range(count)] for r in range(height)]
            for column, mask in vectors(width, lanes):
                inputs = [(V + (first + k) * width + column).load(mask) for k in range(count)]
                for r in range(height):
                    target = C + (row + r) * c_row + column
                    running = Variable(target.load())
                    for scalar, vector in zip(scalars[r], inputs, strict=True):
                        running.add_product(scalar, vector)
                    target.store(running.value)


@routine()
def dots(C: Pointer, c_row: Value, A: Pointer, B: Pointer, shape: tuple[Value, ...]) -> None:
    """``C[r, j] = A[r, :] · B[j, :]``. ``shape`` is (rows, columns, width), a width of whole vectors."""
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
                    (C + (row + (first + lane) // count) * c_row + column).store(part)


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
