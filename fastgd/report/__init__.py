"""A sweep as one HTML file, and as a fragment for notebooks."""

from fastgd.report import page, tables
from fastgd.report.sections import sections
from fastgd.sweeps.results import SweepResult
from fastgd.tabular.findings import Findings
from fastgd.tabular.verdict import verdict


def drawn(sweep: SweepResult, tabular: Findings) -> bytes:
    """The report's file."""
    setup = sweep.setup
    return page.encoded(
        "page.html",
        title=f"Optimizers compared on {setup.name}",
        description=setup.description,
        verdict=verdict(sweep, tabular),
        code_title="Repeat the winner's run"
        if setup.deterministic
        else "Repeat the winner's first fresh run",
        code=setup.snippet,
        sections=sections(sweep, tabular),
    )


def notebook_view(sweep: SweepResult, tabular: Findings) -> str:
    """The verdict and the main tables. It draws nothing and times nothing."""
    shown = [tables.race(sweep), tables.ending(sweep)]
    return page.render("notebook.html", verdict=verdict(sweep, tabular), tables=shown)
