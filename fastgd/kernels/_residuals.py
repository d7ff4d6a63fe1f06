"""Least squares on one tile of rows, with a row's features across the lanes."""

from fastgd.kernels._lanes import blocks, sums, total, vectors
from fastgd.kernels._simd import Pointer, Value, Variable, at_least, at_most, pack, routine, when

_GROUPS = (4, 1)  # rows taken together
MOST_ROWS = 128


def rows_in_tile(columns: Value, lanes: int) -> Value:
    """As many as stay in the first-level cache between the two passes."""
    return at_most(at_least(columns.like(256 * lanes) // columns, 8), MOST_ROWS) & -4


@routine(results=2)
def residuals(
    out: Pointer, X: Pointer, y: Pointer, weights: Pointer, picks: Pointer, count: Value, line: tuple
) -> tuple[Value, Value]:
    """``out = weights · r`` for the picked rows, where ``line`` is (w, columns, intercept, weighted).

    Returns the sums of ``weights · r²`` and of ``weights · r``.
    """
    w, columns, intercept, weighted = line
    squares = {size: Variable(X.zeros()[0].spread(size)) for size in _GROUPS}
    plain = {size: Variable(X.zeros()[0].spread(size)) for size in _GROUPS}
    for first, size in blocks(count, _GROUPS):
        rows = [picks[first + i] for i in range(size)]
        products = [Variable(X.zeros()) for _ in rows]
        for column, mask in vectors(columns, X.lanes):
            part = (w + column).load(mask)
            for row, product in zip(rows, products, strict=True):
                product.add_product((X + row * columns + column).load(mask), part)
        r = sums([product.value for product in products]) + (intercept - pack([y[row] for row in rows]))
        scaled = Variable(r)
        with when(weighted):
            scaled.value = r * pack([weights[row] for row in rows])
        (out + first).store(scaled.value)
        squares[size].add_product(scaled.value, r)
        plain[size].value += scaled.value
    return total(squares[4].value) + squares[1].value, total(plain[4].value) + plain[1].value


@routine()
def weighted_rows(
    out: Pointer, X: Pointer, r: Pointer, picks: Pointer, count: Value, columns: Value, scale: Value
) -> None:
    """``out = scale · Σᵢ r[i] X[picks[i]]``."""
    for column, mask in vectors(columns, X.lanes):
        a, b, c, d = totals = [Variable(X.zeros()) for _ in range(4)]
        for first, size in blocks(count, _GROUPS):
            for i in range(size):
                cell = X + picks[first + i] * columns + column
                totals[i].add_product(cell.load(mask), r[first + i])
                if size > 1:  # these rows are in the cache, so memory is free to fetch the next tile
                    (cell + count * columns).prefetch()
        (out + column).store((a.value + b.value + (c.value + d.value)) * scale.to(X.element), mask)
