"""What is guessed about a column, how the user sees it, and how the user overrules it."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from fastgd.tabular.encoder import Encoder
from fastgd.tabular.reading import numbers
from fastgd.tabular.reading.dataset import load_dataset

N = 400


def normal(seed, rows=N):
    return np.random.default_rng(seed).normal(size=rows)


def table(target=None, **columns):
    return pd.DataFrame({"noise": normal(0), **columns, "y": normal(1) if target is None else target})


def kinds(data):
    return {name: kind for name, kind, _ in data.readings}


def test_every_column_is_listed_and_can_be_overruled():
    days = np.resize(["2024-01-31", "2024-02-01"], N)
    frame = table(row=np.arange(N), floor=np.arange(N) % 4, zip_code=10_000 + np.arange(N) * 7 % 60, day=days)
    data = load_dataset(frame, "y")
    assert list(kinds(data).values()) == ["number", "left out", "number", "category", "date", "number"]
    assert all(why for _, _, why in data.readings)
    asked = {"NOISE": "drop", "row": "number", "floor": "category", "zip_code": "number", "day": "category"}
    data = load_dataset(frame, "y", columns=asked)
    assert list(kinds(data).values()) == ["left out", "number", "category", "number", "category", "number"]
    assert list(map(str, data.features.dtypes)) == ["float64", "category", "float64", "category"]


@pytest.mark.parametrize(
    ("name", "kind"),
    [("ZipCode", "category"), ("region_id", "category"), ("lines_of_code", "number"), ("paid", "number")],
)
def test_codes_are_known_by_their_name(name, kind):
    assert kinds(load_dataset(table(**{name: 10_000 + np.arange(N) * 7 % 60}), "y"))[name] == kind


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["hid", "hId", "hod"], 3),
        (["mW", "MW"], 2),
        (["yes", "Yes", "YES", "no", "No", "NO"], 2),
        (["M"] * 9 + ["F"] * 10 + ["m"], 2),
    ],
)
def test_case_counts_only_where_it_is_meant(labels, classes):
    frame = table(np.resize(labels, N))
    assert len(set(load_dataset(frame, "y").y)) == classes
    assert set(load_dataset(frame, "y", columns={"y": "category"}).y) == set(labels)


@pytest.mark.parametrize("cell", ["-200", "-200.0", "-2.0e+02", "n.d."])
def test_declared_missing_values(load, cell):
    data = load(f"x,c,y\n{cell},n.d.,1.5\n4,u,2.5\n5,v,{cell}\n6,v,3\n", "y", missing=[-200, "n.d."])
    np.testing.assert_array_equal(data.features["x"], [np.nan, 4, 6])
    assert data.features["c"].isna().tolist() == [True, False, False]


@pytest.mark.parametrize("x", [[1] * 29 + [29], [*np.linspace(1, 2, 29) * 1e-12, 9e-12]])
def test_one_column_that_adds_up_is_data(x):
    frame = pd.DataFrame({"x": x, "y": np.arange(30) % 2})
    np.testing.assert_array_equal(load_dataset(frame, "y").features["x"], x)


def test_a_last_row_of_means_is_refused_before_it_changes_the_task():
    frame = table((normal(1) > 0) * 1.0)
    for means in (frame.mean(), frame.mean().round(2)):
        with pytest.raises(ValueError, match="row 401 is the mean"):
            load_dataset(pd.concat([frame, means.to_frame().T]), "y")


def test_rare_labels_are_pooled():
    rng = np.random.default_rng(0)
    names = {"surname": rng.integers(300, size=1000), "town": rng.integers(60, size=1000)}
    frame = pd.DataFrame(names).map("n{}".format).assign(y=normal(1, 1000))
    data = load_dataset(frame, "y")
    assert data.features["surname"].nunique() < 20 and data.features["town"].nunique() >= 59
    assert any("Pooled" in note and "surname" in note for note in data.notes)
    assert load_dataset(frame, "y", columns={"surname": "category"}).features["surname"].nunique() > 280


def test_many_columns_with_missing_values_get_one_note():
    frame = table(**{f"x{i}": np.where(np.arange(N) == i, np.nan, normal(i + 2)) for i in range(50)})
    assert sum('"x' in note for note in load_dataset(frame, "y").notes) == 1


def test_ambiguous_columns_do_not_each_read_the_whole_table(load, monkeypatch):
    calls, bare = [], numbers._bare
    monkeypatch.setattr(numbers, "_bare", lambda text: calls.append(1) or bare(text))
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (10, 30))).add_prefix("x")
    load(frame.to_csv(index=False, float_format="%.3f"), "x0")
    assert len(calls) <= 3 * 30


@pytest.mark.parametrize("target", ["y", "label"])
def test_one_long_label_does_not_widen_every_row(target):
    frame = pd.DataFrame({"y": normal(1, 20_000), "label": ["x" * 5000] + ["a", "b", "c"] * 6666 + ["a"]})
    tracemalloc.start()
    Encoder.fit(load_dataset(frame, target).features)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # 400 MB if each row had the longest label's width


DAYS = pd.Series(pd.date_range("2023-12-20 15:04", periods=40))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y-%m-%d %H:%M:%S+01:00",
        "%d.%m.%Y",
        "%d/%m/%y",
        "%m/%d/%Y %I:%M %p",
        "%d-%b-%y",
        "%d%b%Y",
        "%B %d, %Y",
        "%a, %d %b %Y %H:%M GMT",
        "%dth of %B %Y",
        "%Y%m%d",
    ],
)
def test_dates_as_people_write_them(load, form):
    text = pd.DataFrame({"date": DAYS.dt.strftime(form), "y": normal(1, 40)}).to_csv(index=False)
    assert (
        load(text, "y").features["date"].tolist() == (DAYS if "%M" in form else DAYS.dt.normalize()).tolist()
    )


def test_a_spreadsheet_s_day_numbers_are_dates_under_that_name():
    frame = pd.DataFrame({"start_date": [45294, 45295.5], "cost": [45294, 45295], "y": [0.5, 2]})
    features = load_dataset(frame, "y").features
    assert features.iloc[1].tolist() == [pd.Timestamp("2024-01-04 12:00"), 45295]


def test_an_ambiguous_order_of_day_and_month_is_refused_until_it_is_given(load):
    text = "d,y\n01/01/2024,1.5\n01/02/2024,2.5\n"
    with pytest.raises(ValueError, match=r'"01/02/2024" in line 3.*d=date-dmy or --column d=date-mdy'):
        load(text, "y")
    for kind, second in [("date-dmy", "2024-02-01"), ("date-mdy", "2024-01-02")]:
        assert load(text, "y", columns={"d": kind}).features["d"][1] == pd.Timestamp(second)
    with pytest.raises(ValueError, match="not a date like the others"):
        load(text + "13/01/2024,1\n" * 9 + "01/13/2024,2\n", "y")


def test_rows_in_order_of_a_date_keep_their_time():
    frame = table(day=pd.date_range("2020-01-01", periods=N // 2, tz="CET").repeat(2), year=np.arange(N) % 5)
    ranks = np.arange(N) // 2
    for options in ({}, {"drop": ["day"]}):
        assert load_dataset(frame, "y", **options).times.values.tolist() == ranks.tolist()
    assert load_dataset(frame[::-1], "y").times.values.tolist() == ranks[::-1].tolist()
    assert load_dataset(frame, "y", time=False).times is None
    assert load_dataset(frame.sample(frac=1, random_state=0), "y").times is None
    assert load_dataset(frame, "y", time="Year").times.values.tolist() == frame["year"].tolist()


def test_a_repeated_identifier_marks_subjects_and_is_no_input():
    who = np.arange(N) // 10
    frame = table(who % 3 == 0, patient_id=who + 100, V1=who // 2, x=normal(2, 40)[who] + normal(3) / 1e3)
    for options in ({}, {"drop": ["patient_id"]}):
        data = load_dataset(frame, "y", **options)
        assert data.subjects.values.tolist() == who.tolist() and "patient_id" in data.subjects.why
        assert "patient_id" not in data.features and not data.cautions
    data = load_dataset(frame, "y", group="v1")
    assert len(set(data.subjects.values)) == 20 and "V1" not in data.features
    assert load_dataset(frame, "y", group=False).subjects is None
    assert load_dataset(frame, "y", columns={"patient_id": "category"}).subjects is None


def test_a_column_that_relabels_the_target_is_left_out_and_a_near_copy_is_named():
    y = normal(1) > 0
    frame = table(y, alive=np.where(y, "yes", "no"), paid=y ^ (np.arange(N) < 8), weak=y + normal(2))
    data = load_dataset(frame, "y")
    assert list(data.features) == ["noise", "paid", "weak"]
    assert len(data.cautions) == 1 and ': "paid".' in data.cautions[0]
    assert "alive" in load_dataset(frame, "y", columns={"alive": "category"}).features
    data = load_dataset(table(copy=normal(1), cents=np.round(100 * normal(1)), f=32 - 1.8 * normal(1)), "y")
    assert list(data.features) == ["noise"]
    data = load_dataset(table(near=normal(1) + normal(2) / 200), "y")
    assert '"near"' in data.cautions[0]


def test_duplicate_rows_are_not_taken_for_a_leak():
    frame = pd.concat([table(normal(1) > 0, x=normal(2))[:40]] * 10)
    assert not load_dataset(frame, "y").cautions


def test_an_outlier_is_named_and_a_long_tail_is_not():
    a = np.where(np.arange(N) == 7, 999_999, normal(2))
    frame = table(a=a, income=np.exp(2 * normal(3)), rare=np.where(np.arange(N) < 3, 1e6, 0))
    data = load_dataset(frame, "y")
    assert np.argwhere(data.features.isna().to_numpy()).tolist() == [[7, 1]]
    assert '"a" has "999999.0" in row 8' in data.cautions[0]
    assert load_dataset(frame, "y", columns={"a": "number"}).features["a"][7] == 999_999
    data = load_dataset(frame, "a")
    assert data.y[7] == 999_999 and "in row 8" in data.cautions[0]


@pytest.mark.parametrize(
    ("y", "log"),
    [
        (np.exp(2 * normal(1)), True),
        (np.exp(2 * normal(1)) - 1, False),
        (np.exp(normal(1) / 2), False),
        (np.append(10 + normal(1)[1:], 1e9), False),
    ],
)
def test_only_a_skewed_positive_target_gets_a_logarithm(y, log):
    assert load_dataset(table(y), "y").conventions.log_target == log
    assert not load_dataset(table(y), "y", columns={"y": "number"}).conventions.log_target
