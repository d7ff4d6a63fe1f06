"""``python -m bench.interrupts``: how soon Ctrl-C ends jobs that would otherwise run for hours."""

import select
import signal
import subprocess
import sys
import time

PROMISED_SECONDS = 1.0
SCRIPT = """
import math, signal
import numpy as np
from fastgd import SGD, Linear, Network, minimize, multistart, train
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


def interrupt(job: str, delay: float = 1.0) -> tuple[str, float]:
    """What the job printed until its process ended, and how many seconds after the signal it began to."""
    command = [sys.executable, "-c", SCRIPT.format(job=job)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            assert process.stdout and process.stdout.readline() == "ready\n"
            time.sleep(delay)
            process.send_signal(signal.SIGINT)
            sent = time.perf_counter()
            select.select([process.stdout], [], [], 60)
            seconds = time.perf_counter() - sent
            return process.communicate(timeout=60)[0], seconds
        finally:
            process.kill()


def main() -> None:
    delays = {name: interrupt(job)[1] for name, job in JOBS.items()}
    print(*(f"{name:18}{1000 * seconds:7.1f} ms" for name, seconds in delays.items()), sep="\n")
    if max(delays.values()) > PROMISED_SECONDS:
        sys.exit(f"slower than the {PROMISED_SECONDS:g} s that the manual promises")


if __name__ == "__main__":
    main()
