"""Whole runs of a transformer with Adam, beside JAX and PyTorch. They get our weights and our batch order."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch
from torch.nn import functional

import fastgd
from bench.peers import in_jax
from bench.peers.table import Call, Table
from fastgd import Transformer
from fastgd._core.layout import NORM_EPS
from fastgd.problems import language
from fastgd.speed.cases import check_agreement
from fastgd.speed.cases.runs import movement

LR = 0.003
# Each with its batch size and its steps.
SHAPES = [
    (Transformer(32, 1, 2, 16, 128), 16, 300),
    (Transformer(32, 2, 2, 32, 128), 16, 100),
    (Transformer(32, 2, 4, 24, 128, activation="relu", norm="layer"), 8, 200),
    (Transformer(32, 1, 2, 16, 128, activation="relu"), 16, 300),
    (Transformer(64, 2, 4, 64, 128), 8, 50),
    (Transformer(64, 2, 2, 32, 128, activation="relu"), 16, 50),
]


def _loss(model: Transformer, ops: dict[str, Any], tensors: dict[str, Any], X: Any, y: Any) -> Any:
    """``ops`` has the library's own functions. Tokens are rows, which both libraries multiply quickest."""

    def dense(name: str, x: Any) -> Any:
        return ops["dense"](x, tensors[f"{name}.weight"], tensors[f"{name}.bias"])

    def norm(name: str, x: Any) -> Any:
        return ops["norm"](x, tensors[f"{name}.gain"], tensors.get(f"{name}.bias"))

    x = (ops["embed"](X, tensors["embedding.tokens"]) + tensors["embedding.positions"]).reshape(
        -1, model.width
    )
    for block in (f"block{number + 1}" for number in range(model.layers)):
        qkv = dense(f"{block}.qkv", norm(f"{block}.norm1", x)).reshape(*X.shape, 3, model.heads, -1)
        x = x + dense(
            f"{block}.projection", ops["attend"](*(qkv[:, :, i] for i in range(3))).reshape(x.shape)
        )
        x = x + dense(f"{block}.down", ops[model.activation](dense(f"{block}.up", norm(f"{block}.norm2", x))))
    return ops["loss"](dense("output", norm("norm", x)), y.reshape(-1))


def _jax_norm(x: Any, gain: Any, bias: Any) -> Any:
    x = x if bias is None else x - x.mean(-1, keepdims=True)
    y = x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + NORM_EPS) * gain
    return y if bias is None else y + bias


def _jax_attention(*qkv: Any) -> Any:
    q, k, v = (each.swapaxes(1, 2) for each in qkv)
    scores = jnp.where(jnp.tri(q.shape[2], dtype=bool), q @ k.mT / q.shape[3] ** 0.5, -1e9)
    return (jax.nn.softmax(scores) @ v).swapaxes(1, 2)


def _in_jax(model: Transformer, arrays: tuple, ynn: bool, flat: bool, unroll: int, **forms: bool) -> Call:
    one_hot = partial(jax.nn.one_hot, num_classes=model.vocabulary)
    ops = {
        "dense": lambda x, W, b: x @ W + b,
        "norm": _jax_norm,
        "gelu": lambda x: (
            x * (0.5 + 0.5 * jax.lax.erf(x * 0.5**0.5)) if forms["erf"] else jax.nn.gelu(x, False)
        ),
        "relu": jax.nn.relu,
        "attend": _jax_attention
        if forms["own_attention"]
        else partial(jax.nn.dot_product_attention, is_causal=True),
        "embed": lambda X, table: one_hot(X) @ table if forms["one_hot_inputs"] else table[X],
        "loss": lambda z, y: (
            optax.softmax_cross_entropy(z, one_hot(y))
            if forms["one_hot_labels"]
            else optax.softmax_cross_entropy_with_integer_labels(z, y)
        ).mean(),
    }
    optimizer = optax.flatten(optax.adam(LR)) if flat else optax.adam(LR)

    def step(carry: Any, batch: Any) -> tuple[Any, Any]:
        value, gradient = jax.value_and_grad(partial(_loss, model, ops))(carry[0], *batch)
        updates, state = optimizer.update(gradient, carry[1])
        return (optax.apply_updates(carry[0], updates), state), value

    def fit(tensors: Any, *batches: Any) -> Any:
        return jax.lax.scan(step, (tensors, optimizer.init(tensors)), batches, unroll=unroll)[0][0]

    run, arrays = in_jax.jit(fit, ynn), jax.device_put(arrays)
    return lambda: jax.block_until_ready(run(*arrays))


