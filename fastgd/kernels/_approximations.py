"""Elementary functions without branches or library calls, on scalars and vectors alike."""

import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from fastgd.kernels._simd import (
    F64,
    Value,
    at_least,
    at_most,
    copysign,
    exact_multiply_add,
    is_wide_single,
    lookup,
    multiply_add,
    past_floor,
    past_nearest_half,
    scaled,
    size_at_most,
    where,
)

TRIGONOMETRIC_LIMIT = 1e14

_MANTISSA = {32: 23, 64: 52}
_BIAS = {32: 127, 64: 1023}
# Constants split into parts whose sum is far more accurate than one float, for Cody–Waite reduction.
_LN2 = {32: (0.693115234375, 3.1946184945309415e-05), 64: (0.6931471806019545, -4.2009150726810846e-11)}
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
# A minimax fit of tanh(x) / x in s = x², as c + (16(s + a)q + b) / (pq + d), with monic quadratics p and q.
_TANH_Q, _TANH_P = (9.72644043, 56.9449577), (6023.13818, 255.369553)
_TANH_A, _TANH_B, _TANH_C, _TANH_D = 103.423485, 700557.438, 0.0206985492, 673216.0
# The last float32 at which the fit gives exactly 1, and never more before it, with or without FMA.
_TANH_LIMIT = 7.86403131
_X_OVER_TANH = (1, 0.333329807, -0.022039379)  # a minimax fit in x², up to x = 1/4


def _horner(x: Value, coefficients: Sequence[Any]) -> Value:
    result = multiply_add(x, coefficients[-1], coefficients[-2])
    for coefficient in coefficients[-3::-1]:
        result = multiply_add(result, x, coefficient)
    return result


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Evaluate a polynomial. A long one pairs its high-order terms, to shorten Horner's dependency chain."""
    if len(coefficients) < 7:
        return _horner(x, coefficients)
    first, *rest = coefficients
    pairs = [_horner(x, rest[i : i + 2]) if i + 1 < len(rest) else rest[i] for i in range(0, len(rest), 2)]
    return multiply_add(x, _horner(x * x, pairs), first)


def _economised(series: list[Fraction], reach: Fraction, terms: int) -> list[float]:
    """Shorten a series to ``terms`` by Chebyshev economisation, which keeps it accurate on [0, reach]."""
    while (n := len(series) - 1) >= terms:
        # The shifted Chebyshev polynomial of degree n on [0, reach].
        shifted = [
            Fraction((-1) ** (n - k) * n * 4**k * math.comb(n + k, 2 * k), n + k) / reach**k
            for k in range(n + 1)
        ]
        series = [
            term - series[n] * part / shifted[n] for term, part in zip(series[:n], shifted, strict=False)
        ]
    return [float(term) for term in series]


def _round(x: Value, factor: float) -> tuple[Value, Value]:
    """Return ``x * factor`` rounded to an integer: as a float, and in the low bits of an integer."""
    shift = 1.5 * 2.0 ** _MANTISSA[x.bits]
    shifted = multiply_add(x, factor, shift)
    return shifted - shift, shifted.reinterpret()


def _power_of_two(low_bits: Value) -> Value:
    return ((low_bits + _BIAS[low_bits.bits]) << _MANTISSA[low_bits.bits]).reinterpret()


def _split_exp(x: Value) -> tuple[Value, Value, Value]:
    """Write ``exp(x)`` as ``2**k * (1 + rest)``, and return k, its low bits, and rest."""
    k, low_bits = _round(x, 1 / math.log(2))
    high, low = _LN2[x.bits]
    r = multiply_add(k, -low, multiply_add(k, -high, x))
    series = [1 / math.factorial(n) for n in range(2, 8 if x.bits == 32 else 14)]
    return k, low_bits, multiply_add(r * r, _polynomial(r, series), r)


def exp(x: Value) -> Value:
    limit = 110 if x.bits == 32 else 760
    k, low_bits, rest = _split_exp(at_least(at_most(x, limit), -limit))
    # Scaling in two halves overflows and underflows where the true result does.
    _, half = _round(k, 0.5)
    return (rest + 1) * _power_of_two(half) * _power_of_two(low_bits - half)


def log(x: Value) -> Value:
    mantissa, bias = _MANTISSA[x.bits], _BIAS[x.bits]
    subnormal = x < 2.0 ** (1 - bias)
    bits = where(subnormal, x * 2.0**mantissa, x).reinterpret()
    # x = 2**k * (1 + f), with 1 + f between 1/√2 and √2.
    exponent = (bits + int((2 - math.sqrt(2)) * 2**mantissa)) >> mantissa
    f = (bits - ((exponent - bias) << mantissa)).reinterpret() - 1
    k = (exponent | ((bias + mantissa) << mantissa)).reinterpret() - (2.0**mantissa + bias)
    k = where(subnormal, k - mantissa, k)
    # log(1 + f) = 2 atanh(s), and 2s = f - s f.
    s = f / (f + 2)
    series = [2 / n for n in range(3, 11 if x.bits == 32 else 23, 2)]
    fraction = multiply_add(s, multiply_add(s * s, _polynomial(s * s, series), -f), f)
    high, low = _LN2[x.bits]
    result = multiply_add(k, high, multiply_add(k, low, fraction))
    result = where(x < math.inf, result, x)
    return where(x < 0, math.nan, where(x == 0, -math.inf, result))


def log1p(x: Value) -> Value:
    """For x of at least zero. The second term restores what ``1 + x`` rounds away."""
    rounded = x + 1
    return log(rounded) + (x - (rounded - 1)) / rounded


