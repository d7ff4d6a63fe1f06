"""The forward and backward pass."""

from collections.abc import Callable
from typing import Any


def test_dense(clock: Callable[..., Any], call: Callable[[], Any]) -> None:
    clock(call)
