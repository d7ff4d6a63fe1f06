from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from fastgd import Adam, functions, kernels
from fastgd._core.threads import one_blas_thread
from fastgd.optimizers import OPTIMIZERS
from fastgd.speed.cases import CASES, Disagreement, check_agreement
from fastgd.speed.cases.runs import CIRCLES

every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@every_case
def test_the_sides_agree_but_not_once_the_kernel_is_one_percent_off(case):
    sides = case.checked(case.sizes[0])
    right = sides.answer(sides.kernel())
    wrong = (*right[:-1], 1.01 * right[-1]) if isinstance(right, tuple) else 1.01 * right
    with pytest.raises(Disagreement, match="differ by"):
        check_agreement(case.name, wrong, sides.answer(sides.twin()), case.tolerance)


def test_a_run_at_a_slightly_wrong_rate_is_refused():
    def make(rows):
        wrong = replace(CIRCLES, optimizer=Adam(0.0102)).sides(rows)
        return CIRCLES.sides(rows)._replace(kernel=wrong.kernel)

    with pytest.raises(Disagreement, match="train_circles at size 110"):
        replace(CASES["train_circles"], make=make).checked(110)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (np.nan, 1.0),
        (np.nan, np.nan),
        (np.inf, np.inf),
        (np.ones((3, 1)), np.ones(3)),
        (np.zeros(3), np.zeros(3)),
        ((1e12, np.ones(2)), (1e12, -np.ones(2))),
    ],
)
def test_answers_that_prove_nothing_are_refused(ours, theirs):
    with pytest.raises(Disagreement):
        check_agreement("case", ours, theirs, 1e-3)


def test_every_public_kernel_and_optimizer_has_a_case():
    public = set(kernels.__all__) - {"forward", "loss", "backward", "step"}  # the case "learner" calls these
    assert {*public, *(f"train_{name}" for name in OPTIMIZERS)} <= CASES.keys()


@every_case
def test_sizes_are_ten_times_apart(case):
    assert len(case.sizes) > 1
    assert np.divide(case.sizes[1:], case.sizes[:-1]) == pytest.approx(10, rel=0.01)


def test_the_data_is_seeded():
    first, second = (CASES["ssr_grad"].make(10).twin() for _ in range(2))
    np.testing.assert_equal(first, second)


@pytest.mark.parametrize("name", ["minimize_wave", "multistart_wave"])
def test_a_descents_twin_borrows_no_kernel(name, monkeypatch):
    monkeypatch.delattr(functions, "_kernels")
    assert np.isfinite(CASES[name].make(10).twin().value).all()


def test_blas_is_held_to_one_thread():
    with one_blas_thread():
        assert {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} == {1}
