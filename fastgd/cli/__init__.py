"""The ``fastgd`` command: it parses, calls the library, and prints."""

import gc
import math
import os
import sys

from fastgd._core import threads, user_code
from fastgd._core.files import discard_drafts
from fastgd._core.text import printable

_INTERRUPTED = 130


def _one_line(message: object) -> None:
    print(f"error: {printable(str(message))}", file=sys.stderr)


def run(arguments: list[str]) -> int:
    """Carry out a command line, and return its exit status."""
    from fastgd.cli.commands import app

    try:
        return app(arguments or ["--help"], prog_name="fastgd", standalone_mode=False) or 0
    except (Exception, SystemExit) as error:
        if failure := user_code.failure(error):
            _one_line(". ".join([failure, *getattr(error, "__notes__", ())]))
        elif isinstance(error, ValueError | OSError | MemoryError):
            _one_line(f"out of memory: {error}" if isinstance(error, MemoryError) else error)
        elif hasattr(error, "format_message"):
            # A usage error. Its class is Click's in some releases of Typer, and Typer's own in others.
            _one_line(error.format_message())
            return 2
        else:
            raise
        return 1


def main() -> None:
    # A sweep keeps a few small objects for each run, which the collector would search again and again.
    gc.set_threshold(200_000)
    # After Ctrl-C, joblib's helper process would remark on each thing that it clears away.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    # Ctrl-C is heard at once, even inside the compiler or a file reader. Every file is written so as to
    # survive a crash, so there is nothing to wait for.
    try:
        status = threads.call(math.inf, lambda halt: run(sys.argv[1:]))
        gc.freeze()  # or Python's shutdown would search them too
        sys.exit(status)
    except KeyboardInterrupt:
        show_cursor = "\x1b[?25h\n" if os.isatty(2) else ""
        resumes = sys.argv[1:2] in (["sweep"], ["suite"])
        advice = " The same command goes on from the runs that are stored." if resumes else ""
        os.write(2, f"{show_cursor}Interrupted.{advice}\n".encode())
        discard_drafts()
        os._exit(_INTERRUPTED)
