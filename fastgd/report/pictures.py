"""The pictures that belong to one kind of problem."""

from collections.abc import Iterator, Mapping

import numpy as np

from fastgd import plot
from fastgd._core.records import Array
from fastgd._core.text import sentences
from fastgd.descent import minimize
from fastgd.functions import FUNCTIONS
from fastgd.optimizers import SGD, EMAMomentum
from fastgd.plot._sweeps import arrays_by_optimizer
from fastgd.plot.line import exact_line
from fastgd.plot.predictions import MOST_CLASSES, draw_confusion, draw_predictions
from fastgd.report.svg import Chart, chart
from fastgd.sweeps.results import Setup, SweepResult
from fastgd.tabular.findings import Findings

_MOST_OUTPUTS, _MOST_POINTS, _POINTS_IN_PANEL = 4, 600, 120
_PATHS = "Each optimizer runs at its best setting, from the hollow circle to its own marker."
_TANGENT = "The tangent at the start. Gradient descent steps downhill by the slope times the learning rate."
_WAVE_START, _WAVE_RATE, _WAVE_STEPS = -7.95, 0.2, 200  # from here only momentum escapes the local minimum


def _test_rows(setup: Setup, shown: int) -> str:
    rows = setup.split[2]
    return f"{'the' if shown == rows else f'{shown:,} of the'} {rows:,} test rows"


def _wave() -> Iterator[Chart]:
    """The lesson on momentum. Tuned rates are large enough to jump between the minima, which hides it."""
    wave = FUNCTIONS["wave"]
    x, optimizers = np.linspace(*wave.region[0], 240), {"sgd": SGD, "emamomentum": EMAMomentum}
    paths = {
        name: minimize(wave.f, _WAVE_START, kind(_WAVE_RATE), _WAVE_STEPS, wave.grad, backend="numpy")
        for name, kind in optimizers.items()
    }
    yield chart("The curve", _TANGENT, plot.curve, x, wave.f, tangent_at=_WAVE_START)
    caption = (
        f"Both take {_WAVE_STEPS} steps from x = {_WAVE_START} at a fixed learning rate of {_WAVE_RATE}, not "
        "at their tuned settings. Plain descent (sgd) is caught by the local minimum, and momentum carries "
        "on to the global one."
    )
    yield chart("Descent with and without momentum", caption, plot.curve, x, wave.f, paths=paths)
    caption = "The same two runs. Momentum overshoots the global minimum, and swings back until it settles."
    yield chart("Position by step", caption, plot.positions, paths)


def _curve(sweep: SweepResult) -> Iterator[Chart]:
    shown, paths = sweep.details.plot_data, arrays_by_optimizer(sweep, "path")
    x, f, start = shown["grid_x"], shown["f"], next(iter(paths.values()))[0]
    yield chart("The curve", _TANGENT, plot.curve, x, f, tangent_at=start)
    with_momentum = [name for name in paths if name in ("momentum", "emamomentum", "nesterov")]
    if "sgd" in paths and with_momentum:
        title, names = "Descent with and without momentum", ["sgd", with_momentum[0]]
    else:
        title, names = "The path of descent", list(paths)[:2]
    caption = f"{_PATHS} Steps that land outside this range are not drawn."
    yield chart(title, caption, plot.curve, x, f, paths={name: paths[name] for name in names})
    if len(paths[names[0]]) == sweep.setup.steps + 1:  # a longer path is stored with some steps left out
        yield chart("Position by step", _PATHS, plot.positions, paths)


def _starts(sweep: SweepResult) -> Chart:
    goal = "the lowest minimum found" if sweep.setup.minimum is None else "the global minimum"
    caption = (
        f"Each optimizer runs at its best setting from {len(sweep.details.plot_data['starts'])} evenly "
        "spaced starts. The percentage is the share that has settled at that minimum by the last step."
    )
    return chart(f"Which starts reach {goal}", caption, plot.starts, sweep)


