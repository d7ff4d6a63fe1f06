"""The figures show the numbers that they claim to, on any axes, whatever the names."""

import dataclasses
import functools
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import rgb_to_hsv
from matplotlib.figure import Figure

import fastgd
from fastgd import plot
from fastgd._core.status import expecting_divergence
from fastgd.optimizers import OPTIMIZERS
from fastgd.plot._style import styles
from fastgd.plot._text import literals

X, Y = [30, 46, 60, 65, 77, 95], [31, 30, 80, 49, 70, 118]
GRID = np.linspace(-10, 10, 2001)


def wave(x):
    return 0.08 * x**2 + np.sin(x)


SWEEPS = {
    "circles": {"sizes": [200, 400], "learning_rates": [0.01, 0.1, 1e4]},
    "diabetes": {"trials": 4},
    "batches": {"problem": "robot-arm", "vary": {"batch_size": [2, 16, 128]}, "trials": 8},
    "many": {
        "problem": "circles", "sizes": [200, 400], "learning_rates": [0.01, 0.1],
        "optimizers": ["sgd", "momentum", "nesterov", "adagrad", "rmsprop", "adamw", "adam"],
    },
}  # fmt: skip


@functools.cache
def swept(name):
    small = {"problem": name, "optimizers": ["sgd", "adam"], "seeds": 3, "epochs": 10}
    return fastgd.sweep(**small | SWEEPS.get(name, {}))


@functools.cache
def small_suite():
    return fastgd.suite(["circles", "least-squares"], optimizers=["sgd", "adam"], seeds=2, steps=60)


def new_axes(**options):
    return Figure((4.6, 4.4), layout="constrained").add_subplot(**options)


