"""A generated language. Its tokens follow Zipf's law, and each depends on the two before it."""

import functools
from typing import NamedTuple

import numpy as np

from fastgd._core.records import Array

VOCABULARY = 128
_FEATURES, _SEED = 12, 2**40
_ROUNDS = 40  # of fitting the tokens' frequencies


class Law(NamedTuple):
    following: Array  # [a, b, c] is the probability of c after a and b
    pairs: Array  # [a, b] is the share of that pair in a long text


@functools.cache
def law() -> Law:
    """Each token has random features. The last token's, the one before's and their products give the logits
    of the next. A bias is then fitted, so that the token of rank k has a share in proportion to 1/k."""
    last, before, following = np.random.default_rng(_SEED).standard_normal((3, VOCABULARY, _FEATURES))
    features = last + (before[:, None] + last * before[:, None, ::-1]) / 2**0.5
    affinity = np.exp(features / np.sqrt(np.arange(1, _FEATURES + 1)) @ following.T)
    zipf = 1 / np.arange(1, VOCABULARY + 1)
    zipf /= zipf.sum()
    bias, pairs = np.ones(VOCABULARY), np.outer(zipf, zipf)
    for _ in range(_ROUNDS):
        pairs = np.einsum("ab,abc->bc", pairs / (affinity @ bias), affinity) * bias
        bias *= np.sqrt(zipf / pairs.sum(axis=0))
    return Law(affinity * bias / (affinity @ bias)[..., None], pairs)


@functools.cache
def _thresholds() -> Array:
    """Each pair's cumulative probabilities plus its number, so that one search serves all the pairs."""
    cumulative = law().following.reshape(-1, VOCABULARY).cumsum(axis=1)
    return (cumulative / cumulative[:, -1:] + np.arange(len(cumulative))[:, None]).ravel()


def sequences(count: int, length: int, rng: np.random.Generator) -> Array:
    """Independent stretches of text, one in each row."""
    pair, tokens = (
        rng.choice(VOCABULARY**2, count, p=law().pairs.ravel()),
        np.empty((count, length), np.int16),
    )
    for position in range(length):
        tokens[:, position] = _thresholds().searchsorted(pair + rng.random(count), "right") % VOCABULARY
        pair = pair % VOCABULARY * VOCABULARY + tokens[:, position]
    return tokens
