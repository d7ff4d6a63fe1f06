"""A suite's page, and its files for a paper."""

import dataclasses
import html
import re
import shutil
import subprocess

import pytest

import fastgd
from fastgd.sweeps.suites.latex import ranking_table, with_proper_names


@pytest.fixture(scope="module")
def suite():
    optimizers = ["sgd", "adam", "schedulefreeadamw", fastgd.Adam(beta1=0.5, lr=1)]
    return fastgd.suite(["line", "least-squares"], optimizers=optimizers, seeds=3, trials=8)


@pytest.fixture(scope="module")
def sections(suite, tmp_path_factory):
    page = suite.report(tmp_path_factory.mktemp("suite") / "report.html").read_text(encoding="utf-8")
    return {
        key: html.unescape(text) for key, text in re.findall(r'(?s)<section id="(.*?)"(.*?)</section>', page)
    }


def test_the_page_defines_its_target_its_search_and_every_heading_of_the_rankings(suite, sections):
    terms = dict(re.findall(r"<dt>(.*?)</dt><dd>(.*?)</dd>", sections["terms"]))
    headings = {
        heading for measure in ("steps", "loss") for heading in suite.text_rows("tuned", measure)["adam"]
    }
    assert {"Target", "Search", *headings} <= terms.keys()
    assert "8 trials" in terms["Search"]
    for number, sweep in enumerate(suite.sweeps.values(), 1):
        assert f"loss of {sweep.ranking.target_loss.iloc[0]:.4g}." in sections[f"problem-{number}"]


def test_wins_and_losses_are_shown_by_problem_with_a_link_to_each(suite, sections):
    rows = re.findall(r'<a href="#(.*?)">(.*?)</a>(.*)', sections["loss"])
    assert [row[:2] for row in rows] == [("problem-1", "line"), ("problem-2", "least-squares")]
    shown = {
        (problem, name): outcome
        for _, problem, cells in rows
        for name, outcome in re.findall(r'data-heading="(.*?)">(\w+):', cells)
    }
    cells = suite.cells("tuned").query("optimizer != 'adam'")
    words = {"win": "won", "draw": "drew", "loss": "lost"}
    assert shown == cells.set_index(["problem", "optimizer"]).loss_outcome.map(words).to_dict()


def test_the_latex_has_proper_names_and_an_interval_on_the_speedup(suite):
    latex, row = ranking_table(suite), suite.ranking.set_index("optimizer").loc["schedulefreeadamw"]
    figures = re.search(r"Schedule-Free AdamW & (\S+) \((\S+), (\S+)\)", latex).groups()
    assert list(map(float, figures)) == pytest.approx(
        row[["speedup", "speedup_low", "speedup_high"]].tolist(), rel=0.05
    )
    assert "\nSGD & " in latex and "\nAdam(beta1=0.5) & " in latex and "adam" not in latex


def test_a_proper_name_never_replaces_one_that_a_user_gave(suite):
    mine = dataclasses.replace(suite, grid=suite.grid.replace({"optimizer": {"sgd": "Adam"}}))
    named = with_proper_names(mine)
    assert named.baseline == "adam" and named.grid.optimizer.nunique() == 4


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
def test_the_latex_fits_a_column_of_a_two_column_paper(suite, tmp_path):
    grid = suite.grid.copy()
    grid.loc[(grid.optimizer == "sgd") & (grid.problem == "line"), ["speedup", "loss_ratio"]] = (
        40  # wide intervals
    )
    (tmp_path / "ranking.tex").write_text(
        ranking_table(dataclasses.replace(suite, grid=grid)), encoding="utf-8"
    )
    source = r"\documentclass[twocolumn]{article}\begin{document}\input{ranking}\end{document}"
    (tmp_path / "paper.tex").write_text(source)
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, text=True)
    assert "Overfull" not in log
