import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastgd

FORMAT_1 = Path(__file__).parents[1] / "format_1"
X = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)
LABELS = np.array(["a", "b", "c"])[X.argmax(axis=1)]


@pytest.fixture
def saved(tmp_path):
    fastgd.train(fastgd.Network((4,), loss="cross_entropy"), X, LABELS, fastgd.Adam(0.1), 3).save(
        tmp_path / "m"
    )
    return tmp_path / "m"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, change(content) if member == name else content)


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (fastgd.Network((4, 2), "relu", "cross_entropy"), LABELS),
        (fastgd.Network((4,)), X[:, 0] > 0),
        (fastgd.Network((4,)), X > 0),
        (fastgd.Linear("ssr"), X[:, :2]),
    ],
)
def test_a_loaded_result_predicts_and_trains_on(model, y, tmp_path):
    def train(epochs, init=None):
        return fastgd.train(model, X, y, fastgd.Adam(0.05), epochs, 8, seed=3, init=init, validation=(X, y))

    train(5).save(tmp_path / "model")
    loaded = fastgd.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(X), train(5).predict(X), strict=True)
    np.testing.assert_array_equal(train(5, loaded).params, train(10).params)
    np.testing.assert_equal(train(5, loaded).history, train(10).history)


def test_a_newer_format_is_named(saved):
    rewrite(saved, "header.json", lambda text: json.dumps(json.loads(text) | {"format": 99}))
    with pytest.raises(ValueError, match=r"format 99.*upgrade"):
        fastgd.load(saved)


def test_any_damage_is_an_error_or_harmless(saved):
    whole, expected = saved.read_bytes(), fastgd.load(saved).predict_proba(X)
    refused = 0
    for position in range(0, len(whole), 7):
        flipped = whole[:position] + bytes([whole[position] ^ 0x55]) + whole[position + 1 :]
        for content in (whole[:position], flipped):
            saved.write_bytes(content)
            try:
                loaded = fastgd.load(saved)
            except ValueError as error:
                refused += "is damaged" in str(error)
            else:
                np.testing.assert_array_equal(loaded.predict_proba(X), expected)
    assert refused > len(whole) / 7


def test_arrays_that_do_not_fit_are_refused(saved):
    rewrite(saved, "state.npy", lambda _: as_npy(np.zeros((2, 3), np.float32)))
    with pytest.raises(ValueError, match="do not fit"):
        fastgd.load(saved)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_opening_runs_no_code(saved, tmp_path):
    rewrite(saved, "classes.npy", lambda _: as_npy(np.array([Trap(tmp_path / "ran")])))
    with pytest.raises(ValueError, match="is damaged"):
        fastgd.load(saved)
    assert not (tmp_path / "ran").exists()


def test_format_1_model_opens():
    model = fastgd.load(FORMAT_1)
    rows = pd.DataFrame({"area": [50, None, 120], "side": ["north", "south", "east"]})
    with pytest.warns(UserWarning, match="imputed|did not see"):
        np.testing.assert_allclose(model.predict(rows), [111.8416, 340.2474, 305.8497], rtol=1e-5)
    assert len(model.result.history["loss"]) == 20
