"""The pieces that pages are made of. ``templates/parts.html`` has a macro for each."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from fastgd._core.files import replacing
from fastgd.report.svg import Chart

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("fastgd.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


class Row(NamedTuple):
    name: str
    cells: Mapping[str, str]  # by heading
    badge: str = ""
    tone: str = ""  # of the badge: "best", "near", "bad", or plain
    link: str = ""  # where a click on the name leads
    cell_tones: Mapping[str, str] = {}  # by heading


class Table(NamedTuple):
    heading: str  # of the rows' names
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    prose: bool = False  # the cells are words, not numbers


class Section(NamedTuple):
    """A part of a page, with a line in its contents."""

    key: str
    title: str
    lead: str = ""
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()
    terms: Mapping[str, str] = {}
    points: Sequence[str] = ()  # a list of sentences, above the tables
    code: str = ""  # to paste


class Opening(NamedTuple):
    """A page's first screen."""

    advice: str
    code: str  # that goes with the advice
    certainty: str  # how sure the advice is
    chart: Chart
    points: Sequence[str]  # the rest of the verdict


def render(template: str, **values: Any) -> str:
    """Fill a template. All text is escaped."""
    return _TEMPLATES.get_template(template).render(values)


def encoded(template: str, **values: Any) -> bytes:
    """A filled template as UTF-8. Bytes of a file's name that are not valid text are replaced."""
    return render(template, **values).encode(errors="replace")


def write_page(path: Path, page: bytes) -> Path:
    """Write atomically, so that a failure leaves any earlier page as it was."""
    with replacing(path) as draft:
        draft.write_bytes(page)
    return path
