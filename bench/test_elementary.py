"""Elementary functions on arrays."""

from collections.abc import Callable
from typing import Any


def test_elementary(clock: Callable[..., Any], call: Callable[[], Any]) -> None:
    clock(call)
