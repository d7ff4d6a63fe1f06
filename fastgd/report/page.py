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


class Table(NamedTuple):
    heading: str  # of the rows' names
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    prose: bool = False  # the cells are words, not figures


class Section(NamedTuple):
    """A part of a page, with a line in its contents."""

    key: str
    title: str
    lead: str = ""
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()
    terms: Mapping[str, str] = {}
    points: Sequence[str] = ()  # a list of sentences, above the tables


def render(template: str, **values: Any) -> str:
    """Fill a template. All text is escaped."""
    return _TEMPLATES.get_template(template).render(values)


def encoded(template: str, **values: Any) -> bytes:
    """A file's name may hold bytes that are no text at all."""
    return render(template, **values).encode(errors="replace")


def write_page(path: Path, page: bytes) -> Path:
    """Whole or not at all."""
    with replacing(path) as draft:
        draft.write_bytes(page)
    return path
