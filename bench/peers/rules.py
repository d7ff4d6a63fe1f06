"""Whole runs of the newer optimizers beside JAX running the same rule. Adam's rows give the lead to keep.

optax has no SOAP, so that has no row.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from optax import contrib

import fastgd
from bench.peers import in_jax
from bench.peers.handover import job_for
from bench.peers.job import Job, flatten
from bench.peers.table import Table
from fastgd.speed.cases import Disagreement, check_agreement
from fastgd.speed.cases.runs import CIRCLES, CURVES, DIGITS, Training, movement


def _cautious_adamw(lr: float) -> Any:
    adam = optax.scale_by_adam()

    def masked(step: Any, g: Any) -> Any:
        agree = step * g > 0
        return step * agree / jnp.maximum(agree.mean(), 0.001)

    def update(gradient: Any, state: Any, params: Any) -> tuple[Any, Any]:
        steps, state = adam.update(gradient, state)
        return jax.tree.map(masked, steps, gradient), state

    cautious = optax.GradientTransformation(adam.init, update)
    return optax.chain(cautious, optax.add_decayed_weights(0.01), optax.scale(-lr))


def _adan(lr: float) -> Any:
    """optax's weighs the look-ahead by 1 − β₂, where the authors have β₂."""

    def init(params: Any) -> Any:
        return jnp.zeros(()), *[jax.tree.map(jnp.zeros_like, params)] * 4

    def update(gradient: Any, state: Any, params: Any) -> tuple[Any, Any]:
        t, (m, v, n, last) = state[0] + 1, state[1:]
        d = jax.tree.map(lambda g, last: (t > 1) * (g - last), gradient, last)
        m, v = optax.tree.update_moment(gradient, m, 0.98, 1), optax.tree.update_moment(d, v, 0.92, 1)
        n = optax.tree.update_moment(optax.tree.add_scale(gradient, 0.92, d), n, 0.99, 2)
        hats = (optax.tree.bias_correction(each, beta, t) for each, beta in [(m, 0.98), (v, 0.92), (n, 0.99)])
        steps = jax.tree.map(lambda m, v, n: -lr * (m + 0.92 * v) / (jnp.sqrt(n) + 1e-8), *hats)
        return steps, (t, m, v, n, gradient)

    return optax.GradientTransformation(init, update)


def _prodigy(_: float) -> Any:
    """At a rate that cancels optax's bias correction."""
    return contrib.prodigy(lambda n: (1 - 0.9 ** (n + 1)) / jnp.sqrt(1 - 0.999 ** (n + 1)), estim_lr0=1e-3)


def _lamb(lr: float) -> Any:
    trust = optax.masked(optax.scale_by_trust_ratio(), partial(jax.tree.map, lambda x: x.ndim > 1))
    return optax.chain(optax.scale_by_adam(eps=1e-6), trust, optax.scale(-lr))


def _muon(lr: float) -> Any:
    """optax's orthogonalisation, after PyTorch's momentum, which has no bias to correct."""
    as_matrices = partial(jax.tree.map, lambda _: contrib.MuonDimensionNumbers())
    hidden = optax.chain(
        optax.trace(0.95, nesterov=True),
        contrib.scale_by_muon(beta=0, nesterov=False, weight_dimension_numbers=as_matrices),
        optax.stateless_with_tree_map(lambda X, _: X * max(1, X.shape[1] / X.shape[0]) ** 0.5),
        optax.add_decayed_weights(0.1),
        optax.scale(-lr),
    )
    return optax.partition(
        {"hidden": hidden, "rest": optax.adamw(lr, weight_decay=0.1)},
        lambda layers: [("hidden", "rest")] * (len(layers) - 1) + [("rest", "rest")],
    )


