"""The table of benchmark cases. A case makes its data only when it is asked for a size."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fastgd import SGD, Adam, Linear, Network, Optimizer, Transformer
from fastgd.optimizers import OPTIMIZERS
from fastgd.speed.cases import callers, calls, data, descents
from fastgd.speed.cases.case import Case
from fastgd.speed.cases.runs import CIRCLES, CURVES, DIGITS, OwnAdam, Training, in_lanes, many_fits

# Relative tolerances. In a training run, rounding errors compound from step to step.
_DOUBLE, _SINGLE, _DOUBLE_RUN, _SINGLE_RUN = 1e-11, 2e-5, 1e-8, 1e-3


def _tenfold(least: int, count: int) -> tuple[int, ...]:
    return tuple(least * 10**power for power in range(count))


def _least_squares() -> Iterator[Case]:
    for name in ("line_ssr", "line_ssr_grad"):
        yield Case(name, "least_squares", _tenfold(10, 7), partial(calls.line, name), _DOUBLE)
    yield Case("line_ssr_surface", "least_squares", _tenfold(10, 7), calls.surface, _DOUBLE)
    for name, kernel, columns, dtype, sizes, tolerance in [
        ("ssr", "ssr", 8, np.float64, _tenfold(10, 6), _DOUBLE),
        ("ssr_grad", "ssr_grad", 8, np.float64, _tenfold(10, 6), _DOUBLE),
        ("ssr_grad_64_columns", "ssr_grad", 64, np.float64, _tenfold(5, 6), _DOUBLE),
        ("ssr_grad_64_columns_float32", "ssr_grad", 64, np.float32, _tenfold(5, 6), _SINGLE),
    ]:
        make = partial(calls.least_squares, kernel, columns, dtype)
        yield Case(name, "least_squares", sizes, make, tolerance)


def _elementary() -> Iterator[Case]:
    for name in ("sin", "cos", "exp", "log", "tanh", "sigmoid", "gelu"):
        for suffix, dtype, tolerance in [("", np.float64, 1e-14), ("_float32", np.float32, 1e-6)]:
            make = partial(calls.elementary, name, dtype)
            yield Case(name + suffix, "elementary", _tenfold(10, 7), make, tolerance)


def _dense() -> Iterator[Case]:
    for name in ("dense_forward", "dense_backward"):
        for suffix, widths, sizes in [
            ("", (4, 32, 16, 4), _tenfold(10, 6)),
            ("_256_wide", (64, 256, 256, 10), _tenfold(1, 5)),
            ("_1024_wide", (64, 1024, 1024, 10), _tenfold(1, 4)),
        ]:
            yield Case(name + suffix, "dense", sizes, partial(calls.dense, name, widths), _SINGLE)


def _descent() -> Iterator[Case]:
    yield Case("minimize_wave", "descent", _tenfold(10, 4), descents.on_wave, _DOUBLE_RUN)
    yield Case("minimize_rosenbrock", "descent", _tenfold(10, 4), descents.on_rosenbrock, _DOUBLE_RUN)
    yield Case("multistart_wave", "descent", _tenfold(2, 5), descents.from_many_starts, _DOUBLE_RUN)
    yield Case("multistart_curve_fits", "descent", _tenfold(2, 3), descents.fitting_decays, _DOUBLE_RUN)


def _callers() -> Iterator[Case]:
    for name in callers.LOOPS:
        yield Case(f"caller_of_{name}", "callers", _tenfold(100, 3), partial(callers.calls, name), _DOUBLE)
    for name, rows in [("learner", 1), ("learner_batch_32", 32)]:
        yield Case(name, "callers", _tenfold(100, 3), partial(callers.learning, rows), _DOUBLE_RUN)


def _run(name: str, training: Training, sizes: tuple[int, ...], tolerance: float = _SINGLE_RUN) -> Case:
    return Case(f"train_{name}", "training", sizes, training.sides, tolerance)


def _models() -> Iterator[Case]:
    yield _run("circles", CIRCLES, _tenfold(11, 4))
    yield _run("digits", DIGITS, (18, 179, 1792))
    yield _run("curves", CURVES, _tenfold(10, 5))
    linear = Training(Linear("half_mse"), data.plane, SGD(0.001), 1, 1)
    yield _run("linear_batch_1", linear, _tenfold(10, 4), _DOUBLE_RUN)
    full_batch = replace(linear, optimizer=SGD(0.1), epochs=10, batch_size=None)
    yield _run("linear_full_batch", full_batch, _tenfold(10, 6), _DOUBLE_RUN)


def _layers() -> Iterator[Case]:
    deep = Network((16, 16, 16), "gelu", norm="layer", residual=True)
    yield _run("norm_and_residual", replace(CIRCLES, model=deep, epochs=5), _tenfold(110, 3))
    for width in (32, 64):
        language = Training(Transformer(width), data.tokens, SGD(0.1), 1, 16)
        yield _run(f"transformer_{width}_wide", language, _tenfold(16, 3))


def _lanes() -> Iterator[Case]:
    short = replace(CIRCLES, epochs=5)
    for name, training, sizes in [
        ("lanes", short, _tenfold(110, 3)),
        ("lanes_batch_10", replace(short, batch_size=10), _tenfold(110, 2)),
        ("lanes_linear_batch_1", Training(Linear(), data.plane, SGD(0.001), 1, 1), _tenfold(100, 2)),
    ]:
        yield Case(name, "lanes", sizes, partial(in_lanes, training), _SINGLE_RUN)
    yield Case("train_many", "lanes", _tenfold(16, 2), many_fits, _SINGLE_RUN)


def _cliffs() -> Iterator[Case]:
    """Settings just outside the tuned path, where speed could drop sharply."""
    short = replace(CIRCLES, epochs=5)
    yield _run("relu", replace(short, model=Network(activation="relu")), _tenfold(11, 4))
    double = replace(short, data=partial(data.circles, dtype=np.float64))
    yield _run("float64", double, _tenfold(11, 5), _DOUBLE_RUN)
    yield _run("batch_1", replace(CIRCLES, epochs=1, batch_size=1), _tenfold(11, 3))
    for width, batch, sizes in [
        (256, 1, _tenfold(10, 3)),
        (256, 32, _tenfold(32, 3)),
        (256, None, _tenfold(10, 4)),
        (1024, 1, _tenfold(10, 2)),
        (1024, 32, _tenfold(32, 2)),
        (1024, None, _tenfold(10, 3)),
    ]:
        wide = Training(Network((width, width), loss="cross_entropy"), data.digits, SGD(0.01), 2, batch)
        yield _run(f"{width}_wide_" + (f"batch_{batch}" if batch else "full_batch"), wide, sizes)


def _optimizers() -> Iterator[Case]:
    kinds: dict[str, type[Optimizer]] = {**OPTIMIZERS, "own_rule": OwnAdam}
    for name, kind in kinds.items():
        training = replace(CIRCLES, optimizer=kind(0.01 * kind.rate_scale), epochs=5)
        # In float32, rounding decides SOAP's small eigenvectors, Prodigy's first steps, and Cautious's mask.
        if name in ("soap", "prodigy", "cautiousadamw"):
            training = replace(training, data=partial(data.circles, dtype=np.float64))
        yield _run(name, training, _tenfold(110, 3))
    yield _run("averaged", replace(CIRCLES, optimizer=Adam(0.01, average=0.99), epochs=5), _tenfold(110, 3))


CASES: dict[str, Case] = {
    case.name: case
    for part in (
        _least_squares,
        _elementary,
        _dense,
        _descent,
        _callers,
        _models,
        _layers,
        _lanes,
        _cliffs,
        _optimizers,
    )
    for case in part()
}
