"""The report and the notebook view."""

import base64
import dataclasses
import functools
import html
import io
import re
import shlex
import tempfile
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

import fastgd
from fastgd.api.problems import DESCRIPTIONS
from fastgd.cli import run
from fastgd.report import pictures, tables
from fastgd.report.opening import differences

HOSTILE = ["<script>alert(1)</script>", r"$\frac{a$", "_under", "猫と犬", "wide " * 60, '"><img src=x>']
SVG = "{http://www.w3.org/2000/svg}"
SMALL = {"optimizers": ["sgd", "momentum"], "seeds": 2, "epochs": 3, "trials": 16}
X = np.random.default_rng(0).normal(size=(120, 2))


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.parts = source, [], []
        self.feed(source.replace("<wbr>", ""))
        self.text = " ".join(" ".join(self.parts).split())
        self.figures = re.findall(r"<figure.*>\n<h3>(.*)</h3>", source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.parts.append(data)


def slow_but(cases, *quick):
    return [pytest.param(case, marks=() if case in quick else pytest.mark.slow) for case in cases]


def page_of(sweep, tmp_path):
    return Page(sweep.report(tmp_path / "report.html").read_text(encoding="utf-8"))


@functools.cache
def built_in(name):
    sizes = [200, 400] if name in ("circles", "least-squares") else None
    return fastgd.sweep(
        name, sizes=sizes, **SMALL | ({"epochs": 130, "seeds": 4} if name == "circles" else {})
    )


@functools.cache
def built_in_page(name):
    with tempfile.TemporaryDirectory() as place:
        return page_of(built_in(name), Path(place))


def numbers_in(cells):
    return [float(found) for found in re.findall(r"-?\d+\.?\d*", " ".join(cells))]


@functools.cache
def hostile():
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], HOSTILE[0]: np.resize(HOSTILE, len(X))})
    optimizers = dict.fromkeys(HOSTILE, "adam")
    return fastgd.sweep(
        table, HOSTILE[0], optimizers=optimizers, learning_rates=[0.01, 0.1], seeds=1, epochs=2
    )


@pytest.mark.parametrize("name", slow_but(DESCRIPTIONS, "circles", "wave", "line", "diabetes"))
def test_every_problem_has_five_figures_its_own_pictures_and_nothing_to_fetch(name):
    page = built_in_page(name)
    own = {
        "wave": ["The curve", "Descent with and without momentum", "Which starts reach the global minimum"],
        "line": ["Candidate lines", "The cost over the slope", "The cost surface", "The fitted line"],
        "circles": ["The data", "Decision boundaries", "The effect of dataset size"],
        **dict.fromkeys(("rosenbrock", "bowl", "beale", "himmelblau"), ("Contours and paths",)),
        "least-squares": ["The gap to the exact solution"],
        **dict.fromkeys(("diabetes", "friedman", "unscaled"), ("Predicted against actual",)),
        "robot-arm": ["Predicted against actual: output 1 of 4"],
        "language": ["The best optimizer&#39;s loss by step"],
    }.get(name, ["True and predicted labels"])
    assert len(page.figures) >= 5
    assert set(own) <= set(page.figures)
    links = [value for _, found in page.tags for key, value in found.items() if key.endswith(("href", "src"))]
    assert all(link.startswith(("#", "data:")) for link in links + re.findall(r"url\((.)", page.source))
    assert not re.search(r"https?://|@import|<script", page.source)
    assert not re.search(r"\b(nan|inf)\b", page.text)


def test_the_verdict_comes_first_and_the_contents_lead_to_every_section():
    sweep, page = built_in("circles"), built_in_page("circles")
    parts = [
        sweep.verdict[0],
        "How sure is that?",
        "Final validation loss after",
        *sweep.verdict[1:],
        "Contents",
        "Loss against steps",
        "Every pair, by steps",
        "The test accuracy",
        "import fastgd",
        "One rate for all",
    ]
    places = [page.text.index(part) for part in [*parts, "dataset size", "Decision boundaries", "Numba"]]
    assert places == sorted(places)
    sections = [f"#{found['id']}" for tag, found in page.tags if tag == "section"]
    assert [found["href"] for tag, found in page.tags if tag == "a" and "download" not in found] == sections[
        1:
    ]


