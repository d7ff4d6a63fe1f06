"""Optimizers racing over a surface."""

import base64
import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from fastgd._core import checks
from fastgd._core.files import replacing
from fastgd._core.records import Array
from fastgd._core.status import Status, expecting_divergence
from fastgd.descent import minimize
from fastgd.functions import FUNCTIONS
from fastgd.models.results import DescentResult
from fastgd.optimizers import Optimizer, by_name
from fastgd.plot._canvas import keys_of, legend, make_space, own_axes
from fastgd.plot._scales import HUGE
from fastgd.plot._style import INK, Style, styles
from fastgd.plot._text import numbered
from fastgd.plot.landscapes import contours, curve

_RATES = (1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
_FRAME_MS, _PAUSE_MS = 80, 1500
_MOST_FRAMES = 1000


@dataclass(frozen=True)
class Animation:
    """What ``animate`` returns. A notebook shows it."""

    frames: list[Image.Image] = field(repr=False)
    results: dict[str, DescentResult] = field(repr=False)  # by the labels in the legend

    def _gif(self) -> bytes:
        file, durations = io.BytesIO(), [*[_FRAME_MS] * (len(self.frames) - 1), _PAUSE_MS]
        self.frames[0].save(
            file, "GIF", save_all=True, append_images=self.frames[1:], duration=durations, loop=0
        )
        return file.getvalue()

    def save(self, path: str | Path) -> Path:
        """Write it as a GIF."""
        if Path(path).suffix.lower() != ".gif":
            raise ValueError(f"an animation is saved as a GIF, so path must end in .gif; got {str(path)!r}")
        with replacing(path) as draft:
            draft.write_bytes(self._gif())
        return Path(path)

    def _repr_html_(self) -> str:
        data = base64.b64encode(self._gif()).decode()
        return f'<img alt="A race of optimizers" src="data:image/gif;base64,{data}">'


def _entries(optimizers: Any) -> list[tuple[str, Any]]:
    """Each with its label, which is empty unless the user gave one."""
    if isinstance(optimizers, Mapping):
        return [(str(label), entry) for label, entry in optimizers.items()]
    return [("", entry) for entry in (optimizers if isinstance(optimizers, list | tuple) else [optimizers])]


def _race(
    optimizers: Any, descend: Callable[[Optimizer], DescentResult]
) -> tuple[dict[str, DescentResult], dict[str, Style]]:
    """The descents and their looks, by label."""
    names, labels, results = [], [], []
    for given, entry in _entries(optimizers):
        tried = map(by_name(entry, "each of optimizers"), _RATES) if isinstance(entry, str) else [entry]
        optimizer, result = min(((each, descend(each)) for each in tried), key=lambda run: _sort_key(run[1]))
        name = given or type(optimizer).__name__.lower()
        rate = f" at {optimizer.lr:g}" if not given and isinstance(optimizer.lr, float | int) else ""
        names.append(name)
        labels.append(name + rate + (", diverged" if result.status == Status.DIVERGED else ""))
        results.append(result)
    if not results:
        raise ValueError("optimizers is empty")
    labels, looks = numbered(labels), styles(numbered(names)).values()
    return dict(zip(labels, results, strict=True)), dict(zip(labels, looks, strict=True))


def _sort_key(result: DescentResult) -> tuple[bool, float]:
    """Low for a descent that gets down soon and stays down."""
    later = result.values[len(result.values) // 4 :]
    return result.status == Status.DIVERGED, float(np.nan_to_num(later, nan=HUGE).clip(-HUGE, HUGE).mean())


def _region(results: Iterable[DescentResult]) -> Array:
    """A region around the paths that did not diverge."""
    paths = [each.path[:1] if each.status == Status.DIVERGED else each.path for each in results]
    seen = np.vstack([path.reshape(len(path), -1) for path in paths])
    margin = np.where(np.ptp(seen, axis=0) > 0, 0.25 * np.ptp(seen, axis=0), 1)
    return np.column_stack([seen.min(axis=0) - margin, seen.max(axis=0) + margin])


def _surface(ax: Axes, f: Callable[[Any], Any], start: Any, region: Array, minima: Any) -> None:
    def height(x: Any) -> float:
        try:
            with np.errstate(all="ignore"):
                return float(f(np.reshape(x, np.shape(start))[()]))
        except (ValueError, ArithmeticError):  # outside the domain of f
            return np.nan

    if len(region) == 1:
        curve(np.linspace(region[0, 0], region[0, 1], 400), height, ax)
    else:
        x, y = np.linspace(region[:, 0], region[:, 1], 150).T
        contours(x, y, height, ax, minima=minima)


def _frames(
    ax: Any, tracks: Mapping[str, Array], looks: Mapping[str, Style], shown: Array
) -> list[Image.Image]:
    """A frame after each of the steps ``shown``. The surface is drawn only once."""
    canvas = FigureCanvasAgg(ax.figure)
    counter = ax.set_title(" ", loc="right", size="medium", color=INK)
    canvas.draw()
    surface = canvas.copy_from_bbox(ax.figure.bbox)
    lines = {name: ax.plot([], [], **looks[name].line(markevery=[-1], markersize=8))[0] for name in tracks}
    frames: list[Image.Image] = []
    for step in shown[::-1]:  # backwards: the last frame has every colour, so it sets the palette
        canvas.restore_region(surface)
        counter.set_text(f"step {step:,}")
        ax.draw_artist(counter)
        for name, line in lines.items():
            line.set_data(tracks[name][: step + 1].T)
            ax.draw_artist(line)
        frame = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        palette = frames[0] if frames else frame.quantize(255)
        frames.append(frame.quantize(palette=palette, dither=Image.Dither.NONE))
    return frames[::-1]


def animate(
    function: str | Callable[[Any], Any],
    optimizers: Any = ("sgd", "nesterov", "rmsprop", "adam"),
    *,
    x0: Any = None,
    steps: int | None = None,
    grad: Callable[[Any], Any] | None = None,
    region: Any = None,
    frames: int = 80,
) -> Animation:
    """Race optimizers down a function of one or two variables.

    function: a name in ``fastgd.functions.FUNCTIONS``, or your own, which needs ``x0``. It is not compiled.
    optimizers: values or names, in a list or in a dict by label. A name gets the rate, from 1e-4 to 1,
        with the lowest mean f over the last three quarters of the steps.
    region: the least and greatest of each variable to draw, such as ``[(-2, 2), (-1, 3)]``.
    frames: at most this many. Early steps, in which most happens, get more of them.

    >>> import fastgd
    >>> race = fastgd.plot.animate("bowl", [fastgd.SGD(0.018), fastgd.Adam(0.3)], steps=50, frames=10)
    >>> list(race.results), len(race.frames)
    (['sgd at 0.018', 'adam at 0.3'], 10)
    """
    minima: Any = ()
    if not callable(function):
        known = FUNCTIONS[checks.one_of("function", str(function).lower(), FUNCTIONS)]
        function, grad, minima = known.f, known.grad, known.minimizers
        x0, steps = known.start if x0 is None else x0, known.steps if steps is None else steps
        if np.shape(x0) != np.shape(known.start):
            raise ValueError(f"x0 must be like {known.start}; got {x0!r}")
        low, high = np.transpose(known.region)
        region = known.region if region is None and np.all((low <= x0) & (x0 <= high)) else region
    if x0 is None or np.size(x0) not in (1, 2):
        raise ValueError(f"x0 must be the start: one number, or two; got {x0!r}")
    count, f = checks.whole("steps", 200 if steps is None else steps), function
    frames = checks.whole("frames", frames, least=2, most=_MOST_FRAMES)
    with expecting_divergence():
        results, looks = _race(
            optimizers, lambda optimizer: minimize(f, x0, optimizer, count, grad, backend="numpy")
        )
    region = np.atleast_2d(_region(results.values()) if region is None else checks.numbers("region", region))
    if region.shape != (np.size(x0), 2) or not np.all(region[:, 0] < region[:, 1]):
        raise ValueError(f"region must have a (least, greatest) for each variable; got {region.tolist()}")

    ax = own_axes(Figure(dpi=130, layout="constrained"))
    make_space(ax, inside=60)
    _surface(ax, f, x0, region, minima)
    legend(ax, keys_of(looks))
    tracks = {
        label: np.column_stack([each.path, each.values])[:, :2].clip(-HUGE, HUGE)
        for label, each in results.items()
    }
    ax.plot(*next(iter(tracks.values()))[0], "o", color=INK, markerfacecolor="white")
    shown = np.unique(np.ceil(count * np.linspace(0, 1, frames) ** 2.5).astype(int))
    return Animation(_frames(ax, tracks, looks, shown), results)
