"""The report and the notebook view."""

import dataclasses
import functools
import html
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pandas as pd
import pytest

import fastgd
from fastgd import report
from fastgd.problems import DESCRIPTIONS
from fastgd.sweeps import folder

HOSTILE = ["<script>alert(1)</script>", r"$\frac{a$", "_under", "猫と犬", "wide " * 60, '"><img src=x>']
SMALL = {"optimizers": ["sgd", "momentum"], "seeds": 2, "epochs": 3}
X = np.random.default_rng(0).normal(size=(120, 2))


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.parts = source, [], []
        self.feed(source)
        self.text = " ".join(" ".join(self.parts).split())
        self.figures = re.findall(r"<figure.*>\n<h3>(.*)</h3>", source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.parts.append(data)


def page_of(sweep, tmp_path):
    return Page(sweep.report(tmp_path / "report.html").read_text(encoding="utf-8"))


@functools.cache
def built_in(name):
    return fastgd.sweep(name, sizes=[200, 400] if name in ("circles", "least-squares") else None, **SMALL)


@functools.cache
def hostile():
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], HOSTILE[0]: np.resize(HOSTILE, len(X))})
    optimizers = dict.fromkeys(HOSTILE, "adam")
    return fastgd.sweep(
        table, HOSTILE[0], optimizers=optimizers, learning_rates=[0.01, 0.1], seeds=1, epochs=2
    )


@pytest.mark.parametrize("name", DESCRIPTIONS)
def test_every_problem_has_five_figures_its_own_pictures_and_nothing_to_fetch(name, tmp_path):
    page = page_of(built_in(name), tmp_path)
    own = {
        "wave": ["The curve", "Descent with and without momentum", "Which starts reach the global minimum"],
        "line": ["Candidate lines", "The cost over the slope", "The cost surface", "The fitted line"],
        "circles": ["The data", "Decision boundaries", "The effect of dataset size"],
        "rosenbrock": ["Contours and paths"],
        "least-squares": ["The gap to the exact solution"],
        "diabetes": ["Predicted against actual"],
    }.get(name, ["True and predicted labels"])
    assert len(page.figures) >= 5
    assert set(own) <= set(page.figures)
    links = [value for _, found in page.tags for key, value in found.items() if key.endswith(("href", "src"))]
    assert all(link.startswith(("#", "data:")) for link in links + re.findall(r"url\((.)", page.source))
    assert not re.search(r"https?://|@import|<script", page.source)
    assert not re.search(r"\b(nan|inf)\b", page.text)


def test_the_verdict_comes_first_and_the_method_last(tmp_path):
    sweep = built_in("diabetes")
    page = page_of(sweep, tmp_path)
    parts = [*sweep.verdict, "import fastgd", *sweep.setup.notes, "Best rate", "Score against learning rate"]
    parts += ["By step", "By time", "dataset size", "Speedup", "Predicted against", "Method", "Numba"]
    places = [page.text.index(part) for part in parts]
    assert places == sorted(places)


def test_a_saved_sweep_gives_the_same_report_whatever_the_matplotlib_settings(tmp_path):
    folder.write_results(built_in("wave"), tmp_path)
    live = page_of(built_in("wave"), tmp_path).source
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert page_of(fastgd.load_sweep(tmp_path), tmp_path).source == live
        assert matplotlib.rcParams["text.usetex"]


def test_the_table_gives_each_optimizers_figures():
    sweep = built_in("line")
    summary = sweep.summary.assign(
        lr=[0.3, np.nan], steps_to_target=[1200, np.inf], seconds_to_target=[0.00234, np.inf],
        lr_low=[0.1, np.nan], lr_high=[1, np.nan], diverged=[2, 9], runs=9, test_score=[0.5, np.nan],
    )  # fmt: skip
    found, lost = report.rows.table(dataclasses.replace(sweep, summary=summary), 6).rows
    assert list(found.cells.values()) == ["0.3", "0.500", "1,200", "2.3 ms", "0.1 to 1", "2 of 9"]
    assert list(lost.cells.values()) == ["–", "–", "never", "never", "none", "9 of 9"]
    assert (found.standing, lost.standing) == ("best", "diverged")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("circles", "fresh seeds and the choice of the 120 test rows"),
        ("wave", "only the variation between"),
        ("least-squares", "only the choice of the 120 test rows"),
        ("line", "no intervals"),
    ],
)
def test_it_says_what_the_intervals_cover(name, words):
    assert words in report.method.reading(built_in(name))["Intervals"]


def test_users_text_stays_text(tmp_path):
    for page in (page_of(hostile(), tmp_path), Page(hostile()._repr_html_())):
        assert not {"script", "img"} & {tag for tag, _ in page.tags}
        assert all(text.strip() in page.text for text in HOSTILE)
    in_figures = re.findall(r">([^<]*)</text>", (tmp_path / "report.html").read_text(encoding="utf-8"))
    assert set(HOSTILE[:4]) <= set(map(html.unescape, in_figures))


def test_the_notebook_view_is_light_and_keeps_its_styles_to_itself():
    def refuse():
        raise AssertionError("showing a result must not time the twins")

    sweep = dataclasses.replace(built_in("circles"), measure_speedups=refuse)
    page = Page(sweep._repr_html_())
    assert sweep.verdict[0] in page.text
    assert not {"html", "body", "svg"} & {tag for tag, _ in page.tags}
    selectors = ",".join(re.findall(r"(?m)^(.*) \{", page.source)).split(",")
    assert all(selector.strip().startswith(".fastgd-sweep") for selector in selectors)


