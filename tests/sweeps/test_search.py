"""The search, on planted losses."""

import numpy as np
import pytest

import fastgd
from fastgd.sweeps.search import Search


def tuned(loss_of, seed):
    """The rate that it chooses, and the runs that it took. Seeds from 3 on are those of the last check."""
    tuner = Search.of(None, None, 48, "").tuner(fastgd.SGD(1), None, 4, np.random.default_rng(seed))
    losses, runs = None, 0
    try:
        while True:
            losses = np.array([loss_of(setting.lr, number) for setting, number in tuner.send(losses)])
            runs += len(losses)
    except StopIteration as end:
        return end.value.ranking[0].lr, runs


@pytest.mark.parametrize("failure", [np.inf, 1e6])
@pytest.mark.parametrize("seed", range(5))
def test_a_rate_that_only_the_tuning_seeds_survive_gives_way_to_a_lower_one(seed, failure):
    def loss_of(lr, number):
        return 1 / lr if lr < (0.3 if number == 4 else 1) else failure

    lr, runs = tuned(loss_of, seed)
    assert 0.1 < lr < 0.3
    assert 56 < runs <= 72


@pytest.mark.parametrize("seed", range(5))
def test_a_choice_that_holds_takes_no_more_runs(seed):
    lr, runs = tuned(lambda lr, _: np.log(lr / 0.02) ** 2, seed)
    assert lr == pytest.approx(0.02, rel=0.1)
    assert runs <= 56
