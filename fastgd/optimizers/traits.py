"""Where an optimizer can run, found by recording its rule."""

import functools
from collections.abc import Sequence

import numpy as np

from fastgd._core import checks, tracing
from fastgd._core.matrix_tracing import record_matrix
from fastgd._core.updates import ROLES, RULE_CONSTANTS, VECTOR, Matrix, Rule
from fastgd.optimizers.base import Optimizer
from fastgd.optimizers.constants import step_constants

_DOUBLE = np.dtype(float)


def rule_of(optimizers: Sequence[Optimizer], columns: int) -> Rule:
    """The rule that serves these optimizers of one class. ``columns`` is the width of their constants."""
    optimizer = optimizers[0]
    for_matrices = len(optimizer.matrix_constants(np.ones(1))) if optimizer.matrix_rule else 0
    return Rule(
        steps=tuple(map(optimizer.rule_for, ROLES)),
        slots=optimizer.slots,
        scalars=optimizer.scalars,
        constants=columns - RULE_CONSTANTS - for_matrices,
        matrix_step=type(optimizer).matrix_rule,
        matrix_constants=for_matrices,
        scored_slot=optimizer.scored_slot,
        has_rates=any(isinstance(each.lr, tuple) for each in optimizers),
        clips=any(each.clip_norm or each.clip_value for each in optimizers),
        averages=any(each.average for each in optimizers),
    )


def _record(rule: Rule, sides: tuple[str, ...]) -> tracing.Trace | None:
    try:
        for shape in [(2, 3), (3, 2)] if rule.matrix_step else []:
            squares = tuple((0, shape[side == "outputs"]) for side in sides)
            list(record_matrix(rule, Matrix(0, shape, squares), _DOUBLE))
        return tracing.record(rule.steps[VECTOR], rule.columns, rule.slots, rule.scalars, rule.has_rates)
    except (ValueError, TypeError):  # if the rule is at fault, NumPy will say so when it runs it
        return None


_record_built_in = functools.cache(_record)


def _trace(optimizer: Optimizer) -> tracing.Trace | None:
    """The rule's trace, unless it or the matrix rule can't be recorded."""
    rule = rule_of([optimizer], step_constants(optimizer, 0, 1, _DOUBLE).shape[1])
    return (_record_built_in if rule.is_built_in else _record)(rule, tuple(optimizer.squares))


def compiles(optimizer: Optimizer) -> bool:
    """Whether the compiled backend can run this optimizer. ``backend="numpy"`` can run any.

    >>> import fastgd
    >>> compiles(fastgd.Muon(0.02))
    True
    """
    return type(optimizer).__module__ == "fastgd" or _trace(optimizer) is not None


def fits_lanes(optimizer: Optimizer) -> bool:
    """Whether runs of this optimizer can share a vector, one in each lane."""
    return optimizer.matrix_rule is None and compiles(optimizer)


@np.errstate(all="ignore")
def _is_seen_to_mix(optimizer: Optimizer) -> bool:
    """Does a parameter's step, or any scalar state, change when other parameters join it?"""
    lr, *row = step_constants(optimizer, 9, 1, _DOUBLE)[0]
    constants = tuple(row[RULE_CONSTANTS - 1 :][: rule_of([optimizer], len(row) + 1).constants])
    draws, answers = np.random.default_rng(0).uniform(0.1, 1, (2 + optimizer.slots, 8)), []
    for x, g, *slots in (draws[:, :1].copy(), draws * [1, -9, 9, 0.1, -0.1, 3, -3, 1]):
        state = (*slots, *np.ones(optimizer.scalars))
        moved, state = checks.rule_result(optimizer.rule(x, g, lr or 1.0, state, constants), len(state))
        answers.append(np.array([np.ravel(value)[0] for value in (moved, *state)], float))
    return not np.allclose(answers[0], answers[1], 1e-9, 0, equal_nan=True)


def check_elementwise(optimizer: Optimizer) -> None:
    """Raise unless each entry of a vector takes the steps that it would alone, as ``multistart`` needs."""
    trace = _trace(optimizer)
    if trace.has_sums if trace else _is_seen_to_mix(optimizer):
        raise ValueError(
            f"{type(optimizer).__name__} sizes each step from all the parameters together, so the starts "
            "would affect each other; call minimize for each start, or use an elementwise rule such as Adam"
        )
