"""Worked examples that users check the library against."""

import numpy as np
import pytest
from helpers import LINE_X, LINE_Y, both_packages
from pytest import approx
from sklearn.datasets import make_gaussian_quantiles
from sklearn.model_selection import train_test_split

import fastgd
from fastgd import SGD, Adam, EMAMomentum, Linear, Nesterov, Network, minimize, multistart, train
from fastgd.functions import wave, wave_slope

MINIMA, DEPTHS = [-6.24558166, -1.35264670, 4.01480407], [3.158178, -0.82992734, 0.523096]


def test_the_three_minima(backend):
    result = multistart(wave, [-6.5, -1, 4.5], SGD(0.2), steps=3000, grad=wave_slope, backend=backend)
    assert result.x == approx(MINIMA, abs=5e-9)
    assert result.value == approx(DEPTHS, abs=5e-7)
    assert result.value[1] == approx(DEPTHS[1], abs=5e-9)


def test_the_slope_of_the_wave(backend):
    assert wave_slope(-7.95) == approx(-1.36787, abs=5e-6)
    assert (wave(-7.94) - wave(-7.95)) / 0.01 == approx(-1.36209, abs=5e-6)
    assert -7.95 - minimize(wave, -7.95, SGD(1), steps=1, backend=backend).x == approx(-1.36787, abs=5e-6)


@pytest.mark.parametrize("grad", [wave_slope, None])
@pytest.mark.parametrize(
    ("optimizer", "start", "steps", "end"),
    [
        (SGD(0.2), -5.82, 100, -1.3526469873),
        (EMAMomentum(0.2, beta=0.9), -4.05, 100, -1.3635371176),
        (SGD(0.2), -7.95, 100, -6.2642822526),
        (EMAMomentum(0.2, beta=0.9), -7.95, 500, -1.3526467033),
    ],
)
def test_descent_on_the_wave(backend, grad, optimizer, start, steps, end):
    expected = approx(end, abs=5e-11 if grad else 1e-8)
    result = minimize(wave, start, optimizer, steps, grad, backend=backend)
    assert (result.x, result.status) == (expected, "completed")
    assert (len(result.path), result.path[0], result.path[-1]) == (steps + 1, start, result.x)
    assert result.values == approx(wave(result.path))
    assert multistart(wave, [0, start], optimizer, steps, grad, backend).x[1] == expected


@both_packages
@pytest.mark.parametrize("shape", [(6,), (6, 1)])
def test_the_cost_of_the_line(package, shape):
    x, y, slopes = np.reshape(LINE_X, shape), np.reshape(LINE_Y, shape), np.linspace(-2, 4.5, 13)
    costs = [282654, 197923, 128329, 73872, 34552, 10368, 1320, 7409, 28635, 64998, 116497, 183133, 264906]
    assert [round(package.line_ssr(x, y, slope, -18)) for slope in slopes] == costs
    assert package.line_ssr_surface(x, y, slopes, [-18]).round().ravel().tolist() == costs
    assert package.line_ssr_grad(x, y, 0, -18)[1] == -67218


def fit_line(backend, lr, steps, **options):
    return train(Linear("ssr"), LINE_X, LINE_Y, SGD(lr), steps, backend=backend, **options)


def test_descent_on_the_slope_alone(backend):
    ends = np.array([fit_line(backend, [1e-5, 0], n, init=[0, -18]).params for n in (1, 2, 3, 4, 5, 15)])
    assert ends[:, 0] == approx([0.67218, 0.99758, 1.15511, 1.23137, 1.26829, 1.30290], abs=5e-6)
    assert (ends[:, 1] == -18).all()


def test_the_highest_stable_rate(backend):
    assert fit_line(backend, [3.87e-5, 0], 1000, init=[0, -18]).status == "completed"
    with pytest.warns(fastgd.DivergenceWarning):
        assert fit_line(backend, [3.89e-5, 0], 1000, init=[0, -18]).status == "diverged"


def test_descent_on_slope_and_intercept(backend):
    assert fit_line(backend, [1e-5, 1e-2], 1000).params == approx([1.30271047, -17.98505730], abs=5e-9)
    assert fit_line(backend, 1e-5, 1000).params == approx([1.04556, -0.20187], abs=5e-6)
    exact = fit_line(backend, [1e-5, 1e-2], 10_000, tol=1e-9)
    assert exact.status == "converged"
    assert list(exact.params) == [approx(1.30273, abs=5e-6), approx(-17.98638194, abs=5e-9)]


def test_the_second_line(backend):
    x = [15, 18, 20, 21, 23, 25, 27, 28, 29, 30, 32, 34, 35, 36]
    y = [23, 74, 65, 82, 135, 321, 440, 400, 290, 620, 630, 610, 560, 568]
    result = train(Linear("ssr"), x, y, SGD([4e-5, 3e-2]), 10_000, tol=1e-9, backend=backend)
    assert result.params == approx([32.96729031, -534.19994909], abs=5e-9)


def test_least_squares_in_matrix_form(backend):
    result = train(Linear("half_mse"), [2, 3, 4, 5], [7, 6, 5, 7], SGD(0.01), 1000, tol=1e-6, backend=backend)
    assert result.params == approx([0.57979204, 3.9947894], abs=5e-9)
    assert (result.loss, result.status) == (approx(0.65184735, abs=5e-9), "completed")


def accuracies(optimizer, backend):
    """Each seed splits the rows anew: one split alone moves SGD's median by up to 0.09."""
    rows, labels = make_gaussian_quantiles(n_samples=2000, n_features=2, n_classes=2, cov=0.1, random_state=3)
    found = []
    for seed in range(48):
        X, X_test, y, y_test = train_test_split(
            rows, labels, train_size=1120, test_size=600, random_state=seed
        )
        result = train(Network(), X, y, optimizer, 50, 100, seed, backend=backend)
        found.append((result.predict(X_test) == y_test).mean())
    return np.array(found)


@pytest.mark.parametrize(
    ("optimizer", "low", "median", "high"),
    [
        (SGD(0.01), 0.411, 0.575, 0.665),
        (Nesterov(0.01), 0.615, 0.770, 0.868),
        (Adam(0.01), 0.965, 0.983, 0.995),
    ],
)
def test_circles_at_one_rate(backend, optimizer, low, median, high):
    found = accuracies(optimizer, backend)
    # Three standard errors of a median, from the width of the central 95%.
    error = 3 * 1.25 * (high - low) / 3.92 / len(found) ** 0.5
    assert np.median(found) == approx(median, abs=error)
    assert ((low <= found) & (found <= high)).mean() >= 0.8


@pytest.mark.parametrize(("optimizer", "median"), [(SGD(0.3), 0.94), (Nesterov(0.03), 0.976)])
def test_circles_tuned(backend, optimizer, median):
    # Three standard errors of an accuracy on 600 rows.
    error = 3 * (median * (1 - median) / 600) ** 0.5
    assert np.median(accuracies(optimizer, backend)) == approx(median, abs=error)
