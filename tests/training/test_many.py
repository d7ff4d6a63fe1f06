"""Many runs at once, in the vector lanes or one after another."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import blobs, both_precisions
from numpy.testing import assert_allclose, assert_equal

from fastgd import SGD, SOAP, Adam, CosineDecay, Linear, Muon, Network
from fastgd.optimizers import OPTIMIZERS
from fastgd.training import many
from fastgd.training.run import run
from fastgd.training.trainer import Trainer

CHECKS = np.array([1, 2, 7, 12])


def trainer_for(dtype=np.float64, model=Network((7, 5))):  # noqa: B008
    return Trainer.of(model, *blobs(dtype=dtype), batch_size=16, validation=blobs(30, dtype, seed=1))


def run_many(trainer, runs, checks=CHECKS):
    return many.run_many([many.Run(trainer, *each) for each in runs], 12, checks)


def assert_like_single_runs(trainer, runs, tolerance):
    for (optimizer, seed), ending in zip(runs, run_many(trainer, runs), strict=True):
        alone = run(trainer, optimizer, 12, seed, checks=CHECKS)
        assert (ending.status, ending.steps) == (alone.status, 12)
        assert_allclose(ending.params, alone.params, atol=tolerance)
        assert_allclose(ending.curve.T, list(alone.history.values()), atol=tolerance)
        assert_allclose(
            [ending.loss, ending.val_loss], [alone.loss, alone.history["val_loss"][-1]], atol=tolerance
        )


@both_precisions
def test_lanes_differ_in_seed_rate_schedule_and_settings(dtype):
    optimizers = [
        Adam(0.01), Adam(CosineDecay(0.03, 12)), Adam(0.02, beta1=0.5), Adam(0.01, clip_norm=0.1),
        Adam(0.03, average=0.8), Adam(np.linspace(0, 0.02, 67)),
    ]  # fmt: skip
    runs = [(optimizer, seed) for seed in (3, 0, 8) for optimizer in optimizers] + [(SGD(0.1), 5)] * 17
    assert many.suits_lanes(trainer_for(dtype), optimizers[0])
    assert_like_single_runs(trainer_for(dtype), runs, 100 * np.finfo(dtype).eps)


# The layouts sum a gradient in another order. In a null space, SOAP's basis turns by that rounding error over
# its shift of 1e-10. Given equal gradients, its steps are the same bit for bit: see optimizers/test_lanes.py.
SOAP_TOLERANCE = np.finfo(float).eps / 1e-10


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_optimizer(name):
    runs = [(OPTIMIZERS[name](rate), 0) for rate in (0.003, 0.01)]
    assert_like_single_runs(trainer_for(), runs, SOAP_TOLERANCE if name == "soap" else 1e-9)


def test_matrix_rules_take_the_lanes_only_on_narrow_layers():
    narrow, wide = (trainer_for(model=Network((width,))) for width in (32, 33))
    assert many.suits_lanes(narrow, Muon(0.1)) and many.suits_lanes(wide, Adam(0.1))
    assert not many.suits_lanes(wide, Muon(0.1))


@pytest.mark.parametrize("side", [7, 99])
def test_a_users_matrix_rule_takes_the_lanes_if_it_compiles_for_these_layers(side):
    class Own(SGD):
        @staticmethod
        def matrix_rule(W, G, lr, state, constants):
            return W - lr * G / (np.linalg.svd(G)[1][0] if side in G.shape else np.linalg.norm(G)), state

    assert many.suits_lanes(trainer_for(), Own(0.1)) == (side == 99)
    assert_like_single_runs(trainer_for(), [(Own(rate), 0) for rate in (0.01, 0.1)], 1e-9)


def test_lanes_may_take_different_ways_through_a_matrix_rule():
    runs = [(SOAP(0.01, precondition_frequency=every), 0) for every in (1, 3, 4, 100)]
    assert_like_single_runs(trainer_for(), runs, SOAP_TOLERANCE)


@pytest.mark.parametrize("kind", [Muon, SOAP])
def test_a_matrix_rule_is_not_affected_by_a_neighbour_that_diverges(kind, capfd):
    trainer, wanted = trainer_for(np.float32, Network((7, 5), "relu", "mse")), (kind(0.01), 4)
    (alone,) = run_many(trainer, [wanted])
    lost, found = run_many(trainer, [(kind(1e30), 4), wanted])
    assert_equal(tuple(found), tuple(alone))
    assert (alone.status, lost.status, capfd.readouterr()) == ("completed", "diverged", ("", ""))


def test_a_run_does_not_depend_on_its_neighbours():
    trainer, wanted = trainer_for(np.float32, Network((7, 5), "relu", "mse")), (Adam(0.01), 4)
    unstable = [(Adam(1e30), 4), (Adam(0.1, average=0.5, clip_value=0.01), 1), (Adam(np.ones(67)), 2)]
    (alone,) = run_many(trainer, [wanted])
    crowd = run_many(trainer, [*unstable, wanted, *unstable * 5])
    assert_equal(tuple(crowd[3]), tuple(alone))
    assert (alone.status, crowd[0].status) == ("completed", "diverged")


@pytest.mark.parametrize("batch_size", [16, None])
def test_seeds_with_rows_of_their_own_train_as_they_would_alone(batch_size):
    splits = {
        seed: Trainer.of(
            Network((7, 5)), *blobs(seed=seed), batch_size=batch_size, validation=blobs(rows, seed=9 + seed)
        )
        for seed, rows in enumerate([30, 30, 21, 30])
    }
    splits[4] = Trainer.of(Network((7, 5)), *blobs(40), batch_size=batch_size, validation=blobs(30))
    runs = [many.Run(splits[seed], Adam(rate), seed) for seed in splits for rate in (0.01, 0.03, 0.1)]
    together = many.run_many(runs, 11, [1, 3])
    apart = [many.run_many([each], 11, [1, 3])[0] for each in runs]
    assert_equal(list(map(tuple, together)), list(map(tuple, apart)))


@pytest.mark.parametrize("in_lanes", [True, False])
def test_a_lost_run_ends_as_it_would_alone(in_lanes, monkeypatch):
    monkeypatch.setattr(many, "suits_lanes", lambda *_: in_lanes)
    trainer, runs = trainer_for(model=Linear()), [(SGD(rate), 0) for rate in (0.1, 3, 1e40)]
    endings = run_many(trainer, runs)
    assert [ending.status for ending in endings] == ["completed", "diverged", "diverged"]
    assert [ending.steps for ending in endings] == [
        run(trainer, sgd, 12, 0).checkpoint.steps for sgd, _ in runs
    ]
    assert np.isfinite(endings[2].curve[:, 2]).tolist() == [True, True, False, False]


@pytest.mark.parametrize("shuffle", [True, False])
def test_returning_to_python_changes_nothing(monkeypatch, shuffle):
    trainer, runs = replace(trainer_for(), shuffle=shuffle), [(Adam(0.01), seed) for seed in range(20)]
    expected = run_many(trainer, runs, CHECKS[:3])
    monkeypatch.setattr(many, "MOST_STEPS_AT_ONCE", 5)
    assert_equal(list(map(tuple, run_many(trainer, runs, CHECKS[:3]))), list(map(tuple, expected)))
    assert expected[0].curve.shape == (3, 4)
