"""The elementwise operations that a rule may use, on vectors."""

import operator
from collections.abc import Callable
from typing import Any

from fastgd.kernels import _approximations
from fastgd.kernels._simd import F64, Value, at_least, at_most, copysign, sqrt, where


def power(x: Value, exponent: Value | float) -> Value:
    """``x ** exponent``. A small constant multiple of 1/2 becomes multiplications and a square root."""
    if isinstance(exponent, Value) or exponent % 0.5 or abs(exponent) > 8:
        return _approximations.power(x, exponent if isinstance(exponent, Value) else x.like(exponent))
    result = sqrt(x) if exponent % 1 else x.like(1)
    for _ in range(int(abs(exponent))):
        result *= x
    return result if exponent >= 0 else 1 / result


def _spacing(x: Value) -> Value:
    """``np.spacing``, from the sign and exponent bits. If NumPy's result is subnormal, this may be zero."""
    digits = 52 if x.element == F64 else 23
    return (x.reinterpret() & -(1 << digits)).reinterpret() * 2.0**-digits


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
    "power": power,
    "square": lambda x: x * x,
    "sqrt": lambda x: sqrt(x),
    "exp": _approximations.exp,
    "log": _approximations.log,
    "tanh": _approximations.tanh,
    "sign": lambda x: where(abs(x) > 0, copysign(1, x), x),
    "maximum": lambda a, b: where(a != a, a, at_least(b, a)),
    "minimum": lambda a, b: where(a != a, a, at_most(b, a)),
    "spacing": _spacing,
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
