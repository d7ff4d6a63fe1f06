"""Verify that a rule's trace computes what NumPy would.

A trace replaces every later call of the rule. So a user's rule must change no Python state, give the same
trace when it is traced again, and agree with its trace on random arrays.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastgd._core import python_state, tracing
from fastgd._core.matrix_tracing import Choices, record_matrix
from fastgd._core.records import Array
from fastgd._core.tracing import FLAT, Trace, Untraceable
from fastgd._core.updates import RATE, Matrix, Rule

Paths = tuple[tuple[Choices, Trace], ...]  # a trace for each path through a rule's ``if`` statements
Inputs = dict[tuple[str, int], Any]  # by source and index

_DOUBLE, _FLAT_SIZE, _TOLERANCE = np.dtype(float), 11, 1e-6
_STATEFUL = (
    "random draws, or Python state such as a counter or an iterator (count with `step` in `constants`, and "
    "keep values in `slots` or `scalars`)"
)
# Rounding can rotate the basis that these operations find, so their results can't be compared.
_FACTORISATIONS = ("eigenvectors", "orthonormal")
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in (*tracing.ELEMENTWISE, "sum", "transpose")},
    "bitwise_and": np.logical_and,
    "bitwise_or": np.logical_or,
    "invert": np.logical_not,
    "product": np.matmul,
    "view": np.asarray,
}
_verified: set[int] = set()  # hashes of a rule's code with its paths


def _shape(node: tracing.Node) -> tracing.Shape:
    return (_FLAT_SIZE,) if node.shape == FLAT else node.shape


def _samples(trace: Trace, choices: Choices) -> Iterator[Inputs]:
    """Yield random inputs, and then one set with each constant at zero, since a constant may be a switch."""
    rng, nodes = np.random.default_rng(0), [node for node in trace.nodes if node.operation == "input"]
    decided = {("constant", column): answer for column, answer in choices}
    switches = [node.value for node in nodes if node.value[0] == "constant" and node.value not in decided]
    for off in (None, *switches):
        inputs: Inputs = {}
        for node in nodes:
            # A rule may take the square root of other inputs.
            low = -1 if node.value[0] in ("x", "g") else 0.1
            inputs[node.value] = rng.uniform(low, 1, _shape(node)) * decided.get(
                node.value, node.value != off
            )
        yield inputs | {("size", 0): _FLAT_SIZE}


def _replayed(trace: Trace, inputs: Inputs) -> list[Array]:
    """Evaluate the trace in NumPy, with every value a float, as in compiled code."""
    values: list[Array] = []
    for node in trace.nodes:
        if node.operation == "input":
            value = inputs[node.value]
        elif node.operation == "number":
            value = float.fromhex(node.value)
        elif node.operation == "array":
            value = np.frombuffer(node.value)
        else:
            value = _OPERATIONS[node.operation](*(values[i] for i in node.operands))
        values.append(np.array(value, float).reshape(_shape(node)))
    return [values[new] for _, new in trace.results]


@np.errstate(all="ignore")
def _compare(step: Callable[..., Any], trace: Trace, inputs: Inputs) -> None:
    replayed, lr = _replayed(trace, inputs), inputs["constant", RATE] * inputs.get(("rates", 0), 1)
    state = tuple(np.asarray(value) for (source, _), value in inputs.items() if source == "state")
    constants = tuple(value for (source, i), value in inputs.items() if source == "constant" and i != RATE)
    x, state = step(inputs["x", 0], inputs["g", 0], lr, state, constants)
    for found, expected in zip(replayed, (x, *state), strict=True):
        found, expected = np.broadcast_arrays(found, np.asarray(expected, float))
        finite = np.isfinite(found) & np.isfinite(expected)
        if abs(found - expected)[finite].max(initial=0) > _TOLERANCE * abs(expected[finite]).max(initial=1):
            raise Untraceable("code that gives other values when it is recorded than it does on arrays")


def _verified_paths(step: Callable[..., Any], record: Callable[[np.dtype], Paths], dtype: np.dtype) -> Paths:
    # The test suite verifies the built-in rules.
    if str(getattr(step, "__module__", None)).startswith("fastgd.optimizers."):
        return record(dtype)
    before, paths = python_state.digest(step), record(dtype)
    key, after = hash((getattr(step, "__code__", None), paths)), python_state.digest(step)
    if key in _verified and after == before:
        return paths
    if record(dtype) != paths or python_state.digest(step) != after:  # the first call may have filled a cache
        raise Untraceable(_STATEFUL)
    for choices, trace in record(_DOUBLE):
        if not any(node.operation in _FACTORISATIONS for node in trace.nodes):
            for inputs in _samples(trace, choices):
                _compare(step, trace, inputs)
    _verified.add(key)
    return paths


def flat_trace(rule: Rule, step: Callable[..., Any]) -> Trace:
    """The trace of one of ``rule.steps``."""
    record = functools.partial(tracing.record, step, rule.columns, rule.slots, rule.scalars, rule.has_rates)
    return _verified_paths(step, lambda _: (((), record()),), _DOUBLE)[0][1]


def matrix_paths(rule: Rule, matrix: Matrix, dtype: np.dtype) -> Paths:
    """The traces of ``rule.matrix_step`` on this matrix, one for each path."""
    assert rule.matrix_step
    return _verified_paths(rule.matrix_step, lambda dtype: tuple(record_matrix(rule, matrix, dtype)), dtype)
