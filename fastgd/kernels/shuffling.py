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
    lane_numbers,
    loop,
    repeat,
    routine,
    stack_array,
    when,
)

_STRETCH = 1 << SHUFFLE_LEAST_BITS  # numbers scrambled at a time
_ABREAST = 4  # vectors in flight, since each round waits for the last
_GROUP = 16


@routine()
def permute(order: Pointer, seed: Value, epoch: Value) -> None:
    """The body of ``shuffle``. Unlike swapping, scrambling runs on vectors and writes in sequence."""
    rows, lanes, bits = order.size, VECTOR_BYTES // 4, Variable(SHUFFLE_LEAST_BITS)
    for _ in repeat(lambda: bits.value.like(1) << bits.value < rows):
        bits.value += 1
    mask, half = ((bits.value.like(1) << bits.value) - 1).to(I32), (bits.value >> 1).to(I32)
    keys = [random_bits(seed, epoch, number) for number in range(SHUFFLE_ROUNDS)]
    scrambled, first, kept = stack_array(_STRETCH), Variable(0), Variable(0)

    def keep(number: Value) -> None:
        """Always written, and overwritten next unless it is a row: a branch would be unpredictable."""
        order[kept.value] = number
        kept.value += (number < rows).to(I64)

    for _ in repeat(lambda: kept.value < rows):
        for i in loop(_STRETCH, _ABREAST * lanes):
            xs = [lane_numbers(lanes) + (first.value + i + n * lanes).to(I32) for n in range(_ABREAST)]
            for key in keys:
                xs = [(x * (key | 1).to(I32) + (key >> 32).to(I32)) & mask for x in xs]
                xs = [x ^ (x >> half) for x in xs]
            for n, x in enumerate(xs):
                (scrambled + i + n * lanes).store(x.to(I64) & (2**32 - 1))
        for i in loop(_STRETCH, _GROUP):
            roomy = kept.value + _GROUP <= rows
            with when(roomy):
                for j in range(_GROUP):
                    keep(scrambled[i + j])
            with when(~roomy):
                for offset in loop(_GROUP):
                    with when(kept.value < rows):
                        keep(scrambled[i + offset])
        first.value += _STRETCH


@_jit.kernel
def shuffle(order: Array, seed: int, epoch: int) -> None:
    """Fill ``order`` with the permutation that this seed gives this epoch."""
    permute(order, seed, epoch)
