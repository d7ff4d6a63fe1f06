"""The order of the rows in each epoch."""

import numpy as np

from fastgd.records import SHUFFLE_KEY, SHUFFLE_WARM_UP, Array


def shuffle(order: Array, seed: int, epoch: int) -> None:
    """Fill ``order`` with the permutation that this seed gives this epoch."""
    bits = np.random.SFC64(0)
    words = np.array([seed, epoch, SHUFFLE_KEY, 1], np.uint64)
    bits.state = {"bit_generator": "SFC64", "state": {"state": words}, "has_uint32": 0, "uinteger": 0}
    bits.random_raw(SHUFFLE_WARM_UP)
    order[:] = np.arange(len(order))
    np.random.RandomState(bits).shuffle(order)  # unlike Generator, its stream is frozen
