"""Training in JAX with optax: the whole run in one jit and scan. It imports nothing of fastgd."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax

from bench.peers.job import Job

_LOSSES = {
    "binary_cross_entropy": lambda z, y: optax.sigmoid_binary_cross_entropy(z[:, 0], y),
    "cross_entropy": optax.softmax_cross_entropy_with_integer_labels,
    "mse": optax.squared_error,
}


def forward(layers: Any, X: Any) -> Any:
    *hidden, (last_W, last_b) = layers
    for W, b in hidden:
        X = jnp.tanh(X @ W + b)
    return X @ last_W + last_b


def mean_loss(loss: str, layers: Any, X: Any, y: Any) -> Any:
    return _LOSSES[loss](forward(layers, X), y).mean()


def fit(
    layers: Any,
    lr: Any,
    X: Any,
    y: Any,
    batches: Any,
    *,
    loss: str,
    epochs: int,
    unroll: int = 1,
    flat: bool = False,
    gather: str = "step",
) -> tuple[Any, Any]:
    """The trained layers and each epoch's loss.

    flat: Adam works on one vector. gather: rows are picked at each "step", or all at "once".
    """
    optimizer = optax.flatten(optax.adam(lr)) if flat else optax.adam(lr)

    def step(carry: Any, batch: Any) -> tuple[Any, Any]:
        layers, state = carry
        rows = (X, y) if batch is None else (X[batch], y[batch]) if gather == "step" else batch
        value, gradient = jax.value_and_grad(partial(mean_loss, loss))(layers, *rows)
        updates, state = optimizer.update(gradient, state)
        return (optax.apply_updates(layers, updates), state), value

    steps = None if batches is None else batches.reshape(-1, batches.shape[-1])
    count = epochs if steps is None else len(steps)
    if steps is not None and gather == "once":
        steps = X[steps], y[steps]
    (layers, _), values = jax.lax.scan(step, (layers, optimizer.init(layers)), steps, count, unroll=unroll)
    return layers, values.reshape(epochs, -1).mean(axis=1)


def jit(function: Callable[..., Any], ynn: bool) -> Any:
    """XLA hands some operations to the YNNPACK library, which small arrays may not repay."""
    return jax.jit(function, compiler_options=None if ynn else {"xla_cpu_experimental_ynn_fusion_type": ""})


def trainer(job: Job, ynn: bool = True, **form: Any) -> Callable[[], Any]:
    """A call that trains, with the data already on the device, and returns the layers."""
    run = jit(partial(fit, loss=job.loss, epochs=job.epochs, **form), ynn)
    arrays = jax.device_put((job.layers, job.lr, job.X, job.y, job.batches))
    return lambda: jax.block_until_ready(run(*arrays))[0]
