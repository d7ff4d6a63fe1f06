"""Warm time of the kernel side of every case, and its speedup over the twin."""

from fastgd._core.threads import one_blas_thread
from fastgd.speed.cases import CASES, Case
from fastgd.speed.comparing import timed

from ._versions import skip_other_cases, version_of

version = version_of(__file__)

# At their smallest size these show the cost of a call, which other cases share with them.
_ENTRY_POINTS = ("line_ssr_grad", "ssr_grad", "tanh", "dense_backward", "minimize_wave", "train_circles")


def _tracked_sizes(case: Case) -> list[int]:
    """Few, since each costs a process. The end of a long series is slow, and bound by memory."""
    large = case.sizes[-2] if len(case.sizes) > 3 else case.sizes[-1]
    return [case.sizes[0], large] if case.name in _ENTRY_POINTS else [large]


class Cases:
    params = tuple(f"{case.name}-{size}" for case in CASES.values() for size in _tracked_sizes(case))
    param_names = ("case",)
    repeat = (5, 10, 1.0)  # at least, at most, and seconds
    timeout = 180  # the first to run compiles

    _ready = ""

    def setup(self, key: str) -> None:
        if self._ready != key:  # asv sets up again before every sample
            skip_other_cases()
            name, size = key.split("-")
            one_blas_thread().__enter__()  # for the rest of this process
            self.sides, self._ready = CASES[name].checked(int(size)), key

    def time_kernel(self, key: str) -> None:
        self.sides.kernel()

    def track_inverse_speedup(self, key: str) -> float:
        """One over the speedup, since asv takes a rise for a regression. A busy machine slows both sides."""
        return 1 / timed(self.sides, rounds=5)["speedup"]

    track_inverse_speedup.unit = "of NumPy's time"  # type: ignore[attr-defined]
