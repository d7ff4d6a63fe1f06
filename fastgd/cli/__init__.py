"""The ``fastgd`` command: it parses, calls the library, and prints."""

import gc
import math
import os
import sys

from fastgd._core import threads, user_code
from fastgd._core.files import discard_drafts
from fastgd._core.text import printable

_INTERRUPTED = 130


def _print_error(message: object) -> None:
    print(f"error: {printable(str(message))}", file=sys.stderr)


def run(arguments: list[str]) -> int:
    """Carry out a command line, and return its exit status."""
    from fastgd.cli.commands import app

    try:
        return app(arguments or ["--help"], prog_name="fastgd", standalone_mode=False) or 0
    except (Exception, SystemExit) as error:
        if failure := user_code.failure(error):
            _print_error(". ".join([failure, *getattr(error, "__notes__", ())]))
        elif isinstance(error, ValueError | OSError | MemoryError):
            _print_error(f"out of memory: {error}" if isinstance(error, MemoryError) else error)
        elif hasattr(error, "format_message"):
            # A usage error. Its class comes from Click or from Typer, depending on Typer's version.
            _print_error(error.format_message())
            return 2
        else:
            raise
        return 1


def main() -> None:
    # A sweep keeps a few small objects for each run, which the garbage collector would scan repeatedly.
    gc.set_threshold(200_000)
    # After Ctrl-C, joblib's resource tracker would warn about every resource that it cleans up.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    # Ctrl-C takes effect at once, even inside the compiler or a file reader. Every file is written so that it
    # survives a crash, so there is nothing to wait for.
    try:
        status = threads.call(math.inf, lambda halt: run(sys.argv[1:]))
        gc.freeze()  # so that the garbage collector skips those objects at shutdown too
        sys.exit(status)
    except KeyboardInterrupt:
        show_cursor = "\x1b[?25h\n" if os.isatty(2) else ""
        resumes = sys.argv[1:2] in (["sweep"], ["suite"])
        advice = " Run the same command to resume from the stored runs." if resumes else ""
        os.write(2, f"{show_cursor}Interrupted.{advice}\n".encode())
        discard_drafts()
        os._exit(_INTERRUPTED)
