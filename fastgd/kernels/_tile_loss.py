"""The losses of one tile, with samples across the lanes."""

from collections.abc import Callable

from fastgd._core.losses import FORMULAS
from fastgd.kernels._approximations import exp, exp_of_negative, log, log1p, log1p_of_fraction
from fastgd.kernels._layers.tile import padded
from fastgd.kernels._simd import (
    Pointer,
    Value,
    Variable,
    at_least,
    at_most,
    first_lanes,
    loop,
    routine,
    when,
    where,
)
from fastgd.kernels._vectors import total

# Each formula takes one vector of samples: outputs Z and targets Y, with `stride` between their rows. It
# overwrites Z with `scale` times the derivative, and returns the loss and 1 where the prediction is correct.


def _squared(Z: Pointer, Y: Pointer, width: Value, stride: Value, scale: Value) -> tuple[Value, Value]:
    loss = Variable(Z.zeros())
    for row in loop(width * stride, stride):
        residual = (Z + row).load() - (Y + row).load()
        loss.add_product(residual, residual)
        (Z + row).store(residual * (scale * 2))
    return loss.value, Z.zeros()


def _binary(Z: Pointer, Y: Pointer, width: Value, stride: Value, scale: Value) -> tuple[Value, Value]:
    loss, right = Variable(Z.zeros()), Variable(Z.zeros() + 1)
    for row in loop(width * stride, stride):
        positive = (Y + row).load() > 0.5
        z = (Z + row).load()
        against = where(positive, -z, z)  # the logit of the wrong label
        small = exp_of_negative(-abs(z))
        loss.value += at_least(against, 0) + log1p_of_fraction(small)
        right.value = where((z > 0) ^ positive, 0, right.value)
        (Z + row).store(where(against > 0, 1, small) / (1 + small) * where(positive, -scale, scale))
    return loss.value, right.value


def _softmax(Z: Pointer, Y: Pointer, width: Value, stride: Value, scale: Value) -> tuple[Value, Value]:
    label = Y.load()
    top, guess, labelled, others = Variable(Z.load()), *(Variable(Z.zeros()) for _ in range(3))
    for j in loop(width):
        z, number = (Z + j * stride).load(), j.to(Z.element)
        guess.value = where(z > top.value, number, guess.value)
        top.value = at_least(z, top.value)
        labelled.value = where(label == number, z, labelled.value)
    for j in loop(width):
        exponential = exp_of_negative((Z + j * stride).load() - top.value)
        others.value += where(guess.value == j.to(Z.element), 0, exponential)
        (Z + j * stride).store(exponential)
    normaliser = 1 / (others.value + 1)
    for j in loop(width):
        probability = (Z + j * stride).load() * normaliser
        (Z + j * stride).store(where(label == j.to(Z.element), probability - 1, probability) * scale)
    return top.value - labelled.value + log1p(others.value), (guess.value == label).to(Z.element)


def _poisson(Z: Pointer, Y: Pointer, width: Value, stride: Value, scale: Value) -> tuple[Value, Value]:
    loss = Variable(Z.zeros())
    for row in loop(width * stride, stride):
        z, y = (Z + row).load(), (Y + row).load()
        excess = exp(z) - y
        loss.value += excess + y * (log(where(y > 0, y, 1)) - z)
        (Z + row).store(excess * scale)
    return loss.value, Z.zeros()


def _huber(Z: Pointer, Y: Pointer, width: Value, stride: Value, scale: Value) -> tuple[Value, Value]:
    loss = Variable(Z.zeros())
    for row in loop(width * stride, stride):
        residual = (Z + row).load() - (Y + row).load()
        slope = at_least(at_most(residual, 1), -1)
        loss.add_product(slope, residual - slope * 0.5)
        (Z + row).store(slope * scale)
    return loss.value, Z.zeros()


_FORMULAS = {
    "squared": _squared,
    "binary": _binary,
    "softmax": _softmax,
    "poisson": _poisson,
    "huber": _huber,
}


def vector_sums(
    kind: Value,
    Z: Pointer,
    Y: Pointer,
    width: Value,
    stride: Value,
    scale: Value,
    weight_at: Callable[[Value], Value],
) -> tuple[Value, Value]:
    """Each lane's weighted sums of losses and of correct predictions. Z becomes ``scale`` times dL/dZ."""
    losses, hits = Variable(Z.zeros()), Variable(Z.zeros())
    for code, name in enumerate(FORMULAS):
        with when(kind == code):
            for i in loop(stride, Z.lanes):
                weight = weight_at(i)
                loss, right = _FORMULAS[name](Z + i, Y + i, width, stride, weight * scale.to(Z.element))
                losses.add_product(weight, loss)
                hits.add_product(weight, right)
    return losses.value, hits.value


@routine(results=2)
def tile_loss(
    kind: Value, Z: Pointer, Y: Pointer, weights: Pointer, width: Value, count: Value, scale: Value
) -> tuple[Value, ...]:
    """``vector_sums`` of ``count`` samples, summed over the lanes."""

    def weight_at(i: Value) -> Value:
        return where(first_lanes(count - i, Z.lanes), (weights + i).load(), 0)

    return tuple(map(total, vector_sums(kind, Z, Y, width, padded(count, Z.lanes), scale, weight_at)))
