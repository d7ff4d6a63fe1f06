"""The order of the rows in each epoch."""

import numpy as np

from fastgd._core.records import SHUFFLE_LEAST_BITS, SHUFFLE_ROUNDS, Array, random_bits


def shuffle(order: Array, seed: int, epoch: int) -> None:
    """Fill ``order`` with the permutation that this seed gives this epoch.

    Each round is a bijection of the numbers below a power of two. Numbers that end up too large to be row
    indices are dropped.
    """
    bits = max(SHUFFLE_LEAST_BITS, (len(order) - 1).bit_length())
    x = np.arange(1 << bits, dtype=np.uint32)
    keys = random_bits(np.full(1, seed, np.uint64), epoch, np.arange(SHUFFLE_ROUNDS, dtype=np.uint64))
    for factor, offset in zip((keys | 1).astype(np.uint32), (keys >> 32).astype(np.uint32), strict=True):
        x *= factor
        x += offset
        x &= (1 << bits) - 1
        x ^= x >> bits // 2
    order[:] = x[x < len(order)]
