"""The figures show the numbers that they claim to, on any axes, whatever the names."""

import dataclasses
import functools
import io
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import fastgd
from fastgd import plot
from fastgd.optimizers import OPTIMIZERS
from fastgd.plot._style import styles

X, Y = [30, 46, 60, 65, 77, 95], [31, 30, 80, 49, 70, 118]
GRID = np.linspace(-10, 10, 2001)


def wave(x):
    return 0.08 * x**2 + np.sin(x)


@functools.cache
def swept(name):
    options = {"sizes": [200, 400], "learning_rates": [0.01, 0.1, 1e4]} if name == "circles" else {}
    return fastgd.sweep(name, optimizers=["sgd", "adam"], seeds=3, epochs=10, **options)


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
        for name in ("ranking", "by_rate", "by_size", "by_epoch", "loss_curves", "speedups", "confusion")
    },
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


@pytest.mark.parametrize("name", plot.__all__)
def test_each_draws_on_the_given_axes_with_labels_and_a_legend_that_covers_nothing(name):
    ax = new_axes(projection="3d" if name == "cost_surface" else None)
    assert FIGURES[name](ax) is ax
    ax.figure.draw_without_rendering()
    assert ax.get_xlabel() and ax.get_ylabel()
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


def test_each_optimizer_has_a_look_of_its_own_that_it_keeps():
    names = [*OPTIMIZERS, *(f"mine {number}" for number in range(12))]
    looks = styles(names)
    assert len({(look.color, look.linestyle) for look in looks.values()}) == len(names)
    assert len({(looks[name].color, looks[name].marker) for name in OPTIMIZERS}) == len(OPTIMIZERS)
    assert styles(reversed(names)) == looks
    assert styles(["Adam"])["Adam"] == looks["adam"]
    assert styles(["mine", "sgd"])["mine"] == styles(["lion", "mine", "adam"])["mine"]


def test_the_ranking_shows_scores_best_first_and_fills_the_ties():
    sweep = swept("circles")
    ax = plot.ranking(sweep, new_axes())
    for position, row in enumerate(sweep.ranking.itertuples()):
        (dot,) = lines_of(ax, row.optimizer)
        assert dot.get_xydata().tolist() == [[row.test_score, position]]
        assert (dot.get_markerfacecolor() != "white") == row.tied
    assert ax.get_yticklabels()[-1].get_text() == "linear model"


def test_an_outlier_leaves_the_ranking_readable():
    sweep = swept("line")
    scores = dict.fromkeys(("test_score", "test_low", "test_high"), (0.8, -1e200))
    ax = plot.ranking(dataclasses.replace(sweep, summary=sweep.summary.assign(**scores)), new_axes())
    assert ax.get_xlim()[0] > 0
    assert [text.get_text() for text in ax.texts] == ["−1e200, off the scale"]


def test_rates_show_means_the_choice_and_divergence():
    sweep = swept("circles")
    ax = plot.by_rate(sweep, new_axes())
    runs = sweep.runs.query("optimizer == 'adam' and size == 400 and stage == 'tune'")
    means = runs.groupby("lr").val_score.agg(lambda scores: scores.mean(skipna=False))
    np.testing.assert_allclose(lines_of(ax, "adam")[0].get_xydata(), means.reset_index())
    assert lines_of(ax, "adam", "o")[0].get_xdata() == sweep.ranking.set_index("optimizer").lr["adam"]
    assert list(lines_of(ax, "adam", "x")[0].get_xdata()) == [1e4]


def test_loss_curves_are_medians_and_an_overshoot_does_not_flatten_them():
    sweep = swept("circles")
    curves = sweep.curves.query("optimizer == 'sgd' and size == 400")
    ax = plot.loss_curves(sweep, new_axes())
    np.testing.assert_allclose(
        lines_of(ax, "sgd")[0].get_xydata(), curves.groupby("step").val_loss.median().reset_index()
    )
    timed = lines_of(plot.loss_curves(sweep, new_axes(), by="time"), "sgd")[0]
    assert timed.get_xdata()[-1] == pytest.approx(1000 * curves.seconds.max())
    spiked = sweep.curves.assign(val_loss=sweep.curves.val_loss.mask(sweep.curves.step == 6, 1e300))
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


def test_a_boundary_lies_where_the_model_changes_its_answer():
    class RightOfOne:
        def predict(self, rows):
            return np.where(rows[:, 0] > 1, "right", "left")

    ax = plot.decision_boundary(RightOfOne(), [[0, 0], [4, 9]], ["left", "right"], new_axes())
    np.testing.assert_allclose(ax.collections[0].get_paths()[0].vertices[:, 0], 1, atol=0.03)


def test_the_confusion_has_true_labels_as_rows():
    sweep = swept("circles")
    cells = {text.get_position(): int(text.get_text()) for text in plot.confusion(sweep, new_axes()).texts}
    assert cells == {(x, y): count for (y, x), count in np.ndenumerate(sweep.details.exhibits["confusion"])}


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
        (lambda ax: plot.confusion(swept("line"), ax), "needs a sweep of a classification"),
        (lambda ax: plot.gap_to_exact(swept("wave"), ax), "needs a sweep of least squares"),
        (lambda ax: plot.cost_surface(X, Y, ax), 'projection="3d"'),
        (lambda ax: plot.positions({"sgd": [[1, 2]]}, ax), r"must have shape \(points, 1\)"),
        (lambda ax: plot.points(np.ones((2, 3)), [0, 1], ax), "must have 2 columns"),
    ],
)
def test_a_mistake_is_named(draw, message):
    with pytest.raises(ValueError, match=message):
        draw(new_axes())
