"""Sixteen runs at once, one in each vector lane."""

from collections.abc import Callable
from typing import Any


def test_lanes(clock: Callable[..., Any], call: Callable[[], Any]) -> None:
    clock(call)
