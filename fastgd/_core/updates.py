"""An optimizer as the backends see it."""

from typing import Any, NamedTuple

from fastgd._core.records import Array

# The columns of a step's constants; the rule's own follow these.
RATE, CLIP_NORM, CLIP_VALUE, RULE_CONSTANTS = range(4)


class Update(NamedTuple):
    """An update rule with its state."""

    rule: Any  # from the backend's compile_rule
    state: Array  # (slots, parameters)
    rates: Array  # (parameters,) factors on the step's rate, or empty
    scored: Array  # (parameters,) the weights to score and to return
