"""A compiled matrix rule reads its inputs in place, writes over them, and fuses operations into products."""

import numpy as np
import pytest
from helpers import assert_close

import fastgd
from fastgd import kernels, reference
from fastgd._core.layout import network_layout
from fastgd.kernels._simd import VECTOR_BYTES
from fastgd.training.stepper import LaneStepper, Stepper

SLOTS, STEPS = 3, 3
OPERATIONS = [
    lambda A, B, C: A,
    lambda A, B, C: A.T,
    lambda A, B, C: np.tanh(A - B),
    lambda A, B, C: 0.1 * (A @ B),
    lambda A, B, C: 0.5 * C + 0.1 * (A @ B),
    lambda A, B, C: 0.5 * A + A @ (0.1 * B),
    lambda A, B, C: B * 0.5 + (A.T @ B) * 0.1,
    lambda A, B, C: 0.5 * C + 0.1 * (A @ A.T),
    lambda A, B, C: -0.5 * (S := 0.1 * (A.T @ A)) + 0.1 * (S @ S),
    lambda A, B, C: -0.1 * (S := A.T @ A) + 0.01 * (S @ S),
    lambda A, B, C: np.mean(B, axis=0) * A + 0.1 * (B @ C),
    lambda A, B, C: np.mean(A) * B + np.mean(C) * (A @ B),
]


def random_optimizer(rng, branches):
    """Each operation reads earlier values, and the results are any of the values, even the inputs."""
    program = [(rng.integers(len(OPERATIONS)), rng.integers(2 + SLOTS + i, size=3)) for i in range(5)]
    results = rng.integers(2 + SLOTS + len(program), size=1 + SLOTS)

    def matrix_rule(W, G, lr, state, constants):
        values = [W, G, *state]
        for operation, operands in program:
            values.append(OPERATIONS[operation](*(values[i] for i in operands)))
        W, *state = (values[i] for i in (results[::-1] if branches and constants[0] else results))
        return W, tuple(state)

    declared = {
        "rule": staticmethod(lambda x, g, lr, state, _: (x, state)),
        "matrix_rule": staticmethod(matrix_rule),
        "matrix_constants": lambda self, step: ((step + self.lr) % 2,),
        "matrices": "all",
        "slots": SLOTS,
    }
    return type("Random", (fastgd.Optimizer,), declared)


def end_of(package, kind, side, in_lanes):
    layout, lanes = network_layout((side, side)), (VECTOR_BYTES // 8,) * in_lanes
    draws = np.random.default_rng(0).uniform(-0.5, 0.5, (1 + SLOTS + STEPS, layout.size, *lanes))
    x = draws[0].copy()
    if in_lanes:  # neighbouring lanes take different branches
        stepper = LaneStepper(package, [kind(1.0 + lane % 2) for lane in range(*lanes)], x, layout, 0, STEPS)
    else:
        stepper = Stepper(package, kind(1.0), x, layout, 0, STEPS)
        assert not stepper.in_python or package is reference
    stepper.update.state[:SLOTS] = draws[1 : 1 + SLOTS]
    apply = package.apply_lane_update if in_lanes else package.apply_update
    for step, g in enumerate(draws[-STEPS:]):
        apply(stepper.update, x, g.copy(), stepper.constants(0, STEPS), step)
    return np.stack([x, *stepper.update.state])


@pytest.mark.parametrize("branches", [False, True])
@pytest.mark.parametrize(("side", "in_lanes"), [(1, False), (5, False), (24, False), (1, True), (6, True)])
def test_random_matrix_rules_agree_with_numpy(side, in_lanes, branches):
    rng = np.random.default_rng([side, in_lanes, branches])
    for _ in range(40):
        kind = random_optimizer(rng, branches)
        assert_close(end_of(kernels, kind, side, in_lanes), end_of(reference, kind, side, in_lanes), float)
