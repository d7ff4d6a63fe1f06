"""Whole runs of ``train``."""

from collections.abc import Callable
from typing import Any


def test_training(clock: Callable[..., Any], call: Callable[[], Any]) -> None:
    clock(call)
