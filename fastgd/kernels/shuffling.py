"""The order of the rows in each epoch."""

from fastgd.kernels import _jit
from fastgd.kernels._simd import (
    I64,
    Pointer,
    Value,
    Variable,
    constant,
    loop,
    repeat,
    routine,
    stack_array,
    when,
)
from fastgd.records import SHUFFLE_KEY, SHUFFLE_WARM_UP, Array

_DRAWS = 256


def _next_word(a: Variable, b: Variable, c: Variable, counter: Variable) -> Value:
    """One step of the SFC64 generator."""
    word = a.value + b.value + counter.value
    counter.value += 1
    a.value = b.value ^ (b.value >> 11)
    b.value = c.value + (c.value << 3)
    c.value = ((c.value << 24) | (c.value >> 40)) + word
    return word


@routine()
def permute(order: Pointer, seed: Value, epoch: Value) -> None:
    """NumPy's shuffle, draw for draw. Rejected draws cost no branch here, so it is several times faster."""
    state = [Variable(word) for word in (seed, epoch, SHUFFLE_KEY, 1)]
    for _ in loop(SHUFFLE_WARM_UP):
        _next_word(*state)
    for position in loop(order.size):
        order[position] = position
    draws, used = stack_array(_DRAWS), Variable(0)
    last, mask = Variable(order.size - 1), Variable(2**32 - 1)
    for _ in repeat(lambda: last.value > 0):
        for pair in loop(_DRAWS, 2):
            word = _next_word(*state)
            draws[pair], draws[pair + 1] = word, word >> 32
        top, used.value = last.value, constant(0)
        for _ in repeat(lambda: (used.value < _DRAWS) & (last.value > 0)):
            for _ in repeat(lambda: (used.value < _DRAWS) & (last.value > mask.value >> 1)):
                partner = draws[used.value] & mask.value
                draws[top - last.value] = partner  # overwritten next, if it is rejected
                last.value -= (partner <= last.value).to(I64)
                used.value += 1
            with when(last.value <= mask.value >> 1):
                mask.value >>= 1
        for i in loop(top - last.value):
            partner = draws[i]
            order[top - i], order[partner] = order[partner], order[top - i]


@_jit.kernel
def shuffle(order: Array, seed: int, epoch: int) -> None:
    """Fill ``order`` with the permutation that this seed gives this epoch."""
    permute(order, seed, epoch)