def entries(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def lines_of(ax, name, marker=None):
    style = styles([name])[name]
    return [
        line
        for line in ax.lines
        if (line.get_color(), line.get_marker()) == (style.color, marker or style.marker)
    ]


FIGURES = {
    **{
        name: lambda ax, name=name: getattr(plot, name)(swept("circles"), ax)
        for name in (
            "scaling",
            "rate_map",
            "frontier",
            "ranking",
            "by_rate",
            "by_size",
            "by_epoch",
            "loss_curves",
            "speedups",
            "confusion",
        )
    },
    **{
        name: lambda ax, name=name: getattr(plot, name)(small_suite(), ax)
        for name in ("scores", "profiles", "grid", "standings")
    },
    "race": lambda ax: plot.race(swept("circles"), ax),
    "pairs": lambda ax: plot.pairs(swept("circles"), ax),
    "one_rate": lambda ax: plot.one_rate(swept("circles"), ax),
    "by_budget": lambda ax: plot.by_budget(swept("diabetes"), ax),
    "gap_to_exact": lambda ax: plot.gap_to_exact(swept("line"), ax),
    "starts": lambda ax: plot.starts(swept("wave"), ax),
    "predicted_against_actual": lambda ax: plot.predicted_against_actual(swept("diabetes"), ax),
    "history": lambda ax: plot.history({"sgd": swept("circles").model}, ax, metric="accuracy"),
    "curve": lambda ax: plot.curve(GRID, wave, ax, tangent_at=1, paths={"sgd": [1, 0, 1e308, np.nan]}),
    "positions": lambda ax: plot.positions({"sgd": [1, 0, np.inf]}, ax),
    "contours": lambda ax: plot.contours(X, X, np.sum, ax, paths={"sgd": [[40, 40], [50, 60]]}),
    "lines": lambda ax: plot.lines(X, Y, [(1, 0), (2, 0)], ax),
    "cost_over_slope": lambda ax: plot.cost_over_slope(X, Y, -18, ax),
    "cost_contours": lambda ax: plot.cost_contours(X, Y, ax, paths={"sgd": [[0, 0], [1e300, np.nan]]}),
    "cost_surface": lambda ax: plot.cost_surface(X, Y, ax, paths={"sgd": [[0, 0], [1, 0]]}),
    "points": lambda ax: plot.points(*fastgd.problem("circles").split(200).test, ax),
    "decision_boundary": lambda ax: plot.decision_boundary(
        swept("circles").model, *fastgd.problem("circles").split(200).test, ax
    ),
}


@pytest.mark.parametrize("name", sorted({*plot.__all__} - {"animate"}))
def test_each_draws_on_the_given_axes_with_labels_and_a_legend_that_covers_nothing(name):
    ax = new_axes(projection="3d" if name == "cost_surface" else None)
    assert FIGURES[name](ax) is ax
    ax.figure.draw_without_rendering()
    assert ax.get_xlabel() or name == "pairs"  # its columns are named
    assert ax.get_ylabel() or re.search("adam|sgd", ax.get_yticklabels()[0].get_text())
    assert tuple(ax.figure.get_size_inches()) == (4.6, 4.4)
    if legend := ax.get_legend():
        box = legend.get_window_extent()
        assert not box.overlaps(ax.bbox) and not box.overlaps(ax.xaxis.label.get_window_extent())
        assert box.x0 >= 0 and box.y0 >= 0 and box.x1 <= ax.figure.bbox.x1


def test_pyplot_loads_only_without_axes_and_no_setting_changes():
    script = """
import sys, matplotlib
from matplotlib.figure import Figure
matplotlib.use("svg")
before = dict(matplotlib.rcParams)
from fastgd import plot
plot.curve([0, 1], [0, 1], Figure().add_subplot())
assert not {"matplotlib.pyplot", "fastgd.sweeps.runner", "numba"} & set(sys.modules)
assert plot.curve([0, 1], [0, 1]).figure is sys.modules["matplotlib.pyplot"].gcf()
assert dict(matplotlib.rcParams) == before
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_optimizers_that_share_a_panel_never_share_a_colour():
    names, rng = [*OPTIMIZERS, "Adam", *(f"mine {number}" for number in range(12))], np.random.default_rng(0)
    for _ in range(200):
        some = rng.choice(names, 10, replace=False).tolist()
        assert len({look.color for look in styles(some).values()}) == 10
        assert styles(reversed(some)) == styles(some)
    assert styles(["Adam"])["Adam"] == styles(names[: len(OPTIMIZERS)])["adam"]


def test_many_optimizers_get_a_titled_panel_each_with_the_baseline_behind():
    sweep = swept("many")
    for draw in (plot.frontier, plot.loss_curves, plot.by_rate, plot.by_size):
        small = draw(sweep, new_axes()).child_axes
        assert [panel.get_title() for panel in small] == sweep.setup.optimizers
        assert len({(panel.get_xlim(), panel.get_ylim()) for panel in small}) == 1
    first, *_, last = plot.loss_curves(sweep, new_axes()).child_axes
    assert sweep.setup.baseline == last.get_title()
    np.testing.assert_array_equal(first.lines[0].get_xydata(), last.lines[0].get_xydata())
    assert not np.array_equal(first.lines[1].get_xydata(), last.lines[0].get_xydata())


@pytest.mark.parametrize(
    ("metric", "columns"),
    [
        ("score", ["test_low", "test_score", "test_high"]),
        ("loss", ["test_loss_low", "test_loss", "test_loss_high"]),
        ("val_loss", ["val_loss_low", "val_loss", "val_loss_high"]),
    ],
)
def test_the_ranking_shows_intervals_best_first_and_fills_the_ties(metric, columns):
    sweep = swept("circles")
    sweep = dataclasses.replace(sweep, summary=sweep.summary.assign(tied=sweep.summary["rank"] == 1))
    ax = plot.ranking(sweep, new_axes(), metric=metric)
    for position, (_, row) in enumerate(sweep.ranking.iterrows()):
        (bar,) = lines_of(ax, row.optimizer)
        assert bar.get_xydata().tolist() == [[row[column], position] for column in columns]
        assert (bar.get_markerfacecolor() == "white") == (position > 0)
    assert (ax.get_yticklabels()[-1].get_text() == "linear model") == (metric != "val_loss")


def test_an_outlier_leaves_the_ranking_readable():
    sweep = swept("line")
    scores = dict.fromkeys(("test_score", "test_low", "test_high"), (0.8, -1e200))
    ax = plot.ranking(dataclasses.replace(sweep, summary=sweep.summary.assign(**scores)), new_axes())
    assert ax.get_xlim()[0] > 0
    assert [text.get_text() for text in ax.texts] == ["−1e200, off the scale"]


def test_the_race_shows_ratios_soonest_first_and_says_why_one_has_none():
    sweep = swept("many")
    ranking = sweep.ranking.set_index("optimizer").loc[["sgd", "momentum", "adam"]].reset_index()
    ranking = ranking.assign(
        speedup=[0.2, 2, 1], speedup_low=[0, 1.5, 1], speedup_high=[0.3, 3, 1],
        steps_to_target=[np.inf, 5, 10], seconds_speedup=[np.nan, np.nan, 1], compiled=[True, False, True],
    )  # fmt: skip
    sweep = dataclasses.replace(sweep, summary=ranking)
    ax = plot.race(sweep, new_axes())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["momentum", "adam", "sgd"]
    (bar,), (bound,) = lines_of(ax, "momentum"), lines_of(ax, "sgd")
    assert bar.get_xdata().tolist() == [1.5, 2, 3] and bar.get_markerfacecolor() != "white"
    assert bound.get_xdata().tolist()[1:] == [0.2, 0.3] and bound.get_markerfacecolor() == "white"
    notes = [text.get_text() for text in plot.race(sweep, new_axes(), by="time").texts]
    assert notes == ["not reached", "not comparable"]


def test_the_frontier_shows_each_length_and_the_target():
    sweep = swept("circles")
    rows = sweep.frontier.query("optimizer == 'adam' and size == 400")
    ax = plot.frontier(sweep, new_axes())
    np.testing.assert_allclose(lines_of(ax, "adam")[0].get_xydata(), rows[["steps", "val_loss"]])
    assert ax.lines[-1].get_ydata()[0] == sweep.ranking.target_loss.iloc[0]
    pace = sweep.ranking.set_index("optimizer").seconds_per_step["adam"]
    (timed,) = lines_of(plot.frontier(sweep, new_axes(), by="time"), "adam")
    np.testing.assert_allclose(timed.get_xdata(), 1000 * pace * rows.steps)


@pytest.mark.parametrize("measure", ["steps", "loss"])
def test_each_cell_of_the_grid_of_pairs_is_its_row_beside_its_column(measure):
    sweep = swept("many")
    outcomes = np.resize(["a", "b", "same", "unresolved", "a"], len(sweep.pairs))
    sweep = dataclasses.replace(sweep, pairs=sweep.pairs.assign(outcome=outcomes))
    ax = plot.pairs(sweep, new_axes(), measure=measure)
    names = [label.get_text() for label in ax.get_yticklabels()]
    cells = [
        (names[int(y)], names[int(x)], line.get_label()) for line in ax.lines for x, y in line.get_xydata()
    ]
    words = {"better": "is better", "worse": "is worse", "same": "no difference", "unresolved": "unresolved"}
    assert len(cells) == 7 * 6
    assert all(words[sweep.standing(measure, row, column)] in label for row, column, label in cells)


@pytest.mark.parametrize("schedule", ["constant", "cosine"])
def test_rates_show_one_schedules_means_the_choice_and_divergence(schedule):
    sweep = swept("circles")
    ax = plot.by_rate(sweep, new_axes(), schedule=schedule)
    runs = sweep.runs.query(
        "optimizer == 'adam' and size == 400 and stage == 'scan' and schedule == @schedule"
    )
    means = runs.groupby("lr").val_score.agg(lambda scores: scores.mean(skipna=False))
    np.testing.assert_allclose(lines_of(ax, "adam")[0].get_xydata(), means.reset_index())
    best = sweep.ranking.set_index("optimizer").loc["adam"]
    rings = [ring.get_xdata()[0] for ring in lines_of(ax, "adam", "o")]
    assert rings == ([best.lr] if best.schedule == schedule else [])
    assert list(lines_of(ax, "adam", "x")[0].get_xdata()) == [1e4]


def test_one_rate_and_the_budget_show_validation_scores():
    row = swept("circles").ranking.set_index("optimizer").loc["adam"]
    (line,) = lines_of(plot.one_rate(swept("circles"), new_axes()), "adam")
    assert line.get_xdata().tolist() == [row.common_lr_score, row.val_score]
    budget = swept("diabetes").budget.query("optimizer == 'adam' and size == size.max()")
    (line,) = lines_of(plot.by_budget(swept("diabetes"), new_axes(), metric="loss"), "adam")
    np.testing.assert_allclose(line.get_xydata(), budget[["trials", "val_loss"]])


def test_one_rate_shows_both_markers_where_they_coincide_and_says_which_is_missing():
    sweep = swept("circles")
    ranking = sweep.ranking.set_index("optimizer").loc[["adam", "sgd"]].reset_index()
    ranking = ranking.assign(common_lr_score=[0.9, np.nan], val_score=[0.9, 0.8])
    ax = plot.one_rate(dataclasses.replace(sweep, summary=ranking), new_axes())
    (tuned,), (ring,) = lines_of(ax, "adam"), lines_of(ax, "adam", "o")
    assert ring.get_xdata()[0] == tuned.get_xdata()[1]
    assert ring.get_markerfacecolor() == "none" and ring.get_markersize() > 1.5 * tuned.get_markersize()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["adam", "sgd *"]
    assert entries(ax)[-1] == "* diverged or off the axis at 0.01"


def test_the_speedups_over_numpy_are_of_one_optimizer_at_every_size():
    labels = [
        label.get_text().split("\n")
        for label in plot.speedups(swept("circles"), new_axes()).get_yticklabels()
    ]
    best = swept("circles").ranking.optimizer.iloc[0]
    assert labels == [["112 training rows", best], ["224 training rows", best]]


def test_only_runs_that_are_tuned_to_reach_the_target_are_drawn_beside_it():
    assert "target" in entries(plot.loss_curves(swept("circles"), new_axes(), setting="quick"))
    assert "target" not in entries(plot.loss_curves(swept("circles"), new_axes()))


def test_steps_against_the_batch_lie_beside_perfect_scaling():
    sweep = swept("batches")
    ax, adam = plot.scaling(sweep, new_axes(), metric="steps"), sweep.scaling.query("optimizer == 'adam'")
    assert lines_of(ax, "adam")[0].get_ydata().tolist() == adam.steps_to_target.tolist()
    assert (ax.lines[-1].get_ydata() * [2, 16, 128]).tolist() == [2 * adam.steps_to_target.iloc[0]] * 3
    (knee,) = lines_of(ax, "adam", "^")
    assert 2 ** knee.get_xdata()[0] == pytest.approx(
        sweep.critical_batch.set_index("optimizer").batch["adam"]
    )


def test_the_map_has_a_cell_for_each_rate_and_value_and_marks_choices_and_divergence():
    sweep = swept("batches")
    ax, rates = (
        plot.rate_map(sweep, new_axes(), optimizer="sgd"),
        sweep.rates.query("optimizer == 'sgd' and tuned"),
    )
    marked = {
        kind: [x for line in ax.lines if line.get_marker() == kind for x in line.get_xdata()] for kind in "xo"
    }
    assert marked["x"] == rates.lr[rates.val_loss.isna()].tolist() != []
    assert marked["o"] == sweep.scaling.lr[sweep.scaling.optimizer == "sgd"].tolist()
    lightness = [sum(cell.get_facecolor()[:2]) for cell in ax.patches]
    assert (
        len(lightness) == len(rates)
        and np.where(rates.val_loss.notna(), lightness, 0).argmax() == rates.val_loss.argmin()
    )


def test_sizes_are_labelled_by_training_rows():
    assert [label.get_text() for label in plot.by_size(swept("circles"), new_axes()).get_xticklabels()] == [
        "112",
        "224",
    ]


@pytest.mark.parametrize("setting", ["best", "quick"])
def test_loss_curves_are_medians_and_an_overshoot_does_not_flatten_them(setting):
    sweep = swept("circles")
    curves = sweep.curves.query("optimizer == 'sgd' and size == 400 and setting == @setting")
    (line,) = lines_of(plot.loss_curves(sweep, new_axes(), setting=setting), "sgd")
    np.testing.assert_allclose(
        line.get_xydata(), curves.groupby("step").val_loss.median().reset_index(), 1e-6
    )
    (timed,) = lines_of(plot.loss_curves(sweep, new_axes(), by="time", setting=setting), "sgd")
    assert timed.get_xdata()[-1] == pytest.approx(1000 * curves.seconds.max())
    spiked = sweep.curves.assign(
        val_loss=sweep.curves.val_loss.mask(sweep.curves.step == curves.step.iloc[3], 1e300)
    )
    assert plot.loss_curves(dataclasses.replace(sweep, curves=spiked), new_axes()).get_ylim()[1] < 5


def test_the_critical_rate_is_marked():
    ax = plot.gap_to_exact(swept("line"), new_axes())
    assert ax.lines[-1].get_xdata()[0] == pytest.approx(3.88e-5, rel=2e-3)
    assert entries(ax)[-1] == "critical rate"


def test_the_teaching_pictures_show_the_known_values():
    assert entries(plot.curve(GRID, wave, new_axes(), tangent_at=-7.95)) == ["tangent at −7.95: slope −1.37"]
    ax = plot.cost_over_slope(X, np.c_[Y], -18, new_axes(), slopes=np.linspace(-2, 4.5, 13))
    assert ax.lines[0].get_ydata().round()[[0, 6, 12]].tolist() == [282654, 1320, 264906]
    assert entries(plot.lines(X, Y, [(1.25, -18)], new_axes())) == ["slope 1.25: cost 1,320"]


def shows(ax, points):
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    return bool(((low <= points) & (points <= high)).all())


@pytest.mark.parametrize("named", [False, True])
def test_a_second_data_set_joins_the_first_with_its_own_colour_and_label(named):
    other_x, other_y, ax = [15, 25, 36], [23, 321, 568], new_axes()
    plot.lines(X, Y, {"first": (1.25, -18)} if named else [(1.25, -18)], ax)
    plot.lines(other_x, other_y, {"second": (26, -350)} if named else [(26, -350)], ax)
    first, first_points, second, second_points = ax.lines
    assert shows(ax, np.c_[X + other_x, Y + other_y])
    assert entries(ax) == (
        ["first", "second"] if named else ["slope 1.25: cost 1,320", "slope 26: cost 1,054"]
    )
    assert [handle.get_color() for handle in ax.get_legend().legend_handles] == [
        first.get_color(),
        second.get_color(),
    ]
    assert first.get_color() != second.get_color() == second_points.get_color()
    assert first_points.get_marker() != second_points.get_marker()


def test_a_second_descent_joins_the_first_until_the_axes_are_cleared():
    ax = plot.positions({"mine": [0, 1]}, new_axes())
    plot.positions({"yours": [5, 7, 9]}, ax)
    assert entries(ax) == ["mine", "start", "yours"] and shows(ax, [[0, 0], [2, 9]])
    mine, _, yours = ax.get_legend().legend_handles
    assert mine.get_color() != yours.get_color()
    ax.clear()
    plot.positions({"yours": [5, 7, 9]}, ax)
    assert entries(ax) == ["yours", "start"] and not shows(ax, [[0, 0]])


def test_a_path_that_blows_up_and_recovers_is_drawn_to_its_end_and_the_valley_stays_in_view():
    paths = {
        "rmsprop": [[0, 0], [1e6, 1e6], [1, -5], [1.3, -18]],
        "sgd": [[0, 0], [2, 0], [-1e6, 0], [1e12, 0]],
    }
    ax = plot.cost_contours(X, Y, new_axes(), paths=paths)
    assert lines_of(ax, "rmsprop")[0].get_xydata().tolist() == paths["rmsprop"]
    assert lines_of(ax, "sgd")[0].get_xydata().tolist() == paths["sgd"][:2]
    assert shows(ax, [[0, 0], [1.3, -18]]) and ax.get_xlim()[1] < 5


@pytest.mark.parametrize(("draw", "projection"), [(plot.cost_contours, None), (plot.cost_surface, "3d")])
def test_the_cost_is_drawn_over_the_given_slopes_and_intercepts(draw, projection):
    ranges = {"slopes": np.linspace(-2, 4.5, 14), "intercepts": range(-60, 41, 10)}
    ax = draw(X, Y, new_axes(projection=projection), paths={"sgd": [[0, 0], [1, 0]]}, **ranges)
    assert (ax.get_xlim(), ax.get_ylim()) == ((-2, 4.5), (-60, 40))


def test_a_functions_picture_holds_its_starts_however_far_a_large_rate_throws_the_path():
    problem = fastgd.problem(wave, x0=0.0, spread=10, backend="numpy")
    with expecting_divergence():  # as in a sweep
        shown = problem.plot_data({"sgd": fastgd.SGD(fastgd.CosineDecay(14, 200))}, seed=0, steps=200)
    assert np.abs(shown["path/sgd"]).max() > 50
    assert shown["grid_x"][[0, -1]] == pytest.approx([-13, 13], abs=0.01)


@pytest.mark.parametrize("classes", [["left", "right"], ["right", "left"]])
def test_contours_lie_where_the_predicted_class_has_their_probability(classes):
    class Logistic:
        def predict_proba(self, rows):
            right = 1 / (1 + np.exp(-rows[:, 0]))
            return np.column_stack([right if name == "right" else 1 - right for name in classes])

        def predict(self, rows):
            return np.where(rows[:, 0] > 0, "right", "left")

    ax = plot.decision_boundary(Logistic(), [[-5, 0], [5, 1]], ["left", "right"], new_axes())
    boundary, of_right = ax.collections[0], ax.collections[1 + classes.index("right")]
    edges = [path.vertices[:, 0].min() for path in of_right.get_paths()]
    assert edges == pytest.approx([np.log(0.75 / 0.25), np.log(0.95 / 0.05)], abs=0.01)
    hues = [rgb_to_hsv(each.get_facecolor()[0][:3])[0] for each in (boundary, of_right)]
    assert hues[0] == pytest.approx(hues[1])
    assert entries(ax) == ["left", "right", "probability < 0.75", "> 0.75", "> 0.95"]


def test_a_boundary_lies_where_the_model_changes_its_answer_on_axes_named_as_the_columns():
    class RightOfOne:
        def predict(self, rows):
            return np.where(rows["mass"] > 1, "right", "left")

    rows = pd.DataFrame({"mass": [0, 4], "wing": [0, 9]})
    ax = plot.decision_boundary(RightOfOne(), rows, ["left", "right"], new_axes())
    assert ax.collections[0].get_paths()[0].vertices[:, 0].min() == pytest.approx(1, abs=0.03)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("mass", "wing")


def test_shortened_labels_keep_what_tells_them_apart():
    labels = literals([f"Product was {how} and returned" for how in ("damaged", "not wanted", "late")], 14)
    assert all(word in label for word, label in zip(("dama", "not", "late"), labels, strict=True))
    assert max(map(len, labels)) <= 14
    assert literals(["a\u00a0b", "c\u3000d", "a b"]) == ["a b", "c d", "a b (2)"]
    assert len(set(literals([f"{'x' * 30}{a}{'y' * 30}{b}" for a in "12" for b in "12"], 12))) == 4


def test_the_manual_covers_every_function():
    page = (Path(__file__).parents[2] / "docs" / "plots.md").read_text(encoding="utf-8")
    assert [name for name in plot.__all__ if not re.search(rf"plot\.{name}\b", page)] == []


def test_the_confusion_has_true_labels_as_rows():
    sweep = swept("circles")
    cells = {text.get_position(): int(text.get_text()) for text in plot.confusion(sweep, new_axes()).texts}
    assert cells == {(x, y): count for (y, x), count in np.ndenumerate(sweep.details.plot_data["confusion"])}


def test_any_name_is_drawn_as_text_without_a_warning():
    names = ["_under", r"$\frac{a$", "猫", "tab\there", "long " * 100]
    ax = plot.positions({name: [0, 1] for name in names}, new_axes())
    ax.figure.savefig(io.BytesIO(), format="png")
    assert entries(ax)[:4] == ["_under", r"\$\frac{a\$", r"\u732b", r"tab\there"]
    assert len(entries(ax)[4]) <= 40


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda ax: plot.ranking(swept("circles"), ax, size=7), r"size must be one of \[200, 400\]"),
        (lambda ax: plot.loss_curves(swept("line"), ax, by="epoch"), "by must be"),
        (lambda ax: plot.by_epoch(swept("line"), ax, metric="accuracy"), "metric must be"),
        (lambda ax: plot.by_rate(swept("line"), ax, schedule="own"), "ran with the schedule 'own'"),
        (lambda ax: plot.by_size(swept("wave"), ax), "a function has no rows"),
        (lambda ax: plot.confusion(swept("line"), ax), "needs a sweep of a classification"),
        (lambda ax: plot.gap_to_exact(swept("wave"), ax), "needs a sweep of least squares"),
        (lambda ax: plot.cost_surface(X, Y, ax), 'projection="3d"'),
        (lambda ax: plot.cost_contours(X, Y, ax, slopes=(0, 2)), "slopes must be three or more increasing"),
        (lambda ax: plot.positions({"sgd": [[1, 2]]}, ax), r"must have shape \(points, 1\)"),
        (lambda ax: plot.points(np.ones((2, 3)), [0, 1], ax), "must have 2 columns"),
    ],
)
def test_a_mistake_is_named(draw, message):
    with pytest.raises(ValueError, match=message):
        draw(new_axes())


def test_legends_fit_under_a_callers_narrow_panels():
    X = np.random.default_rng(0).normal(size=(50, 2))
    model = fastgd.train(fastgd.Network(), X, X[:, 0] > 0, fastgd.Adam(0.1))
    figure = Figure(figsize=(9, 4), layout="constrained")
    panels = [plot.decision_boundary(model, X, X[:, 0] > 0, ax) for ax in figure.subplots(1, 3)]
    figure.draw_without_rendering()
    edges = np.ravel([ax.get_legend().get_window_extent().intervalx for ax in panels])
    assert (np.diff([0, *edges, figure.bbox.width]) > 0).all()