def _torch_norm(x: Any, gain: Any, bias: Any) -> Any:
    if bias is None:
        return functional.rms_norm(x, gain.shape, gain, NORM_EPS)
    return functional.layer_norm(x, gain.shape, gain, bias, NORM_EPS)


def _torch_attention(*qkv: Any) -> Any:
    q, k, v = (each.transpose(1, 2) for each in qkv)
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2)


_TORCH = {
    "dense": lambda x, W, b: torch.addmm(b, x, W),
    "norm": _torch_norm,
    "gelu": functional.gelu,
    "relu": functional.relu,
    "attend": _torch_attention,
    "embed": functional.embedding,
    "loss": functional.cross_entropy,
}


def _in_torch(model: Transformer, arrays: tuple, fused: bool) -> Call:
    start, batches = arrays[0], list(zip(*(torch.tensor(each).long() for each in arrays[1:]), strict=True))

    def run() -> Any:
        tensors = {name: torch.tensor(each, requires_grad=True) for name, each in start.items()}
        optimizer = torch.optim.Adam(tensors.values(), LR, fused=fused)
        for batch in batches:
            optimizer.zero_grad()
            _loss(model, _TORCH, tensors, *batch).backward()
            optimizer.step()
        return {name: each.detach().numpy() for name, each in tensors.items()}

    return run


def _compare(table: Table, model: Transformer, batch: int, steps: int) -> None:
    work = (
        f"transformer: width {model.width}, depth {model.layers}, {model.heads} heads, "
        f"context {model.context}, {model.activation}, {model.norm} norm, batch {batch}, {steps} steps"
    )
    text = language.sequences(batch * steps, model.context + 1, np.random.default_rng(0)).astype(np.int32)
    X, y, order = text[:, :-1], text[:, 1:], np.empty(len(text), np.intp)
    ours = partial(fastgd.train, model, X, y, fastgd.Adam(LR), 1, batch)
    result = ours()
    fastgd.reference.shuffle(order, 0, 0)
    start = model.initial_params(result.layout, 0).astype(np.float32)
    arrays = result.layout.views(start), *(each[order].reshape(steps, batch, -1) for each in (X, y))
    # A key's bias has no gradient but rounding error, which Adam scales up to whole steps.
    compared = np.concatenate(
        [np.full(each.size, "qkv.bias" not in name) for name, each in result.tensors.items()]
    )

    def check(tensors: Any) -> None:
        moved = np.concatenate([np.ravel(tensors[name]) for name in result.tensors]) - start
        check_agreement(
            work, movement(result)[compared], moved[compared], 1e-3 if model.activation == "gelu" else 0.05
        )

    choices: dict[str, tuple] = dict.fromkeys(("ynn", "own_attention", "erf"), (True, False))
    choices |= dict.fromkeys(("flat", "one_hot_inputs", "one_hot_labels"), (False, True)) | {"unroll": (1, 2)}
    form, theirs = table.fastest(partial(_in_jax, model, arrays), choices, check)
    table.race(work, ours, f"JAX, one `jit` and `scan` ({form})", theirs)
    form, theirs = table.fastest(partial(_in_torch, model, arrays), {"fused": (False, True)}, check)
    table.race(work, ours, f"PyTorch, eager ({form})", theirs)


def run(table: Table) -> None:
    for shape in SHAPES[:1] if table.quick else SHAPES:
        _compare(table, *shape)
