"""Load a name from a user's Python file, and say in one line where that code failed."""

import re
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_loaded: set[str] = set()  # the files of users' code, as tracebacks name them


def is_in_file(entry: Any) -> bool:
    """Whether this is text such as "my.py:Mine", or "my.py" with the name left out."""
    return isinstance(entry, str) and re.search(r"\.py(:\w*)?$", entry) is not None


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Allow imports from ``folder``. Its modules are unloaded afterwards, so the next load sees any edits."""
    before = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in sys.modules.keys() - before:
            top, file = name.partition(".")[0], Path(getattr(sys.modules[name], "__file__", None) or "")
            if top not in before and (file == folder / f"{top}.py" or file.is_relative_to(folder / top)):
                _loaded.add(str(file))
                del sys.modules[name]


def from_file(entry: str) -> Any:
    """Given "my.py:Mine", run the file my.py and return its ``Mine``."""
    file, _, name = entry.rpartition(":")
    if not (file.endswith(".py") and name):
        raise ValueError(f"say which name to take from the file, as in {entry.rstrip(':')}:Mine")
    if not (path := Path(file).expanduser()).is_file():
        raise ValueError(f"there is no file {file}")
    _loaded.add(str(path))
    try:
        with _importing_from(path.resolve().parent):
            # Since this is not an importable module, a cluster is sent its code rather than its name.
            names = runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise ValueError(failure(error) or f"{file} failed: {type(error).__name__}: {error}") from error
    if name not in names:
        public = ", ".join(each for each in names if not each.startswith("_"))
        raise ValueError(f"{file} has no {name}; it has {public or 'no names'}")
    return names[name]


def failure(error: BaseException) -> str | None:
    """Describe an error by file and line, if it or its context arose in a user's file. Otherwise None."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in _loaded]
    if not frames:
        return failure(error.__context__) if error.__context__ else None
    frame, cause = frames[-1], f"{type(error).__name__}: {error}"
    if isinstance(error, SystemExit):
        cause = "it asks Python to exit"
    elif isinstance(error, ValueError | IndexError) and re.search(r"= state\b|\bstate\[", frame.line or ""):
        cause += "; the class's slots must say how many values of state its rule keeps"
    return f"{frame.filename} failed in line {frame.lineno}: {cause}"
