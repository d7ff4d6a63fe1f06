"""Optimizers that take their own gradients, and the budgets that count them."""

from dataclasses import dataclass

import numpy as np
import pytest
from helpers import assert_close, blobs, both_precisions
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import fastgd
from fastgd import LBFGS, SAM, kernels, reference
from fastgd._core.updates import AGAIN, MOVED
from fastgd.functions import FUNCTIONS
from fastgd.optimizers import OPTIMIZERS, Probing, compiles
from fastgd.problems.source import optimizer_from, source
from fastgd.problems.trials import Setting
from fastgd.training.stepper import Stepper

MODEL = fastgd.Network((5, 4))
X, Y = blobs()


def scipys(f_and_grad, start, tol):
    """Its evaluations until the gradient's norm is within ``tol``."""
    norms = []

    def counted(x):
        value, gradient = f_and_grad(x)
        norms.append(np.linalg.norm(gradient))
        return value, np.atleast_1d(gradient)

    optimize.minimize(counted, start, jac=True, method="L-BFGS-B", options={"gtol": 0, "ftol": 0})
    return 1 + np.flatnonzero(np.array(norms) <= tol)[0]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_lbfgs_needs_at_most_twice_scipys_evaluations_on_a_function(name, backend):
    function, calls = FUNCTIONS[name], []
    point = np.asarray if np.ndim(function.start) else lambda x: x[0]

    def grad(x):
        calls.append(x)
        return function.grad(x)

    counted = grad if backend == "numpy" else None
    result = fastgd.minimize(name, function.start, LBFGS(1), 500, counted, tol=1e-6, backend=backend)
    theirs = scipys(
        lambda x: (function.f(point(x)), function.grad(point(x))), np.atleast_1d(function.start), 1e-6
    )
    assert result.status == "converged" and result.evaluations <= 2 * theirs
    assert len(calls) == (result.evaluations if counted else 0) and (np.diff(result.values) <= 0).all()


@pytest.mark.parametrize("spread", [1, 10, 100])
def test_lbfgs_needs_at_most_twice_scipys_evaluations_on_least_squares(spread, backend):
    rng, model = np.random.default_rng(spread), fastgd.Linear()
    X = rng.normal(size=(200, 20)) * np.geomspace(1, spread, 20)
    y = X @ rng.normal(size=20) + rng.normal(size=200)
    result = fastgd.train(model, X, y, LBFGS(1), 5000, tol=1e-4, backend=backend)
    assert result.status == "converged"
    assert result.evaluations <= 2 * scipys(lambda p: model.loss_and_grad(p, X, y), np.zeros(21), 1e-4)
    assert_allclose(result.params, np.linalg.lstsq(np.column_stack([X, np.ones(200)]), y)[0], atol=1e-3)


def test_lbfgs_backs_away_from_where_f_is_not_finite(backend):
    result = fastgd.minimize(
        lambda x: 100 * x - np.log(x), 0.5, LBFGS(1), 50, lambda x: 100 - 1 / x, 1e-8, backend
    )
    assert result.status == "converged" and result.x == pytest.approx(0.01)


def test_lbfgs_stops_searching_when_the_gradient_is_wrong(backend):
    result = fastgd.minimize(lambda x: x, 1.0, LBFGS(1), 1000, lambda x: -100.0, backend=backend)
    assert result.x == pytest.approx(1) and result.evaluations < 100


@both_precisions
def test_lbfgs_is_calm_long_after_it_has_converged(dtype, backend):
    rows = X.astype(dtype)
    result = fastgd.train(fastgd.Linear(), rows, rows @ [1, 2] + 3, LBFGS(1), 200, backend=backend)
    assert result.status == "completed"
    assert_allclose(result.params, [1, 2, 3], atol=1e-5)


def test_lbfgs_with_a_numerical_gradient(backend):
    result = fastgd.minimize(FUNCTIONS["rosenbrock"].f, [-1.2, 1], LBFGS(1), tol=1e-5, backend=backend)
    assert_allclose(result.x, 1, atol=1e-4)


@pytest.mark.parametrize("batch", [None, 16])
@pytest.mark.parametrize("optimizer", [LBFGS(1, 3), SAM(fastgd.Adam(0.01, average=0.9, clip_norm=0.1))])
def test_the_backends_agree_and_a_saved_run_goes_on(optimizer, batch, tmp_path):
    ours, twins = (
        fastgd.train(MODEL, X, Y, optimizer, 4, batch, backend=each) for each in ("numba", "numpy")
    )
    assert_allclose(ours.params, twins.params, rtol=1e-6)
    assert ours.evaluations == twins.evaluations > ours.steps and compiles(optimizer)
    (first := fastgd.train(MODEL, X, Y, optimizer, 2, batch)).save(tmp_path / "model.npz")
    second = fastgd.train(MODEL, X, Y, optimizer, 2, batch, init=fastgd.load(tmp_path / "model.npz"))
    assert_array_equal(second.params, ours.params)
    assert first.evaluations < ours.evaluations <= second.evaluations


