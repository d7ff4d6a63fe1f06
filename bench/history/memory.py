"""Memory of the kernel side. The twin never runs here, since its temporaries would set the peak."""

import tracemalloc

from fastgd.speed.cases import CASES

from ._versions import skip_other_cases, version_of

version = version_of(__file__)

_NAMES = ("line_ssr_grad", "ssr_grad", "dense_backward", "train_circles", "train_curves")


class Memory:
    params = tuple(f"{name}-{size}" for name in _NAMES for size in CASES[name].sizes[-2:])
    param_names = ("case",)
    timeout = 180

    def setup_cache(self) -> None:
        """Compile in another process, so that the compiler's memory is not counted."""
        for name in _NAMES:
            CASES[name].checked(CASES[name].sizes[0])

    def setup(self, key: str) -> None:
        skip_other_cases()
        name, size = key.split("-")
        self.call = CASES[name].make(int(size)).kernel
        self.call()

    def peakmem_process(self, key: str) -> None:
        self.call()

    def track_allocated(self, key: str) -> int:
        """The peak beyond the data and the libraries, which dwarf it in the process's own peak."""
        tracemalloc.start()
        self.call()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    track_allocated.unit = "bytes"  # type: ignore[attr-defined]
