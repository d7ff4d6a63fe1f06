"""Figures of sweeps, descents and fits.

Each function but ``animate`` draws on ``ax`` and returns it; without one it makes a pyplot figure.
Legends lie below the axes, so give your own figure ``layout="constrained"``.

>>> import fastgd
>>> from matplotlib.figure import Figure
>>> run = fastgd.minimize(lambda x: x * x, 3.0, fastgd.SGD(0.1), steps=20, backend="numpy")
>>> fastgd.plot.positions({"sgd": run}, Figure().add_subplot()).get_xlabel()
'step'
"""

from fastgd.plot.animation import animate
from fastgd.plot.axis import rate_map, scaling
from fastgd.plot.comparison import by_size, ranking, speedups
from fastgd.plot.landscapes import contours, curve, positions, starts
from fastgd.plot.line import cost_contours, cost_over_slope, cost_surface, lines
from fastgd.plot.predictions import confusion, decision_boundary, points, predicted_against_actual
from fastgd.plot.progress import by_epoch, frontier, history, loss_curves
from fastgd.plot.racing import pairs, race
from fastgd.plot.rates import by_rate, gap_to_exact
from fastgd.plot.suites import grid, profiles, scores, standings
from fastgd.plot.tuning import by_budget, one_rate

__all__ = [
    "animate",
    "by_budget",
    "by_epoch",
    "by_rate",
    "by_size",
    "confusion",
    "contours",
    "cost_contours",
    "cost_over_slope",
    "cost_surface",
    "curve",
    "decision_boundary",
    "frontier",
    "gap_to_exact",
    "grid",
    "history",
    "lines",
    "loss_curves",
    "one_rate",
    "pairs",
    "points",
    "positions",
    "predicted_against_actual",
    "profiles",
    "race",
    "ranking",
    "rate_map",
    "scaling",
    "scores",
    "speedups",
    "standings",
    "starts",
]  # fmt: skip
