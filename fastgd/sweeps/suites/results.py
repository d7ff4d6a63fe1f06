"""A suite's results and its verdict."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from fastgd._core.text import listed, sentences
from fastgd.sweeps.results import SweepResult
from fastgd.sweeps.suites import ranking
from fastgd.sweeps.verdict import ratio_text

TUNED, SHARED = "tuned", "shared"
# The title of each ranking that is shown, keyed by its tuning and its measure.
SHOWN = {
    (TUNED, "steps"): "By speed, tuned for each problem",
    (TUNED, "loss"): "By final loss, tuned for each problem",
    (SHARED, "steps"): "By speed, with one setting for all problems",
}
TITLES = {TUNED: "Tuned for each problem", SHARED: "With one setting for all problems"}
_FEW_PROBLEMS = 5
_SETTING = ["lr", "schedule", "warmup", "settings"]
_GRID_COLUMNS = [
    "tuning", "problem", "optimizer", *_SETTING, "flat", "steps", "speedup", "seconds_speedup", "outcome",
    "loss_ratio", "loss_outcome",
]  # fmt: skip


def setting_text(row: Any) -> str:
    """For example, "0.03 cosine, warm-up 5%, beta=0.9"."""
    parts = [f"{row.lr:g} {row.schedule}", row.warmup and f"warm-up {row.warmup:.1%}", row.settings]
    return "–" if math.isnan(row.lr) else ", ".join(filter(None, parts))


def _ratio(row: Any, name: str) -> str:
    return ratio_text(*(getattr(row, name + end) for end in ("", "_low", "_high")))


def grid_of(cells: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    grid = pd.DataFrame([{"schedule": "", "settings": "", **cell} for cell in cells], columns=_GRID_COLUMNS)
    fewest = grid.groupby(["tuning", "problem"]).steps.transform("min")
    return grid.assign(ratio=(grid.steps / fewest).fillna(math.inf))


@dataclass(eq=False)
class SuiteResult:
    sweeps: Mapping[str, SweepResult]  # by problem
    # A row for each tuning (TUNED or SHARED), problem and optimizer. ``ratio`` is the optimizer's steps
    # divided by the fewest on that problem. Speedups, ``loss_ratio`` and outcomes are relative to the
    # baseline.
    grid: pd.DataFrame
    baseline: str
    runs: int

    def cells(self, tuning: str) -> pd.DataFrame:
        return self.grid[self.grid.tuning == tuning]

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The ranking by speedup, with each optimizer tuned for each problem."""
        return ranking.rank(self.cells(TUNED))

    @property
    def loss_ranking(self) -> pd.DataFrame:
        """The rows of ``ranking``, sorted by final loss."""
        return self.ranking.sort_values("loss_ratio", kind="stable", ignore_index=True)

    @cached_property
    def shared_ranking(self) -> pd.DataFrame:
        """The ranking by speedup, with each optimizer at one setting for all problems."""
        cells = self.cells(SHARED)
        settings = cells[["optimizer", *_SETTING]].dropna().drop_duplicates("optimizer")
        return ranking.rank(cells).merge(settings, on="optimizer", how="left")

    @property
    def rankings(self) -> dict[str, pd.DataFrame]:
        return {TUNED: self.ranking, SHARED: self.shared_ranking}

    @property
    def both_rankings(self) -> pd.DataFrame:
        """``ranking``, joined with the columns of ``shared_ranking`` under the prefix ``shared_``."""
        shared = self.shared_ranking.set_index("optimizer").add_prefix("shared_")
        return self.ranking.join(shared, on="optimizer")

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """A row for each tuning, measure ("steps" or "loss") and pair. ``effect`` is the ratio of b to a."""
        parts = [ranking.pairs(self.cells(tuning)).assign(tuning=tuning) for tuning in TITLES]
        return pd.concat(parts, ignore_index=True)

    @property
    def flat_problems(self) -> list[str]:
        """The problems that are left out of the ranking by speed."""
        return self.grid.problem[self.grid.flat].unique().tolist()

    def standing(self, name: str, other: str, tuning: str = TUNED, measure: str = "steps") -> str:
        """How ``name`` compares with ``other``: "better", "worse", "same" or "unresolved"."""
        pairs = self.pairs[(self.pairs.tuning == tuning) & (self.pairs.measure == measure)]
        for row in pairs[pairs.a.isin([name, other]) & pairs.b.isin([name, other])].itertuples():
            better = {"a": row.a, "b": row.b}.get(row.outcome)
            return "better" if better == name else "worse" if better else row.outcome
        return "same" if name == other else "unresolved"

    def text_rows(self, tuning: str, measure: str = "steps") -> dict[str, dict[str, str]]:
        """A ranking as text, keyed by optimizer and then by column heading."""
        if measure == "loss":
            return {
                row.optimizer: {
                    "Final loss": _ratio(row, "loss_ratio"),
                    "W–D–L": f"{row.loss_wins}–{row.loss_draws}–{row.loss_losses}",
                }
                for row in self.loss_ranking.itertuples()
            }
        return {
            row.optimizer: {
                "Speedup": _ratio(row, "speedup")
                if row.reached or math.isnan(row.speedup)
                else "not reached",
                "In seconds": ratio_text(
                    row.seconds_speedup if row.reached else math.nan, math.nan, math.nan
                ),
                "W–D–L": f"{row.wins}–{row.draws}–{row.losses}",
                "Score": "–" if math.isnan(row.score) else f"{row.score:.2f}",
                "Reached": f"{row.reached}/{len(self.sweeps) - len(self.flat_problems)}",
            }
            | ({"Setting": setting_text(row)} if tuning == SHARED else {})
            for row in self.rankings[tuning].itertuples()
        }

    @property
    def legend(self) -> str:
        """What the headings of ``text_rows`` mean."""
        return (
            f"Speedups and final losses are geometric means of ratios to {self.baseline}, with 95% intervals "
            "over the problems. W–D–L counts the problems on which an optimizer is significantly better than "
            f"{self.baseline} (wins), not significantly different (draws), or significantly worse (losses)."
        )

    def _others(self, tuning: str, measure: str) -> str:
        first, *rest = self.text_rows(tuning, measure)
        behind = [name for name in rest if self.standing(name, first, tuning, measure) == "worse"]
        close = [name for name in rest if name not in behind]
        return sentences(
            close and f"It has no significant lead over {listed(close)}.",
            behind and f"It is significantly ahead of {listed(behind)}.",
        )

    def _fastest(self, tuning: str) -> str:
        first = self.rankings[tuning].iloc[0]
        if not first.reached:
            return ""
        who = f"{first.optimizer} (lr {setting_text(first)})" if tuning == SHARED else first.optimizer
        lead = ""
        if first.optimizer != self.baseline:
            lead = f", a speedup of {_ratio(first, 'speedup')} over {self.baseline}"
            if math.isfinite(first.seconds_speedup):
                slower = ", which is slower" if first.seconds_speedup < 1 else ""
                lead += f", and of {first.seconds_speedup:.2f}× in seconds{slower}"
        return sentences(
            f"{TITLES[tuning]}, {who} needs the fewest steps{lead}.",
            self._others(tuning, "steps"),
        )

    def _lowest(self) -> str:
        first = self.loss_ranking.iloc[0]
        ratio = f", {_ratio(first, 'loss_ratio')} that of {self.baseline}"
        lead = "" if first.optimizer == self.baseline else ratio
        return sentences(f"{first.optimizer} has the lowest final loss{lead}.", self._others(TUNED, "loss"))

    def _cautions(self) -> Iterator[str]:
        cells = self.cells(TUNED)
        if self.flat_problems:
            yield (
                f"The speedups leave out {listed(self.flat_problems)}, where {self.baseline} gains nothing "
                "clear from longer runs or never reaches the target loss."
            )
        for name, own in cells[cells.lr.isna()].groupby("optimizer"):
            yield (
                f"{name} always diverged or can't run on {listed(own.problem.tolist())}, "
                "which counts as not reaching the target loss."
            )
        if len(self.sweeps) < _FEW_PROBLEMS:
            yield (
                "With so few problems the ranking may not generalise, and only a gap that is consistent "
                "across them is significant, however large another is. Add more problems."
            )
        yield "The intervals apply to problems like these, and say nothing of larger models."

    @property
    def verdict(self) -> list[str]:
        """The findings in at most five plain lines, of which the first says what to use."""
        first, lowest = self.ranking.iloc[0], self.loss_ranking.optimizer.iloc[0]
        advice = f"Use {lowest}"
        if first.reached and first.optimizer != lowest:
            advice = f"Use {first.optimizer} for the fewest steps, or {lowest} for the lowest final loss"
        is_ahead = [
            self.standing(name, self.baseline, TUNED, measure) == "better"
            for name, measure in ((first.optimizer, "steps"), (lowest, "loss"))
        ]
        unproven = not any(is_ahead) and {first.optimizer, lowest} != {self.baseline}
        advice += (
            f", though these problems show no significant gain over {self.baseline}." if unproven else "."
        )
        lines = [
            advice,
            self._fastest(TUNED),
            self._lowest(),
            self._fastest(SHARED),
            sentences(*self._cautions()),
        ]
        return list(filter(None, lines))

    def __repr__(self) -> str:
        tables = (
            pd.DataFrame.from_dict(self.text_rows(TUNED, each), orient="index") for each in ("steps", "loss")
        )
        return "\n\n".join(["\n".join(self.verdict), *(table.to_string() for table in tables)])
