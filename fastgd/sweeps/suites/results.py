"""What a suite found."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from fastgd.sweeps.results import SweepResult
from fastgd.sweeps.suites import ranking
from fastgd.sweeps.verdict import listed

TUNED, SHARED = "tuned", "shared"
TITLES = {TUNED: "Tuned for each problem", SHARED: "With one setting for all problems"}
_MOST_NAMED, _FEW_PROBLEMS = 6, 5


def _some(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} others"]
    return listed(names)


def _times(ratio: float) -> str:
    return f"{ratio:.2f}×" if math.isfinite(ratio) else "–"


def setting_text(row: Any) -> str:
    """Such as "0.03 cosine"."""
    return "–" if math.isnan(row.lr) else f"{row.lr:g} {row.schedule} {row.settings}".strip()


def grid_of(cells: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    grid = pd.DataFrame(cells).fillna({"schedule": "", "settings": ""})
    fewest = grid.groupby(["tuning", "problem"]).steps.transform("min")
    return grid.assign(ratio=(grid.steps / fewest).fillna(math.inf))


@dataclass(eq=False)
class SuiteResult:
    sweeps: Mapping[str, SweepResult]  # by problem
    # A row for each tuning (TUNED or SHARED), problem and optimizer: lr, schedule, settings, steps (the
    # median), ratio (to the fewest), and against the baseline speedup, seconds_speedup and outcome.
    grid: pd.DataFrame
    baseline: str
    runs: int

    def cells(self, tuning: str) -> pd.DataFrame:
        return self.grid[self.grid.tuning == tuning]

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """With each optimizer tuned for each problem, best first."""
        return ranking.rank(self.cells(TUNED))

    @cached_property
    def shared_ranking(self) -> pd.DataFrame:
        """With one setting of each optimizer for all problems, best first."""
        cells = self.cells(SHARED)
        settings = cells[["optimizer", "lr", "schedule", "settings"]].dropna().drop_duplicates("optimizer")
        return ranking.rank(cells).merge(settings, on="optimizer", how="left")

    @property
    def rankings(self) -> dict[str, pd.DataFrame]:
        return {TUNED: self.ranking, SHARED: self.shared_ranking}

    @property
    def both_rankings(self) -> pd.DataFrame:
        """The ranking, with each optimizer's columns of the shared ranking beside its own."""
        shared = self.shared_ranking.set_index("optimizer").add_prefix("shared_")
        return self.ranking.join(shared, on="optimizer")

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """A row for each tuning and pair: a, b, effect (a's score less b's), low, high and outcome."""
        parts = [ranking.compare(self.cells(tuning)).assign(tuning=tuning) for tuning in TITLES]
        return pd.concat(parts, ignore_index=True)

    def behind(self, name: str, tuning: str = TUNED) -> list[str]:
        """The optimizers whose score is measurably below this one's, best first."""
        pairs = self.pairs[self.pairs.tuning == tuning]
        beaten = {
            *pairs.b[(pairs.a == name) & (pairs.outcome == "a")],
            *pairs.a[(pairs.b == name) & (pairs.outcome == "b")],
        }
        return [other for other in self.rankings[tuning].optimizer if other in beaten]

    def text_rows(self, tuning: str) -> dict[str, dict[str, str]]:
        """A ranking as it is shown: by optimizer, and then by heading."""
        return {
            row.optimizer: {
                "Score": f"{row.score:.2f}",
                "95% interval": f"{row.low:.2f}–{row.high:.2f}",
                "Mean rank": f"{row.mean_rank:.1f}",
                "Steps": _times(row.speedup),
                "Seconds": _times(row.seconds_speedup),
                "W–D–L": f"{row.wins}–{row.draws}–{row.losses}",
                "Reached": f"{row.reached}/{len(self.sweeps)}",
            }
            | ({"Setting": setting_text(row)} if tuning == SHARED else {})
            for row in self.rankings[tuning].itertuples()
        }

    @property
    def legend(self) -> str:
        """What the headings of ``text_rows`` mean."""
        return (
            f"Steps and Seconds are typical speedups over {self.baseline}, and W–D–L the problems won, drawn "
            "and lost against it. Reached counts the problems on which most runs got to the target."
        )

    def _leader(self, tuning: str) -> str:
        first, *rest = self.rankings[tuning].itertuples()
        if not first.reached:
            return f"{TITLES[tuning]}, no optimizer reached a target in most of its runs."
        who = f"{first.optimizer} at {setting_text(first)}" if tuning == SHARED else first.optimizer
        parts = [
            f"{TITLES[tuning]}, {who} ranks first, with a score of {first.score:.2f} "
            f"({first.low:.2f} to {first.high:.2f})."
        ]
        if first.optimizer != self.baseline and math.isfinite(first.speedup):
            timed = math.isfinite(first.seconds_speedup)
            seconds = f" and {_times(first.seconds_speedup)} in seconds" if timed else ""
            parts += [
                f"Its typical speedup over {self.baseline} is {_times(first.speedup)} in steps{seconds}."
            ]
        behind = self.behind(first.optimizer, tuning)
        if close := [row.optimizer for row in rest if row.optimizer not in behind]:
            parts += [f"Not told apart from it: {_some(close)}."]
        return " ".join([*parts, f"Measurably behind: {_some(behind)}."] if behind else parts)

    def _cautions(self) -> Iterator[str]:
        cells = self.cells(TUNED)
        if unreached := [name for name, own in cells.groupby("problem") if math.isinf(own.steps.min())]:
            yield f"On {_some(unreached)}, no optimizer reached the target in most runs, so all score 0."
        for name, own in cells[cells.lr.isna()].groupby("optimizer"):
            yield f"{name} always diverged on {_some(own.problem.tolist())}, or can't run there: a miss."
        if len(self.sweeps) < _FEW_PROBLEMS:
            yield "So few problems say little about others: add some, or read each one's own sweep."

    @property
    def verdict(self) -> list[str]:
        """In plain sentences."""
        return [
            *map(self._leader, TITLES),
            "The intervals cover the mean score over many more problems like these, with other seeds and "
            "splits. They say nothing of larger models, or of other kinds.",
            *self._cautions(),
        ]

    def __repr__(self) -> str:
        table = pd.DataFrame.from_dict(self.text_rows(TUNED), orient="index")
        return "\n".join([*self.verdict, "", table.to_string()])
