"""Simulated studies, in which the loss is a power of the steps, so that the truth is known."""

import math

import numpy as np
import pytest
from scipy import stats

from fastgd.stats.comparison import compare
from fastgd.stats.frontier import Frontier, LogScale, run_lengths

LENGTHS = run_lengths(640)


def study(speedups, rng, noise=0.08, repeats=8):
    """Each repeat's split is harder or easier for all."""
    hardness = rng.normal(0, 0.3, (repeats, 1))
    return {
        name: Frontier(
            LENGTHS, hardness - 0.7 * np.log(speedup * np.array(LENGTHS)) + rng.normal(0, noise, (repeats, 6))
        )
        for name, speedup in speedups.items()
    }


def log_steps(frontiers):
    target = frontiers["base"].target().levels
    return {name: each.crossing(target).log_steps for name, each in frontiers.items()}


@pytest.mark.parametrize(
    ("longest", "lengths"), [(1, [1]), (2, [1, 2]), (7, [2, 4, 7]), (100, [13, 25, 50, 100])]
)
def test_the_run_lengths(longest, lengths):
    assert run_lengths(longest) == lengths


def test_without_noise_the_speedup_is_exact():
    found = log_steps(study({"base": 1, "quick": 2.7, "slow": 0.6}, np.random.default_rng(0), noise=0))
    assert [math.exp(each.mean()) for each in found.values()] == pytest.approx([320, 320 / 2.7, 320 / 0.6])


def test_intervals_cover_calls_are_right_and_twins_are_not_told_apart():
    rng, speedups = np.random.default_rng(0), {"base": 1, "twin": 1, "near": 1.15, "quick": 2.7, "slow": 0.7}
    covered, wrong, twins = [], [], []
    for _ in range(400):
        samples = log_steps(study(speedups, rng))
        for name in list(speedups)[1:]:
            (found,) = compare({name: samples[name], "base": samples["base"]})
            covered.append(found.low <= math.log(speedups[name]) <= found.high)
        calls = compare(samples, math.log(1.05))
        twins.append(bool(calls[0].better))
        wrong += [
            speedups[each.better] <= min(speedups[each.a], speedups[each.b]) for each in calls if each.better
        ]
    assert 0.92 <= np.mean(covered) < 0.98
    assert np.mean(wrong) < 0.05 and len(wrong) > 400 * 7
    assert stats.binomtest(sum(twins), len(twins), 0.05, "greater").pvalue > 0.05


@pytest.mark.parametrize(("speedup", "needs_shorter"), [(1, False), (8, True)])
def test_an_interval_does_not_end_at_the_shortest_length_for_want_of_shorter_runs(speedup, needs_shorter):
    levels = np.tile(-0.7 * np.log(speedup * np.array(LENGTHS)), (3, 1))
    noisy_target = -0.7 * math.log(320) + np.array([-1, 0, 1])
    found = Frontier(LENGTHS, levels).crossing(noisy_target)
    assert found.steps == pytest.approx(320 / speedup) and found.needs_shorter == needs_shorter
    assert stats.ttest_1samp(found.log_steps, 0).confidence_interval().low < 1e-9


def test_nothing_is_extrapolated():
    frontiers = study({"base": 1, "slow": 0.1, "quick": 100}, np.random.default_rng(0))
    target = frontiers["base"].target().levels
    slow, quick = (frontiers[name].crossing(target) for name in ("slow", "quick"))
    assert slow.missed and slow.censored and slow.steps == pytest.approx(640)
    assert quick.needs_shorter and quick.steps == pytest.approx(20)
    assert (
        frontiers["slow"].shortest_reaching(target) is None and frontiers["slow"].share_reaching(target) == 0
    )
    assert (
        frontiers["base"].shortest_reaching(target) == 320 and frontiers["base"].share_reaching(target) == 1
    )


def test_a_miss_within_noise_is_not_called_slower():
    base = np.tile([1.0, 0.5, 0, -0.5, -1, -1.5], (8, 1))
    level = np.tile([1.0, 0.5, 0.05, 0.05, 0.05, 0.05], (8, 1))

    def outcome(noise):
        rival = Frontier(LENGTHS, level + noise * np.resize([1, -1], (8, 1))).crossing(base[:, 2])
        assert rival.missed and rival.steps == pytest.approx(640)
        samples = {"base": Frontier(LENGTHS, base).crossing(base[:, 2]).log_steps, "rival": rival.log_steps}
        return compare(samples, censored=["rival"])[0].outcome

    assert (outcome(0.01), outcome(0.2)) == ("a", "unresolved")


@pytest.mark.parametrize(
    ("losses", "target", "flat"),
    [
        ([1, 0.5, 0.3, 0.2, 0.19, 0.19], 0.3, False),
        ([1, 0.99, 0.98, 0.5, 0.2, 0.1], 0.2, False),
        ([0.5, 0.48, 0.6, 0.48, 0.47, 0.55], 0.47 / 0.9, True),  # a return from a bad length is no gain
    ],
)
def test_the_target_is_the_hardest_from_which_a_doubling_still_gains(losses, target, flat):
    found = Frontier(LENGTHS, np.log([losses])).target()
    assert (math.exp(found.levels[0]), found.flat) == (pytest.approx(target), flat)


def test_levels_are_logarithms_that_may_pass_the_floor():
    scale, losses = LogScale(floor=-1, unit=1e-6), np.array([-5, -1, 0, 1, 1e100])
    assert scale.level(1) - scale.level(0) == pytest.approx(math.log(2))
    assert scale.loss(scale.level(losses)) == pytest.approx(losses, rel=1e-12, abs=1e-9)


def test_a_gain_that_is_mostly_noise_sets_no_target():
    levels = np.zeros((4, 6))
    levels[:, 3:] = [[-0.6], [0.3], [-0.5], [0.1]]
    assert Frontier(LENGTHS, levels).target().flat and not Frontier(LENGTHS, levels[[0, 2]]).target().flat
