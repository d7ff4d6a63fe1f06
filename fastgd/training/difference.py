"""``difference``: check that two optimizers, such as a port and its original, take the same steps."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from fastgd._core import backends, checks
from fastgd._core.layout import Layout
from fastgd._core.records import Array
from fastgd._core.updates import MOST_STEPS_AT_ONCE
from fastgd.models.transformer import Transformer
from fastgd.optimizers import Optimizer
from fastgd.optimizers.entries import from_entry, load_entry
from fastgd.optimizers.external.from_optax import is_transformation
from fastgd.optimizers.schedules import CosineDecay, Warmup, peak_rate
from fastgd.reference.updates import Batch
from fastgd.training.stepper import Stepper

TOLERANCE = 1e-6  # PyTorch keeps some of its step counts and their products in float32
_USUAL_RATE = 0.01


class Difference(float):
    """The largest relative difference between two optimizers' weights.

    Its text says where they first differ by more than ``TOLERANCE``, and so do ``run``, ``step`` and
    ``tensor``. Those are None if they never do.
    """

    run: str | None = None
    step: int | None = None
    tensor: str | None = None
    first: float = 0.0  # the difference at that step

    def departing(self, run: str, step: int, tensor: str, first: float) -> Self:
        self.run, self.step, self.tensor, self.first = run, step, tensor, first
        return self

    def __str__(self) -> str:
        if self.step is None:
            return f"They take the same steps: the weights differ by at most {self:.1e} of their size."
        return (
            f"They first differ at step {self.step} {self.run}, in {self.tensor}, by {self.first:.1e} of its "
            f"largest weight. The largest relative difference is {self:.1e}."
        )


def _path(optimizer: Optimizer, layout: Layout | None, steps: int) -> Array:
    """The weights after each step on a quadratic whose minimum is redrawn for each batch.

    A network would amplify rounding errors. The curvatures span six decades, which reveals where a rule adds
    its epsilon.
    """
    rng, size = np.random.default_rng(0), layout.size if layout else 20
    x, curvatures, centres = (
        rng.normal(size=size),
        10 ** rng.uniform(-6, 0, size),
        rng.normal(size=(steps, size)),
    )
    g, centre, path = np.empty(size), np.empty(size), np.empty((steps, size))
    stepper = Stepper(backends.load("numba"), optimizer, x, layout, 0, steps)

    def bowl() -> float:
        g[:] = curvatures * (x - centre)
        return float(g @ (x - centre)) / 2

    @np.errstate(all="ignore")
    def loop() -> tuple:
        advance, batch = stepper.advance, Batch(bowl)
        for step, centre[:] in enumerate(centres):
            batch.evaluate()
            constants = stepper.constants(0, steps)
            advance(stepper.update, x, g, constants, step, batch)
            path[step] = stepper.update.scored
        return ()

    stepper.around(loop, x, g)()
    return path


def _runs(steps: int) -> Iterator[tuple[str, Layout | None, Callable[[Optimizer], Optimizer]]]:
    def scheduled(optimizer: Optimizer) -> Optimizer:
        if not isinstance(optimizer.lr, float):
            return optimizer
        return optimizer.with_settings(lr=Warmup(CosineDecay(optimizer.lr, steps), max(steps // 10, 1)))

    layout = Transformer(width=4, layers=1, heads=1, context=3, vocabulary=5, norm="layer").layout(3, 5)
    yield "on a model's tensors", layout, lambda optimizer: optimizer
    yield "on a model's tensors, with a warm-up and a decay", layout, scheduled
    yield "on one vector", None, lambda optimizer: optimizer


def difference(a: Any, b: Any, *, lr: float | None = None, steps: int = 100) -> Difference:
    """The largest relative difference between the weights that two optimizers reach, over some test runs.

    Each may be any optimizer that a sweep accepts. One given as a name or a class takes the other's rate, or
    else 0.01. ``lr`` overrides the rates of both. The runs are in float64, and a tensor's difference is
    relative to its largest weight.

    >>> import fastgd
    >>> difference(fastgd.Adam(0.01), fastgd.AdamW(0.01, weight_decay=0)) < 1e-12
    True
    >>> difference("adam", "amsgrad").step
    2
    """
    given, steps = [load_entry(a), load_entry(b)], checks.whole("steps", steps, most=MOST_STEPS_AT_ONCE)
    rates = [each.lr for each in given if isinstance(each, Optimizer) and not isinstance(each.lr, tuple)]
    pair = [
        from_entry(each, peak_rate(rates[0]) if rates else _USUAL_RATE, "each optimizer") for each in given
    ]
    if lr is not None:  # an optax transformation that is already built has a fixed rate
        pair = [
            each if is_transformation(own) else each.with_lr(lr)
            for each, own in zip(pair, given, strict=True)
        ]
    largest, departure = 0.0, None
    for run, layout, changed in _runs(steps):
        one, other = (_path(changed(each), layout, steps) for each in pair)
        if not (np.isfinite(one).all() or np.isfinite(other).all()):
            raise ValueError(f"both optimizers diverged {run}; compare them at a lower rate")
        tensors = [(each.name, each.start) for each in layout.tensors] if layout else [("x", 0)]
        names, starts = zip(*tensors, strict=True)
        with np.errstate(all="ignore"):
            differences, sizes = (
                np.maximum.reduceat(abs(each), starts, axis=1) for each in (one - other, other)
            )
            differences = np.nan_to_num(
                np.where(differences == 0, 0, differences / sizes), nan=math.inf, posinf=math.inf
            )
        largest = max(largest, differences.max())
        if departure is None and differences.max() > TOLERANCE:
            step = int((differences > TOLERANCE).any(axis=1).argmax())
            departure = run, step + 1, names[differences[step].argmax()], float(differences[step].max())
    return Difference(largest).departing(*departure) if departure else Difference(largest)
