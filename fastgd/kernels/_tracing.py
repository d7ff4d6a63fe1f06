"""Record what an update rule does with its arguments, so that it can be replayed on vectors.

A rule is NumPy arithmetic. Calling it once on ``Traced`` values gives a list of operations, with the
current values of any globals that it reads. Plain numbers keep the data's precision, as in NumPy.
"""

import operator
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastgd._core import checks
from fastgd.kernels import _approximations
from fastgd.kernels._simd import Value, at_least, at_most, copysign, sqrt, where


def _power(x: Value, exponent: Value | float) -> Value:
    if isinstance(exponent, Value) or exponent % 0.5 or abs(exponent) > 8:
        return _approximations.power(x, exponent if isinstance(exponent, Value) else x.like(exponent))
    result = sqrt(x) if exponent % 1 else x.like(1)
    for _ in range(int(abs(exponent))):
        result *= x
    return result if exponent >= 0 else 1 / result


def _truth(compare: Callable[[Any, Any], Value]) -> Callable[[Value, Any], Value]:
    return lambda a, b: compare(a, b).to(a.element)


# By NumPy's names. Truth values are held as 0 and 1, so that they mix with numbers.
OPERATIONS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "absolute": abs,
    "power": _power,
    "square": lambda x: x * x,
    "sqrt": sqrt,
    "exp": _approximations.exp,
    "log": _approximations.log,
    "tanh": _approximations.tanh,
    "sign": lambda x: where(abs(x) > 0, copysign(1, x), x),
    "maximum": lambda a, b: where(a != a, a, at_least(b, a)),
    "minimum": lambda a, b: where(a != a, a, at_most(b, a)),
    "clip": lambda x, low, high: at_most(at_least(x, low), high),
    "where": lambda condition, yes, no: where(condition != 0, yes, no),
    "less": _truth(operator.lt),
    "less_equal": _truth(operator.le),
    "greater": _truth(operator.gt),
    "greater_equal": _truth(operator.ge),
    "equal": _truth(operator.eq),
    "not_equal": _truth(operator.ne),
    "bitwise_and": operator.mul,
    "bitwise_or": at_least,
    "invert": lambda x: 1 - x,
}

# An operand is an int, the position of an earlier value, or a float, a plain number.
Operand = int | float


class Trace(NamedTuple):
    steps: tuple[tuple[Any, ...], ...]  # (operation, *operands); the inputs are the first values
    results: tuple[Operand, ...]  # the next parameter, then its next state


def _refuse(what: str) -> ValueError:
    return ValueError(
        f"an optimizer's rule can't use {what}; it works elementwise, with arithmetic, comparisons and np."
        "{sqrt, square, abs, sign, exp, log, tanh, maximum, minimum, clip, where}"
    )


def _operand(value: Any) -> Operand:
    if type(value) is Traced:
        return value.position
    if isinstance(value, Real):
        return float(value)
    raise _refuse(f"a value of type {type(value).__name__}")


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for an array while a rule is recorded."""

    def __init__(self, steps: list[Any], step: tuple[Any, ...]) -> None:
        self.steps, self.position = steps, len(steps)
        steps.append(step)

    def _record(self, name: str, operands: Sequence[Any], options: dict[str, Any]) -> "Traced":
        if "out" in options:
            raise _refuse("in-place operators such as +=")
        if name not in OPERATIONS or options:
            raise _refuse(f"np.{name}" + " with keywords" * bool(options))
        return Traced(self.steps, (name, *map(_operand, operands)))

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> "Traced":
        return self._record(ufunc.__name__ if method == "__call__" else method, operands, options)

    def __array_function__(self, function: Any, _: Any, operands: Any, options: Any) -> "Traced":
        return self._record(function.__name__, operands, options)

    def __bool__(self) -> bool:
        raise _refuse("if, min() or max()")

    def __float__(self) -> float:
        raise _refuse("the math module")

    def __len__(self) -> int:
        raise _refuse("len()")

    def __getitem__(self, index: Any) -> Any:
        raise _refuse("indexing or a loop over the entries")

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("_") else _refuse(f".{name}")


def record(rule: Callable[..., Any], slots: int, constants: int) -> Trace:
    steps: list[Any] = []
    x, g, lr, *rest = (Traced(steps, ("input",)) for _ in range(3 + slots + constants))
    x, state = checks.rule_result(rule(x, g, lr, tuple(rest[:slots]), tuple(rest[slots:])), slots)
    return Trace(tuple(steps), tuple(map(_operand, (x, *state))))


def replay(trace: Trace, inputs: Sequence[Value]) -> list[Value]:
    """The rule's results for the inputs x, g, lr, state and constants."""
    values = list(inputs)

    def fetch(operand: Operand) -> Value:
        return values[operand] if isinstance(operand, int) else inputs[0].like(operand)

    for name, *operands in trace.steps[len(inputs) :]:
        if name == "power" and isinstance(operands[1], float):
            values.append(_power(fetch(operands[0]), operands[1]))
        else:
            values.append(OPERATIONS[name](*map(fetch, operands)))
    return [fetch(result) for result in trace.results]
