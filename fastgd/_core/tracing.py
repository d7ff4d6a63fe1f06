"""Trace an update rule: record what it does with its arguments, so that it can be compiled.

A rule is NumPy arithmetic. Calling it on ``Traced`` values gives a list of operations, with the current
values of any globals that it reads. Python numbers take the data's precision, as in NumPy.
"""

import functools
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fastgd._core import checks
from fastgd._core.updates import RATE

# By NumPy's names.
ELEMENTWISE = frozenset(
    [
        "add",
        "subtract",
        "multiply",
        "divide",
        "negative",
        "absolute",
        "power",
        "square",
        "sqrt",
        "exp",
        "log",
        "tanh",
        "sign",
        "maximum",
        "minimum",
        "spacing",
        "clip",
        "where",
        "less",
        "less_equal",
        "greater",
        "greater_equal",
        "equal",
        "not_equal",
        "bitwise_and",
        "bitwise_or",
        "invert",
    ]
)
Shape = tuple[int, ...]
FLAT = (-1,)  # the shape of a flat array with one entry for each parameter


class Untraceable(ValueError):
    """The rule uses something that can't be compiled."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"a compiled optimizer's rule can't use {what}; docs/optimizers.md lists what it can"
        )


class Node(NamedTuple):
    operation: str
    operands: tuple[int, ...]  # positions of earlier nodes
    shape: Shape
    value: Any = None  # a number's digits in hex, an array's bytes, or an input's source and index


class Trace(NamedTuple):
    nodes: tuple[Node, ...]
    results: tuple[tuple[int, int], ...]  # (an input, its next value), for x and then for the state

    @property
    def has_sums(self) -> bool:
        return any(node.operation == "sum" for node in self.nodes)


@functools.cache
def _gives_bool(name: str, *are_bool: bool) -> bool:
    """Whether NumPy's result would be boolean. Compiled code holds booleans as floats."""
    try:
        dtype = getattr(np, name)(*(np.ones(1, bool if each else float) for each in are_bool)).dtype
    except TypeError:
        dtype = None
    if dtype is None or dtype == np.float16:
        raise Untraceable(f"np.{name} on {'truth values' if all(are_bool) else 'numbers'}")
    return dtype == np.bool_


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """A tracer: it stands in for a flat array, or for a scalar, while a rule is recorded."""

    # The supported NumPy functions that are not elementwise. `name` is implemented by the method `_name`.
    functions: ClassVar[tuple[str, ...]] = ("sum", "mean", "norm", "dot", "vdot", "matmul")
    _is_bool = False  # held as 0 and 1

    def __init__(self, nodes: list[Node], node: Node) -> None:
        self._nodes, self._position, self._shape = nodes, len(nodes), node.shape
        nodes.append(node)

    def _new(self, operation: str, operands: Sequence["Traced"], shape: Shape, value: Any = None) -> Self:
        positions = tuple([operand._position for operand in operands])
        return type(self)(self._nodes, Node(operation, positions, shape, value))

    def _typed(self, is_bool: bool) -> Self:
        self._is_bool = is_bool
        return self

    def _lift(self, value: Any) -> Self:
        if type(value) is type(self):
            if value._nodes is not self._nodes:
                raise Untraceable("a value kept from an earlier call (keep it in `slots` or `scalars`)")
            return value
        if isinstance(value, Real):
            return self._new("number", (), (), float(value).hex())._typed(isinstance(value, bool))
        raise Untraceable(f"a value of type {type(value).__name__}")

    def _elementwise(self, name: str, operands: Sequence[Self]) -> Self:
        return self._new(name, operands, max([operand._shape for operand in operands]))

    def _record(self, name: str, operands: Sequence[Any], options: dict[str, Any]) -> Any:
        if "out" in options:
            raise Untraceable("in-place operators such as +=")
        if name in ELEMENTWISE and not options and (name != "where" or len(operands) == 3):
            operands = [self._lift(operand) for operand in operands]
            is_bool = _gives_bool(name, *[operand._is_bool for operand in operands])
            name = "bitwise_or" if is_bool and name == "add" else name
            return self._elementwise(name, operands)._typed(is_bool)
        if name in self.functions:
            try:
                return getattr(self._lift(operands[0]), f"_{name}")(*operands[1:], **options)
            except TypeError:
                raise Untraceable(f"np.{name} with these arguments") from None
        raise Untraceable(f"np.{name} with these arguments" if name in ELEMENTWISE else f"np.{name}")

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        return self._record(ufunc.__name__ if method == "__call__" else method, operands, options)

    def __array_function__(self, function: Any, _: Any, operands: Any, options: Any) -> Any:
        return self._record(function.__name__, operands, options)

    def _sum(self) -> Any:
        return self._new("sum", [self], ()) if self._shape else self * 1

    def _mean(self) -> Any:
        return self._sum() / self.size

    def _norm(self) -> Any:
        return np.sqrt((self * self)._sum())

    def _vdot(self, other: Any) -> Any:
        terms = self * other
        return terms._sum() > 0 if terms._is_bool else terms._sum()

    _matmul = _vdot

    def _dot(self, other: Any) -> Any:
        other = self._lift(other)
        return self._matmul(other) if self._shape and other._shape else self * other

    @property
    def size(self) -> Any:
        return self._new("input", (), (), ("size", 0)) if self._shape else 1

    def __bool__(self) -> bool:
        raise Untraceable("if, min() or max()")

    def __float__(self) -> float:
        raise Untraceable("the math module")

    def __len__(self) -> int:
        raise Untraceable("len()")

    def __getitem__(self, index: Any) -> Any:
        raise Untraceable("indexing or a loop over the entries")

    def __getattr__(self, name: str) -> Any:
        if name in ("sum", "mean", "dot"):
            return lambda *operands, **options: self._record(name, (self, *operands), options)
        raise AttributeError(name) if name.startswith("_") else Untraceable(f".{name}")


def run_traced(
    step: Callable[..., Any],
    new_input: Callable[[Shape, str, int], Traced],
    shapes: Sequence[Shape],
    columns: Sequence[int],
    has_rates: bool,
) -> Trace:
    """Call ``step`` on tracers. ``shapes`` are those of x and its state; ``columns`` locate its constants."""
    x, g = new_input(shapes[0], "x", 0), new_input(shapes[0], "g", 0)
    lr = new_input((), "constant", RATE)
    if has_rates:
        lr = lr * new_input(shapes[0], "rates", 0)
    state = tuple(new_input(shape, "state", index) for index, shape in enumerate(shapes[1:]))
    constants = tuple(new_input((), "constant", column) for column in columns)
    next_x, next_state = checks.rule_result(step(x, g, lr, state, constants), len(state))
    results = []
    for old, new in zip((x, *state), map(x._lift, (next_x, *next_state)), strict=True):
        if new._shape not in ((), old._shape):
            raise ValueError(checks.RULE_SHAPES)
        results.append((old._position, new._position))
    return Trace(tuple(x._nodes), tuple(results))


def record(
    step: Callable[..., Any],
    columns: Sequence[int],
    slots: int = 0,
    scalars: int = 0,
    has_rates: bool = False,
) -> Trace:
    """Trace ``step`` on one flat part of the parameters."""
    nodes: list[Node] = []

    def new_input(shape: Shape, source: str, index: int) -> Traced:
        return Traced(nodes, Node("input", (), shape, (source, index)))

    return run_traced(step, new_input, [FLAT] * (1 + slots) + [()] * scalars, columns, has_rates)
