"""Input that numerical libraries keep getting wrong, in each entry point that takes data."""

import numpy as np
import pandas as pd
import pytest
from helpers import LINE_X, LINE_Y, blobs, both_packages, both_precisions
from numpy.testing import assert_array_equal
from pytest import approx

import fastgd
from fastgd import SGD, Adam, Linear, Momentum, Network, kernels, minimize, multistart, reference, train
from fastgd.functions import wave
from fastgd.optimizers import OPTIMIZERS

X, y = blobs()
BITS = np.random.default_rng(0).integers(2, size=(37, 4)).astype(float)  # exact in every type
PARAMS, SIZES = np.linspace(-1, 1, 11), (3, 2, 1)


def entry_points(backend):
    """Each as a function of three columns A and a target b. The kernels of a line take b twice."""
    package, model = kernels if backend == "numba" else reference, Network((2,), loss="mse")
    fitted = train(model, BITS[:, :3], BITS[:, 3], SGD(0.1), 1, backend=backend)
    return {
        "line_ssr": lambda A, b: package.line_ssr(b, b, 3, 40),
        "line_ssr_grad": lambda A, b: package.line_ssr_grad(b, b, 3, 40),
        "line_ssr_surface": lambda A, b: package.line_ssr_surface(b, b, [1, 2], [3]).ravel(),
        "ssr": lambda A, b: package.ssr(A, b, [1, 0, 3]),
        "ssr_grad": lambda A, b: package.ssr_grad(A, b, [1, 0, 3]),
        "dense_forward": lambda A, b: package.dense_forward(PARAMS, SIZES, A).ravel(),
        "dense_backward": lambda A, b: package.dense_backward(PARAMS, SIZES, A, b),
        "train": lambda A, b: train(model, A, b, SGD(0.1), 2, 8, backend=backend).params,
        "validation": lambda A, b: train(
            model, BITS[:, :3], BITS[:, 3], SGD(0.1), 2, validation=(A, b), backend=backend
        ).history["val_loss"],
        "loss_and_grad": lambda A, b: model.loss_and_grad(PARAMS, A, b, backend),
        "predict": lambda A, b: fitted.predict(A),
        "evaluate": lambda A, b: fitted.evaluate(A, b)["loss"],
    }


def memory_mapped(array, folder):
    np.save(path := folder / f"{array.ndim}.npy", array)
    return np.load(path, mmap_mode="r")


def unaligned(array, _):
    return np.frombuffer(b"." + array.tobytes(), offset=1).reshape(array.shape)


