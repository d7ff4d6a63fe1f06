"""Whether an optimizer compiles, can run in lanes, or is elementwise. Tracing its rule shows which."""

import inspect
from collections.abc import Hashable, Sequence
from typing import cast

import numpy as np

from fastgd._core import checks, python_state, tracing
from fastgd._core.records import Array
from fastgd._core.tracing import Trace
from fastgd._core.updates import RATE, ROLES, RULE_CONSTANTS, VECTOR, Matrix, Rule, cached_by_rule
from fastgd._core.verification import flat_trace, matrix_paths
from fastgd.optimizers.base import Optimizer
from fastgd.optimizers.constants import step_constants
from fastgd.optimizers.probing import Probing, probe_rule

_DOUBLE = np.dtype(float)
RECORDING_ERRORS = ValueError, TypeError  # if the rule itself is wrong, NumPy raises the error again


def rule_of(optimizers: Sequence[Optimizer], columns: int) -> Rule:
    """The rule of these optimizers, which can share lanes. ``columns`` is the width of their constants."""
    optimizer = optimizers[0]
    for_matrices = len(optimizer.matrix_constants(np.ones(1))) if optimizer.matrix_rule else 0
    has_rates = any(isinstance(each.lr, tuple) for each in optimizers)
    probe = probe_rule(cast(Probing, optimizer), columns, has_rates) if optimizer.probe else None
    rule = Rule(
        steps=tuple(map(optimizer.rule_for, ROLES)),
        slots=optimizer.slots,
        scalars=optimizer.scalars,
        constants=(probe.first_column if probe else columns) - RULE_CONSTANTS - for_matrices,
        matrix_step=optimizer.matrix_rule,
        matrix_constants=for_matrices,
        scored_slot=optimizer.scored_slot,
        has_rates=has_rates,
        clips=any(each.clip_norm or each.clip_value for each in optimizers),
        averages=any(each.average for each in optimizers),
        probe=probe,
    )
    return rule._replace(reads=state_digest(rule))


@cached_by_rule
def _record(rule: Rule, sides: tuple[str, ...]) -> tuple[Trace, ...] | str:
    try:
        for shape in [(2, 3), (3, 2)] if rule.matrix_step else []:
            squares = tuple((0, shape[side == "outputs"]) for side in sides)
            matrix_paths(rule, Matrix(0, shape, squares), _DOUBLE)
        traces = {step: flat_trace(rule, step) for step in set(rule.steps)}
        if rule.probe:
            flat_trace(rule.probe, rule.probe.steps[VECTOR])
    except RECORDING_ERRORS as error:
        return str(error)
    return tuple(traces[step] for step in rule.steps)


def _rule_and_constants(optimizer: Optimizer, taken: int) -> tuple[Rule, Array]:
    """Return the optimizer's rule, and the constants of the step after the first ``taken``."""
    row = step_constants(optimizer, taken, 1, _DOUBLE)[0]
    return rule_of([optimizer], len(row)), row


def _traces(optimizer: Optimizer) -> tuple[Trace, ...] | str:
    """Return a trace for each of ROLES, or the reason why one of the rules can't be compiled."""
    if optimizer.external:
        return "another library takes its steps"
    rule, _ = _rule_and_constants(optimizer, 0)
    return _record(rule, tuple(optimizer.squares))


def why_not_compiled(optimizer: Optimizer) -> str | None:
    """The reason why this optimizer's steps are taken in Python, or None if they are compiled."""
    traces = _traces(optimizer)
    return traces if isinstance(traces, str) else None


def compiles(optimizer: Optimizer) -> bool:
    """Whether this optimizer's steps are compiled. If not, they are taken in Python.

    >>> import fastgd
    >>> compiles(fastgd.Muon(0.02))
    True
    """
    return why_not_compiled(optimizer) is None


def state_digest(rule: Rule) -> python_state.Digest:
    """Hash the Python state that the rule can reach. Random generators are left out: any state will do."""
    return python_state.digest(*rule.functions, with_draws=False)


def state_changed(rule: Rule) -> bool:
    """Whether that state has changed since the rule was made, as a counter does when the rule is traced."""
    return state_digest(rule) != rule.reads


def needs_numpy(optimizer: Optimizer) -> bool:
    """Whether the rule keeps Python state, such as a counter, so that a compiled run would refuse it."""
    if optimizer.external:
        return False
    rule, _ = _rule_and_constants(optimizer, 0)
    return isinstance(_record(rule, tuple(optimizer.squares)), str) and state_changed(rule)


def fits_lanes(optimizer: Optimizer) -> bool:
    """Whether runs of this optimizer can share a vector, one in each lane."""
    return lane_keys([optimizer]) != [None]


def lane_keys(optimizers: Sequence[Optimizer]) -> list[Hashable]:
    """Return keys that are equal for optimizers that can train together in lanes, and None if one can't.

    Lanes share one compiled rule. A user's rule may read a setting from ``self``, so the traces must be
    equal. A matrix rule's traces also depend on the layers, so one that takes ``self`` always runs alone.
    """
    # Tracing takes as long as a short run, so optimizers with the same functions are traced once.
    by_source: dict[Hashable, int | None] = {}
    numbers: dict[Hashable, int] = {}  # quicker to hash than traces

    def key(optimizer: Optimizer) -> Hashable:
        if optimizer.probe or optimizer.external or inspect.ismethod(optimizer.matrix_rule):
            return None
        kind = (
            type(optimizer), optimizer.slots, optimizer.scalars, optimizer.scored_slot, optimizer.per_layer,
            optimizer.matrix_rule, str(optimizer.matrices), tuple(optimizer.squares),
        )  # fmt: skip
        source = kind, isinstance(optimizer.lr, tuple), *map(optimizer.rule_for, ROLES)
        if source not in by_source:
            traces = _traces(optimizer)
            by_source[source] = (
                None if isinstance(traces, str) else numbers.setdefault((kind, traces), len(numbers))
            )
        return by_source[source]

    return [key(optimizer) for optimizer in optimizers]


@np.errstate(all="ignore")
def _mixes_entries(optimizer: Optimizer) -> bool:
    """Test numerically whether a parameter's step, or any scalar state, depends on the other parameters."""
    rule, row = _rule_and_constants(optimizer, 9)
    step, constants = rule.steps[VECTOR], tuple(row[rule.columns])
    draws, answers = np.random.default_rng(0).uniform(0.1, 1, (2 + optimizer.slots, 8)), []
    for x, g, *slots in (draws[:, :1].copy(), draws * [1, -9, 9, 0.1, -0.1, 3, -3, 1]):
        state = (*slots, *np.ones(optimizer.scalars))
        moved, state = checks.rule_result(step(x, g, row[RATE] or 1.0, state, constants), len(state))
        answers.append(np.array([np.ravel(value)[0] for value in (moved, *state)], float))
    return not np.allclose(answers[0], answers[1], 1e-9, 0, equal_nan=True)


def is_elementwise(optimizer: Optimizer) -> bool:
    """Whether each entry of a vector is updated independently, so that many starts can share one vector."""
    if optimizer.probe or optimizer.external:
        return False
    rule, _ = _rule_and_constants(optimizer, 0)
    try:  # unverified, since a rule that draws random numbers may still be elementwise
        trace = tracing.record(rule.steps[VECTOR], rule.columns, rule.slots, rule.scalars, rule.has_rates)
    except RECORDING_ERRORS:
        trace = None
    return not (trace.has_sums if trace else _mixes_entries(optimizer))
