"""Preprocessing, and a stored model that reads new rows as training did."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import fastgd
from fastgd.tabular.encoder import Encoder
from fastgd.tabular.from_table import from_table
from fastgd.tabular.model import Preprocessing, TableModel
from fastgd.tabular.reading.dataset import load_dataset

X = np.random.default_rng(0).normal(size=(200, 2))
SHUFFLED = np.random.default_rng(1).permutation(200)


@pytest.fixture
def trained(tmp_path):
    """A linear model of a table, after it has been saved and opened."""

    def trained(source, target, **options):
        problem = from_table(source, target, **options)
        split, model = problem.split(), fastgd.Linear(loss=problem.model.loss)
        result = fastgd.train(model, *split.train, fastgd.Adam(0.1), 300, batch_size=None, backend="numpy")
        TableModel(result, split.preprocessing).save(tmp_path / "model.npz")
        return fastgd.load(tmp_path / "model.npz")

    return trained


@pytest.mark.parametrize("size", [1e-300, 1e300])
def test_scaling_holds_at_any_magnitude(size):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[::-1, 1], "y": X[:, 1]})
    plain, extreme = from_table(frame, "y").split(), from_table(frame * size, "y").split()
    for expected, found in zip(plain.test, extreme.test, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6)
    steps = extreme.preprocessing
    np.testing.assert_allclose(steps.unscaled(steps.scaled(X[:, 1] * size)), X[:, 1] * size, rtol=1e-9)
    assert Encoder.from_dict(steps.encoder.to_dict()) == steps.encoder


def test_a_target_that_may_not_be_scaled_is_left_alone():
    data = load_dataset(pd.DataFrame({"x": X[:, 0], "y": np.exp(2 * X[:, 1])}), "y")
    steps = Preprocessing.fit(data.features, data.y, scale_target=False, conventions=data.conventions)
    assert data.conventions.log_target and (steps.scaled(data.y) == data.y).all()


def test_bins_rise_from_one_quantile_to_the_next():
    frame = pd.DataFrame({"x": np.arange(17.0) ** 2, "flag": np.arange(17) % 2})
    encoder = Encoder.fit(frame, bins=True)
    assert encoder.width == 1 + 16 + 1 and Encoder.from_dict(encoder.to_dict()) == encoder
    bins = encoder.transform(pd.DataFrame({"x": [-5, 6.5, 999], "flag": 0}))[:, 1:17]
    np.testing.assert_allclose(bins, [[0] * 16, [1, 1, 0.5] + [0] * 13, [1] * 16], atol=1e-6)


def test_dates_give_weekday_season_hour_and_elapsed_time():
    when = pd.Series(pd.date_range("2021-01-01", periods=900, freq="23h"))
    season, hour = np.cos(2 * np.pi * when.dt.day_of_year / 365.25), np.sin(2 * np.pi * when.dt.hour / 24)
    encoder = Encoder.from_dict(Encoder.fit(when.to_frame("when")).to_dict())
    inputs = encoder.transform(when.to_frame("when")).astype(float)
    for y in (when.dt.day_of_week >= 5, season, hour, np.arange(900)):
        assert LinearRegression().fit(inputs, y).score(inputs, y) > 0.999
    assert not encoder.transform(pd.DataFrame({"when": [pd.NaT]})).any()


def test_a_skewed_target_is_predicted_in_its_own_units(trained):
    frame = pd.DataFrame({"x": X[:, 0], "y": np.exp(2 * X[:, 0])})
    np.testing.assert_allclose(trained(frame, "y").predict(frame), frame["y"], rtol=1e-3)


def test_new_rows_are_read_as_training_did(trained, tmp_path):
    days = pd.date_range("2024-01-01", periods=200)
    frame = pd.DataFrame(
        {"d": days.strftime("%d/%m/%Y"), "x": X[:, 0], "km": 1000 + 9 * np.arange(200) % 700}
    )
    frame["y"] = 50 * (days.day_of_week >= 5) + frame["x"] + frame["km"] / 100
    frame.loc[3, "x"] = 1e9
    model = trained(frame, "y", missing=[-7], columns={"km": "decimal-comma"})
    (tmp_path / "new.csv").write_text("d,x,km\n03/02/2024,-7,1.500\n02/03/2024,1e9,1.500\n")
    new = model.preprocessing.read(tmp_path / "new.csv")
    assert new.features["d"].dt.month.tolist() == [2, 3] and new.features["x"].isna().all()
    rows, _ = model.annotate(tmp_path / "new.csv")
    assert rows["x"].tolist() == ["-7", "1e9"]
    np.testing.assert_allclose(rows["predicted_y"], 65, atol=0.5)


def test_rows_without_a_header_may_lack_the_target(trained, tmp_path):
    frame, path = pd.DataFrame({"y": X @ [1, 2], "a": X[:, 0], "b": X[:, 1]}), tmp_path / "t.csv"
    frame.to_csv(path, index=False, header=False)
    nameless, named = trained(path, "1", header=False), trained(frame, "y")
    for rows in (frame, frame[["a", "b"]]):
        for header in (True, False):
            rows.to_csv(path, index=False, header=header)
            for model in (named, nameless):
                usual = model.preprocessing.conventions.header
                predicted = model.annotate(path, None if header == usual else header)[0].iloc[:, -1]
                np.testing.assert_allclose(predicted, frame["y"], atol=1e-3)
    path.write_text("1,2,3,4\n")
    with pytest.raises(ValueError, match=r"4 columns.*takes 2 or 3"):
        nameless.annotate(path)


def test_long_labels_are_predicted_in_full(trained):
    labels = ["same start " * 9 + end for end in "ab"]
    model = trained(pd.DataFrame({"x": X[:, 0], "y": np.where(X[:, 0] > 0, *labels)}), "y")
    assert model.predict([[2], [-2]]).tolist() == labels == model.classes.tolist()


def test_an_unseen_label_joins_the_pool(trained):
    names = [f"n{i}" if i % 3 == 0 else "common" for i in range(200)]
    model = trained(pd.DataFrame({"name": names, "y": X[:, 0]}), "y")
    rows, notes = model.annotate(pd.DataFrame({"name": ["n0", "new", "(rare)"]}))
    assert rows["predicted_y"].nunique() == 1 and "pooled" in notes[0]


def test_the_training_rows_get_no_note_on_their_rare_labels(trained):
    frame = pd.DataFrame({"name": [f"n{i}" if i % 3 == 0 else "common" for i in range(200)], "y": X[:, 0]})
    assert trained(frame, "y").annotate(frame)[1] == ()


@pytest.mark.parametrize(
    ("cells", "usual", "odd"),
    [
        ([f"{2 * i}%" for i in SHUFFLED], "5%", "5"),
        (1900 + SHUFFLED % 125, 2030, 2204),
        (
            pd.date_range("1990-01-01", periods=200, freq="60D").astype(str)[SHUFFLED],
            "2024-01-31",
            "2204-01-31",
        ),
    ],
)
def test_a_value_unlike_those_of_training_gets_a_note(trained, cells, usual, odd):
    model = trained(pd.DataFrame({"x": cells, "y": X[:, 0]}), "y")
    assert all(note.startswith("Read perc") for note in model.annotate(pd.DataFrame({"x": [usual]}))[1])
    assert f'"x" ("{odd}" in row 1)' in " ".join(model.annotate(pd.DataFrame({"x": [odd]}))[1])
