"""L-BFGS, as a probe. A compiled rule can't branch, so each call computes every case and then selects one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fastgd._core import checks
from fastgd._core.arithmetic import normalised
from fastgd.optimizers.base import Values
from fastgd.optimizers.probing import Probed, Probing

MOST_HISTORY = 100
_DECREASE, _CURVATURE = 1e-4, 0.9  # the constants c₁ and c₂ of the Wolfe conditions
_MOST_TRIALS = 20
_ROUNDING = 64  # losses this many ulps apart may differ by rounding alone


class _Search(NamedTuple):
    """The state of a line search from ``origin`` along ``direction``: three slots, and then scalars."""

    origin: Any
    gradient: Any  # at the origin
    direction: Any
    loss: Any  # at the origin
    length: Any  # of the step that is being tried
    too_short: Any  # the longest step that was too short, or 0
    too_long: Any  # the shortest step that was too long, or 0
    trials: Any  # so far, or 0 between searches
    failures: Any  # the number of consecutive searches that have failed


def _inverse(value: Any) -> Any:
    return np.where(value > 0, 1 / np.where(value > 0, value, 1), 0)


def _direction(g: Any, moves: Sequence[Any], changes: Sequence[Any]) -> Any:
    """The two-loop recursion. The pairs (s, y) are newest first, and unused ones are zero."""
    pairs = [(s, y, _inverse(np.sum(s * y))) for s, y in zip(moves, changes, strict=True)]
    q, alphas = g, []
    for s, y, rho in pairs:
        alphas.append(rho * np.sum(s * q))
        q = q - alphas[-1] * y
    _, newest, rho = pairs[0]
    # With no curvature known, the step has a length of 1.
    q = q * _inverse(np.where(rho > 0, rho * np.sum(newest * newest), normalised(g)[1]))
    for (s, y, rho), alpha in reversed(list(zip(pairs, alphas, strict=True))):
        q = q + (alpha - rho * np.sum(y * q)) * s
    return -q


def _wolfe_test(search: _Search, loss: Any, g: Any) -> tuple[Any, Any, _Search]:
    """Test the trial for sufficient decrease and for curvature, and also return the next trial's search."""
    length, first_slope, slope = (
        search.length,
        np.sum(search.gradient * search.direction),
        np.sum(g * search.direction),
    )
    rise = loss - search.loss
    # Where rounding hides the fall in the loss, the slope still shows it (Hager and Zhang, 2005).
    is_level = (rise <= _ROUNDING * np.spacing(abs(search.loss))) & (slope <= -_CURVATURE * first_slope)
    has_decrease = ((rise <= _DECREASE * length * first_slope) | is_level) & (abs(slope) < np.inf)
    too_short, too_long = (
        np.where(has_decrease, length, search.too_short),
        np.where(has_decrease, search.too_long, length),
    )
    # Its minimum, as a share of length.
    parabola = -first_slope * length / (2 * (rise - first_slope * length))
    shorter = np.where(parabola > 0.1, np.minimum(parabola, 0.5), 0.1) * length
    between = np.where(too_short > 0, (too_short + too_long) / 2, shorter)
    following = search._replace(
        length=np.where(too_long > 0, between, 4 * length),
        too_short=too_short,
        too_long=too_long,
        trials=search.trials + 1,
    )
    return has_decrease, slope >= _CURVATURE * first_slope, following


@dataclass(frozen=True)
class LBFGS(Probing):
    """Limited-memory BFGS (Liu and Nocedal, 1989), with a line search for the weak Wolfe conditions.

    A step is one line search, which first tries ``lr`` times the quasi-Newton step, so use ``LBFGS(1)``.
    It is meant for functions and full batches. With mini-batches, each search stays on its own batch.

    >>> import fastgd
    >>> result = fastgd.minimize("rosenbrock", [-1.2, 1], fastgd.LBFGS(1), tol=1e-8)
    >>> result.x.round(6), result.evaluations < 60
    (array([1., 1.]), True)
    """

    history: int = 10  # how many pairs of a step and its change in the gradient are kept

    probe_scalars = len(_Search._fields) - 3
    rate_scale: ClassVar[float] = 10.0
    wants_decay = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "history", checks.whole("history", self.history, most=MOST_HISTORY))
        if isinstance(self.lr, tuple):
            raise ValueError("LBFGS searches along one direction, so it takes one rate for all parameters")

    @property
    def probe_slots(self) -> int:  # type: ignore[override]
        return 2 * self.history + 3

    @staticmethod
    def probe(x: Any, g: Any, loss: Any, lr: Any, state: Values, constants: Values) -> Probed:
        kept = (len(state) - len(_Search._fields)) // 2
        moves, changes, search = state[:kept], state[kept : 2 * kept], _Search(*state[2 * kept :])

        # Begin a new search, unless even a search along the negative gradient has just failed here.
        direction, is_searching = _direction(g, moves, changes), search.trials > 0
        is_stuck = (search.failures >= 2) & (loss == search.loss)
        begins = ~is_searching & ~is_stuck & (lr > 0) & (np.sum(g != 0) > 0)
        begun = _Search(x, g, direction, loss, lr, 0, 0, 1, search.failures)

        # During a search, test the trial point.
        has_decrease, has_curvature, following = _wolfe_test(search, loss, g)
        is_last = search.trials >= _MOST_TRIALS
        accepts, fails = (
            is_searching & has_decrease & (has_curvature | is_last),
            is_searching & ~has_decrease & is_last,
        )
        ended = search._replace(trials=0, failures=np.where(accepts, 0, search.failures + fails))
        goes_on = is_searching & ~accepts & ~fails

        move, change = x - search.origin, g - search.gradient
        learns = accepts & (np.sum(move * change) > 0)
        pairs = [
            np.where(fails, 0, np.where(learns, newer, old))
            for newest, history in ((move, moves), (change, changes))
            for newer, old in zip((newest, *history), history, strict=False)
        ]
        cases = zip(begun, following, ended, strict=True)
        search = _Search(*(np.where(begins, a, np.where(goes_on, b, c)) for a, b, c in cases))
        trial = search.origin + search.length * search.direction
        return (
            np.where(begins | goes_on, trial, np.where(fails, search.origin, x)),
            (*pairs, *search),
            begins | goes_on,
        )