def bowl(x):
    return np.sum(x * x)


AWKWARD = {
    "no winner": (["line"], {"learning_rates": [10, 100], "epochs": 50}, "No winner"),
    "no winning network": (["diabetes"], {"learning_rates": [1e6]}, "runs diverged at every rate"),
    "one loser": (["line"], {"learning_rates": [1], "optimizers": ["sgd", "adam"]}, "are left out"),
    "one of everything": (
        ["circles"],
        {"optimizers": "sgd", "learning_rates": 0.1, "sizes": 100, "seeds": 1, "epochs": 1},
        "1 rate for every optimizer: 0.1. You gave the grid",
    ),
    "all optimizers": (
        ["circles"],
        {"optimizers": "all", "sizes": 100, "learning_rates": [0.01, 1e4]},
        "lion",
    ),
    "one variable": ([lambda x: (x - 1) ** 2], {"x0": 3.0, "epochs": 200}, "The tangent"),
    "already at the minimum": ([lambda x: x * x], {"x0": 0.0}, "no intervals"),
    "a vector of one": ([bowl], {"x0": [3.0], "spread": 1}, "The tangent"),
    "two variables": ([bowl], {"x0": [3.0, 0.0]}, "Contours and paths"),
    "many variables": ([bowl], {"x0": np.ones(30), "spread": 1}, "fresh starts"),
    "no minimum": (
        [lambda x: -(x**2)],
        {"x0": 1.0, "spread": 0.5, "epochs": 100, "learning_rates": [0.01, 1]},
        "reach the target",
    ),
    "many targets": ([X, X @ np.arange(12.0).reshape(2, 6)], {"sizes": 120}, "output 4 of 6"),
    "many labels a row": ([X, (X > 0).astype(int)], {"sizes": 120}, "accuracy by epoch"),
    "1,000 classes": (
        [np.random.default_rng(0).normal(size=(2000, 2)), np.arange(2000) % 1000],
        {"task": "classification", "hidden": (), "sizes": 2000, "learning_rates": [0.1], "epochs": 1},
        "Of 1,000 classes, only the 10",
    ),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_sweeps(case, tmp_path):
    problem, options, words = AWKWARD[case]
    sweep = fastgd.sweep(*problem, **SMALL | options)
    page = page_of(sweep, tmp_path)
    assert words in page.text
    assert len(page.figures) >= (2 if sweep.winner is None else 5)
    assert not re.search(r"\b(nan|inf)\b", page.text)
    assert len(page.source) < 1_500_000
    assert sweep.verdict[0] in Page(sweep._repr_html_()).text


def test_the_size_of_the_report_does_not_grow_with_the_runs(tmp_path):
    sweep = built_in("rosenbrock")
    many = dataclasses.replace(sweep, runs=sweep.runs.sample(100_000, replace=True, random_state=0))
    page = page_of(many, tmp_path)
    assert "100,000 in all" in page.text
    assert len(page.source) < 1.1 * len(page_of(sweep, tmp_path).source)


def test_no_speedup_is_claimed_where_the_twins_disagree(tmp_path):
    sweep = built_in("line")
    table = sweep.speedups.assign(agree=False, epochs=np.nan, speedup=np.nan, low=np.nan, high=np.nan)
    page = page_of(dataclasses.replace(sweep, measure_speedups=lambda: table), tmp_path)
    assert "disagree on 6 rows, so no speedup is claimed" in page.text
    assert "×" not in page.text


def test_a_failure_leaves_the_old_report(tmp_path):
    def fail():
        raise KeyboardInterrupt

    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        dataclasses.replace(built_in("line"), measure_speedups=fail).report(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


# Chromium's window can't be as narrow as a phone, but a frame can.
FRAMES = """<script>
const views = () => document.querySelectorAll("iframe");
onload = () => document.body.textContent = JSON.stringify(Array.from(views(), frame => {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const size = text => parseFloat(frame.contentWindow.getComputedStyle(text).fontSize)
    * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b);
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    verdictBottom: page.querySelector(".headline").getBoundingClientRect().bottom,
    widths: all("svg").map(svg => svg.getBoundingClientRect().width),
    smallestText: Math.min(...all("svg text").map(size)),
    fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
    scripts: page.scripts.length,
  };
}));
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_it_reads_well_in_a_browser_at_desktop_and_phone_width(tmp_path):
    sources = [html.escape(page_of(sweep, tmp_path).source) for sweep in (built_in("circles"), hostile())]
    frames = [f'<iframe width={w} height=800 srcdoc="{s}"></iframe>' for s in sources for w in (1280, 390)]
    (tmp_path / "frames.html").write_text("<meta charset=utf-8>" + FRAMES + "".join(frames), encoding="utf-8")
    command = [
        "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars",
        "--disable-background-networking", "--disable-component-update", "--disable-sync",
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
        f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", (tmp_path / "frames.html").as_uri(),
    ]  # fmt: skip
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    views = json.loads(re.search(r"<body>(.*)</body>", shown)[1])
    assert len(views) == 4
    for view in views:
        assert view["overflow"] == view["fetched"] == view["scripts"] == 0
        assert view["verdictBottom"] < 800
        assert len(view["widths"]) >= 5
        assert min(view["widths"]) > 150
        assert view["smallestText"] > 9
