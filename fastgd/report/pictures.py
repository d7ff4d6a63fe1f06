"""The pictures that belong to one kind of problem."""

from collections.abc import Iterator

from fastgd import plot
from fastgd.plot._sweeps import arrays_by_optimizer
from fastgd.plot.line import exact_line
from fastgd.plot.predictions import MOST_CLASSES
from fastgd.report.svg import Chart, chart
from fastgd.sweeps.results import SweepResult

_MOST_OUTPUTS, _MOST_POINTS, _POINTS_IN_PANEL = 4, 600, 120
_PATHS = "The paths run from one start to their markers, each at its best setting."


def _one_run(sweep: SweepResult) -> str:
    return "" if sweep.setup.deterministic else " This is the run with the first fresh seed."


def _test_rows(sweep: SweepResult, shown: int) -> str:
    rows = sweep.setup.split[2]
    return f"{'the' if shown == rows else f'{shown:,} of the'} {rows:,} test rows"


def _curve(sweep: SweepResult) -> Iterator[Chart]:
    shown, paths = sweep.details.plot_data, arrays_by_optimizer(sweep, "path")
    x, f, start = shown["grid_x"], shown["f"], next(iter(paths.values()))[0]
    caption = "The tangent at the start. Plain descent steps against its slope, by the slope times the rate."
    yield chart("The curve", caption, plot.curve, x, f, tangent_at=start)
    heavy = [name for name in paths if name in ("momentum", "emamomentum", "nesterov")]
    if "sgd" in paths and heavy:
        title, names = "Descent with and without momentum", ["sgd", heavy[0]]
    else:
        title, names = "The path of descent", list(paths)[:2]
    yield chart(title, _PATHS, plot.curve, x, f, paths={name: paths[name] for name in names})
    if len(paths[names[0]]) == sweep.setup.steps + 1:  # a longer path is stored with gaps
        yield chart("Position by step", _PATHS, plot.positions, paths)
    if "starts" in shown:
        goal = "the lowest minimum found" if sweep.setup.minimum is None else "the global minimum"
        caption = (
            f"{len(shown['starts'])} evenly spaced starts, each optimizer at its best setting. A run that "
            "is still circling above it at its last step does not count."
        )
        yield chart(f"Which starts reach {goal}", caption, plot.starts, sweep)


def _line(sweep: SweepResult) -> Iterator[Chart]:
    x, y = sweep.details.plot_data["x"], sweep.details.plot_data["y"]
    paths, (slope, intercept) = arrays_by_optimizer(sweep, "path"), exact_line(x, y)
    candidates = [(round(share * slope, 1), intercept) for share in (0.4, 1, 1.6)]
    caption = "Three slopes at the best intercept. The cost is the sum of the squared residuals upright."
    yield chart("Candidate lines", caption, plot.lines, x, y, candidates)
    caption = f"A parabola, lowest at the exact solution's slope, {slope:.4g}."
    yield chart("The cost over the slope", caption, plot.cost_over_slope, x, y, intercept)
    if any(path.shape[1] != 2 for path in paths.values()):  # a network's parameters are no line
        return
    winner = dict(list(paths.items())[:1])
    caption = "A long valley, steep across and nearly flat along, with the winner's path."
    yield chart("The cost surface", caption, plot.cost_surface, x, y, paths=winner, projection="3d")
    caption = f"{_PATHS} Darker is lower, and the cross is the exact solution."
    yield chart("The surface from above", caption, plot.cost_contours, x, y, paths=paths)
    fitted = {name: path[-1] for name, path in winner.items()}
    steps, (ended,) = len(*winner.values()) - 1, fitted.values()
    caption = (
        f"After {steps:,} epochs the winner has slope {ended[0]:.5g} and intercept {ended[1]:.5g}. "
        f"The exact solution has {slope:.5g} and {intercept:.5g}."
    )
    yield chart("The fitted line", caption, plot.lines, x, y, fitted)


def _two_inputs(sweep: SweepResult, names: list[str]) -> Iterator[Chart]:
    shown = sweep.details.plot_data
    X, y = shown["points"][:_MOST_POINTS], shown["classes"][shown["labels"][:_MOST_POINTS]]
    caption = f"{_test_rows(sweep, len(X)).capitalize()}, as the model sees them."
    if len(shown["classes"]) > MOST_CLASSES:
        caption += " There are more classes than colours."
    yield chart("The data", caption, plot.points, X, y, names=names)
    answers = {
        name: (shown["grid_x"], shown["grid_y"], shown["classes"][positions])
        for name, positions in arrays_by_optimizer(sweep, "boundary").items()
    }
    X, y = X[:_POINTS_IN_PANEL], y[:_POINTS_IN_PANEL]
    caption = f"The label that each gives to every place, under {_test_rows(sweep, len(X))}.{_one_run(sweep)}"
    yield chart("Decision boundaries", caption, plot.decision_boundary, answers, X, y, names=names)


def _confusion(sweep: SweepResult) -> Iterator[Chart]:
    shown = sweep.details.plot_data
    caption = f"The winner's answers for {_test_rows(sweep, shown['confusion'].sum())}.{_one_run(sweep)}"
    if (classes := len(shown["classes"])) > MOST_CLASSES:
        caption += f" Of {classes:,} classes, only the {MOST_CLASSES} in the most mistakes are shown."
    yield chart("True and predicted labels", caption, plot.confusion, sweep)


def _regression(sweep: SweepResult) -> Iterator[Chart]:
    actual = sweep.details.plot_data["actual"]
    outputs = actual.size // len(actual)
    caption = f"The winner on {_test_rows(sweep, len(actual))}, in the target's own units.{_one_run(sweep)}"
    for output in range(min(outputs, _MOST_OUTPUTS)):
        title = "Predicted against actual" + (f": output {output + 1} of {outputs}" if outputs > 1 else "")
        yield chart(title, caption, plot.predicted_against_actual, sweep, output=output)


def pictures(sweep: SweepResult, input_names: list[str]) -> Iterator[Chart]:
    facts, shown = sweep.details.facts, sweep.details.plot_data
    if "x" in shown:
        yield from _line(sweep)
    if "exact_loss" in facts:
        caption = (
            "The exact solution's loss is {exact_loss:.6g}, and the condition number {condition:.3g}. Plain "
            "full-batch descent must diverge above the critical rate, {critical_lr:.3g}; other optimizers "
            "have other limits."
        ).format(**facts)
        yield chart("The gap to the exact solution", caption, plot.gap_to_exact, sweep)
    if "f" in shown and "grid_y" in shown:
        grid, paths = (shown[name] for name in ("grid_x", "grid_y", "f")), arrays_by_optimizer(sweep, "path")
        yield chart("Contours and paths", f"{_PATHS} Darker is lower.", plot.contours, *grid, paths=paths)
    elif "f" in shown:
        yield from _curve(sweep)
    if "points" in shown:
        yield from _two_inputs(sweep, input_names)
    if "confusion" in shown:
        yield from _confusion(sweep)
    if "actual" in shown:
        yield from _regression(sweep)
