"""The pages in Chromium: on a desktop, on a phone and in print."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import fastgd
from fastgd.cli import run

sync_api = pytest.importorskip("playwright.sync_api")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH"),
]
needs_pdftotext = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext on PATH")

HEIGHT = 800
HOSTILE = ["<script>alert(1)</script>", r"$\frac{a$", "_under", "猫と犬", "wide " * 60, '"><img src=x>']
PAGES = ["sweep.html", "table.html", "suite/report.html", "suite/circles/report.html"]
FILES = ["ranking.tex", "ranking.csv", "grid.csv", "scores.pdf", "grid.pdf", "profiles.pdf"]
LAYOUT = """() => {
  const all = selector => [...document.querySelectorAll(selector)];
  const size = text => parseFloat(getComputedStyle(text).fontSize)
    * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b);
  return {
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    widths: all("svg").map(svg => svg.getBoundingClientRect().width),
    smallestText: Math.min(...all("svg text").map(size)),
    fetched: performance.getEntriesByType("resource").length,
    scripts: document.scripts.length,
    deadLinks: all("a[href^='#']").filter(link => !document.querySelector(link.hash)).length,
  };
}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Reports of a built-in problem, a table and hostile names, and a suite with one full report."""
    folder = tmp_path_factory.mktemp("pages")
    fastgd.sweep("circles", sizes=[200, 400], seeds=4, epochs=130, trials=8).report(folder / "sweep.html")
    a, b = np.random.default_rng(0).normal(size=(2, 120))
    table = pd.DataFrame({"a": a, "b": b, "kind": np.where(a > 0, "right", "left")})
    fastgd.sweep(table, "kind", optimizers=["sgd", "adam"], quick=True).report(folder / "table.html")
    table = pd.DataFrame({"a": a, "b": b, HOSTILE[0]: np.resize(HOSTILE, len(a))})
    options = {"optimizers": dict.fromkeys(HOSTILE, "adam"), "learning_rates": [0.01, 0.1], "seeds": 1}
    fastgd.sweep(table, HOSTILE[0], epochs=2, **options).report(folder / "hostile.html")
    suite = ["suite", "line", "circles", "--quick", "--optimizers", "sgd,adam,schedulefreeadamw"]
    assert run([*suite, "--report", "circles", "--out", str(folder / "suite")]) == 0
    return folder


@pytest.fixture(scope="module")
def browser(folder):
    """It comes after the sweeps, which should not run inside Playwright's event loop."""
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(params=[1280, 390], ids=["desktop", "phone"])
def page(browser, request):
    with browser.new_context(viewport={"width": request.param, "height": HEIGHT}, offline=True) as context:
        yield context.new_page()


def in_view(locator):
    sync_api.expect(locator).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize("name", PAGES)
def test_the_first_screen_has_the_advice_how_sure_it_is_and_a_figure(page, folder, name):
    page.goto((folder / name).as_uri())
    for part in (".headline", ".certainty", "#verdict svg"):
        in_view(page.locator(part))


@pytest.mark.parametrize("name", [*PAGES, "hostile.html"])
def test_a_page_fits_the_window_is_legible_and_loads_nothing(page, folder, name):
    page.goto((folder / name).as_uri())
    view = page.evaluate(LAYOUT)
    assert view["overflow"] == view["fetched"] == view["scripts"] == view["deadLinks"] == 0
    assert len(view["widths"]) >= 5
    assert min(view["widths"]) > 150
    assert view["smallestText"] > 9
    in_view(page.locator(".headline"))


def test_clicks_lead_from_the_suite_to_a_problem_and_its_full_report_and_back(page, folder):
    page.goto((folder / "suite/report.html").as_uri())
    heading = page.get_by_role("heading", name="circles", exact=True)
    page.get_by_role("link", name="Ranking by final loss").click()
    page.locator("#loss").get_by_role("link", name="circles").click()
    in_view(heading)
    page.get_by_role("link", name="Full report").click()
    in_view(page.get_by_role("heading", name="Optimizers compared on circles"))
    page.get_by_role("link", name="Back to the suite").click()
    in_view(heading)
    page.locator("section:target").get_by_role("link", name="Back to the problems").click()
    page.locator("#problems").get_by_role("link", name="line").click()
    in_view(page.get_by_role("heading", name="line", exact=True))
    page.locator("section:target").get_by_role("link", name="Back to the verdict").click()
    in_view(page.locator(".headline"))


def test_clicks_save_the_files_for_a_paper(page, folder):
    page.goto((folder / "suite/report.html").as_uri())
    page.get_by_role("link", name="Files for a paper").click()
    for name in FILES:
        in_view(link := page.get_by_role("link", name=name))
        with page.expect_download() as saved:
            link.click()
        assert saved.value.suggested_filename == name
        assert saved.value.path().read_bytes() == (folder / "suite" / name).read_bytes()


def printed(browser, path):
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(path.as_uri())
        pdf = page.pdf(format="A4")
    return subprocess.check_output(["pdftotext", "-layout", "-", "-"], input=pdf).decode()


@needs_pdftotext
def test_a_report_prints_in_the_wide_layout(browser, folder):
    text = printed(browser, folder / "sweep.html")
    assert "How sure is that?" in text.partition("\f")[0]
    assert re.search("Loss against steps +Loss against time", text)
    assert "Save as" not in text


@needs_pdftotext
def test_a_suite_prints_its_terms_and_every_problems_race(browser, folder):
    text = printed(browser, folder / "suite/report.html")
    assert len(re.findall(r"Soonest to the target +Steps to the target", text)) == 2
    assert "line: loss against steps" in text and "circles: loss against steps" in text
    assert "What the terms mean" in text and "Back to" not in text
