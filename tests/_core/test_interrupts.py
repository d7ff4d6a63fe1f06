"""Ctrl-C ends jobs that would otherwise run for hours, and leaves no thread at work."""

import select
import signal
import subprocess
import sys
import time

import pytest

SCRIPT = """
import math, signal
import numpy as np
from fastgd import SGD
from fastgd import Linear
from fastgd import Network
from fastgd import minimize
from fastgd import multistart
from fastgd import train
from fastgd.functions import wave

def slow(x, rounds):
    for _ in range(rounds):
        x = math.cos(x)
    return x

def bumpy(x):
    return np.sin(x).sum()

def fit(model, rows, columns, *options):
    train(model, np.ones((rows, columns)), np.ones(rows), SGD(1e-9), *options)

def job(n):
    {job}

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell may have it ignored
job(0)  # compiles
try:
    print("ready", flush=True)
    job(1)
except KeyboardInterrupt:
    print("interrupted", flush=True)
"""
# Brief where n is 0, and all but endless where it is 1.
JOBS = {
    "many steps": "fit(Network(loss='mse'), 1000, 2, 1 + n * 10**12, 10)",
    "one huge step": "fit(Network((3000, 3000), loss='mse'), 1 + n * 10**7, 1, 1)",
    "many cores": "fit(Linear(), 300_000, 8, 1 + n * 10**12)",
    "minimize": "minimize(wave, 1, SGD(0.1), 1 + n * 10**12)",
    "a long vector": "minimize(bumpy, np.ones(1 + n * 10**6), SGD(0.1), 1)",
    "multistart": "multistart(wave, np.ones(2000), SGD(0.1), 1 + n * 10**12)",
    "very many starts": "multistart(wave, np.ones(1 + n * 10**7), SGD(0.1), 1 + n * 10**12)",
    "a slow function": "multistart(slow, np.ones(1 + n * 10**6), SGD(0.1), 1, args=(10**6,))",
    "a slow gradient": "multistart(lambda x, _: x, np.ones(1 + n * 10**7), SGD(0.1), 1, slow, args=(10**6,))",
}


def interrupt(job):
    """What the job printed, and how many seconds after the signal."""
    command = [sys.executable, "-c", SCRIPT.format(job=job)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            sent = time.perf_counter()
            assert select.select([process.stdout], [], [], 60)[0]
            seconds = time.perf_counter() - sent
            return process.communicate(timeout=60)[0], seconds
        finally:
            process.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
@pytest.mark.parametrize("name", JOBS)
def test_ctrl_c(name):
    assert interrupt(JOBS[name])[0] == "interrupted\n"


if __name__ == "__main__":
    for name, job in JOBS.items():
        print(f"{name}: {interrupt(job)[1]:.2f} s")
