"""A sweep as one HTML file, and as a fragment for notebooks."""

from pathlib import Path

import jinja2

from fastgd._core.files import replacing
from fastgd.report import figures, method, rows
from fastgd.sweeps.results import SweepResult

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write(sweep: SweepResult, path: Path) -> Path:
    """Write the report, whole or not at all."""
    with replacing(path) as draft:
        page = _TEMPLATES.get_template("report.html").render(
            setup=sweep.setup,
            verdict=sweep.verdict,
            tables=rows.tables(sweep),
            reading=method.reading(sweep),
            procedure=method.procedure(sweep),
            sections=figures.sections(sweep),
        )
        # A file's name may hold bytes that are no text at all.
        draft.write_text(page, encoding="utf-8", errors="replace")
    return path


def notebook_view(sweep: SweepResult) -> str:
    """The verdict and the ranking. It draws nothing and times nothing."""
    return _TEMPLATES.get_template("notebook.html").render(
        verdict=sweep.verdict, table=rows.table(sweep, sweep.setup.main_size)
    )
