"""How the time and memory of reading a table grow with its size: ``python -m bench.reading``.

Each file is read, and encoded for training, in a process of its own. Memory is the growth of that process's
peak beyond what a tiny table needs; it is read from /proc, so this runs on Linux.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastgd.tabular.encoder import Encoder
from fastgd.tabular.reading.dataset import load_dataset


class Shape(NamedTuple):
    rows: int
    columns: int = 10
    label: int = 5  # characters in every label
    longest: int = 5  # characters in one row's labels
    suffix: str = ".csv"


# The shape to start from, and the field that grows tenfold.
CASES = {
    "rows": (Shape(50_000), "rows"),
    "columns": (Shape(50, 150), "columns"),
    "every label": (Shape(20_000, label=100), "label"),
    "one label": (Shape(100_000, longest=500), "longest"),
    "rows of Excel": (Shape(2_000, suffix=".xlsx"), "rows"),
}


def write(shape: Shape, folder: Path) -> Path:
    rng, path = np.random.default_rng(0), folder / f"{'-'.join(map(str, shape))}"
    # Three decimals could also be thousands, which is the slowest kind of number to read.
    frame = pd.DataFrame(rng.uniform(1, 9, (shape.rows, shape.columns)).round(3)).add_prefix("x")
    for name in ("site", "y"):
        frame[name] = pd.Series(rng.choice(list("abc"), shape.rows)).str.repeat(shape.label)
        frame.loc[0, name] = "d" * shape.longest
    if shape.suffix == ".xlsx":
        frame.to_excel(path, index=False)
    else:
        frame.to_csv(path, index=False, float_format="%.3f")
    return path


def _peak_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def _read(path: Path) -> tuple[float, float]:
    began = time.perf_counter()
    features = load_dataset(path, "y").features
    Encoder.fit(features).transform(features)
    return time.perf_counter() - began, _peak_megabytes()


def measure(shape: Shape, folder: Path) -> tuple[float, float]:
    """Seconds and megabytes."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        _, before = process.submit(_read, write(Shape(20, suffix=shape.suffix), folder)).result()
        seconds, after = process.submit(_read, write(shape, folder)).result()
    return seconds, max(after - before, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shrink", type=int, default=1, help="divide the rows by this, for a quick trial")
    shrink = parser.parse_args().shrink
    print("| Ten times the | From | Seconds | Ratio | Megabytes | Ratio |\n|---|---|---|---|---|---|")
    for name, (shape, grows) in CASES.items():
        shape = shape._replace(rows=max(50, shape.rows // shrink))
        with tempfile.TemporaryDirectory() as folder:
            small = measure(shape, Path(folder))
            large = measure(shape._replace(**{grows: 10 * getattr(shape, grows)}), Path(folder))
        figures = (f"{a:.3g} to {b:.3g} | {b / a:.1f}" for a, b in zip(small, large, strict=True))
        print(f"| {name} | {getattr(shape, grows):,} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
