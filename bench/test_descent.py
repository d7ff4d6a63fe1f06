"""Whole runs of ``minimize`` and ``multistart``."""

from collections.abc import Callable
from typing import Any


def test_descent(clock: Callable[..., Any], call: Callable[[], Any]) -> None:
    clock(call)
