"""The three headline networks beside JAX, PyTorch, scikit-learn and their NumPy twins."""

from functools import partial
from typing import Any

from bench.peers import in_jax, in_sklearn, in_torch
from bench.peers.handover import job_for
from bench.peers.job import flatten
from bench.peers.table import Table
from fastgd.speed.cases import check_agreement
from fastgd.speed.cases.runs import CIRCLES, CURVES, DIGITS, Training, movement


def _compare(table: Table, work: str, training: Training, rows: int) -> None:
    ours, twin, _ = training.sides(rows)
    result = ours()
    job = job_for(training, *training.data(rows), result.sizes)

    def check(layers: Any, tolerance: float = 1e-3) -> None:
        check_agreement(work, movement(result), flatten(layers) - flatten(job.layers), tolerance)

    choices: dict[str, tuple] = {"ynn": (True, False), "flat": (False, True), "unroll": (1, 2, 4, 10)}
    if training.batch_size:
        choices["gather"] = ("step", "once")
    form, theirs = table.fastest(partial(in_jax.trainer, job), choices, check)
    table.race(work, ours, f"JAX, one `jit` and `scan` ({form})", theirs)
    if training is CIRCLES:  # so short a run that cold caches matter
        table.race(f"{work}, single calls in turn", ours, "the same JAX", theirs, warm=False)

    form, theirs = table.fastest(partial(in_torch.trainer, job), {"fused": (False, True)}, check)
    table.race(work, ours, f"PyTorch, eager ({form})", theirs)

    theirs = in_sklearn.trainer(job)
    check(theirs(), 1e-2)  # its Adam puts ε elsewhere
    table.race(work, ours, "scikit-learn", theirs)

    check(twin().layers)
    table.race(work, ours, "its NumPy twin", twin)


def run(table: Table) -> None:
    _compare(table, "2-10-10-1 on circles, batch 100, 50 epochs", CIRCLES, 1100)
    _compare(table, "64-64-32-10 on digits, batch 32, 20 epochs", DIGITS, 1792)
    _compare(table, "4-32-16-4, 10,000 rows, full batch, 20 epochs", CURVES, 10_000)
