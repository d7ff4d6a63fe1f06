"""The ranking as a LaTeX table."""

from fastgd._core.text import printable
from fastgd.sweeps.suites.results import SHOWN, SuiteResult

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


def _table(suite: SuiteResult, tuning: str, measure: str) -> str:
    rows = suite.text_rows(tuning, measure)
    headings = [heading for heading in next(iter(rows.values())) if heading not in ("Reached", "Setting")]
    head, *body = (
        " & ".join(map(escaped, cells)) + r" \\"
        for cells in [
            ["Optimizer", *headings],
            *([name, *(row[heading] for heading in headings)] for name, row in rows.items()),
        ]
    )
    caption = f"{SHOWN[tuning, measure]}. {suite.legend}"
    return "\n".join([
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{escaped(caption)}}}",
        rf"\label{{tab:fastgd-{tuning if measure == 'steps' else measure}}}",
        rf"\begin{{tabular}}{{l{'r' * len(headings)}}}",
        r"\hline", head, r"\hline", *body, r"\hline",
        r"\end{tabular}",
        r"\end{table}",
        "",
    ])  # fmt: skip


def ranking_table(suite: SuiteResult) -> str:
    """The rankings, to ``\\input``. They need no package."""
    return "\n".join(_table(suite, *each) for each in SHOWN)
