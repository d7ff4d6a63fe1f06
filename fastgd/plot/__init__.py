"""Figures of sweeps, descents and fits.

Each function draws on ``ax`` and returns it; without one it makes a pyplot figure. Legends lie
below the axes, so give your own figure ``layout="constrained"``.
"""

from fastgd.plot.comparison import by_size, ranking, speedups
from fastgd.plot.landscapes import contours, curve, positions, starts
from fastgd.plot.line import cost_contours, cost_over_slope, cost_surface, lines
from fastgd.plot.predictions import confusion, decision_boundary, points, predicted_against_actual
from fastgd.plot.progress import by_epoch, history, loss_curves
from fastgd.plot.rates import by_rate, gap_to_exact

__all__ = [
    "by_epoch", "by_rate", "by_size", "confusion", "contours", "cost_contours", "cost_over_slope",
    "cost_surface", "curve", "decision_boundary", "gap_to_exact", "history", "lines", "loss_curves",
    "points", "positions", "predicted_against_actual", "ranking", "speedups", "starts",
]  # fmt: skip
