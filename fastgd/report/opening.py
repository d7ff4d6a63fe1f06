"""A report's first screen: what to use, how sure that is, and the figure that makes the case."""

import math
from collections.abc import Callable
from typing import Any

from fastgd import plot
from fastgd._core.text import counted, listed, sentences
from fastgd.report import tabular as of_table
from fastgd.report.page import Opening
from fastgd.report.svg import Chart, chart
from fastgd.report.tables import loss_text
from fastgd.sweeps.results import SweepResult
from fastgd.tabular.findings import Findings
from fastgd.tabular.verdict import verdict, winner


def differences(best: str, names: list[str], standing: Callable[[str], str]) -> str:
    """Which of ``names`` are significantly behind ``best``. ``standing`` compares a name with it."""
    standings = {name: standing(name) for name in names if name != best}
    behind, same = ([name for name in standings if standings[name] == each] for each in ("worse", "same"))
    undecided = [name for name in standings if name not in behind + same]
    return sentences(
        behind and f"It is significantly better than {listed(behind)}.",
        same and f"Its lead over {listed(same)} is negligible.",
        undecided and f"There is no significant difference from {listed(undecided)}, which may be as good.",
    )


def _certainty(sweep: SweepResult, best: Any) -> str:
    setup, name = sweep.setup, best.optimizer
    loss = loss_text(best.val_loss)
    low, high = best.val_loss_low, best.val_loss_high
    if math.isfinite(high - low) and loss_text(low) != loss_text(high):
        loss += f" (95% interval {loss_text(low)} to {loss_text(high)})"
    repeats = sweep.at(sweep.runs)["repeat"].nunique()
    return sentences(
        f"{name} ranks first, with a final {setup.loss_name()} of {loss}"
        + (f" over {repeats:,} independent repeats." if repeats > 1 else "."),
        differences(name, list(sweep.ranking.optimizer), lambda other: sweep.standing("loss", other, name)),
    )


def _final_losses(sweep: SweepResult) -> Chart:
    title = f"Final {sweep.setup.loss_name()} after {counted(sweep.setup.steps, 'step')}"
    caption = sentences(
        "Further left is better, and bars are 95% intervals. The test of significance pairs runs on the "
        "same data and seeds, so optimizers can differ although their bars overlap.",
        sweep.setup.minimum is not None
        and "A negligible distance from the minimum is drawn at the left end.",
    )
    if sweep.leader is None:
        caption = "Every optimizer diverged, so there is no loss to show."
    return chart(title, caption, plot.ranking, sweep, metric="val_loss")


def opening(sweep: SweepResult, tabular: Findings) -> Opening:
    """A user's table leads with the final model, and any other problem with the optimizer to use."""
    lines, best = verdict(sweep, tabular), winner(sweep, tabular)
    if best is None:
        return Opening(lines[0], "", "", _final_losses(sweep), lines[1:])
    if tabular.card:
        return of_table.opening(sweep.setup, tabular.card, lines)
    code = best.code if best.code and lines[0].endswith(best.code) else ""
    advice = lines[0].removesuffix(code).rstrip()
    return Opening(advice, code, _certainty(sweep, best), _final_losses(sweep), lines[1:])
