"""A race shows each optimizer where it really is."""

import base64
import io
import math
import re

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from PIL import Image

import fastgd
from fastgd import plot
from fastgd.functions import FUNCTIONS
from fastgd.plot._style import styles


def across(frame, name):
    """The columns of pixels, above the legend, that have this optimizer's colour."""
    pixels = np.asarray(frame.convert("RGB"))[: frame.height * 3 // 4] / 255
    return np.nonzero(abs(pixels - to_rgb(styles([name])[name].color)).max(axis=2) < 0.05)[1]


def test_the_paths_grow_and_the_faster_one_leads():
    race = plot.animate("bowl", {"sgd": fastgd.SGD(0.002), "adam": fastgd.Adam(0.1)}, steps=60, frames=6)
    fronts = np.array([[across(frame, name).max() for name in ("sgd", "adam")] for frame in race.frames[3:]])
    assert (np.diff(fronts, axis=0) > 0).all() and (fronts[:, 1] > fronts[:, 0]).all()
    assert race.results["sgd"].x[0] == pytest.approx(-4 * 0.998**60)


def test_names_may_have_capitals_as_in_minimize():
    (raced,) = plot.animate("Beale", fastgd.Adam(0.1), steps=3, frames=2).results.values()
    assert raced.x == pytest.approx(fastgd.minimize("Beale", [1, 1], fastgd.Adam(0.1), 3, backend="numpy").x)


def test_it_saves_as_a_gif_and_a_notebook_gets_the_same(tmp_path):
    race = plot.animate("wave", fastgd.SGD(0.2), x0=-7.95, steps=40, frames=5)
    saved = race.save(tmp_path / "race.gif").read_bytes()
    assert Image.open(io.BytesIO(saved)).n_frames == 5
    assert base64.b64decode(re.search(r'base64,(.*)"', race._repr_html_())[1]) == saved
    with pytest.raises(ValueError, match=r"must end in \.gif"):
        race.save(tmp_path / "race.mp4")


def test_a_name_gets_a_good_rate():
    ((label, result),) = plot.animate("himmelblau", "sgd", steps=60, frames=2).results.items()
    assert label == "sgd at 0.01"
    assert result.value == pytest.approx(FUNCTIONS["himmelblau"].minimum, abs=1e-9)


def test_your_own_function_may_have_a_domain_and_a_run_may_diverge():
    def f(x):
        return x[0] ** 2 - math.log(x[0] + 2) + x[1] ** 4

    optimizers = [fastgd.SGD(0.1), fastgd.SGD(0.1), fastgd.Momentum(0.01)]
    race = plot.animate(f, optimizers, x0=[1, 1], steps=20, region=[(-3, 3), (-2, 2)], frames=2)
    assert list(race.results) == ["sgd at 0.1", "sgd at 0.1 (2)", "momentum at 0.01"]
    assert list(plot.animate(lambda x: x**4, fastgd.SGD(9), x0=2, frames=3).results) == ["sgd at 9, diverged"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"function": "beal"}, "function must be"),
        ({"function": np.sum}, "x0 must be the start"),
        ({"function": "beale", "x0": 1}, "x0 must be like"),
        ({"function": "bowl", "optimizers": []}, "optimizers is empty"),
        ({"function": "bowl", "optimizers": "adan9"}, "each of optimizers"),
        ({"function": "bowl", "region": (0, 1)}, "region must have"),
        ({"function": "bowl", "frames": 10**6}, "frames must be"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        plot.animate(**{"steps": 3} | arguments)
