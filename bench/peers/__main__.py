"""Print a Markdown table of fastgd beside its peers. Each group of rows runs in a process of its own."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from bench.peers.table import HEADER

# The module of each group, and how many cores it gets; None is all of them.
GROUPS = {
    "networks": 1,
    "transformers": 1,
    "least_squares": 1,
    "multistart": 1,
    "learners": 1,
    "many_fits": 1,
    "own_rule": 1,
    "rules": 1,
    "matrix_rules": 1,
    "torch_steps": 1,
    "estimators": 1,
    "sweep": None,
    "threads": 2,
    "startup": None,
    "release": None,
}
_PACKAGES = ("fastgd", "numba", "numpy", "jax", "optax", "torch", "scikit-learn")
# These hold NumPy to slower BLAS kernels, or make each new process compile its bytecode again.
_HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")


def describe_machine(cores: int) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    versions = ", ".join(f"{package} {version(package)}" for package in _PACKAGES)
    return (
        f"{next(names, platform.machine())}, {cores} cores. Python {platform.python_version()}, {versions}."
    )


def hide_avx512(folder: str) -> None:
    """From every process that this one starts."""
    source, library = Path(__file__).with_name("hide_avx512.c"), Path(folder, "hide_avx512.so")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
    os.environ["LD_PRELOAD"] = str(library)
    print("AVX-512 is hidden from both sides.")


def run_group(name: str, cores: list[int], rounds: int, quick: bool) -> bool:
    """The affinity is set before the process starts, so every library sizes its thread pool by it."""
    env = {key: value for key, value in os.environ.items() if key not in _HANDICAPS}
    env |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(len(cores)))
    env["JAX_PLATFORMS"] = "cpu"
    code = f"from bench.peers import {name}, table; {name}.run(table.Table({rounds}, {quick}))"
    pin = partial(os.sched_setaffinity, 0, cores)
    root = Path(__file__).parents[2]
    return subprocess.call([sys.executable, "-c", code], cwd=root, env=env, preexec_fn=pin) == 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.peers", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--rounds", type=int, help="interleaved rounds for each row (15, or 1 with --quick)")
    parser.add_argument("--quick", action="store_true", help="only show that it runs: peers are not tuned")
    parser.add_argument(
        "--avx2", action="store_true", help="hide AVX-512 from both sides; needs a C compiler"
    )
    options = parser.parse_args()
    rounds = options.rounds if options.rounds is not None else 1 if options.quick else 15
    if unknown := [name for name in options.names if name not in GROUPS]:
        parser.error(f"no group is named {unknown[0]}; choose from {', '.join(GROUPS)}")
    if rounds < 1:
        parser.error(f"--rounds must be at least 1; got {rounds}")
    if sys.platform != "linux":
        parser.error("pinning both sides to the same cores needs Linux")
    if not all(map(find_spec, ("jax", "optax", "torch"))):
        parser.error("the peers are not installed; run pip install -e '.[peers]'")

    cores, failed = sorted(os.sched_getaffinity(0)), []
    print(describe_machine(len(cores)), f"Rounds: {rounds}. A ratio above 1 means that fastgd is faster.")
    if options.quick:
        print("Quick mode: the peers are not tuned, so these ratios are not results.")
    with tempfile.TemporaryDirectory() as folder:
        if options.avx2:
            hide_avx512(folder)
        print(f"\n{HEADER}", flush=True)
        for name in options.names or GROUPS:
            if len(cores) < (GROUPS[name] or 1):
                print(f"skipped {name}: it needs {GROUPS[name]} cores", file=sys.stderr)
            elif not run_group(name, cores[: GROUPS[name]], rounds, options.quick):
                failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