def power(x: Value, exponent: Value) -> Value:
    """A negative x has a power only where the exponent is whole."""
    size = exp(log(abs(x)) * exponent)
    whole, even = (_round(exponent, factor)[0] == exponent * factor for factor in (1, 0.5))
    signed = where(x < 0, where(whole, where(even, size, -size), math.nan), size)
    return where(exponent == 0, 1, signed)


def exp_of_negative(x: Value) -> Value:
    """For x of at most zero. It is quicker than ``exp``, and may give zero for a subnormal result."""
    if is_wide_single(x):  # the product's rounding costs no more than that of x itself
        exponent, series = (
            x * (1 / math.log(2)),
            [Fraction(math.log(2) ** n / math.factorial(n)) for n in range(11)],
        )
        return scaled(_horner(past_floor(exponent), _economised(series, Fraction(1), 7)), exponent)
    _, low_bits, rest = _split_exp(at_least(x, -_BIAS[x.bits] * math.log(2)))
    scale = _power_of_two(low_bits)
    return multiply_add(scale, rest, scale)


def log1p_of_fraction(x: Value) -> Value:
    """For x from zero to one, where the series of 2 atanh(x / (2 + x)) needs no range reduction."""
    s = x / (x + 2)
    series = [Fraction(2, n) for n in range(1, 17 if x.bits == 32 else 37, 2)]
    return s * _polynomial(s * s, _economised(series, Fraction(1, 9), 5 if x.bits == 32 else 11))


def _tanh_by_table(x: Value) -> Value:
    """tanh by the addition formula, from a table at multiples of 1/2. It needs half the multiplications."""
    index = (size_at_most(x, 15) + 2.0**22).reinterpret()  # the sum's last place is a half
    nearest, rest = copysign(lookup([math.tanh(n / 2) for n in range(32)], index), x), past_nearest_half(x)
    divisor = _horner(rest * rest, _X_OVER_TANH)
    return multiply_add(nearest, divisor, rest) / multiply_add(nearest, rest, divisor)


def tanh_limit(x: Value) -> float:
    """Past this size, tanh is 1 or -1."""
    return _TANH_LIMIT if x.bits == 32 else 20


def tanh_in_range(x: Value) -> Value:
    """For x up to ``tanh_limit`` in size."""
    if x.bits == 64:
        _, low_bits, rest = _split_exp(abs(x) * 2)
        scale = _power_of_two(low_bits)
        expm1 = multiply_add(scale, rest, scale - 1)
        return copysign(expm1 / (expm1 + 2), x)
    # Multipliers are the bottleneck, so numerator and denominator share q, and × 16 is an exponent add.
    s = x * x
    p, q = (multiply_add(s + linear, s, constant) for constant, linear in (_TANH_P, _TANH_Q))
    factor = ((s + _TANH_A).reinterpret() + (4 << _MANTISSA[32])).reinterpret()
    return x * (_TANH_C + multiply_add(factor, q, _TANH_B) / multiply_add(p, q, _TANH_D))


def tanh(x: Value) -> Value:
    if is_wide_single(x):
        return _tanh_by_table(x)
    return tanh_in_range(at_least(at_most(x, tanh_limit(x)), -tanh_limit(x)))


def sigmoid(x: Value) -> Value:
    return 1 / (1 + exp(-x))


@functools.cache
def _normal_tail(bits: int) -> list[float]:
    """``Φ(-a)·exp(a²/2)`` as a polynomial in ``1 / (1 + a/4) - 5/8``, up to where Φ(-a) rounds away."""

    def scaled_tail(centred: float) -> float:
        a = 4 / (centred + 5 / 8) - 4
        return math.erfc(a / math.sqrt(2)) / 2 * math.exp(a * a / 2)

    degree, reach = (7, 6) if bits == 32 else (17, 9)
    fit = Chebyshev.interpolate(np.vectorize(scaled_tail), degree, [1 / (1 + reach / 4) - 5 / 8, 3 / 8])
    return [float(term.real) for term in fit.convert(kind=Polynomial).coef]


def gelu_and_slope(x: Value) -> tuple[Value, Value]:
    """``x·Φ(x)`` and its derivative, which share their exponential."""
    bell = exp_of_negative(x * x * -0.5)
    tail = bell * _polynomial(4 / (abs(x) + 4) - 5 / 8, _normal_tail(x.bits))
    cdf = where(x > 0, 1 - tail, tail)
    return x * cdf, multiply_add(x * math.tau**-0.5, bell, cdf)


def gelu(x: Value) -> Value:
    return gelu_and_slope(x)[0]


def _sine_series(skipped: int, terms: int) -> list[float]:
    """The tail of the series in r² of the sine (after 1 term) or the cosine (after 2), for |r| up to π/4."""
    tail = [Fraction((-1) ** n, math.factorial(2 * n + 2 - skipped)) for n in range(skipped, skipped + 12)]
    return _economised(tail, Fraction(0.65), terms)


def _sine(x: Value, quarter_turns: int) -> Value:
    """sin(x + quarter_turns·π/2), computed in float64; NaN past the limit."""
    r = x.to(F64)
    inside = abs(r) <= TRIGONOMETRIC_LIMIT
    k, low_bits = _round(r, 2 / math.pi)
    for part in _HALF_PI:
        r = exact_multiply_add(k, -part, r)
    s, terms = r * r, 4 if x.bits == 32 else 6
    odd, even = _polynomial(s, _sine_series(1, terms)), _polynomial(s, [1, -0.5, *_sine_series(2, terms)])
    quadrant = low_bits + quarter_turns
    result = where((quadrant & 1) == 0, multiply_add(r * s, odd, r), even)
    result = (result.reinterpret() ^ ((quadrant & 2) << 62)).reinterpret()
    return where(inside, result, math.nan).to(x.element)


def sin(x: Value) -> Value:
    return _sine(x, 0)


def cos(x: Value) -> Value:
    return _sine(x, 1)
