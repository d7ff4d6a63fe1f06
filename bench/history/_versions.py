"""asv starts a new history when a benchmark's version changes, and by itself sees only the stub's text."""

import ast
import hashlib
from pathlib import Path

from fastgd.speed import cases

_CHECKED_OUT = Path(__file__).parents[2] / "fastgd" / "speed" / "cases"


def _digest(*files: Path) -> str:
    """Blind to comments and layout."""
    code = (
        ast.unparse(ast.parse(file.read_text(encoding="utf-8")))
        for file in sorted(files, key=lambda file: file.name)
    )
    return hashlib.sha256("".join(code).encode()).hexdigest()


def version_of(benchmarks: str, with_cases: bool = True) -> str:
    """For the benchmarks in this file: it changes with any code there, or in the cases."""
    return _digest(Path(benchmarks), *(_CHECKED_OUT.glob("*.py") if with_cases else ()))


def skip_other_cases() -> None:
    """Each commit is measured on its own cases, so one whose cases differ has no place in this history."""
    if _digest(*Path(cases.__file__).parent.glob("*.py")) != _digest(*_CHECKED_OUT.glob("*.py")):
        raise NotImplementedError  # asv's way to skip
