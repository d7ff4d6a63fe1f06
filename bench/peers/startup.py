"""Whole processes, from their start to a first trained 2-10-10-1 network."""

import os
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from bench.peers.handover import job_for
from bench.peers.job import flatten
from bench.peers.table import Table
from fastgd.speed.cases import check_agreement
from fastgd.speed.cases.runs import CIRCLES

_OURS = """
import fastgd
params = fastgd.train(fastgd.Network(), job.X, job.y, fastgd.Adam(job.lr), job.epochs, 100).params
"""
_JAX = """
from bench.peers import in_jax, job as jobs
params = jobs.flatten(in_jax.trainer(job)())
"""
_PROCESS = """
import pickle, sys
job = pickle.load(sys.stdin.buffer)
{}
sys.stdout.buffer.write(params.tobytes())
"""


def _process(code: str, job: bytes, **env: str) -> np.ndarray:
    command = [sys.executable, "-c", _PROCESS.format(code)]
    return np.frombuffer(subprocess.check_output(command, input=job, env=os.environ | env), np.float32)


def _first_ever(job: bytes, folder: Path) -> np.ndarray:
    return _process(_OURS, job, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))


def run(table: Table) -> None:
    job = job_for(CIRCLES, *CIRCLES.data(1100), (2, 10, 10, 1))
    pickled, start = pickle.dumps(job), flatten(job.layers)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cached = partial(_process, _OURS, pickled, NUMBA_CACHE_DIR=str(folder / "fastgd"))
        jax = partial(_process, _JAX, pickled)
        jax_cached = partial(
            jax, JAX_COMPILATION_CACHE_DIR=str(folder / "jax"), JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0"
        )
        # These calls also fill both caches.
        check_agreement("a new process", cached() - start, jax_cached() - start, 1e-3)
        work = "a new process to its first trained network"
        table.race(f"{work}, kernels cached", cached, "JAX", jax)
        table.race(f"{work}, kernels cached", cached, "JAX with its compilation cache on", jax_cached)
        table.race(f"{work}, empty cache", partial(_first_ever, pickled, folder), "JAX", jax, most_rounds=5)