def test_the_opening_says_how_sure_the_advice_is():
    sweep = built_in("circles")
    best = sweep.winner
    assert (
        f"{best.optimizer} ranks first, with a final validation loss of "
        f"{best.val_loss:#.4g} (95% interval {best.val_loss_low:#.4g} to {best.val_loss_high:#.4g}) "
        "over 4 independent repeats."
    ) in built_in_page("circles").text
    standings = {"b": "worse", "c": "same", "d": "unresolved", "e": "worse"}
    assert differences("a", list("abcde"), standings.__getitem__) == (
        "It is significantly better than b and e. Its lead over c is negligible. "
        "There is no significant difference from d, which may be as good."
    )


def test_the_race_is_drawn_from_the_runs_of_its_table():
    sweep, source = built_in("circles"), built_in_page("circles").source
    section = Page(re.search(r'(?s)<section id="race">.*?</section>', source)[0])
    assert section.figures[0] == "Loss against steps" and "medians" not in section.text
    for row in sweep.race[np.isfinite(sweep.race.steps_to_target)].itertuples():
        line = sweep.at(sweep.frontier).query("optimizer == @row.optimizer").sort_values("steps")
        crossed = line.steps[line.val_loss <= row.target_loss * (1 + 1e-9)].min()
        assert crossed / 2 <= row.steps_to_target <= crossed


def test_waves_pictures_have_the_lessons_range_and_only_momentum_escapes(monkeypatch):
    monkeypatch.setattr(pictures, "chart", lambda title, _, __, *data, **options: (title, (data, options)))
    drawn = dict(pictures.pictures(built_in("wave"), built_in("wave").tabular))
    (x, _), options = drawn["Descent with and without momentum"]
    plain, momentum = (result.path for result in options["paths"].values())
    assert (x[0], x[-1], plain[0], momentum[0]) == (-10, 10, -7.95, -7.95)
    assert (plain[-1], momentum[-1]) == pytest.approx((-6.2456, -1.3526), abs=0.01)


def test_a_tables_report_opens_with_the_final_model_and_its_instructions_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.where(X[:, 0] > 0, "right", "left")})
    table.head(5).drop(columns="kind").to_csv("new.csv", index=False)
    sweep = fastgd.sweep(table, "kind", out=".", learning_rates=[0.1], **SMALL)
    page, expected = page_of(sweep, tmp_path), sweep.model.predict("new.csv")
    score, low, high = sweep.tabular.card.scores["model"]
    assert "use the model in model.npz" in page.text
    assert f"its test accuracy was {score:.3f} (95% interval {low:.3f} to {high:.3f})" in page.text
    assert page.figures[:2] == ["The model beside standard baselines", "True and predicted labels"]
    assert page.figures.count("True and predicted labels") == 1
    actual, predicted = np.array(fastgd.load_sweep(".").tabular.card.test_predictions)
    assert np.mean(actual == predicted) == pytest.approx(score)
    assert f"The numbers count the {len(actual)} test rows" in page.text
    command, snippet, *_ = map(html.unescape, re.findall(r"(?s)<code>(.*?)</code>", page.source))
    exec(snippet)
    assert capsys.readouterr().out == f"{expected}\n"
    assert run(shlex.split(command.partition(">")[0])[1:]) == 0
    assert pd.read_csv(io.StringIO(capsys.readouterr().out)).predicted_kind.tolist() == expected.tolist()


def test_each_figure_can_be_saved_as_a_vector_file_with_the_same_text():
    page = built_in_page("circles")
    links = [found for _, found in page.tags if "download" in found]
    assert len({link["download"] for link in links}) == len(page.figures)
    for link, inline in zip(links, re.findall(r"(?s)<svg.*?</svg>", page.source), strict=True):
        root = ElementTree.fromstring(base64.b64decode(link["href"].partition(",")[2]))
        assert root.tag == f"{SVG}svg" and root.get("width") and root.find(f".//{SVG}image") is None
        assert [text.text for text in root.iter(f"{SVG}text")] == Page(inline).parts


