"""A generated language. Its tokens follow Zipf's law, and each depends on the two before it."""

import functools
from typing import NamedTuple

import numpy as np

from fastgd._core.records import Array

VOCABULARY = 128
_FEATURES, _SEED = 12, 2**40
_ROUNDS = 40  # of fitting the tokens' frequencies


class Distribution(NamedTuple):
    following: Array  # [a, b, c] is the probability of c after a and b
    pairs: Array  # [a, b] is the share of that pair in a long text


@functools.cache
def distribution() -> Distribution:
    """The language's distribution, a second-order Markov chain.

    Each token has random features. The features of the last two tokens, and their products, give the logits
    of the next. A bias is then fitted so that the token of rank k has a frequency proportional to 1/k.
    """
    last, before, following = np.random.default_rng(_SEED).standard_normal((3, VOCABULARY, _FEATURES))
    features = last + (before[:, None] + last * before[:, None, ::-1]) / 2**0.5
    affinity = np.exp(features / np.sqrt(np.arange(1, _FEATURES + 1)) @ following.T)
    zipf = 1 / np.arange(1, VOCABULARY + 1)
    zipf /= zipf.sum()
    bias, pairs = np.ones(VOCABULARY), np.outer(zipf, zipf)
    for _ in range(_ROUNDS):
        pairs = np.einsum("ab,abc->bc", pairs / (affinity @ bias), affinity) * bias
        bias *= np.sqrt(zipf / pairs.sum(axis=0))
    return Distribution(affinity * bias / (affinity @ bias)[..., None], pairs)


@functools.cache
def _thresholds() -> Array:
    """Each pair's cumulative probabilities plus the pair's index, so that one search samples all pairs."""
    cumulative = distribution().following.reshape(-1, VOCABULARY).cumsum(axis=1)
    return (cumulative / cumulative[:, -1:] + np.arange(len(cumulative))[:, None]).ravel()


def sequences(count: int, length: int, rng: np.random.Generator) -> Array:
    """Independent stretches of text, one in each row."""
    pair = rng.choice(VOCABULARY**2, count, p=distribution().pairs.ravel())
    tokens = np.empty((count, length), np.int16)
    for position in range(length):
        tokens[:, position] = _thresholds().searchsorted(pair + rng.random(count), "right") % VOCABULARY
        pair = pair % VOCABULARY * VOCABULARY + tokens[:, position]
    return tokens
