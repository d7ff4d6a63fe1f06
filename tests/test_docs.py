import importlib.util
import re
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parent.parent
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "examples" / "README.md",
    *sorted((ROOT / "docs").glob("*.md")),
]


def python_in(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if python_in(page) and not page.match("lesson-*")],
    ids=lambda page: page.name,
)
def test_the_python_runs(page, tmp_path, monkeypatch):
    """test_lessons.py runs the lessons."""
    for package in re.findall(r"^import (torch|optax)$", python_in(page), re.M):
        if not importlib.util.find_spec(package):
            pytest.skip(f"{package} is not installed")
    monkeypatch.setenv("MPLBACKEND", "agg")
    (tmp_path / "page.py").write_text(python_in(page), encoding="utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def tokens_in(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors_in(page):
    """The anchors that GitHub gives the headings. It numbers a repeated heading, from its second use."""
    uses = Counter()
    for opening, heading in pairwise(tokens_in(page)):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            anchor = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            yield f"{anchor}-{uses[anchor]}" if uses[anchor] else anchor
            uses[anchor] += 1


def is_broken(link, page):
    url = urlsplit(link)
    if url.scheme:
        return False
    target = page.parent / unquote(url.path) if url.path else page
    if not target.exists():
        return True
    return bool(url.fragment) and unquote(url.fragment) not in anchors_in(target)


def broken_links(page):
    parts = [part for token in tokens_in(page) for part in token.children or []]
    links = [part.attrs.get("href") or part.attrs.get("src") for part in parts]
    return [link for link in links if link and is_broken(link, page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_missing_files_and_anchors_are_found(tmp_path):
    (tmp_path / "other.md").write_text("# Is `train` fast?\n## Files\n## Files\n```sh\n# comment\n```\n")
    working = ["#top", "other.md", "other.md#is-train-fast", "other.md#files-1", "https://example.org/a#b"]
    broken = ["#files", "gone.md", "other.md#top", "other.md#files-2", "other.md#comment"]
    page = tmp_path / "page.md"
    page.write_text("# Top\n" + "".join(f"[a]({link})\n" for link in working + broken) + "![a](gone.png)")
    assert broken_links(page) == [*broken, "gone.png"]
