"""Suites: the score, the shared setting, storage, the command and its files."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fastgd
from fastgd.api.problems import DEFAULT_SUITE, named_problems
from fastgd.cli import run
from fastgd.problems.fitting import Fitting
from fastgd.sweeps import twins
from fastgd.sweeps.naming import named_optimizers
from fastgd.sweeps.store import RunStore
from fastgd.sweeps.suites import ranking
from fastgd.sweeps.suites.latex import escaped
from fastgd.sweeps.suites.plan import subfolders
from fastgd.sweeps.suites.results import grid_of

PROBLEMS = ["circles", "least-squares", "robot-arm"]
QUICK = {"learning_rates": [0.01, 0.1, 0.3], "seeds": 3, "steps": 200, "trials": 8}
FLAGS = ["--lr", "0.01,0.1", "--seeds", "2", "--epochs", "5"]
RULE = """
from dataclasses import dataclass
import fastgd

@dataclass(frozen=True)
class Mine(fastgd.Optimizer):
    @staticmethod
    def rule(x, g, lr, state, constants):
        return x - 0.5 * lr * g, state
"""


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def planted():
    optimizers = {
        "adam": "adam",
        "twin": fastgd.Adam(1, eps=3e-8),
        "nesterov": "nesterov",
        "handicapped": fastgd.SGD(1, clip_norm=1e-3),
    }
    return fastgd.suite(PROBLEMS, optimizers=optimizers, **QUICK | {"seeds": 5})


def grid(**steps):
    """The first is the baseline."""
    rest = {
        "tuning": "tuned",
        "outcome": "draw",
        "loss_outcome": "draw",
        "flat": False,
        "seconds_speedup": 1.0,
    }
    return grid_of([
        rest | {"optimizer": name, "problem": problem, "steps": float(count)}
        | {"loss_ratio": min(count, 99) / min(base, 99), "speedup": min(base, 99) / min(count, 99)}
        for name, counts in steps.items()
        for problem, (count, base) in enumerate(zip(counts, next(iter(steps.values())), strict=True))
    ])  # fmt: skip


def stored_runs(folder):
    return set(RunStore(Path(folder, "runs.sqlite")).read(["adam", "sgd", "mine"]))


def test_the_score_is_the_mean_height_of_the_profile():
    found = ranking.rank(grid(b=[20, 50, 10, math.inf], a=[10, 10, math.inf, math.inf])).sort_values(
        "optimizer"
    )
    taus = np.linspace(1, 4, 30_001)[:, None]
    profiles = [np.array(ratios) <= taus for ratios in ([1, 1, np.inf, np.inf], [2, 5, 1, np.inf])]
    assert found.optimizer.tolist() == ["a", "b"]
    assert found.score.tolist() == pytest.approx([profile.mean() for profile in profiles], abs=1e-4)
    assert found.mean_rank.tolist() == [5.5 / 4, 6.5 / 4]
    assert found.reached.tolist() == [2, 3]


def test_the_interval_covers_the_mean_over_many_problems():
    rng = np.random.default_rng(0)
    truth = np.clip((4 - np.maximum(rng.lognormal(0.5, 0.7, 10**6), 1)) / 3, 0, 1).mean()
    rows = [
        ranking.rank(grid(a=[1] * 12, b=rng.lognormal(0.5, 0.7, 12))).set_index("optimizer").loc["b"]
        for _ in range(100)
    ]
    assert np.mean([row.low <= truth <= row.high for row in rows]) >= 0.92
    assert np.mean([row.high - row.low for row in rows]) < 0.5


def test_it_takes_many_problems_to_tell_two_apart():
    assert ranking.pairs(grid(a=[10] * 2, b=[12, 30])).outcome.tolist() == ["unresolved"] * 2
    assert ranking.pairs(grid(a=[10] * 12, b=[12, 30] * 6)).outcome.tolist() == ["a"] * 2
    assert ranking.pairs(grid(a=[12, 30] * 6, b=[10] * 12)).outcome.tolist() == ["b"] * 2
    assert ranking.rank(grid(a=[10]))[["low", "high"]].to_numpy().tolist() == [[0, 1]]


def test_both_rankings_are_geometric_means_and_a_flat_problem_ranks_only_the_loss():
    cells = grid(a=[10, 10, 10], b=[5, 10, 80])
    b = ranking.rank(cells.assign(flat=cells.problem == 2)).iloc[0]
    assert (b.optimizer, b.speedup, b.loss_ratio) == ("b", pytest.approx(2**0.5), pytest.approx(4 ** (1 / 3)))
    assert b.speedup_low < 1 < b.speedup < b.speedup_high and b.loss_ratio_low < 1 < b.loss_ratio_high
    assert (b.draws, b.loss_draws) == (2, 3)


def test_a_suite_of_flat_problems_ranks_by_loss_alone():
    u = fastgd.suite(["diabetes"], optimizers=["sgd", "adam"], seeds=3, trials=16)
    assert u.flat_problems == ["diabetes"] and u.ranking.speedup.isna().all() and u.figures() == []
    assert (
        u.verdict[0].startswith(f"Use {u.loss_ranking.optimizer[0]}")
        and "The speedups leave out diabetes" in u.verdict[-1]
    )
    assert not re.search(r"\bnan\b", u.report().read_text(encoding="utf-8").partition("<svg")[0] + repr(u))


def test_a_handicap_comes_last_and_look_alikes_draw(planted):
    assert [table.optimizer.iloc[-1] for table in planted.rankings.values()] == ["handicapped"] * 2
    rows = planted.ranking.set_index("optimizer")
    assert rows.draws["twin"] == len(PROBLEMS)
    assert rows.score["twin"] == pytest.approx(rows.score["adam"], abs=0.02)
    assert not {planted.standing("twin", "adam", each) for each in planted.rankings} & {"better", "worse"}
    assert planted.ranking.losses.iloc[-1] == len(PROBLEMS)


def test_each_sweep_is_the_one_that_runs_alone(planted):
    alone = fastgd.sweep("circles", optimizers=["adam", "nesterov"], sizes=[2000], **QUICK | {"seeds": 5})
    cells = planted.cells("tuned").set_index(["problem", "optimizer"])
    for row in alone.race.itertuples():
        cell = cells.loc["circles", row.optimizer]
        assert (cell.lr, cell.steps) == (row.quick_lr, row.steps_to_target)
        assert cell.speedup == pytest.approx(row.speedup)
    assert list(planted.sweeps) == PROBLEMS


def test_wins_and_losses_are_the_sweeps_own_calls(planted):
    words = {"better": "win", "worse": "loss"}
    for cell in planted.cells("tuned").itertuples():
        calls = [
            planted.sweeps[cell.problem].standing(each, cell.optimizer, "adam") for each in ("steps", "loss")
        ]
        assert [cell.outcome, cell.loss_outcome] == [words.get(call, "draw") for call in calls]


def test_the_shared_setting_is_one_of_the_quick_ones_and_the_same_everywhere(planted):
    tuned, shared = (
        {
            tuple(row)
            for row in planted.cells(each)
            .query("optimizer == 'adam'")[["lr", "warmup", "settings"]]
            .to_numpy()
        }
        for each in ("tuned", "shared")
    )
    assert len(shared) == 1 and shared < tuned


def test_figures_show_the_rankings_numbers(planted):
    for shared, table in ((False, planted.ranking), (True, planted.shared_ranking)):
        lines = fastgd.plot.profiles(planted, Figure().add_subplot(), shared=shared).lines
        areas = [np.diff(line.get_xdata()) @ line.get_ydata()[:-1] / 3 for line in lines]
        assert areas == pytest.approx(table.score.tolist())
        marks = fastgd.plot.scores(planted, Figure().add_subplot(), shared=shared).lines
        np.testing.assert_allclose([line.get_xdata() for line in marks], table[["low", "score", "high"]])
    texts = [text.get_text() for text in fastgd.plot.grid(planted, Figure().add_subplot()).texts]
    assert texts[-3:] == ["–"] * 3
    assert texts.count("1.0") >= 3


def test_one_that_always_diverges_misses_and_is_named():
    unstable = fastgd.SGD((1e9,) * 21)
    u = fastgd.suite(
        ["least-squares"], optimizers={"adam": "adam", "unstable": unstable}, learning_rates=[1e3, 1e4]
    )
    last = u.ranking.iloc[-1]
    assert (last.optimizer, last.score, last.losses) == ("unstable", 0, 1)
    assert last.speedup < 1
    assert any("unstable always diverged" in line for line in u.verdict)
    assert "unstable" in u.report().read_text(encoding="utf-8")


def test_a_baseline_that_diverges_or_misses_ranks_no_speed():
    options = {"optimizers": ["sgd", "adam"], "baseline": "sgd", "seeds": 3, "steps": 50, "trials": 8}
    u = fastgd.suite(["least-squares"], learning_rates=[30, 100], **options)
    assert u.loss_ranking[["optimizer", "loss_wins", "loss_draws"]].to_numpy().tolist() == [
        ["adam", 1, 0],
        ["sgd", 0, 1],
    ]
    missed = fastgd.suite(["least-squares"], target_loss=0.001, **options)
    assert u.ranking.speedup.isna().all() and missed.ranking.speedup.isna().all()
    assert "no significant gain" in u.verdict[0]


def test_a_stored_suite_runs_only_a_new_rule_and_pays_for_no_extras(monkeypatch):
    monkeypatch.setattr(twins, "speedups", lambda *_: pytest.fail("a suite has no use for this"))
    Path("my.py").write_text(RULE)
    first = fastgd.suite(PROBLEMS[:2], optimizers=["adam", "sgd"], out="s", **QUICK)
    before, trained, run_many = stored_runs("s/circles"), set(), Fitting.run_many

    def watched(runs, steps, in_detail=False):
        trained.update(type(optimizer).__name__ for _, optimizer, _ in runs if optimizer.lr != 1e-12)
        return run_many(runs, steps, in_detail)

    monkeypatch.setattr(Fitting, "run_many", staticmethod(watched))
    second = fastgd.suite(PROBLEMS[:2], optimizers=["adam", "sgd", "my.py:Mine"], out="s", **QUICK)
    assert trained == {"Mine"}
    assert {trial.optimizer for trial in stored_runs("s/circles") - before} == {"mine"}
    assert second.grid[second.grid.optimizer != "mine"].steps.tolist() == first.grid.steps.tolist()
    assert pd.read_csv("s/ranking.csv").optimizer.tolist() == second.ranking.optimizer.tolist()


def test_a_refusal_changes_nothing():
    fastgd.suite(["line", "bowl"], optimizers=["adam"], out="s", **QUICK)
    files = {path: path.read_bytes() for path in Path("s").rglob("*") if path.is_file()}
    other = {"line": "line", "bowl": "beale"}
    with pytest.raises(ValueError, match="other data or settings"):
        fastgd.suite(other, optimizers=["adam", "sgd"], out="s", **QUICK)
    assert files == {path: path.read_bytes() for path in files}
    assert len(fastgd.suite(other, optimizers=["adam", "sgd"], out="s", overwrite=True, **QUICK).ranking) == 2
    Path("ranking.tex").write_text("mine")
    with pytest.raises(ValueError, match="no suite wrote"):
        fastgd.suite(["line"], out=".", overwrite=True)
    assert Path("ranking.tex").read_text() == "mine"


@pytest.mark.parametrize(
    ("problems", "optimizers", "lost"),
    [(["bowl"], ["adam", "sgd"], "problem line"), (["line", "bowl"], ["adam"], "optimizer sgd")],
)
def test_another_suite_replaces_a_finished_one_only_if_asked(problems, optimizers, lost):
    fastgd.suite(["line"], optimizers=["adam", "sgd"], out="s", **QUICK).report("s/report.html")
    files = {path: path.read_bytes() for path in Path("s").rglob("*") if path.is_file()}
    with pytest.raises(ValueError, match=f"another suite: it has the {lost}.*--overwrite"):
        fastgd.suite(problems, optimizers=optimizers, out="s", **QUICK)
    assert files == {path: path.read_bytes() for path in Path("s").rglob("*") if path.is_file()}
    fastgd.suite(problems, optimizers=optimizers, out="s", overwrite=True, **QUICK)
    assert set(pd.read_csv("s/grid.csv").problem) == set(problems)


def test_another_baseline_makes_another_suite():
    fastgd.suite(["line"], optimizers=["sgd"], out="s", **QUICK)
    fastgd.suite(["line"], optimizers=["sgd", "adam"], out="s", **QUICK)
    with pytest.raises(ValueError, match="its baseline is adam"):
        fastgd.suite(["line"], optimizers=["sgd", "adam"], baseline="sgd", out="s", **QUICK)


@pytest.mark.parametrize("command", ["sweep", "suite"])
def test_the_original_command_runs_after_an_extensions_report_failed(command, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    start = [command, "line", *FLAGS, "--out", "s", "--optimizers"]
    assert run([*start, "adam"]) == 0
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full_disk)
        assert run([*start, "adam,sgd"]) == 1
    assert run([*start, "adam"]) == 0 and Path("s/report.html").exists()


def test_the_original_suite_opens_after_an_extension_failed(monkeypatch):
    first = fastgd.suite(["line"], optimizers=["adam"], out="s", **QUICK)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("fastgd.sweeps.store.RunStore.add", lambda *_: 1 / 0)
        fastgd.suite(["line", "bowl"], optimizers=["adam", "sgd"], out="s", **QUICK)
    again = fastgd.suite(["line"], optimizers=["adam"], out="s", **QUICK)
    assert again.sweeps["line"].runs.seconds.equals(first.sweeps["line"].runs.seconds)


def test_users_names_stay_text():
    name = r"=<b>$a_1$ & \input{x}%"
    u = fastgd.suite({"../" + name: "line"}, optimizers={name: "adam"}, out="s", **QUICK)
    assert pd.read_csv("s/ranking.csv").optimizer[0] == "'" + name
    assert r"\$a\_1\$ \& \textbackslash{}input\{x\}\%" in Path("s/ranking.tex").read_text(encoding="utf-8")
    assert "<b>" not in u.report("s/report.html").read_text(encoding="utf-8") + u._repr_html_()
    assert all(b"/Type3" not in path.read_bytes() for path in u.figures("s"))
    assert [path.name for path in Path().iterdir()] == ["s"]
    assert escaped("[é]\nβ") == "{[}é{]} U+03B2"
    assert len(set(subfolders(dict.fromkeys(["a b", "A-b", "?", "!"])).values())) == 4


def test_the_command_scans_the_rates_only_for_a_report():
    start = [
        "suite",
        "least-squares",
        "--out",
        "s",
        "--seeds",
        "2",
        "--trials",
        "4",
        "--optimizers",
        "adam,sgd",
    ]
    store = RunStore(Path("s/least-squares/runs.sqlite"))
    assert run(start) == 0
    before, ranking = store.read(["adam", "sgd"]), pd.read_csv("s/ranking.csv").speedup
    assert run([*start, "--report", "least-squares"]) == 0
    added = store.read(["adam", "sgd"]).keys() - before.keys()
    assert {trial.stage for trial in added} == {"scan"} and "scan" not in {trial.stage for trial in before}
    assert pd.read_csv("s/ranking.csv").speedup.equals(ranking)
    assert fastgd.load_sweep("s/least-squares").summary.lr_high.notna().all()


def test_the_command_takes_tables_and_files_and_links_the_reports_asked_for(capsys):
    X = np.random.default_rng(0).normal(size=(80, 2))
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y:z": X.sum(axis=1)}).to_csv("t.csv", index=False)
    Path("my.py").write_text(RULE + 'valley = fastgd.problem("least-squares", condition=10)\n')
    command = ["suite", "t.csv:y:z", "my.py:valley", "--drop", "b", *FLAGS, "--optimizers"]
    page = Path("fastgd-results/suite/report.html")
    assert run([*command, "adam", "--report", "least-squares"]) == 0
    assert 'href="least-squares/report.html"' in page.read_text(encoding="utf-8")
    assert fastgd.load_sweep(page.parent / "least-squares").setup.optimizers == ["adam"]
    assert run([*command, "adam,my.py:Mine"]) == 0
    text = page.read_text(encoding="utf-8")
    assert "mine" in text and "Predict y:z from 1 col" in text
    assert "Full report</a>" not in text  # it would lack the new optimizer
    assert run(["suite", "line", "--target", "y"]) == 1
    assert "need a file" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("my.py", "as in my.py:Mine"),
        ("none.py:Mine", "no file none.py"),
        ("my.py:Yours", "has no Yours; it has .*Mine"),
        ("bad.py:Mine", "bad.py failed in line 2: ZeroDivisionError"),
    ],
)
def test_a_bad_file_of_optimizers_names_the_cause(entry, message):
    Path("my.py").write_text(RULE)
    Path("bad.py").write_text("\n1 / 0")
    with pytest.raises(ValueError, match=message):
        named_optimizers(["adam", entry])


def test_default_stands_for_the_default_suite_and_duplicates_get_numbers():
    assert list(named_problems(["default", "circles"], {})) == [*DEFAULT_SUITE, "circles #2"]
    with pytest.raises(ValueError, match="problems is empty"):
        fastgd.suite([])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_rule_from_a_file_runs_on_a_cluster():
    distributed, joblib = pytest.importorskip("distributed"), pytest.importorskip("joblib")
    Path("my.py").write_text(RULE)
    options = {"problems": ["line", "least-squares"], "optimizers": ["adam", "my.py:Mine"], **QUICK}
    cluster = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "n_workers": 2,
        "threads_per_worker": 1,
    }
    with distributed.Client(**cluster), joblib.parallel_config(backend="dask"):
        remote = fastgd.suite(**options)
    assert remote.grid.steps.tolist() == fastgd.suite(**options).grid.steps.tolist()


def test_the_page_shows_both_rankings_and_each_problems_outcome(planted):
    page = planted.report().read_text(encoding="utf-8")
    assert "By final loss" in page and "By speed" in page and len(planted.verdict) <= 5
    assert len(
        re.findall('data-heading="handicapped">lost: not reached', page.partition("By final loss")[0])
    ) == len(PROBLEMS)
