"""Turn a user's arguments into lists, and into names that are distinct or safe for a folder."""

import itertools
import re
from collections.abc import Container, Iterator
from typing import Any

import numpy as np


def as_list(value: Any) -> list[Any]:
    """A single value, including a string, becomes a list of one."""
    return list(value) if np.iterable(value) and not isinstance(value, str) else [value]


def numbered_names(name: str, separator: str) -> Iterator[str]:
    """The name itself, and then the name with 2, 3, ... after the separator."""
    return itertools.chain([name], (f"{name}{separator}{number}" for number in itertools.count(2)))


def unused_name(name: str, taken: Container[str], separator: str = " #") -> str:
    return next(each for each in numbered_names(name, separator) if each not in taken)


def slug(name: str) -> str:
    """The name with a hyphen in place of anything that may be unsafe in a path. It may be empty."""
    return re.sub(r"[^\w-]+", "-", name).strip("-")