FORMS = {
    "column": lambda a, _: a.reshape(len(a), -1),
    "read-only": lambda a, _: np.broadcast_to(a, a.shape),
    "memory-mapped": memory_mapped,
    "unaligned": unaligned,
    "fortran": lambda a, _: np.asfortranarray(a),
    "strided": lambda a, _: a.repeat(2, axis=-1)[..., ::2],
    "reversed": lambda a, _: a[::-1].copy()[::-1],
    "list": lambda a, _: a.tolist(),
    "unmasked": lambda a, _: np.ma.array(a),
    "frame": lambda a, _: pd.DataFrame(a),
    "mixed frame": lambda a, _: pd.DataFrame(a).astype({0: bool}),
    "nullable frame": lambda a, _: pd.DataFrame(a).astype("Int64"),
    **{
        kind: lambda a, _, kind=kind: a.astype(kind) for kind in ("float16", "bool", "uint8", ">f8", "object")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_equals_a_clean_copy(backend, form, tmp_path):
    clean = BITS[:, :3].copy(), BITS[:, 3].copy()
    odd = [FORMS[form](array, tmp_path) for array in clean]
    for name, entry in entry_points(backend).items():
        assert_array_equal(np.r_[entry(*odd)], np.r_[entry(*clean)], err_msg=name)
    labelled = [train(Network((2,)), *data, SGD(0.1), 2, backend=backend).params for data in (odd, clean)]
    assert_array_equal(*labelled)
    assert_array_equal(*(multistart(wave, b, SGD(0.1), 2, backend=backend).x for _, b in (odd, clean)))
    assert_array_equal(*(minimize(np.sum, b, SGD(0.1), 2, backend=backend).x for _, b in (odd, clean)))
    assert_array_equal(np.column_stack(clean), BITS)
    assert all(array.flags.writeable for array in clean)


def spoiled(array, fault):
    array = (
        np.ma.array(array, copy=True) if fault is np.ma.masked else array.astype(float if fault else object)
    )
    array[[17, 30]] = fault
    return array


@pytest.mark.parametrize(
    ("fault", "words"), [(np.nan, "NaN"), (-np.inf, "infinity"), (np.ma.masked, "masked"), (None, "None")]
)
def test_a_bad_cell_is_named(backend, fault, words):
    A, b = BITS[:, :3], BITS[:, 3]
    for name, entry in entry_points(backend).items():
        if not name.startswith("line"):
            with pytest.raises(ValueError, match=f"^(validation )?X .*{words}.* in row 17"):
                entry(spoiled(A, fault), b)
        if name not in ("dense_forward", "predict"):
            with pytest.raises(ValueError, match=f"^(validation )?(x|y|d_outputs) .*{words}.* in row 17"):
                entry(A, spoiled(b, fault))


def test_no_rows_and_wrong_shapes(backend):
    A, b = BITS[:, :3], BITS[:, 3]
    for name, entry in entry_points(backend).items():
        with pytest.raises(ValueError, match=r"[xXy] has no rows"):
            entry(A[:0], b[:0])
        if not name.startswith("line") and name not in ("dense_forward", "predict"):
            with pytest.raises(ValueError, match=r"has 36 rows but (validation )?X has 37"):
                entry(A, b[1:])
        if not name.startswith("line") and name != "train":
            with pytest.raises(ValueError, match=r"2 columns|a 2-2-1 model"):
                entry(A[:, :2], b)


@both_packages
@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("line_ssr", ([1, 2], [1], 0, 0), "y has 1 rows but x has 2"),
        ("line_ssr", ([1, 2], [1, np.nan], 0, 0), "y has NaN in row 1"),
        ("line_ssr_grad", ([1], [1], np.nan, 0), "slope must be a finite number"),
        ("line_ssr_surface", ([1, 2], [1, np.inf], [0], [0]), "y has infinity"),
        ("line_ssr_surface", ([1], [1], [0], [np.nan]), "intercepts has NaN"),
        ("ssr", ([[1, 2], [3]], [1, 2], [1, 1]), "X has rows of different lengths"),
        ("ssr_grad", ([[1j]], [1], [1]), "X must hold real numbers"),
        ("dense_forward", (PARAMS[1:], SIZES, BITS[:, :3]), "params has 10 entries but a 3-2-1 model has 11"),
        ("dense_forward", (PARAMS, (3,), BITS[:, :3]), "sizes must list"),
        ("dense_forward", (PARAMS, (3, 0, 1), BITS[:, :3]), "each of sizes must be a whole number"),
        ("dense_forward", (PARAMS, SIZES, BITS[:, :3], "gelu"), "one of identity, tanh, relu, sigmoid"),
        ("dense_backward", (PARAMS, SIZES, BITS[:, :3], BITS), "d_outputs has 4 columns"),
    ],
)
def test_bad_kernel_arguments(package, name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(package, name)(*arguments)


@both_packages
def test_small_integers_do_not_wrap(package):
    x, b = np.uint8([1]), np.uint8([32])
    assert package.line_ssr(x, b, 0, 0) == package.ssr(x, b, np.uint8([0])) == 1024


def test_integer_starts_and_the_callers_array(backend):
    start = np.zeros(2)
    ends = [
        train(Linear(), LINE_X, LINE_Y, SGD(1e-5), init=x0, backend=backend).params for x0 in (start, [0, 0])
    ]
    assert_array_equal(*ends)
    assert ends[0].all() and not start.any()


@both_precisions
@pytest.mark.parametrize(
    ("loss", "params", "label", "expected", "gradient"),
    [
        ("binary_cross_entropy", [100, 0], 0, 100, [1, 1]),
        ("binary_cross_entropy", [-1000, 0], 1, 1000, [-1, -1]),
        ("cross_entropy", [1000, 0, 0, 0], 1, 1000, [1, -1, 1, -1]),
    ],
)
def test_extreme_logits(backend, dtype, loss, params, label, expected, gradient):
    row = np.ones((1, 1), dtype)
    found = Linear(loss).loss_and_grad(params, row, [label], backend, classes=[0, 1])
    assert (found[0], found[1].tolist()) == (expected, gradient)
    result = train(Linear(loss), row, [label], SGD(0), 1, init=params, classes=[0, 1], backend=backend)
    assert (result.loss, result.status) == (expected, "completed")
    assert result.predict_proba(row)[0, 1 - label] == 1


def test_growth_that_is_still_finite_is_divergence(backend):
    with pytest.warns(fastgd.DivergenceWarning, match="smaller learning rate"):
        result = train(Linear("ssr"), LINE_X, LINE_Y, SGD(1e-4), 15, backend=backend)
    assert (result.status, np.isfinite(result.loss)) == ("diverged", True)


@pytest.mark.parametrize("optimum", [[1, 2, 3], [0, 0, 3], [0, 0, 0]])
@pytest.mark.parametrize("batch", [None, 16])
def test_leaving_the_optimum_is_not_divergence(backend, optimum, batch):
    target, start = X @ optimum[:2] + optimum[2], np.add(optimum, 1e-15)
    result = train(Linear(), X, target, Adam(1e-3), 50, batch, init=start, backend=backend)
    assert (result.status, result.loss > 1e-20) == ("completed", True)


def test_standing_still_is_not_convergence(backend):
    assert train(Linear(), X, y, SGD(1e-300), tol=1e-6, backend=backend).status == "completed"


def test_a_million_float32_residuals(backend):
    package = kernels if backend == "numba" else reference
    ones, tenths = np.ones(10**6, np.float32), np.full(10**6, 0.1, np.float32)
    results = [
        package.line_ssr_grad(ones, tenths, 0, 0),
        package.ssr_grad(ones, tenths, [0]),
        Linear("ssr").loss_and_grad([0, 0], ones, tenths, backend),
        Network((1,), "identity", "ssr").loss_and_grad([1, 0, 0, 0], ones, tenths, backend),
    ]
    assert [result[0] for result in results] == approx([10_000] * 4, rel=5e-7)
    assert [np.r_[result][-1] for result in results] == approx([-200_000] * 4, rel=1e-5)
    assert train(Linear("ssr"), ones, tenths, SGD(0), 1, backend=backend).loss == approx(10_000, rel=5e-7)


@both_packages
@pytest.mark.parametrize(("offset", "noise"), [(1.7e9, 1.0), (0.0, 1e-7), (0.0, 0.0), (1.7e9, 0.0)])
def test_the_surface_keeps_its_digits(package, offset, noise):
    x = offset + np.arange(101.0)
    b = 2 * (x - offset) + 5 + np.random.default_rng(0).normal(0, noise, 101)
    slopes, intercepts = [2, 2 + 2**-30, 3], [5 - 2 * offset, 6 - 2 * offset, 0]
    expected = [[package.line_ssr(x, b, slope, intercept) for intercept in intercepts] for slope in slopes]
    surface = package.line_ssr_surface(x, b, slopes, intercepts)
    assert surface == approx(np.array(expected), rel=1e-6, abs=1e-24)
    assert surface.min() >= 0


@both_packages
def test_the_surface_of_points_above_one_another(package):
    x, b = [0.1] * 7, np.arange(7) / 3
    assert package.line_ssr_surface(x, b, [2], [1]) == approx(package.line_ssr(x, b, 2, 1))


@pytest.mark.parametrize(
    "names", [(1, 2), (-1, 1), (0, 5, 9), (False, True), (0.5, 1.5), ("no", "yes"), ("b", "c", "a")]
)
@pytest.mark.parametrize("form", [np.array, list, pd.Series, pd.Categorical, pd.DataFrame])
def test_labels_come_back(backend, names, form):
    rows, labels = np.eye(len(names)), form(list(names))
    for loss in ["cross_entropy", "binary_cross_entropy"][: 4 - len(names)]:
        result = train(Linear(loss), rows, labels, SGD(1), 5, backend=backend)
        assert_array_equal(result.predict(rows), np.array(names), strict=True)
        assert_array_equal(result.classes[result.predict_proba(rows).argmax(axis=1)], names)
        assert Linear(loss).loss_and_grad(result.params, rows, labels, backend)[0] == result.loss


def test_predict_matches_columns_by_name(backend):
    frame = pd.DataFrame(X, columns=["mass", "height"])
    result = train(Linear(), frame, X[:, 0], SGD(0.1), backend=backend)
    assert_array_equal(result.predict(frame[["height", "mass"]]), result.predict(X))
    with pytest.raises(ValueError, match="lacks the column 'height'"):
        result.predict(frame.rename(columns={"height": "age"}))
    with pytest.raises(ValueError, match="has the column 'age'"):
        result.predict(frame.assign(age=1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.ones(60)}, "y has one class only"),
        ({"y": np.arange(60) % 3}, 'use loss="cross_entropy"'),
        ({"y": X[:, 0]}, "continuous values"),
        ({"y": [np.nan] + ["a", "b"] * 29 + ["a"]}, "y has nan in row 0, among text labels"),
        ({"y": pd.Series([None] + ["a", "b"] * 29 + ["a"])}, "in row 0, among text labels"),
        ({"y": spoiled(y, np.nan)}, "y has NaN in row 17"),
        ({"y": np.full((60, 2), 2)}, "y must hold 0 or 1"),
        ({"validation": (X[:2], [0, 7])}, "validation y has the label 7 in row 1"),
        ({"validation": (X[:2], ["a", "b"])}, "validation y has the label 'a' in row 0"),
        ({"validation": X}, "validation must be"),
        ({"batch_size": 0}, "batch_size must be a whole number of at least 1"),
        ({"epochs": 2.5}, "epochs must be a whole number"),
        ({"seed": -1}, "seed must be a whole number of at least 0"),
        ({"tol": np.nan}, "tol must be a finite number, at least 0"),
        ({"l2": -1}, "l2 must be a finite number, at least 0"),
        ({"patience": 0}, "patience must be a whole number"),
        ({"monitor": "val_loss"}, "monitor must be one of loss, accuracy"),
        ({"init": [1, 2]}, "init has 2 entries"),
        ({"sample_weight": y - 0.5}, "sample_weight is negative in row"),
        ({"sample_weight": y * 0}, "sample_weight is zero in every row"),
        ({"sample_weight": [1]}, "sample_weight has 1 rows but X has 60"),
        ({"callbacks": print}, "callbacks must be a list"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"model": Network}, "model must be an instance"),
        ({"optimizer": Adam}, "optimizer must be an instance"),
        ({"backend": "jax"}, "backend must be one of numba, numpy"),
    ],
)
def test_bad_training_arguments(backend, change, message):
    with pytest.raises(ValueError, match=message):
        train(**{"model": Network(), "X": X, "y": y, "optimizer": SGD(0.1), "backend": backend} | change)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: SGD(-1), "lr must be a finite number, at least 0"),
        (lambda: SGD([1, np.nan]), "lr must be a finite number, at least 0"),
        (lambda: Momentum(0.1, beta=1), "beta must be a finite number, at least 0 and below 1"),
        (lambda: Linear("mae"), "loss must be one of ssr, mse"),
        (lambda: Network(activation="swish"), "activation must be one of identity"),
        (lambda: Network((3, 0)), "each of hidden must be a whole number of at least 1"),
        (lambda: train(Network((10**5, 10**5)), X, y, SGD(0.1)), "the limit is 100,000,000"),
    ],
)
def test_bad_settings(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@both_precisions
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_gradient_that_is_always_zero(backend, dtype, name):
    rows, optimizer = (X * [1, 0]).astype(dtype), OPTIMIZERS[name](0.01)
    slope, unused, _ = train(Linear(), rows, y, optimizer, 20, backend=backend).params
    assert slope > 0 and unused == 0


@pytest.mark.parametrize("callbacks", [[], [lambda epoch: None]])
def test_dead_units_leave_no_subnormal_state(backend, callbacks):
    rows, model = abs(X[:, :1]).astype(np.float32), Network((1,), "relu", "mse")
    options = {"callbacks": callbacks, "backend": backend}
    result = train(model, rows, -np.ones(60), Adam(0.05), 1500, init=[0.1, 0.1, 1, 0], **options)
    momentum, squares = result.checkpoint.state[:, :2]
    assert squares.all()  # the unit was alive once
    assert not momentum.any()  # where rounding alone would leave it stuck at a subnormal number
