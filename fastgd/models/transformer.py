"""A small language model, and the tokens that it takes."""

import functools
import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from fastgd._core import checks
from fastgd._core.layout import NORMS, Layout, Stack, Tensor
from fastgd._core.losses import LOSSES
from fastgd._core.records import ACTIVATIONS, Array, Data
from fastgd.models.base import Model
from fastgd.models.schema import Schema

MAX_LAYERS, MAX_VOCABULARY = 1000, 1 << 18
MAX_ATTENTION = 1 << 28  # weights that one sequence saves for the backward pass: 1 GB of float32


class TokenSchema(Schema):
    """``inputs`` is the context, and ``outputs`` the vocabulary. Backends hold tokens as floats."""

    @property
    def positions(self) -> int:
        return self.inputs

    def _tokens(self, given: Any, name: str, least: int) -> Array:
        """Validate an array of tokens that has between ``least`` and ``inputs`` columns."""
        tokens = checks.plain(name, given)
        if tokens.dtype.kind not in "iu":
            raise ValueError(f"{name} must hold tokens as integers; got {tokens.dtype}")
        if tokens.ndim != 2 or not len(tokens) or not least <= tokens.shape[1] <= self.inputs:
            shape = f"(rows, {self.inputs if least == self.inputs else f'at most {self.inputs}'})"
            raise ValueError(f"{name} has shape {tokens.shape}, but this context needs {shape}")
        if tokens.min() < 0 or tokens.max() >= self.outputs:
            row, column = np.argwhere((tokens < 0) | (tokens >= self.outputs))[0]
            raise ValueError(
                f"{name} has the token {tokens[row, column]} in row {row}, "
                f"but the vocabulary runs from 0 to {self.outputs - 1}"
            )
        return tokens

    def features(self, X: Any, name: str = "X") -> Array:
        """Pad short sequences on the right. Attention is causal, so their outputs don't change."""
        tokens = self._tokens(X, name, 1)
        return checks.frozen(np.pad(tokens, [(0, 0), (0, self.inputs - tokens.shape[1])]), self.dtype)

    def targets(self, y: Any, name: str = "y") -> Array:
        return checks.frozen(self._tokens(y, name, self.inputs), self.dtype)

    def data(self, X: Any, y: Any, weights: Any = None, *, prefix: str = "") -> Data:
        X, Y, weights = super().data(self._tokens(X, f"{prefix}X", self.inputs), y, weights, prefix=prefix)
        return Data(X, Y.reshape(-1, 1), checks.frozen(weights.repeat(self.inputs), self.dtype))

    def by_row(self, outputs: Array, X: Any) -> Array:
        return outputs.reshape(-1, self.inputs, self.outputs)[:, : np.shape(X)[1]]


@dataclass(frozen=True)
class Transformer(Model):
    """A pre-norm decoder that predicts each next token. X and y are integers, of shape (rows, context).

    Token and position embeddings are followed by ``layers`` blocks, a norm and a dense output layer. A block
    is causal attention and then a feed-forward network four times as wide, each with a norm before it and a
    residual connection around it. The loss is the mean cross-entropy of a token. Training is in float32.

    >>> import numpy as np
    >>> import fastgd
    >>> text = np.arange(900).reshape(100, 9) % 7
    >>> model = fastgd.Transformer(width=16, layers=1, heads=2, context=8, vocabulary=7)
    >>> result = fastgd.train(model, text[:, :-1], text[:, 1:], fastgd.Adam(0.01), epochs=10, batch_size=10)
    >>> result.predict([[4, 5, 6]]).tolist()
    [[5, 6, 0]]
    """

    width: int = 32
    layers: int = 2
    heads: int = 2
    context: int = 32
    vocabulary: int = 128
    _: KW_ONLY
    activation: str = "gelu"
    norm: str = "rms"
    loss: ClassVar[str] = "cross_entropy"  # type: ignore[misc]

    def __post_init__(self) -> None:
        ranges = {"width": (2,), "layers": (1, MAX_LAYERS), "heads": (1,), "context": (1,)}
        for name, bounds in (ranges | {"vocabulary": (2, MAX_VOCABULARY)}).items():
            object.__setattr__(self, name, checks.whole(name, getattr(self, name), *bounds))
        checks.one_of("activation", self.activation, ACTIVATIONS)
        checks.one_of("norm", self.norm, NORMS)
        if self.width % self.heads:
            raise ValueError(f"width must be a multiple of heads; got {self.width} and {self.heads}")
        if (weights := self.layers * self.heads * self.context**2) > MAX_ATTENTION:
            raise ValueError(f"layers × heads × context² is {weights:,}; the limit is {MAX_ATTENTION:,}")

    @property
    def hidden(self) -> tuple[int, ...]:  # type: ignore[override]
        return (self.width,) * self.layers

    def with_hidden(self, hidden: tuple[int, ...]) -> Model:
        if not hidden:
            raise ValueError("a transformer needs at least one block, so hidden can't be empty")
        if len(set(hidden)) != 1:
            raise ValueError(f"a transformer's blocks must all have one width, such as 64,64; got {hidden}")
        return replace(self, width=hidden[0], layers=len(hidden))

    def _schema(self, dtype: Any, classes: Any) -> Schema:
        tokens = np.arange(self.vocabulary)
        if classes is not None and not np.array_equal(classes, tokens):
            raise ValueError("classes does not apply to a Transformer, whose classes are its vocabulary")
        return TokenSchema(LOSSES[self.loss], np.dtype(dtype), self.context, self.vocabulary, tokens)

    def schema(self, X: Any, y: Any, classes: Any = None) -> Schema:
        return self._schema(np.float32, classes)

    def schema_of_widths(self, inputs: Any, outputs: Any, dtype: Any) -> Schema:
        if inputs not in (None, self.context) or outputs not in (None, self.vocabulary):
            raise ValueError(
                f"this Transformer's inputs are its context, {self.context}, and its outputs its vocabulary, "
                f"{self.vocabulary}; got {inputs} and {outputs}"
            )
        return self._schema(dtype or np.float32, None)

    def _schema_for(self, params: Any, X: Any, y: Any, classes: Any) -> Schema:
        return self._schema(checks.precision(checks.vector("params", params)), classes)

    def layout(self, inputs: int, outputs: int) -> Layout:
        return _layout(self)

    def initial_bound(self, matrix: Tensor) -> float:
        """As in PyTorch: embeddings have a variance of 1, and a dense layer's bound is 1/√inputs."""
        return math.sqrt(3 if matrix.role == "embedding" else 1 / matrix.shape[0])


@functools.lru_cache(64)
def _layout(model: Transformer) -> Layout:
    width, stack = model.width, Stack(1, model.context)
    stack.embedding("embedding", model.vocabulary, width)
    for block in (f"block{number + 1}" for number in range(model.layers)):
        with stack.residual():
            stack.norm(f"{block}.norm1", model.norm)
            stack.dense(f"{block}.qkv", 3 * width)
            stack.attention(model.heads)
            stack.dense(f"{block}.projection", width)
        with stack.residual():
            stack.norm(f"{block}.norm2", model.norm)
            stack.dense(f"{block}.up", 4 * width)
            stack.activation(model.activation)
            stack.dense(f"{block}.down", width)
    stack.norm("norm", model.norm)
    stack.dense("output", model.vocabulary, "output")
    return stack.layout("transformer of this shape")
