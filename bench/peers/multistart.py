"""Many descents at once, beside the loop that a NumPy user would write."""

import numpy as np

from bench.peers.table import Table
from fastgd import SGD, multistart
from fastgd.functions import wave, wave_slope
from fastgd.speed.cases import check_agreement
from fastgd.speed.cases.descents import numpy_wave, numpy_wave_slope


def run(table: Table) -> None:
    starts = np.linspace(-10, 10, 2000)

    def ours() -> tuple[np.ndarray, np.ndarray]:
        result = multistart(wave, starts, SGD(0.2), 200, wave_slope)
        return result.x, result.value

    def theirs() -> tuple[np.ndarray, np.ndarray]:
        x = starts.copy()
        for _ in range(200):
            x -= 0.2 * numpy_wave_slope(x)
        return x, numpy_wave(x)

    check_agreement("multistart", ours(), theirs(), 1e-9)
    table.race("`multistart` on `wave`, 2,000 starts, 200 steps", ours, "vectorised NumPy", theirs)
