"""What a new process pays before its first result."""

import subprocess
import sys

from ._versions import version_of

version = version_of(__file__, with_cases=False)

_FIRST_CALLS = {
    "line_ssr_grad": "fastgd.kernels.line_ssr_grad(X[:, 0], X[:, 1], 1.0, 0.0)",
    "train": "fastgd.train(fastgd.Network(), X, X[:, 0] > 0, fastgd.Adam(0.01), 50, 100)",
}
_PREPARE = """
import numpy, fastgd
X = numpy.random.default_rng(0).standard_normal((1100, 2), numpy.float32)
"""
_EMPTY_THE_CACHE = """
import os, tempfile
cache = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = cache.name
"""


def timeraw_import() -> str:
    return "import fastgd"


class FirstCall:
    """Loading Numba is part of the first call."""

    params = tuple(_FIRST_CALLS)
    param_names = ("call",)
    repeat = 3
    timeout = 300

    def setup_cache(self) -> None:
        subprocess.run([sys.executable, "-c", _PREPARE + "\n".join(_FIRST_CALLS.values())], check=True)

    def timeraw_cached(self, call: str) -> tuple[str, str]:
        return _FIRST_CALLS[call], _PREPARE

    def timeraw_empty_cache(self, call: str) -> tuple[str, str]:
        return _FIRST_CALLS[call], _EMPTY_THE_CACHE + _PREPARE