# Ours and theirs from a rate, and whether theirs may see the parameters as one vector.
RULES: dict[str, tuple[Callable[[float], fastgd.Optimizer], Callable[[float], Any], bool]] = {
    "Adam": (fastgd.Adam, optax.adam, True),
    "AdEMAMix": (fastgd.AdEMAMix, contrib.ademamix, True),
    "Adan": (fastgd.Adan, _adan, True),
    "ADOPT": (fastgd.ADOPT, contrib.adopt, True),
    "ScheduleFreeAdamW": (fastgd.ScheduleFreeAdamW, contrib.schedule_free_adamw, True),
    # From the default of 1e-6, float32's rounding of the first moves would send the two sides apart.
    "Prodigy": (lambda _: fastgd.Prodigy(1, d0=1e-3), _prodigy, True),
    "LAMB": (fastgd.LAMB, _lamb, False),
    "CautiousAdamW": (fastgd.CautiousAdamW, _cautious_adamw, False),
    "Muon": (fastgd.Muon, _muon, False),
}


def _trainer(job: Job, rule: Any, ynn: bool, unroll: int, flat: bool, gather: str) -> Callable[[], Any]:
    """As ``in_jax.trainer``, for a rule that may read the weights, and may keep others to score."""

    def fit(layers: Any, X: Any, y: Any, batches: Any) -> Any:
        optimizer = optax.flatten(rule) if flat else rule

        def step(carry: Any, batch: Any) -> tuple[Any, Any]:
            rows = (X, y) if batch is None else (X[batch], y[batch]) if gather == "step" else batch
            value, gradient = jax.value_and_grad(partial(in_jax.mean_loss, job.loss))(carry[0], *rows)
            change, state = optimizer.update(gradient, carry[1], carry[0])
            return (optax.apply_updates(carry[0], change), state), value

        steps = None if batches is None else batches.reshape(-1, batches.shape[-1])
        count = job.epochs if steps is None else len(steps)
        steps = (X[steps], y[steps]) if steps is not None and gather == "once" else steps
        (layers, state), values = jax.lax.scan(
            step, (layers, optimizer.init(layers)), steps, count, unroll=unroll
        )
        if isinstance(state, contrib.ScheduleFreeState):
            vector = jnp.concatenate([part.ravel() for part in jax.tree.leaves(layers)])
            layers = contrib.schedule_free_eval_params(state, vector if flat else layers)
        return [jax.tree.leaves(layers)], values

    run, arrays = in_jax.jit(fit, ynn), jax.device_put((job.layers, job.X, job.y, job.batches))
    return lambda: jax.block_until_ready(run(*arrays))[0]


def _compare(table: Table, network: str, adams: Training, rows: int, name: str) -> None:
    (ours_at, theirs_at, may_flatten), work, lr = RULES[name], f"{network}, `{name}`", adams.optimizer.lr
    choices = {
        "ynn": (True, False),
        "flat": (False, True) if may_flatten else (False,),
        "unroll": (1, 2, 4),
        "gather": ("step", "once") if adams.batch_size else ("step",),
    }

    def sides(epochs: int, rows: int) -> tuple[Callable[[], Any], Job]:
        training = replace(adams, optimizer=ours_at(lr), epochs=epochs)
        ours = training.sides(rows).kernel
        return ours, job_for(training, *training.data(rows), ours().sizes)

    def check_finite(layers: Any) -> None:
        if not np.isfinite(flatten(layers)).all():
            raise Disagreement(f"{work}: a run diverged")

    # Some of these rules magnify rounding over a whole run, so the weights are compared after ten steps.
    ours, job = sides(1, 10 * adams.batch_size) if adams.batch_size else sides(10, rows)
    theirs = _trainer(job, theirs_at(lr), ynn=True, unroll=1, flat=may_flatten, gather="step")
    check_agreement(work, movement(ours()), flatten(theirs()) - flatten(job.layers), 1e-3)

    ours, job = sides(adams.epochs, rows)
    check_finite(ours().layers)
    form, theirs = table.fastest(partial(_trainer, job, theirs_at(lr)), choices, check_finite)
    table.race(work, ours, f"JAX, the same rule ({form})", theirs)


def run(table: Table) -> None:
    for network, training, rows in [
        ("2-10-10-1 on circles", CIRCLES, 1100),
        ("64-64-32-10 on digits", DIGITS, 1792),
        ("4-32-16-4, full batch", CURVES, 10_000),
    ]:
        for name in RULES:
            _compare(table, network, training, rows, name)
