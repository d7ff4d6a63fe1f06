"""A second process that draws a sweep's report. Matplotlib holds the GIL, so a thread would not do.

It loads its libraries while the command loads its own, and draws while the command writes the tables.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

_PROGRAM = """
import gc, os, pickle, sys
gc.disable()
from fastgd import report
sys.stdout.buffer.write(report.drawn(*pickle.load(sys.stdin.buffer)))
sys.stdout.flush()
os._exit(0)
"""


@contextmanager
def drawer() -> Iterator[Callable[..., Callable[[], bytes]]]:
    """Yields a function that starts one call of ``report.drawn``, and returns a function that waits for it.

    If this process is killed, the second one's input closes, and so it ends too.
    """
    command, paths = [sys.executable, "-P", "-c", _PROGRAM], {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)

    def begin(*arguments: Any) -> Callable[[], bytes]:
        assert process.stdin
        with suppress(BrokenPipeError):  # ``finish`` reports the cause
            process.stdin.write(pickle.dumps(arguments))
            process.stdin.flush()
        return finish

    def finish() -> bytes:
        page, errors = process.communicate()
        if process.returncode:
            cause = errors.decode(errors="replace").strip().rpartition("\n")[2] or "its process was killed"
            raise OSError(f"the report could not be drawn ({cause}); the runs are stored")
        return page

    with subprocess.Popen(command, env=os.environ | paths, **pipes) as process:
        try:
            yield begin
        finally:
            process.kill()
