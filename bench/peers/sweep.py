"""A sweep of 256 runs beside JAX's ``vmap``, on all cores."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

import fastgd
from bench.peers import in_jax
from bench.peers.handover import job_for
from bench.peers.job import Job
from bench.peers.our_sweep import SEEDS, SIZE, our_sweep, rates_for
from bench.peers.table import Table
from fastgd.speed.cases import Disagreement
from fastgd.speed.cases.runs import CIRCLES


def _in_jax(
    jobs: list[Job], rates: list[float], validation: Any, shard: bool, ynn: bool, vmap: str, **form: Any
) -> Callable[[], Any]:
    """A call that returns the validation losses, (seeds, rates). The rates of a seed share its batches.

    shard: each core takes its own seeds. vmap: over "all" runs, or over "rates" in a loop over seeds.
    """
    loss, epochs = jobs[0].loss, jobs[0].epochs

    def all_seeds(per_seed: Any, shared: Any) -> Any:
        all_rates, X, y, held_out = shared

        def one_seed(start: Any) -> Any:
            def one_run(lr: Any) -> Any:
                layers, _ = in_jax.fit(start[0], lr, X, y, start[1], loss=loss, epochs=epochs, **form)
                return in_jax.mean_loss(loss, layers, *held_out)

            return jax.vmap(one_run)(all_rates)

        return jax.vmap(one_seed)(per_seed) if vmap == "all" else jax.lax.map(one_seed, per_seed)

    mesh = jax.sharding.Mesh(np.array(jax.devices() if shard else jax.devices()[:1]), ("seeds",))
    split, whole = jax.P("seeds"), jax.P()
    sharded = jax.shard_map(all_seeds, mesh=mesh, in_specs=(split, whole), out_specs=split, check_vma=False)
    run = in_jax.jit(sharded if shard else all_seeds, ynn)
    stacked = jax.tree.map(lambda *parts: np.stack(parts), *((job.layers, job.batches) for job in jobs))
    per_seed = jax.device_put(stacked, jax.NamedSharding(mesh, split))
    shared = jax.device_put(
        (np.array(rates), jobs[0].X, jobs[0].y, validation),
        jax.NamedSharding(mesh, whole),
    )
    return lambda: jax.block_until_ready(run(per_seed, shared))


def _compare(table: Table, batch_size: int) -> None:
    ours, training = partial(our_sweep, batch_size=batch_size), replace(CIRCLES, batch_size=batch_size)
    losses, split = ours(), fastgd.problem("circles").split(SIZE)
    X, y = split.train
    jobs = [job_for(training, X, y, (2, 10, 10, 1), seed) for seed in losses.index]

    def check(theirs: Any) -> None:
        # At the highest rates, float32 rounding can send a run down another path.
        close = np.isclose(losses, theirs, rtol=1e-3, atol=0).mean()
        if close < 0.95:
            raise Disagreement(f"sweep: only {close:.0%} of the validation losses agree")

    choices: dict[str, tuple] = {
        "shard": (False, True),
        "vmap": ("all", "rates"),
        "ynn": (True, False),
        "flat": (False, True),
        "unroll": (1, 2),
    }
    form, theirs = table.fastest(
        partial(_in_jax, jobs, rates_for(batch_size), tuple(split.validation)), choices, check
    )
    work = f"256 runs of a sweep on circles, at batch {batch_size}"
    table.race(work, ours, f"JAX `vmap`, 256 runs ({form})", theirs, most_rounds=9)


def run(table: Table) -> None:
    cores = len(os.sched_getaffinity(0))
    jax.config.update("jax_num_cpu_devices", min(SEEDS, 2 ** math.ceil(math.log2(cores))))
    for batch_size in (100, 10):
        _compare(table, batch_size)
