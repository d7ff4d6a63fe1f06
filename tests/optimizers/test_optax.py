"""optax transformations. Each test has a process of its own, since JAX objects to any later fork."""

import importlib.util
import textwrap

import pytest
from helpers import run_code

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("optax"), reason="needs optax"),
]
SETUP = """
import jax, numpy as np, optax, pytest, fastgd
from numpy.testing import assert_allclose
from fastgd import OptaxOptimizer
from fastgd.optimizers import difference

model, rng = fastgd.Network((6, 5), "tanh", "mse"), np.random.default_rng(0)
X, layout = rng.normal(size=(48, 4)), model.layout(4, 1)
y, start = np.sin(X[:, 0]), rng.normal(0, 0.5, layout.size)

def trained(optimizer, steps=20, init=start, X=X):
    return fastgd.train(model, X, y, optimizer, steps, init=init)
"""


def run(code):
    run_code(SETUP + textwrap.dedent(code))


def test_the_steps_are_those_of_a_plain_loop():
    run("""
    def loss(p):
        a = X
        for name in ("hidden1", "hidden2"):
            a = jax.numpy.tanh(a @ p[name + ".weight"] + p[name + ".bias"])
        return (((a @ p["output.weight"] + p["output.bias"])[:, 0] - y) ** 2).mean()

    def plain(made):
        with jax.enable_x64(True):
            made, p = optax.with_extra_args_support(made), jax.tree.map(jax.numpy.array, layout.views(start))
            state = made.init(p)
            for _ in range(20):
                value, grads = jax.value_and_grad(loss)(p)
                moves, state = made.update(grads, state, p, value=value)
                p = optax.apply_updates(p, moves)
            if isinstance(state, optax.contrib.ScheduleFreeState):
                p = optax.contrib.schedule_free_eval_params(state, p)
            return np.concatenate([np.ravel(p[each.name]) for each in layout.tensors])

    chain = optax.chain(optax.clip_by_global_norm(0.1), optax.lamb(optax.linear_schedule(0.01, 0, 30)))
    for ours, theirs in [
        (OptaxOptimizer(optax.adamw, lr=0.01, b2=0.99), optax.adamw(0.01, b2=0.99)),
        (OptaxOptimizer(optax.sgd, fastgd.CosineDecay(0.1, 20), momentum=0.9),
         optax.sgd(optax.cosine_decay_schedule(0.1, 20), 0.9)),
        (OptaxOptimizer(optax.contrib.muon, 0.01), optax.contrib.muon(0.01)),
        (OptaxOptimizer(optax.contrib.schedule_free_adamw, 0.01), optax.contrib.schedule_free_adamw(0.01)),
        (optax.polyak_sgd(0.1), optax.polyak_sgd(0.1)),
        (chain, chain),
    ]:
        assert_allclose(trained(ours).params, plain(theirs), rtol=0, atol=1e-8, err_msg=repr(ours))
    alone = optax.contrib.schedule_free_adamw(0.01)
    assert_allclose(trained(optax.chain(optax.clip(1e9), alone)).params, plain(alone), rtol=0, atol=1e-8)
    for made in (optax.MultiSteps(optax.adam(0.01), 2), optax.contrib.sam(optax.sgd(0.1), optax.sgd(0.01))):
        assert trained(made).loss < trained(fastgd.SGD(0)).loss
    assert not jax.config.jax_enable_x64
    """)


def test_float32_continuing_functions_and_errors():
    run("""
    adam = OptaxOptimizer(optax.adam, 0.01)
    single = X.astype(np.float32)
    assert_allclose(trained(adam, X=single).params, trained(fastgd.Adam(0.01), X=single).params, atol=1e-5)
    assert (trained(adam, 10, trained(adam, 10)).params == trained(adam).params).all()
    assert difference("adam", "optax:adam") < 1e-12 < 1e-6 < difference("nadam", "optax:nadam")
    assert difference("adam", optax.adam(0.1), lr=0.1) < 1e-12
    assert fastgd.minimize("bowl", [1, 1], optax.adam(0.1), 300).value < 1e-6
    for make, message in [
        (lambda: optax.adam, "no default rate"),
        (optax.lbfgs, "failed in a step.*value_fn.*fastgd.LBFGS"),
        (lambda: OptaxOptimizer(optax.adam, 0.1, b3=1), "optax.adam failed to start.*b3"),
        (lambda: OptaxOptimizer(optax.adam(0.1), b1=0.5), "takes no settings"),
    ]:
        with pytest.raises(ValueError, match=message):
            trained(make())
    """)


def test_a_sweep_tunes_a_function_and_rescales_a_transformation():
    run("""
    entered = {"ours": "adam", "function": optax.adam, "finished": optax.adam(1e-3)}
    summary = fastgd.sweep(optimizers=entered, sizes=[200], steps=24, seeds=2, trials=4).summary
    summary = summary.set_index("optimizer")
    assert summary.settings["function"] == summary.settings["ours"]
    assert summary.val_loss["function"] == pytest.approx(summary.val_loss["ours"], rel=1e-3)
    assert OptaxOptimizer(entered["finished"]).rate_scale == 1000 and summary.lr["finished"] > 3
    """)
