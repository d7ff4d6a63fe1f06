"""A model as a list of layers, with the offsets of their tensors and activations in flat buffers."""

import functools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.checks import MAX_PARAMETERS
from fastgd._core.records import ACTIVATIONS, GELU, IDENTITY, Array

# The kinds of layer. A residual connection leaves the main path at a FORK, and joins it again at an ADD.
DENSE, ACTIVATION, LAYER_NORM, RMS_NORM, FORK, ADD, EMBEDDING, ATTENTION, KINDS = range(9)
NORMS = {"layer": LAYER_NORM, "rms": RMS_NORM}
NORM_EPS = 1e-5
MATRIX_ROLES = ("embedding", "hidden", "output")
TENSOR_ROLES = (*MATRIX_ROLES, "gain", "bias")
MOST_LANES = 16  # the most vector lanes on any processor


class Tensor(NamedTuple):
    name: str
    role: str  # one of TENSOR_ROLES
    start: int  # the offset in the flat parameters
    stop: int
    shape: tuple[int, ...]  # a matrix is inputs by outputs, row-major


class Layer(NamedTuple):
    """A row of the layer table, which both backends iterate over.

    A forward pass stores one row of activations for each unit. A layer's block of activations has ``width``
    rows, then a row of ones for the next layer's bias, and then any rows that it saves for the backward pass.
    """

    kind: Any
    inputs: Any
    width: Any
    source: Any  # the first row of the block that it reads
    target: Any  # the first row of the block that it writes
    end: Any  # the number of rows used by this layer and all earlier ones
    start: Any  # the offset of its parameters
    biases: Any  # the offset of its biases and gains, which follow its matrices
    stop: Any
    activation: Any  # an ACTIVATION's own, or the one that is fused into a DENSE
    source_activation: Any  # the activation that is fused into the previous layer
    positions: Any  # samples in a row of X: the length of a token sequence, or else 1
    heads: Any


COLUMN = Layer(*range(len(Layer._fields)))  # each field's column in the table


@functools.lru_cache(64)
def decoded(table: bytes) -> list[Layer]:
    return list(map(Layer._make, np.frombuffer(table, np.intp).reshape(-1, len(COLUMN)).tolist()))


def layers_in(table: Array) -> list[Layer]:
    return decoded(table.tobytes())


@dataclass(frozen=True, eq=False)
class Layout:
    name: str  # for messages
    table: Array  # a row for each Layer
    tensors: tuple[Tensor, ...]
    size: int  # the number of parameters

    @functools.cached_property
    def longest_side(self) -> int:
        return max(max(each.shape) for each in self.tensors)

    def views(self, params: Array) -> dict[str, Array]:
        return {each.name: params[each.start : each.stop].reshape(each.shape) for each in self.tensors}

    def dense_views(self, params: Array) -> list[tuple[Array, Array]]:
        """Each dense layer's W and b."""
        dense = (layer for layer in layers_in(self.table) if layer.kind == DENSE)
        return [weights_and_biases(layer, params) for layer in dense]


def weights_and_biases(layer: Layer, params: Array) -> tuple[Array, Array]:
    return params[layer.start : layer.biases].reshape(-1, layer.width), params[layer.biases : layer.stop]


class Stack:
    """Builds a Layout. Each method appends a layer, whose inputs are the previous layer's outputs."""

    def __init__(self, inputs: int, positions: int = 1) -> None:
        given = Layer(*[0] * len(COLUMN))._replace(
            kind=None, width=inputs, end=inputs + 1, positions=positions
        )
        self._layers: list[Layer] = [given]
        self._tensors: list[Tensor] = []

    @property
    def width(self) -> int:
        return self._layers[-1].width

    def _add(
        self, kind: int, width: int, tensors: Sequence[tuple] = (), saved: int = 0, **fields: int
    ) -> None:
        """Each of ``tensors`` is (name, role, shape)."""
        last = self._layers[-1]
        biases = stop = last.stop
        for name, role, shape in tensors:
            start, stop = stop, stop + math.prod(shape)
            self._tensors.append(Tensor(name, role, start, stop, shape))
            biases = stop if role in MATRIX_ROLES else biases
        rows = last.target, last.end, last.end + width + 1 + saved
        layer = Layer(kind, last.width, width, *rows, last.stop, biases, stop, 0, 0, last.positions, 0)
        self._layers.append(layer._replace(**fields))

    def dense(self, name: str, width: int, role: str = "hidden") -> None:
        """Add a dense layer.

        An activation between two dense layers is fused into them, if its derivative follows from its output.
        """
        layers, fused = self._layers, IDENTITY
        if [each.kind for each in layers[-2:]] == [DENSE, ACTIVATION] and layers[-1].activation != GELU:
            fused = layers.pop().activation
            layers[-1] = layers[-1]._replace(activation=fused)
        tensors = (f"{name}.weight", role, (self.width, width)), (f"{name}.bias", "bias", (width,))
        self._add(DENSE, width, tensors, source_activation=fused)

    def activation(self, activation: str) -> None:
        self._add(ACTIVATION, self.width, activation=ACTIVATIONS.index(activation))

    def norm(self, name: str, norm: str) -> None:
        """Add a normalisation layer, which saves each sample's mean and scale. RMSNorm has no bias."""
        tensors = [(f"{name}.{role}", role, (self.width,)) for role in ("gain", "bias")]
        self._add(NORMS[norm], self.width, tensors if norm == "layer" else tensors[:1], saved=2)

    def embedding(self, name: str, vocabulary: int, width: int) -> None:
        """Add the sum of a token embedding and a position embedding."""
        counts = {"tokens": vocabulary, "positions": self._layers[-1].positions}
        self._add(EMBEDDING, width, [(f"{name}.{of}", "embedding", (n, width)) for of, n in counts.items()])

    def attention(self, heads: int) -> None:
        """Add attention over the previous layer's queries, keys and values. It saves each head's weights."""
        positions = self._layers[-1].positions
        side = -(-positions // MOST_LANES) * MOST_LANES
        self._add(ATTENTION, self.width // 3, saved=heads * -(-side * side // positions), heads=heads)

    @contextmanager
    def residual(self) -> Iterator[None]:
        """Add a residual connection around the layers of this block. Its FORK and its ADD work in place."""
        before, fork = self._layers[-1], len(self._layers)
        self._add(FORK, self.width, target=before.target, end=before.end)
        yield
        after = self._layers[-1]
        self._add(ADD, self.width, source=before.target, target=after.target, end=after.end)
        self._layers[fork] = self._layers[fork]._replace(source=after.target)

    def layout(self, name: str) -> Layout:
        if (size := self._layers[-1].stop) > MAX_PARAMETERS:
            raise ValueError(f"a {name} has {size:,} parameters; the limit is {MAX_PARAMETERS:,}")
        table = np.array(self._layers[1:], np.intp)
        table.flags.writeable = False
        return Layout(name, table, tuple(self._tensors), size)


@functools.lru_cache(128)
def network_layout(
    widths: tuple[int, ...], activation: str = "identity", norm: str | None = None, residual: bool = False
) -> Layout:
    """``widths`` are the widths, from the inputs to the outputs."""
    stack = Stack(widths[0])
    for number, width in enumerate(widths[1:-1], 1):
        with stack.residual() if residual and number > 1 and width == stack.width else nullcontext():
            stack.dense(f"hidden{number}", width)
            if norm:
                stack.norm(f"norm{number}", norm)
            stack.activation(activation)
    stack.dense("output", widths[-1], "output")
    return stack.layout(f"{'-'.join(map(str, widths))} model")
