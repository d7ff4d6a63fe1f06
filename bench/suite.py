"""How fast is the suite, and can its ranking be trusted?

    python -m bench.suite speed     # the command with the default optimizers, report included
    python -m bench.suite all       # the same with all of them, beside a published ranking
    python -m bench.suite language  # that problem alone, beside a published ranking; needs the peers
    python -m bench.suite planted   # a handicap must come last, and look-alikes must not be told apart
    python -m bench.suite reruns    # three seeds: are the wins of one wins in the others?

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

MOST_SECONDS = {"speed": 240, "all": 1200}
LEAST_REPLICATED = 0.8
# Mean ranks by final quality, from the first figure of Gorishniy et al., 2026. Their NAdamW stands for NAdam.
TABULAR_STUDY = pd.Series({
    "muon": 1.7, "schedulefreeadamw": 1.8, "adabelief": 2.6, "soap": 2.6, "ademamix": 2.6,
    "cautiousadamw": 2.8, "adan": 2.8, "adamw": 3.1, "adopt": 3.1, "nadam": 3.2, "radam": 3.2, "lion": 3.4,
    "momentum": 3.9,
})  # fmt: skip
# Final losses at 130 million parameters and the least budget, in Wen et al., 2025. NAdamW stands for NAdam.
LANGUAGE_STUDY = pd.Series({
    "muon": 3.463, "scion": 3.474, "soap": 3.482, "kron": 3.491, "adamw": 3.529, "nadam": 3.531,
    "cautiousadamw": 3.532, "mars": 3.536, "lion": 3.549,
})  # fmt: skip
FROM_PYTORCH = ("scion", "kron", "mars")  # pytorch-optimizer's classes, with their defaults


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
        ranking = pd.read_csv(Path(out, "ranking.csv"), index_col="optimizer")
    if check == "all":
        for name, costs in (("final loss", ranking.loss_ratio), ("speedup", -ranking.speedup)):
            print(
                f"By {name}, beside the tabular study: Spearman's {costs.corr(TABULAR_STUDY, 'spearman'):.2f}"
            )
    print(f"\n{count} runs in {seconds:.1f} s: {int(count.replace(',', '')) / seconds:,.0f} runs per second")
    return seconds <= MOST_SECONDS[check]


def language(out: str | None) -> None:
    """Agreement has no bound: the problem must never be changed to improve it."""
    entered = [f"pytorch_optimizer:{name}" if name in FROM_PYTORCH else name for name in LANGUAGE_STUDY.index]
    others = [name for name in DEFAULT_OPTIMIZERS if name not in entered]
    sweep = fastgd.sweep("language", optimizers=[*entered, *others], baseline="adamw", out=out)
    ranking = sweep.ranking.set_index("optimizer").assign(published=LANGUAGE_STUDY)
    columns = [
        "val_loss",
        "val_loss_low",
        "val_loss_high",
        "speedup",
        "speedup_low",
        "speedup_high",
        "published",
    ]
    pairs = sweep.pairs[sweep.pairs.measure == "loss"]
    print(ranking[columns].round(3).to_string(), pairs[~pairs.outcome.isin(["a", "b"])].to_string(), sep="\n")
    print(f"By final loss: Spearman's {ranking.val_loss.corr(LANGUAGE_STUDY, 'spearman'):.2f}")


def planted() -> bool:
    entered = {"sgd": "sgd", "adam": "adam", "twin": fastgd.Adam(1, eps=3e-8), "drowsy": Drowsy}
    suite = fastgd.suite(optimizers=entered)
    alike = suite.pairs[(suite.pairs.a == "adam") & (suite.pairs.b == "twin")]
    print(*(table.round(3).to_string() for table in (*suite.rankings.values(), alike)), sep="\n\n")
    is_last = all(ranking.optimizer.iloc[-1] == "drowsy" for ranking in suite.rankings.values())
    return is_last and not alike.outcome.isin(["a", "b"]).any()


def reruns(first: int) -> bool:
    suites = [fastgd.suite(seed=seed) for seed in range(first, first + 3)]
    print(*(" > ".join(each.ranking.optimizer) for each in suites), sep="\n")
    passed = True
    for column in ("outcome", "loss_outcome"):
        outcomes = [each.cells("tuned")[column].to_numpy() for each in suites]
        for kind in ("win", "loss"):
            again = np.concatenate([b[a == kind] for a, b in itertools.permutations(outcomes, 2)])
            flipped = ((again != kind) & (again != "draw")).sum()
            print(f"{column}: {kind} again in {(again == kind).sum()} of {len(again)}, reversed in {flipped}")
            passed &= (column, kind) != ("outcome", "win") or bool(np.mean(again == kind) >= LEAST_REPLICATED)
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=[*MOST_SECONDS, "language", "planted", "reruns"])
    parser.add_argument("--seed", type=int, default=1, help="of the first of the reruns")
    parser.add_argument("--out", help="a folder that keeps the runs of `language`, to go on from")
    arguments = parser.parse_args()
    if (check := arguments.check) == "language":
        language(arguments.out)
    else:
        sys.exit(
            not (
                timed(check)
                if check in MOST_SECONDS
                else planted()
                if check == "planted"
                else reruns(arguments.seed)
            )
        )
