"""The arguments of a layer's kernel."""

from typing import NamedTuple

from fastgd._core.layout import Layer
from fastgd.kernels._simd import Pointer, Value, where
from fastgd.kernels._vectors import total

# The direction of a pass. A batch's later tiles add to the gradient of the first.
FORWARD, BACKWARD, BACKWARD_ADDING = range(3)


def padded(count: Value, lanes: int) -> Value:
    """Round up to whole vectors."""
    return (count + (lanes - 1)) & -lanes


def layer_at(layers: Pointer, number: Value | int) -> Layer:
    row = layers + number * len(Layer._fields)
    return Layer(*(row[field] for field in range(len(Layer._fields))))


def count_layers(layers: Pointer) -> Value:
    return layers.size // len(Layer._fields)


class Operands(NamedTuple):
    """The arguments of a layer that is called by its address."""

    params: Pointer
    gradient: Pointer
    units: Pointer
    scratch: Pointer
    counting: Pointer
    layer: Pointer
    samples: Value
    direction: Value


class Tile:
    """One layer's view of the buffers. Each lane holds a run if ``in_lanes``, and otherwise a sample."""

    def __init__(self, operands: Operands, in_lanes: bool) -> None:
        params, gradient, units, self.scratch, self.counting, row, self.samples, direction = operands
        self.adds = direction == BACKWARD_ADDING
        self.layer, self.in_lanes, self.lanes = layer_at(row, 0), in_lanes, units.lanes
        self.stride = self.samples * self.lanes if in_lanes else padded(self.samples, self.lanes)
        self._cell = self.lanes if in_lanes else 1  # the size of one parameter
        self.params, self.gradient = (each + self.layer.start * self._cell for each in (params, gradient))
        self.x, self.y = (units + first * self.stride for first in (self.layer.source, self.layer.target))
        self.saved = self.y + (self.layer.width + 1) * self.stride

    def parameter(self, number: Value) -> Value:
        """One of the layer's parameters, as a vector with a value for each lane."""
        return (self.params + number * self._cell).load(lanes=self._cell).spread(self.lanes)

    def set_gradient(self, number: Value, by_lane: Value) -> None:
        place, value = self.gradient + number * self._cell, by_lane if self.in_lanes else total(by_lane)
        place.store(value + where(self.adds, place.load(lanes=self._cell), 0))
