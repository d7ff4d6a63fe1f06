"""A sweep's report as one HTML file, and as a fragment for notebooks."""

from fastgd.report import page, tables
from fastgd.report.opening import opening
from fastgd.report.sections import sections
from fastgd.sweeps.results import SweepResult
from fastgd.tabular.findings import Findings
from fastgd.tabular.verdict import verdict


def drawn(sweep: SweepResult, tabular: Findings, suite_link: str = "") -> bytes:
    """The report's file. ``suite_link`` is the address of the suite's page, if the sweep is part of one."""
    return page.encoded(
        "page.html",
        title=f"Optimizers compared on {sweep.setup.name}",
        description=sweep.setup.description,
        suite_link=suite_link,
        opening=opening(sweep, tabular),
        sections=sections(sweep, tabular),
    )


def notebook_view(sweep: SweepResult, tabular: Findings) -> str:
    """The verdict and the main tables. It draws nothing and times nothing."""
    shown = [tables.race(sweep), tables.ending(sweep)]
    return page.render("notebook.html", verdict=verdict(sweep, tabular), tables=shown)
