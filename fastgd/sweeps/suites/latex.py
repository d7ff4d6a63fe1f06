"""A suite's rankings as LaTeX tables that fit one column of a two-column paper."""

import math
from collections.abc import Mapping
from typing import Any

from fastgd._core.text import counted, printable
from fastgd.optimizers import OPTIMIZERS
from fastgd.sweeps.suites.results import SHOWN, SuiteResult

_PROPER_NAMES = {name: kind.__name__ for name, kind in OPTIMIZERS.items()} | {
    "emamomentum": "EMA momentum",
    "schedulefreeadamw": "Schedule-Free AdamW",
    "cautiousadamw": "Cautious AdamW",
    "lbfgs": "L-BFGS",
    "sam": "SAM",
}
_ESCAPES = str.maketrans(
    {letter: "\\" + letter for letter in "#$%&_{}"}
    | {letter: "{" + letter + "}" for letter in "[]*"}  # after a row's end, they would be its options
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "×": r"$\times$",
        "–": "--",
    }
)


def escaped(text: str) -> str:
    """Plain pdfLaTeX stops at most letters beyond Latin-1's, so those are written as code points."""
    text = printable(text).translate(_ESCAPES)
    return "".join(c if c.isascii() or (c.isalpha() and "À" <= c <= "ÿ") else f"U+{ord(c):04X}" for c in text)


def with_proper_names(suite: SuiteResult) -> SuiteResult:
    """The same results, with built-in optimizers named as in their papers: "Adam(beta1=0.5)", "SOAP"."""
    names = set(suite.grid.optimizer)

    def proper(name: str) -> str:
        rule, bracket, settings = name.partition("(")
        renamed = _PROPER_NAMES.get(rule, rule) + bracket + settings
        return name if renamed in names else renamed  # a user may have given that name to another

    grid = suite.grid.assign(optimizer=suite.grid.optimizer.map(proper))
    return SuiteResult(suite.sweeps, grid, proper(suite.baseline), suite.runs)


def _number(value: float) -> str:
    """In at most five characters, however wide an interval over a few problems is."""
    if math.isnan(value):
        return "–"
    return "<0.01" if value < 0.01 else ">999" if value > 999 else f"{value:.{2 if value < 10 else 0}f}"


def _ratio(ratio: float, low: float, high: float) -> str:
    has_interval = 0 < low < high < math.inf
    return _number(ratio) + (f" ({_number(low)}, {_number(high)})" if has_interval else "")


def _speed_cells(row: Any) -> dict[str, str]:
    return {
        "Speedup (95% CI)": _ratio(row.speedup, row.speedup_low, row.speedup_high)
        if row.reached
        else "not reached",
        "Time": _number(row.seconds_speedup) if row.reached else "–",
        "W–D–L": f"{row.wins}–{row.draws}–{row.losses}",
    }


def _loss_cells(row: Any) -> dict[str, str]:
    return {
        "Loss ratio (95% CI)": _ratio(row.loss_ratio, row.loss_ratio_low, row.loss_ratio_high),
        "W–D–L": f"{row.loss_wins}–{row.loss_draws}–{row.loss_losses}",
    }


def _table(label: str, caption: str, rows: Mapping[str, Mapping[str, str]]) -> str:
    headings = list(next(iter(rows.values())))
    head, *body = (
        " & ".join(map(escaped, cells)) + r" \\"
        for cells in [["Optimizer", *headings], *([name, *row.values()] for name, row in rows.items())]
    )
    # The names get a column of fixed width, in which a long one wraps.
    columns = r"@{}p{0.39\columnwidth}@{\extracolsep{\fill}}" + "r@{}" * len(headings)
    return "\n".join([
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\belowcaptionskip}{4pt}",
        rf"\caption{{{escaped(caption)}}}",
        rf"\label{{tab:fastgd-{label}}}",
        rf"\begin{{tabular*}}{{\columnwidth}}{{{columns}}}",
        r"\hline", head, r"\hline", *body, r"\hline",
        r"\end{tabular*}",
        r"\end{table}",
        "",
    ])  # fmt: skip


def ranking_table(suite: SuiteResult) -> str:
    """The rankings, to ``\\input``. They need no package."""
    suite, tables = with_proper_names(suite), []
    for (tuning, measure), title in SHOWN.items():
        if measure == "loss":
            label, count = measure, len(suite.sweeps)
            meaning = f"Final validation loss relative to {suite.baseline}"
            rows = {row.optimizer: _loss_cells(row) for row in suite.loss_ranking.itertuples()}
        else:
            label, count = tuning, len(suite.sweeps) - len(suite.flat_problems)
            meaning = f"Speedup over {suite.baseline} in steps to a target loss, and in time"
            rows = {row.optimizer: _speed_cells(row) for row in suite.rankings[tuning].itertuples()}
        caption = (
            f"{title}. {meaning}: geometric means over {counted(count, 'problem')}. "
            f"W–D–L counts the problems won, drawn and lost against {suite.baseline}."
        )
        if count:
            tables.append(_table(label, caption, rows))
    return "\n".join(tables)
