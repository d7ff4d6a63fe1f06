"""Kernels and learners, called from compiled code."""

from collections.abc import Callable
from typing import Any


def test_callers(clock: Callable[..., Any], call: Callable[[], Any]) -> None:
    clock(call)
