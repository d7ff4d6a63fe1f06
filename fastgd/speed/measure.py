"""``fastgd speed``: how much faster the kernels are than their twins on this machine, by size."""

import math
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from fastgd._core import checks
from fastgd._core.files import scratch_folder
from fastgd._core.threads import one_blas_thread
from fastgd.speed.cases import CASES, Case
from fastgd.speed.comparing import timed

# One case of each kind. Each is compiled from an empty cache, so the whole table would take minutes.
DEFAULT_CASES = (
    "line_ssr_grad",
    "ssr_grad",
    "sin",
    "dense_forward",
    "minimize_wave",
    "multistart_wave",
    "train_circles",
)
QUICK_CASES = ("line_ssr_grad", "ssr_grad", "train_circles")
_ROUNDS, _QUICK_ROUNDS, _QUICK_SIZES = 7, 3, 3

_FIRST_CALL = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C reaches this process too: no traceback
from fastgd.speed.cases import CASES
from fastgd._core.timing import seconds

case = CASES[sys.argv[1]]
call = case.make(case.sizes[0]).kernel
print(seconds(call) - seconds(call))
"""


@dataclass(frozen=True, eq=False)
class Speeds:
    # case, size, kernel_seconds, twin_seconds, speedup, low, high: medians, and the speedup's quartiles
    table: pd.DataFrame
    summary: pd.DataFrame  # case, wins_from, compile_seconds


def measure(
    quick: bool = False, on_step: Callable[[str], None] | None = None, *, names: Sequence[str] = ()
) -> Speeds:
    """Time kernels against their twins, warm and on one thread, and time their compilation separately.

    ``on_step`` is called with a description of each measurement. ``names`` selects from ``CASES``.
    """
    names = names or (QUICK_CASES if quick else DEFAULT_CASES)
    cases = [CASES[checks.one_of("each of names", name, CASES)] for name in names]
    announce = on_step or (lambda step: None)
    tables, summary = [], []
    for case in cases:
        rows = []
        for size in case.sizes[:_QUICK_SIZES] if quick else case.sizes:
            announce(f"{case.name} at size {size:,}")
            rows.append(_row(case, size, _QUICK_ROUNDS if quick else _ROUNDS))
        tables.append(pd.DataFrame(rows))
        announce(f"compiling {case.name} from an empty cache")
        summary.append((case.name, wins_from(tables[-1]), compile_seconds(case)))
    return Speeds(
        pd.concat(tables, ignore_index=True),
        pd.DataFrame(summary, columns=["case", "wins_from", "compile_seconds"]),
    )


def _row(case: Case, size: int, rounds: int) -> dict[str, object]:
    with one_blas_thread():
        return {"case": case.name, "size": size, **timed(case.checked(size), rounds)}


def wins_from(rows: pd.DataFrame) -> float:
    """The size from which the speedup's lower quartile stays above 1, or NaN if there is none."""
    last_loss = max(rows["size"][rows.low <= 1], default=0)
    return float(min(rows["size"][rows["size"] > last_loss], default=math.nan))


def compile_seconds(case: Case) -> float:
    """What the first call costs beyond the second, in a new process with an empty cache."""
    with scratch_folder() as cache:
        # -P: a user's own numpy.py or fastgd/ in the working folder must not be imported.
        command = [sys.executable, "-P", "-c", _FIRST_CALL, case.name]
        return float(subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}))
