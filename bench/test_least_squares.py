"""Sums of squared residuals and their gradients."""

from collections.abc import Callable
from typing import Any


def test_least_squares(clock: Callable[..., Any], call: Callable[[], Any]) -> None:
    clock(call)
