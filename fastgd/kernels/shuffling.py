"""The order of the rows in each epoch."""

from typing import Any

from fastgd._core.records import SHUFFLE_LEAST_BITS, SHUFFLE_ROUNDS, Array, random_bits
from fastgd.kernels import _jit
from fastgd.kernels._simd import (
    I16,
    I32,
    I64,
    VECTOR_BYTES,
    Pointer,
    Value,
    Variable,
    compress,
    first_lanes,
    lane_numbers,
    loop,
    repeat,
    routine,
    stack_array,
    when,
)

_AT_ONCE = 1 << SHUFFLE_LEAST_BITS
_ABREAST = 8  # independent vectors, which hide the latency of each round
_SIGN = -(2**31)


def _scramble(numbers: Pointer, first: Value, bits: Value, keys: Pointer, element: Any) -> None:
    """Fill ``numbers`` with the scrambled values of ``first``, ``first + 1``, ..., in this integer type."""
    lanes = VECTOR_BYTES * 8 // element.width
    mask, half = (each.to(element).spread(lanes) for each in ((bits.like(1) << bits) - 1, bits >> 1))
    for start in loop(_AT_ONCE, _ABREAST * lanes):
        offsets = [start + n * lanes for n in range(_ABREAST)]
        xs = [Variable(lane_numbers(lanes).to(element) + (first + offset).to(element)) for offset in offsets]
        for number in loop(SHUFFLE_ROUNDS):
            factor, term = (key.to(element).spread(lanes) for key in (keys[number] | 1, keys[number] >> 32))
            for x in xs:
                mixed = (x.value * factor + term) & mask
                x.value = mixed ^ (mixed >> half)
        for offset, x in zip(offsets, xs, strict=True):
            (numbers + offset).store(x.value.to(I32) & (2**element.width - 1))


@routine()
def permute(order: Pointer, seed: Value, epoch: Value) -> None:
    """The body of ``shuffle``. Unlike Fisher–Yates, it vectorises and writes sequentially."""
    rows, lanes, bits = order.size, VECTOR_BYTES // 4, Variable(SHUFFLE_LEAST_BITS)
    for _ in repeat(lambda: bits.value.like(1) << bits.value < rows):
        bits.value += 1
    keys = stack_array(SHUFFLE_ROUNDS)
    for number in loop(SHUFFLE_ROUNDS):
        keys[number] = random_bits(seed, epoch, number)
    numbers, first, kept = stack_array(_AT_ONCE, I32), Variable(0), Variable(0)

    def keep(position: Value) -> None:
        """Store the number, but advance only if it is a valid row. A branch would be unpredictable."""
        order[kept.value] = number = numbers[position].to(I64) & (2**32 - 1)
        kept.value += (number < rows).to(I64)

    for _ in repeat(lambda: kept.value < rows):
        for element, suits in ((I16, bits.value <= 16), (I32, bits.value > 16)):
            with when(suits):
                _scramble(numbers, first.value, bits.value, keys, element)
        for start in loop(_AT_ONCE, lanes):
            if VECTOR_BYTES == 64:
                x = (numbers + start).load()
                packed, count = compress(x, (x ^ _SIGN) < (rows.to(I32) ^ _SIGN))  # as unsigned numbers
                (order + kept.value).store(packed.to(I64) & (2**32 - 1), first_lanes(count, lanes))
                kept.value += count
                continue
            far_from_end = kept.value + lanes <= rows
            with when(far_from_end):
                for i in range(lanes):
                    keep(start + i)
            with when(~far_from_end):
                for lane in loop(lanes):
                    with when(kept.value < rows):
                        keep(start + lane)
        first.value += _AT_ONCE


@_jit.kernel
def shuffle(order: Array, seed: int, epoch: int) -> None:
    """Fill ``order`` with the permutation that this seed gives this epoch."""
    permute(order, seed, epoch)
