"""How fast is the suite, and can its ranking be trusted?

    python -m bench.suite speed     # the command with the default optimizers, report included
    python -m bench.suite all       # the same with all of them
    python -m bench.suite planted   # a handicap must come last, and look-alikes must not be told apart
    python -m bench.suite reruns    # five other seeds: how nearly is the order the same?

Run `speed` and `all` twice if the kernels are not yet cached. It exits with 1 if a figure misses its bound.
"""

import argparse
import itertools
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import fastgd
from fastgd.sweeps.naming import DEFAULT_OPTIMIZERS

MOST_SECONDS = {"speed": 75, "all": 600}
LEAST_AGREEMENT = 0.85  # of pairs, between two reruns


@dataclass(frozen=True)
class Drowsy(fastgd.Optimizer):
    """Plain descent that sleeps through seven steps in eight, which no rate can make up for."""

    def constants(self, step: Any) -> Any:
        return (1.0 * (step % 8 == 0),)

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Any, constants: Any) -> Any:
        return x - lr * constants[0] * g, state


def timed(check: str) -> bool:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "fastgd", "suite", "--out", out]
        began = time.perf_counter()
        subprocess.run([*command, "--optimizers", "all"] if check == "all" else command, check=True)
        seconds = time.perf_counter() - began
        (count,) = re.findall(r"([\d,]+) runs, on", Path(out, "report.html").read_text(encoding="utf-8"))
    print(f"\n{count} runs in {seconds:.1f} s: {int(count.replace(',', '')) / seconds:,.0f} runs per second")
    return seconds <= MOST_SECONDS[check]


def planted() -> bool:
    entered = {"sgd": "sgd", "adam": "adam", "twin": fastgd.Adam(1, eps=3e-8), "drowsy": Drowsy}
    suite = fastgd.suite(optimizers=entered)
    alike = suite.pairs[(suite.pairs.a == "adam") & (suite.pairs.b == "twin")]
    print(*(table.round(3).to_string() for table in (*suite.rankings.values(), alike)), sep="\n\n")
    is_last = all(ranking.optimizer.iloc[-1] == "drowsy" for ranking in suite.rankings.values())
    return is_last and bool((alike.outcome == "unresolved").all())


def reruns() -> bool:
    found = [fastgd.suite(seed=seed).rankings for seed in range(1, 6)]
    passed = True
    for tuning in found[0]:
        tables = [each[tuning].set_index("optimizer").loc[list(DEFAULT_OPTIMIZERS)] for each in found]
        scores = pd.concat([table.score for table in tables], axis=1, keys=range(1, 6))
        above = np.triu_indices(len(scores), 1)
        orders = [np.sign(np.subtract.outer(own, own))[above] for own in scores.to_numpy().T]
        agreement = [np.mean(a == b) for a, b in itertools.combinations(orders, 2)]
        print(f"{tuning}, by seed:\n{scores.round(2)}")
        print(f"Two reruns order {np.mean(agreement):.0%} of pairs alike, and at least {min(agreement):.0%}.")
        print(f"A score's standard deviation is at most {scores.std(axis=1).max():.3f}.\n")
        passed &= bool(np.mean(agreement) >= LEAST_AGREEMENT)
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=[*MOST_SECONDS, "planted", "reruns"])
    check = parser.parse_args().check
    sys.exit(not (timed(check) if check in MOST_SECONDS else planted() if check == "planted" else reruns()))
