"""Warm time of the kernel side of every case."""

from fastgd.harness.cases import CASES, Case, one_blas_thread


def _tracked_sizes(case: Case) -> list[int]:
    """The smallest shows the cost of a call, and a large one the cost of the work."""
    return [case.sizes[0], case.sizes[-2] if len(case.sizes) > 4 else case.sizes[-1]]


class Cases:
    params = tuple(f"{case.name}-{size}" for case in CASES.values() for size in _tracked_sizes(case))
    param_names = ("case",)
    repeat = (5, 10, 1.0)  # at least, at most, and seconds
    timeout = 180  # the first to run compiles

    _ready = ""

    def setup(self, key: str) -> None:
        if self._ready != key:  # asv sets up again before every sample
            name, size = key.split("-")
            one_blas_thread()
            self.call, self._ready = CASES[name].checked(int(size)).kernel, key

    def time_kernel(self, key: str) -> None:
        self.call()
