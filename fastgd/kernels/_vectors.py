"""Patterns over vector lanes that several routines use: tails, sums and transposes."""

from collections.abc import Iterator, Sequence
from typing import Any

from fastgd.kernels._simd import F64, Pointer, Value, Variable, advance, first_lanes, routine, shuffle, when


def vectors(stop: Any, lanes: int, start: Any = 0) -> Iterator[tuple[Value, Value | None]]:
    """Yield (offset, mask) for each vector from ``start`` to ``stop``. Only a partial last one has a mask."""
    position = Variable(start)
    for offset in advance(position, stop, lanes):
        yield offset, None
    with when(position.value < stop):
        yield position.value, first_lanes(stop - position.value, lanes)


def blocks(stop: Any, sizes: Sequence[int], unit: int = 1, start: Any = 0) -> Iterator[tuple[Value, int]]:
    """Yield (offset, size) for blocks of ``size * unit`` that cover the range, the largest first.

    If the next size is one less, the largest blocks leave a remainder that it divides. So 16 is four 4s,
    not three 5s and a 1.
    """
    position = Variable(start)
    for size in sizes:
        spare = (stop - start) // unit * (size - 1) % size if size > 2 and size - 1 in sizes[1:2] else 0
        for offset in advance(position, stop - spare * ((size - 1) * unit), size * unit):
            yield offset, size


def _exchange(a: Value, b: Value, group: int) -> tuple[Value, Value]:
    """Swap the odd groups of lanes in ``a`` with the even groups in ``b``."""
    low = [a.lanes + lane - group if lane & group else lane for lane in range(a.lanes)]
    return shuffle(a, b, low), shuffle(a, b, [lane + group for lane in low])


def transpose(rows: Sequence[Value]) -> list[Value]:
    """The columns of a square of vectors. Fewer rows than lanes make several squares, side by side."""
    rows, group = list(rows), 1
    while group < len(rows):
        for row in range(len(rows)):
            if not row & group:
                rows[row], rows[row + group] = _exchange(rows[row], rows[row + group], group)
        group *= 2
    return rows


def sums(parts: Sequence[Value]) -> Value:
    """Lane ``i`` of the result is the horizontal sum of ``parts[i]``. There are at most as many as lanes."""
    count = 1
    while len(parts) > 1:
        pairs = zip(parts[::2], [*parts[1::2], parts[-1]], strict=False)  # an odd one pairs with itself
        parts, count = [low + high for low, high in (_exchange(a, b, count) for a, b in pairs)], count * 2
    total = parts[0]
    while total.lanes > count:
        half = total.lanes // 2
        total = shuffle(total, total, range(half)) + shuffle(total, total, range(half, 2 * half))
    return total


def total(vector: Value) -> Value:
    return sums([vector])


def sum_of_squares(x: Pointer, size: Value) -> Value:
    """The sum of squares, in float64, where the squares of float32 values can't overflow."""
    squares = Variable(x.zeros().to(F64))
    for i, mask in vectors(size, x.lanes):
        wide = (x + i).load(mask).to(F64)
        squares.add_product(wide, wide)
    return total(squares.value)


@routine(results=1)
def norm_squared(x: Pointer) -> Value:
    return sum_of_squares(x, x.size)


@routine()
def copy(target: Pointer, source: Pointer) -> None:
    """``target[:] = source``, in either precision."""
    for i, mask in vectors(target.size, target.lanes):
        (target + i).store((source + i).load(mask, target.lanes).to(target.element), mask)


def copy_padded(target: Pointer, source: Pointer, size: Value) -> None:
    """Copy, padding the last vector with zeros. A masked store would stall the next load."""
    for i, mask in vectors(size, target.lanes):
        (target + i).store((source + i).load(mask))


@routine()
def accumulate(totals: Pointer, part: Pointer, keep: Value) -> None:
    """``totals += part`` in float64, or ``totals[:] = part`` unless ``keep``."""
    for keeping in (True, False):
        with when(keep if keeping else ~keep):
            for i, mask in vectors(totals.size, totals.lanes):
                wide = (part + i).load(mask, totals.lanes).to(F64)
                (totals + i).store(wide + (totals + i).load(mask) if keeping else wide, mask)
