"""The order of the rows in each epoch."""

from fastgd._core.records import SHUFFLE_LEAST_BITS, SHUFFLE_ROUNDS, Array, random_bits
from fastgd.kernels import _jit
from fastgd.kernels._simd import (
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

_ABREAST = 4  # vectors in flight, since each round waits for the last; they divide the least range
_SIGN = -(2**31)


@routine()
def permute(order: Pointer, seed: Value, epoch: Value) -> None:
    """The body of ``shuffle``. Unlike swapping, scrambling runs on vectors and writes in sequence."""
    rows, lanes, bits = order.size, VECTOR_BYTES // 4, Variable(SHUFFLE_LEAST_BITS)
    for _ in repeat(lambda: bits.value.like(1) << bits.value < rows):
        bits.value += 1
    mask, half = ((bits.value.like(1) << bits.value) - 1).to(I32), (bits.value >> 1).to(I32)
    keys = [random_bits(seed, epoch, number) for number in range(SHUFFLE_ROUNDS)]
    scrambled, first, kept = stack_array(_ABREAST * lanes), Variable(0), Variable(0)

    def keep_by_vector(xs: list[Value]) -> None:
        for x in xs:
            packed, count = compress(x, (x ^ _SIGN) < (rows.to(I32) ^ _SIGN))  # as unsigned numbers
            (order + kept.value).store(packed.to(I64) & (2**32 - 1), first_lanes(count, lanes))
            kept.value += count

    def keep(number: Value) -> None:
        """Always written, and overwritten next unless it is a row: a branch would be unpredictable."""
        order[kept.value] = number
        kept.value += (number < rows).to(I64)

    def keep_one_by_one(xs: list[Value]) -> None:
        for n, x in enumerate(xs):
            (scrambled + n * lanes).store(x.to(I64) & (2**32 - 1))
        far_from_end = kept.value + _ABREAST * lanes <= rows
        with when(far_from_end):
            for i in range(_ABREAST * lanes):
                keep(scrambled[i])
        with when(~far_from_end):
            for offset in loop(_ABREAST * lanes):
                with when(kept.value < rows):
                    keep(scrambled[offset])

    for _ in repeat(lambda: kept.value < rows):
        xs = [lane_numbers(lanes) + (first.value + n * lanes).to(I32) for n in range(_ABREAST)]
        for key in keys:
            xs = [(x * (key | 1).to(I32) + (key >> 32).to(I32)) & mask for x in xs]
            xs = [x ^ (x >> half) for x in xs]
        (keep_by_vector if VECTOR_BYTES == 64 else keep_one_by_one)(xs)
        first.value += _ABREAST * lanes


@_jit.kernel
def shuffle(order: Array, seed: int, epoch: int) -> None:
    """Fill ``order`` with the permutation that this seed gives this epoch."""
    permute(order, seed, epoch)