def test_an_old_sweep_draws_its_report_and_claims_no_new_method(tmp_path):
    sweep = fastgd.load_sweep(Path(__file__).parents[1] / "format_1")
    page = page_of(sweep, tmp_path)
    assert sweep.setup.metric.text(sweep.leader.test_score) in page.text
    assert len(page.figures) >= 5 and "An earlier method" in page.text
    assert not re.search(r"repeats|cosine|\bnan\b", page.text)
    assert sweep.verdict[0] in Page(sweep._repr_html_()).text


def test_a_saved_sweep_gives_the_same_report_whatever_the_matplotlib_settings(tmp_path):
    live = page_of(fastgd.sweep("wave", out=tmp_path, **SMALL), tmp_path).source
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert page_of(fastgd.load_sweep(tmp_path), tmp_path).source == live
        assert matplotlib.rcParams["text.usetex"]


def changed(sweep, **columns):
    return dataclasses.replace(sweep, summary=sweep.ranking.assign(**columns))


def test_the_race_table_gives_ratios_bounds_and_no_time_for_a_rule_on_numpy():
    sweep = changed(
        built_in("wave"), reached=[1, 0.25], steps_to_target=[1200, np.inf],
        seconds_to_target=[0.00234, np.inf],
        speedup=[1.25, 0.25], speedup_low=[1.2, 0], speedup_high=[1.4, 0.25], seconds_speedup=np.nan,
        compiled=[True, False], flat=False,
    )  # fmt: skip
    first, second = (list(row.cells.values()) for row in tables.race(sweep).rows)
    assert first == ["1,200", "1.25× (1.20 to 1.40)", "2.3 ms", "–"]
    assert second == ["not reached", "under 0.25×", "not comparable", "–"]


def test_the_ranking_ends_with_the_linear_and_constant_baselines():
    sweep = built_in("circles")
    best, _, linear, constant = ([*row.cells.values()][-2:] for row in tables.ending(sweep).rows)
    assert numbers_in(best) == pytest.approx(
        sweep.winner[
            ["test_loss", "test_loss_low", "test_loss_high", "test_score", "test_low", "test_high"]
        ].tolist(),
        abs=1e-3,
    )
    assert numbers_in(linear)[0] == pytest.approx(sweep.details.linear.test_loss.iloc[-1], abs=1e-3)
    assert numbers_in(constant) == pytest.approx([np.log(2), 0.5], abs=0.1)


def test_the_tuning_table_marks_the_grids_edge_and_counts_collapsed_runs():
    sweep = changed(
        built_in("line"), lr_low=[0.1, np.nan], lr_high=[3, np.nan], range_edge=["high", ""], diverged=[2, 9],
        collapsed=[1, 0], runs=9,
    )  # fmt: skip
    found, lost = ([*row.cells.values()][-3:] for row in tables.tuning(sweep).rows)
    assert (found, lost) == (["0.1 to ≥ 3", "2 of 9", "1"], ["none", "9 of 9", "0"])


def test_a_tables_columns_are_listed_and_name_the_axes(tmp_path):
    table = pd.DataFrame(
        {
            "mass": X[:, 0],
            "wing": X[:, 1],
            "id": [f"row {i}" for i in range(len(X))],
            "kind": np.where(X[:, 0] > 0, "a", "b"),
        }
    )
    sweep = fastgd.sweep(table, "kind", learning_rates=[0.1], **SMALL)
    page = page_of(sweep, tmp_path)
    assert {"mass", "wing", "id"} <= {name for name, _, _ in sweep.tabular.readings}
    assert all(" ".join(reading).strip() in page.text for reading in sweep.tabular.readings)
    assert ">scaled mass</text>" in page.source and "input 1" not in page.text


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("circles", "rows of its own"),
        ("diabetes", "conditional on this table"),
        ("wave", "the search and the seeds"),
    ],
)
def test_it_says_what_the_intervals_cover(name, words):
    assert words in built_in_page(name).text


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