@both_precisions
def test_apply_probe(dtype):
    ends = []
    for package in (kernels, reference):
        x, g = np.arange(37, dtype=dtype), np.cos(np.arange(37, dtype=dtype))
        stepper = Stepper(package, SAM(fastgd.SGD(1), rho=2), x, None, 0, 1)
        arguments = stepper.update, x, g, 1.0, stepper.constants(0, 1), 0
        assert package.apply_probe(*arguments) == AGAIN
        ends.append(x.copy())
        assert package.apply_probe(*arguments) == MOVED and (x == np.arange(37)).all()
    assert_close(*ends, dtype)


@pytest.mark.parametrize(
    "name",
    [name if name in ("sgd", "muon") else pytest.param(name, marks=pytest.mark.slow) for name in OPTIMIZERS],
)
def test_sam_gives_any_rule_the_gradient_uphill(name, backend):
    base, layout = OPTIMIZERS[name](0.01), MODEL.layout(2, 1)
    x = np.random.default_rng(0).normal(size=layout.size)
    result = fastgd.train(MODEL, X, Y, SAM(base, rho=0.3), 5, init=x, backend=backend)
    stepper = Stepper(backend_of(backend), base, x, layout, 0, 5)
    for step in range(5):
        g = MODEL.loss_and_grad(x, X, Y)[1]
        g = MODEL.loss_and_grad(x + 0.3 * g / np.linalg.norm(g), X, Y)[1]
        backend_of(backend).apply_update(stepper.update, x, g, stepper.constants(0, 5), step)
    assert_allclose(result.params, stepper.update.scored, atol=1e-7)
    assert result.evaluations == 10


def backend_of(name):
    return kernels if name == "numba" else reference


@dataclass(frozen=True)
class Idling(Probing):
    """Plain descent that takes ``extra`` gradients more on every other step, and does not say so."""

    extra: int = 4
    probe_scalars = 1
    rule = staticmethod(fastgd.SGD.rule)

    def probe_constants(self, step):
        return (self.extra * (step % 2),)

    @staticmethod
    def probe(x, g, loss, lr, state, constants):
        again = state[0] < constants[0]
        return x, (np.where(again, state[0] + 1, 0),), again


@pytest.mark.parametrize("problem", ["circles", "bowl"])
@pytest.mark.parametrize(("budget", "steps"), [(60, 20), (64, 20), (65, 21), (4, 0)])
def test_a_budget_buys_only_whole_steps(problem, budget, steps):
    workload = (found := fastgd.problem(problem)).workload(found.main_size)
    (ending,) = workload.run_many([(workload, Idling(0.01), 0)], budget, in_detail=True)
    (plain,) = workload.run_many(
        [(workload, fastgd.SGD(0.01 if steps else 0), 0)], steps or 1, in_detail=True
    )
    assert ending.status == "completed" and ending.val_loss == pytest.approx(plain.val_loss, rel=1e-5)
    assert ending.history[-1, 2] == pytest.approx(plain.history[-1, 2], rel=1e-5)


def test_sam_without_a_radius_is_half_as_fast():
    entered = {"adam": "adam", "idle": SAM(fastgd.Adam(1), rho=0)}
    s = fastgd.sweep("rosenbrock", optimizers=entered, steps=512, seeds=4, trials=16)
    row = s.race.set_index("optimizer").loc["idle"]
    assert row.speedup_low < 0.5 < row.speedup_high and row.speedup < 0.8 and row.compiled
    assert "count evaluations of the gradient" in " ".join(s.setup.notes)
    assert Setting(0.1, "cosine").applied(entered["idle"], 100).lr == fastgd.CosineDecay(0.1, 50)


@pytest.mark.parametrize("name", ["lbfgs", "sam"])
def test_the_snippet_takes_the_steps_that_were_paid_for(name, capsys):
    s = fastgd.sweep("rosenbrock", optimizers=[name], steps=20, seeds=2, trials=4)
    exec(s.setup.snippet, scope := {})
    assert s.setup.snippet.endswith(f"# {float(capsys.readouterr().out):.4g}")
    assert f"for {scope['result'].steps} updates (20 gradients)" in s.verdict[0]
    assert 10 < scope["result"].evaluations <= 20
    assert all(optimizer_from(source(each)) == each for each in s.tuned.values())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SAM(0.1), "SAM takes an optimizer"),
        (lambda: SAM(LBFGS(1)), "can't wrap LBFGS"),
        (lambda: SAM(fastgd.SGD(1), rho=-1), "rho"),
        (lambda: LBFGS(1, history=0), "history"),
        (lambda: LBFGS([1, 1]), "one rate"),
        (lambda: LBFGS(1, clip_norm=1), "can't be clipped"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        make()
