"""A sweep's runs in JAX, with ``vmap`` over the runs. It imports nothing of fastgd.

The rules are written out because each run has settings of its own, and two of them are not in optax.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

from bench.peers import in_jax


class Rows(NamedTuple):
    """What all the runs of one size share."""

    train: tuple[Any, Any]  # X and y, with a first axis for the splits
    validation: tuple[Any, Any]
    batches: Any  # row numbers, (seeds, steps, batch size); an epoch's last batch is padded


class Run(NamedTuple):
    layers: Any
    rates: Any  # for each step
    settings: dict[str, Any]


def _sgd(x: Any, g: Any, state: Any, lr: Any, t: Any, **_: Any) -> Any:
    return x - lr * g, state


def _nesterov(x: Any, g: Any, state: Any, lr: Any, t: Any, beta: Any, **_: Any) -> Any:
    v = beta * state[0] + g
    return x - lr * (g + beta * v), (v,)


def _adamw(
    x: Any, g: Any, state: Any, lr: Any, t: Any, beta1: Any, beta2: Any, eps: Any,
    weight_decay: Any = 0, cautious: bool = False, **_: Any,
) -> Any:  # fmt: skip
    m, v = beta1 * state[0] + (1 - beta1) * g, beta2 * state[1] + (1 - beta2) * g * g
    step = lr / (1 - beta1**t) * m / (jnp.sqrt(v) * (1 - beta2**t) ** -0.5 + eps)
    if cautious:
        agree = m * jnp.sign(g) > 0
        step *= agree / jnp.maximum(agree.mean(), 0.001)
    return x - lr * weight_decay * x - step, (m, v)


def _schedule_free(
    x: Any, g: Any, state: Any, lr: Any, t: Any, beta1: Any, beta2: Any, eps: Any, weight_decay: Any,
    share: Any, **_: Any,
) -> Any:  # fmt: skip
    average, z, v = jnp.where(t == 1, x, state[0]), jnp.where(t == 1, x, state[1]), state[2]
    v = beta2 * v + (1 - beta2) * g * g
    z -= lr * (g / (jnp.sqrt(v) * (1 - beta2**t) ** -0.5 + eps) + weight_decay * x)
    average += share * (z - average)
    return beta1 * average + (1 - beta1) * z, (average, z, v)


def _muon(x: Any, g: Any, state: Any, lr: Any, t: Any, beta: Any, adamw_lr_ratio: Any, **others: Any) -> Any:
    if x.ndim == 1 or x.shape[1] == 1:  # a bias, or the output layer
        return _adamw(x, g, state, lr * adamw_lr_ratio, t, **others)
    M = beta * state[0] + (1 - beta) * g
    X = beta * M + (1 - beta) * g
    X /= jnp.maximum(jnp.linalg.norm(X), 1e-7)
    for _ in range(5):
        A = X @ X.T  # the smaller square, since no layer here has more inputs than outputs
        X = 3.4445 * X + (-4.775 * A + 2.0315 * A @ A) @ X
    return (1 - lr * others["weight_decay"]) * x - lr * (x.shape[1] / x.shape[0]) ** 0.5 * X, (M, state[1])


# Each with its number of state arrays, and whether it may see the parameters as one vector.
RULES: dict[str, tuple[Callable[..., Any], int, bool]] = {
    "sgd": (_sgd, 0, True),
    "nesterov": (_nesterov, 1, True),
    "adam": (_adamw, 2, True),
    "cautiousadamw": (partial(_adamw, cautious=True), 2, False),
    "schedulefreeadamw": (_schedule_free, 3, True),
    "muon": (_muon, 2, False),
}
_loss = partial(in_jax.mean_loss, "binary_cross_entropy")


def _fit(name: str, flat: bool, rows: Rows, steps: Any, split: Any, seed: Any, run: Run) -> Any:
    """The training loss, the validation loss and the validation accuracy at the end."""
    (rule, slots, _), (X, y), batch = RULES[name], rows.train, rows.batches.shape[-1]
    whole, rest = divmod(X.shape[1], batch)
    if flat:
        vector, unravel = ravel_pytree(run.layers)
        start, layers_of = [vector], lambda tensors: unravel(tensors[0])
    else:
        start, structure = jax.tree.flatten(run.layers)
        layers_of = partial(jax.tree.unflatten, structure)

    def gradient(count: int, tensors: Any, done: Any) -> Any:
        picked = rows.batches[seed, done, :count]
        return jax.grad(lambda each: _loss(layers_of(each), X[split, picked], y[split, picked]))(tensors)

    def step(done: Any, carry: Any) -> Any:
        tensors, states, weight, total = carry
        is_last = done % (whole + 1) == whole
        gradients = jax.lax.cond(is_last, partial(gradient, rest), partial(gradient, batch), tensors, done)
        lr = run.rates[done]
        if name == "schedulefreeadamw":
            weight = jnp.maximum(weight, lr * lr)
            total += weight
        settings = run.settings | {"share": jnp.where(total > 0, weight / total, 1)}
        moved = [
            rule(*each, lr, done + 1.0, **settings) for each in zip(tensors, gradients, states, strict=True)
        ]
        return [x for x, _ in moved], [state for _, state in moved], weight, total

    zeros = [(jnp.zeros_like(each),) * slots for each in start]
    tensors, states, *_ = jax.lax.fori_loop(0, steps, step, (start, zeros, 0.0, 0.0))
    layers = layers_of([state[0] for state in states] if name == "schedulefreeadamw" else tensors)
    held_X, held_y = (part[split] for part in rows.validation)
    z = in_jax.forward(layers, held_X)[:, 0]
    val_loss, accuracy = optax.sigmoid_binary_cross_entropy(z, held_y).mean(), ((z > 0) == held_y).mean()
    return _loss(layers, X[split], y[split]), val_loss, accuracy


@cache
def program(name: str, flat: bool, ynn: bool, runs: int, share_rows: bool) -> Any:
    """``_fit`` for so many runs. Their length is an argument, so it compiles once for all lengths."""
    fit, axis = partial(_fit, name, flat), None if share_rows else 0
    return in_jax.jit(jax.vmap(fit, (None, None, axis, axis, 0)) if runs > 1 else fit, ynn)
