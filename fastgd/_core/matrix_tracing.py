"""Record what a matrix rule does to one layer, whose shape it may look at.

All that is not elementwise is recorded as four operations: product, transpose, and the two that need LAPACK.
Sums are products with ones, and picking rows is a product with a matrix of zeros and ones.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from fastgd._core.tracing import Node, Shape, Trace, Traced, Untraceable, run_traced
from fastgd._core.updates import Matrix, Rule

Choices = tuple[tuple[int, bool], ...]  # columns, each with whether its constant is other than zero


class _Undecided(Exception):
    """The rule has asked ``if constant``, for the constant in this column."""


def as_matrix(shape: Shape) -> tuple[int, int]:
    """A flat array is held as one row, and a number as one row of one."""
    rows, columns = (1, 1, *shape)[-2:]
    return rows, columns


class TracedMatrix(Traced):
    """Stands for an array of up to two dimensions while a matrix rule is recorded."""

    functions = (*Traced.functions, "transpose", "trace", "outer", "argsort", "eigh", "qr")
    dtype: np.dtype
    _choices: dict[int, bool]
    _is_order = False  # from np.argsort

    def _new(self, operation: str, operands: Sequence[Traced], shape: Shape, value: Any = None) -> Self:
        new = super()._new(operation, operands, shape, value)
        new.dtype, new._choices = self.dtype, self._choices
        return new

    def _lift(self, value: Any) -> Self:
        if isinstance(value, np.ndarray) and value.ndim <= 2 and value.size:
            array = self._new("array", (), value.shape, value.astype(self.dtype).tobytes())
            return array._typed(value.dtype == np.bool_)
        return super()._lift(value)

    def _elementwise(self, name: str, operands: Sequence[Self]) -> Self:
        shapes = {operand.shape for operand in operands} - {()}
        return self._new(name, operands, shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes))

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def _viewed(self, shape: Shape) -> Self:
        """The same rows, with leading axes of length one added or dropped."""
        return self._new("view", [self], shape)._typed(self._is_bool)

    @functools.cached_property
    def T(self) -> Self:
        if len(self.shape) < 2:
            return self
        transposed = self._new("transpose", [self], self.shape[::-1])._typed(self._is_bool)
        transposed.__dict__["T"] = self
        return transposed

    def _transpose(self) -> Self:
        return self.T

    def _column(self) -> Self:
        return self._viewed((1, self.size)).T

    def _matmul(self, other: Any) -> Any:
        other = self._lift(other)
        if not self.shape or not other.shape or self.shape[-1] != other.shape[0]:
            raise ValueError(f"an optimizer's rule multiplies shapes {self.shape} and {other.shape}")
        if len(other.shape) == 1:
            return other @ self.T if len(self.shape) == 2 else self._vdot(other)
        product = self._new("product", [self, other], (*self.shape[:-1], other.shape[1]))
        return product > 0 if self._is_bool and other._is_bool else product

    def _outer(self, other: Any) -> Any:
        return self._column() * other

    def _sum(self, axis: int | None = None, *, keepdims: bool = False) -> Any:
        rows, columns = as_matrix(self.shape)
        total: Any = self._viewed((rows, columns))
        if axis is None or len(self.shape) < 2:
            total = np.ones((1, rows)) @ total @ np.ones((columns, 1))
            return total._viewed((1,) * len(self.shape) if keepdims else ())
        if axis in (0, -2):
            return np.ones((1, rows) if keepdims else rows) @ total
        total = total @ np.ones((columns, 1))
        return total if keepdims else total.T._viewed((rows,))

    def _mean(self, axis: int | None = None, *, keepdims: bool = False) -> Any:
        total = self._sum(axis, keepdims=keepdims)
        return total * (total.size / self.size)

    def _norm(self, *, axis: int | None = None, keepdims: bool = False) -> Any:
        return np.sqrt((self * self)._sum(axis, keepdims=keepdims))

    def _trace(self) -> Any:
        return (self * np.eye(*as_matrix(self.shape)))._sum()

    def _argsort(self, *, kind: str = "stable") -> Any:
        if len(self.shape) != 1:
            raise Untraceable("np.argsort on a matrix")
        places, column = np.arange(self.size), self._column()
        before = (self < column) | ((self == column) & (places < places[:, None]))
        order = places @ (before._sum(1, keepdims=True) == places)
        order._is_order = True
        return order

    def __getitem__(self, index: Any) -> Any:
        """``A[order]`` and ``A[:, order]``, by a slice or by an array of positions."""
        if isinstance(index, tuple):
            if len(index) == len(self.shape) == 2 and isinstance(index[0], slice) and index[0] == slice(None):
                return self.T[index[1]].T
        elif isinstance(index, TracedMatrix) and index._is_order:
            return (index._column() == np.arange(len(self))) @ self
        elif isinstance(index, slice) or (isinstance(index, np.ndarray) and index.dtype.kind in "iu"):
            return np.eye(len(self), dtype=bool)[index] @ self
        raise Untraceable("indexing other than A[order] and A[:, order]")

    def _eigh(self) -> tuple[Any, Any]:
        if len(self.shape) != 2 or self.shape[0] != self.shape[1]:
            raise ValueError(f"an optimizer's rule takes np.linalg.eigh of shape {self.shape}")
        vectors = self._new("eigenvectors", [self.T], self.shape).T  # LAPACK's columns are our rows
        return (vectors * (self @ vectors))._sum(0), vectors

    def _qr(self) -> tuple[Any, Any]:
        if len(self.shape) != 2 or self.shape[0] < self.shape[1]:
            raise Untraceable("np.linalg.qr with more columns than rows")
        Q = self._new("orthonormal", [self.T], self.T.shape).T
        return Q, (Q.T @ self) * np.tri(self.shape[1]).T

    def __bool__(self) -> bool:
        node = self._nodes[self._position]
        if node.operation != "input" or node.value[0] != "constant":
            raise Untraceable("if, min() or max(), except as `if` on one of its constants")
        if node.value[1] not in self._choices:
            raise _Undecided(node.value[1])
        return self._choices[node.value[1]]


def record_matrix(
    rule: Rule, matrix: Matrix, dtype: np.dtype, choices: Choices = ()
) -> Iterator[tuple[Choices, Trace]]:
    """A trace for each way through the ``if`` statements of ``rule.matrix_step``, and when it holds."""
    assert rule.matrix_step
    nodes: list[Node] = []
    made = dict(choices)

    def new_input(shape: Shape, source: str, index: int) -> TracedMatrix:
        new = TracedMatrix(nodes, Node("input", (), shape, (source, index)))
        new.dtype, new._choices = dtype, made
        return new

    squares = [(side, side) for _, side in matrix.squares]
    shapes = [*[matrix.shape] * (1 + rule.slots), *[()] * rule.scalars, *squares]
    columns = range(rule.columns.stop, rule.columns.stop + rule.matrix_constants)
    try:
        trace = run_traced(rule.matrix_step, new_input, shapes, columns, rule.has_rates)
    except _Undecided as asked:
        for answer in (False, True):
            yield from record_matrix(rule, matrix, dtype, (*choices, (asked.args[0], answer)))
    else:
        yield choices, trace