@dataclasses.dataclass(frozen=True)
class Uncompilable(fastgd.Optimizer):
    @staticmethod
    def rule(x, g, lr, state, constants):
        return x - lr * np.fft.ifft(np.fft.fft(np.ravel(g))).real.reshape(np.shape(g)), ()


AWKWARD = {
    "no winner": (["line"], {"learning_rates": [10, 100], "epochs": 50}, "No winner"),
    "no winning network": (["diabetes"], {"learning_rates": [1e6]}, "runs diverged at every rate"),
    "one loser": (["line"], {"learning_rates": [1], "optimizers": ["sgd", "adam"]}, "at every learning rate"),
    "one of everything": (
        ["circles"],
        {"optimizers": "sgd", "learning_rates": 0.1, "sizes": 100, "seeds": 1, "epochs": 1},
        "You gave only one learning rate",
    ),
    "all optimizers": (
        ["circles"],
        {"optimizers": "all", "sizes": 100, "learning_rates": [0.01, 1e4]},
        "lion",
    ),
    "trials": (["diabetes"], {"trials": 4, "sizes": 442}, "Loss against tuning budget"),
    "an own schedule": (
        ["circles"],
        {"optimizers": ["sgd", fastgd.Adam(fastgd.ExponentialDecay(1, 0.99))], "sizes": 100},
        "own",
    ),
    "a target out of reach": (["circles"], {"sizes": 100, "target_loss": 1e-9}, "not reached"),
    "a rule on NumPy": (["circles"], {"optimizers": ["adam", Uncompilable], "sizes": 100}, "not comparable"),
    "one variable": ([lambda x: (x - 1) ** 2], {"x0": 3.0, "epochs": 200}, "The tangent"),
    "already at the minimum": ([lambda x: x * x], {"x0": 0.0}, "The tangent"),
    "a vector of one": ([bowl], {"x0": [3.0], "spread": 1}, "The tangent"),
    "two variables": ([bowl], {"x0": [3.0, 0.0]}, "Contours and paths"),
    "many variables": ([bowl], {"x0": np.ones(30), "spread": 1}, "fresh starting points"),
    "no minimum": (
        [lambda x: -(x**2)],
        {"x0": 1.0, "spread": 0.5, "epochs": 100, "learning_rates": [0.01, 1]},
        "the lowest minimum found",
    ),
    "many targets": ([X, X @ np.arange(12.0).reshape(2, 6)], {"sizes": 120}, "output 4 of 6"),
    "many labels a row": ([X, (X > 0).astype(int)], {"sizes": 120}, "accuracy by epoch"),
    "1,000 classes": (
        [np.random.default_rng(0).normal(size=(2000, 2)), np.arange(2000) % 1000],
        {"task": "classification", "hidden": (), "sizes": 2000, "learning_rates": [0.1], "epochs": 1},
        "Of 1,000 classes, only the 10",
    ),
}


@pytest.mark.parametrize("case", slow_but(AWKWARD, "no winner", "one loser", "one of everything", "trials"))
def test_awkward_sweeps(case, tmp_path):
    problem, options, words = AWKWARD[case]
    sweep = fastgd.sweep(*problem, **SMALL | options)
    page = page_of(sweep, tmp_path)
    assert words in page.text
    assert len(page.figures) >= (2 if sweep.leader is None else 5)
    assert not re.search(r"\b(nan|inf)\b", page.text)
    assert len(page.source) < 4_000_000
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
    assert "disagree on 6 training rows, so no speedup is claimed" in page.text
    assert "results differ: not timed" in page.text


def test_a_failure_leaves_the_old_report(tmp_path):
    def fail():
        raise KeyboardInterrupt

    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        dataclasses.replace(built_in("line"), measure_speedups=fail).report(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