def _line(sweep: SweepResult) -> Iterator[Chart]:
    x, y = sweep.details.plot_data["x"], sweep.details.plot_data["y"]
    paths, (slope, intercept) = arrays_by_optimizer(sweep, "path"), exact_line(x, y)
    candidates = [(round(share * slope, 1), intercept) for share in (0.4, 1, 1.6)]
    caption = (
        "Three slopes at the best intercept. The vertical lines are the residuals, and the cost is the sum "
        "of their squares."
    )
    yield chart("Candidate lines", caption, plot.lines, x, y, candidates)
    caption = f"A parabola, lowest at the exact solution's slope, {slope:.4g}."
    yield chart("The cost over the slope", caption, plot.cost_over_slope, x, y, intercept)
    if any(
        path.shape[1] != 2 for path in paths.values()
    ):  # a network's parameters are not a slope and an intercept
        return
    winner = dict(list(paths.items())[:1])
    caption = "A long valley, steep across and nearly flat along its floor, with the best optimizer's path."
    yield chart("The cost surface", caption, plot.cost_surface, x, y, paths=winner, projection="3d")
    caption = f"{_PATHS} Darker is lower, and the + is the exact solution. Huge steps leave the frame."
    yield chart("The surface from above", caption, plot.cost_contours, x, y, paths=paths)
    fitted = {name: path[-1] for name, path in winner.items()}
    steps, (ended,) = len(*winner.values()) - 1, fitted.values()
    caption = (
        f"After {steps:,} epochs the best optimizer has slope {ended[0]:.5g} and intercept {ended[1]:.5g}. "
        f"The exact solution has {slope:.5g} and {intercept:.5g}."
    )
    yield chart("The fitted line", caption, plot.lines, x, y, fitted)


def _two_inputs(sweep: SweepResult, names: list[str]) -> Iterator[Chart]:
    shown = sweep.details.plot_data
    X, y = shown["points"][:_MOST_POINTS], shown["classes"][shown["labels"][:_MOST_POINTS]]
    caption = sentences(
        f"{_test_rows(sweep.setup, len(X)).capitalize()}, coloured by their true class.",
        len(shown["classes"]) > MOST_CLASSES and "There are more classes than colours.",
    )
    yield chart("The data", caption, plot.points, X, y, names=names)
    answers = {
        name: (shown["grid_x"], shown["grid_y"], shown["classes"][positions])
        for name, positions in arrays_by_optimizer(sweep, "boundary").items()
    }
    X, y = X[:_POINTS_IN_PANEL], y[:_POINTS_IN_PANEL]
    caption = (
        "The background is the class that one run of each optimizer predicts. The points are "
        f"{_test_rows(sweep.setup, len(X))}."
    )
    yield chart("Decision boundaries", caption, plot.decision_boundary, answers, X, y, names=names)


def predictions(setup: Setup, shown: Mapping[str, Array], source: str) -> Iterator[Chart]:
    """A model's predictions for the test rows. ``source`` is a sentence that says which model made them."""
    if "confusion" in shown:
        counts, classes = shown["confusion"], shown["classes"]
        caption = sentences(
            f"The numbers count {_test_rows(setup, counts.sum())}; those on the diagonal are right.",
            source,
            len(classes) > MOST_CLASSES
            and f"Of {len(classes):,} classes, only the {MOST_CLASSES} with the most mistakes are shown.",
        )
        yield chart("True and predicted labels", caption, draw_confusion, counts, classes)
    if "actual" in shown:
        actual, predicted = shown["actual"], shown["predicted"]
        outputs = actual.size // len(actual)
        caption = f"Predictions for {_test_rows(setup, len(actual))}, in their own units. {source}"
        for output in range(min(outputs, _MOST_OUTPUTS)):
            title = "Predicted against actual" + (
                f": output {output + 1} of {outputs}" if outputs > 1 else ""
            )
            yield chart(title, caption, draw_predictions, actual, predicted, setup.target, output=output)


def pictures(sweep: SweepResult, tabular: Findings) -> Iterator[Chart]:
    """Whichever pictures the sweep has the data for."""
    facts, shown = sweep.details.facts, sweep.details.plot_data
    if "x" in shown:
        yield from _line(sweep)
    if "exact_loss" in facts:
        caption = (
            "These runs are untuned and have a constant learning rate, so they can end far above the tuned "
            "ones. The exact solution's loss is {exact_loss:.6g}, and the condition number {condition:.3g}. "
            "Plain full-batch descent must diverge above the critical rate, {critical_lr:.3g}; other "
            "optimizers have other limits."
        ).format(**facts)
        yield chart("The gap to the exact solution", caption, plot.gap_to_exact, sweep)
    if "f" in shown and "grid_y" in shown:
        grid, paths = (shown[name] for name in ("grid_x", "grid_y", "f")), arrays_by_optimizer(sweep, "path")
        yield chart("Contours and paths", f"{_PATHS} Darker is lower.", plot.contours, *grid, paths=paths)
    elif "f" in shown:
        yield from _wave() if sweep.setup.description == FUNCTIONS["wave"].description else _curve(sweep)
    if "starts" in shown:
        yield _starts(sweep)
    if "points" in shown:
        yield from _two_inputs(sweep, tabular.input_names)
    if not tabular.card:  # otherwise the final model has its own
        yield from predictions(sweep.setup, shown, "This is one run of the best optimizer.")
