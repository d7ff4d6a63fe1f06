"""Encoding features, reading rows to predict, and writing CSV."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastgd._core.spreadsheets import write_csv
from fastgd.tabular.encoder import Encoder
from fastgd.tabular.new_rows import read_features
from fastgd.tabular.reading.conventions import Conventions

TRAINING = pd.DataFrame({"body mass": [1.0, 3.0, np.nan], "site": pd.Categorical(["Ost", "007", None])})


def test_numbers_are_encoded_as_scikit_learn_does():
    x = np.random.default_rng(0).normal(size=(50, 4))
    x[:, 1] += 1.7e9  # a timestamp, whose spread float32 cannot hold
    x[:, 2] = 0.1
    x[::7, 0] = x[:40, 3] = np.nan
    expected = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler())
    encoded = Encoder.fit(pd.DataFrame(x[:40])).transform(pd.DataFrame(x))
    assert encoded.dtype == np.float32 and encoded.flags.c_contiguous
    np.testing.assert_allclose(encoded, expected.fit(x[:40]).transform(x), atol=1e-5)


def test_categories_come_from_the_training_rows_only():
    encoder = Encoder.fit(TRAINING.iloc[[0, 2]])
    assert (encoder.columns, encoder.width) == (("body mass", "site"), 3)
    assert encoder.transform(TRAINING)[:, 1:].tolist() == [[0, 1], [0, 0], [1, 0]]


def test_stored_form():
    stored = {
        "columns": [
            {"name": "x", "kind": "number", "fill": 3.0, "mean": 3.0, "scale": 2.0, "edges": [], "reach": 2},
            {"name": "c", "kind": "category", "categories": ["", "a"]},
        ]
    }
    encoder = Encoder.fit(pd.DataFrame({"x": [1, 5], "c": ["a", None]}))
    assert json.loads(json.dumps(encoder.to_dict())) == stored
    assert Encoder.from_dict(stored) == encoder


NUMBER = {"name": "x", "kind": "number", "fill": 0, "mean": 0, "scale": 1}


@pytest.mark.parametrize(
    "columns",
    [
        None,
        [],
        ["x"],
        [NUMBER, NUMBER],
        [NUMBER | {"scale": 0}],
        [NUMBER | {"mean": float("nan")}],
        [NUMBER | {"fill": "0"}],
        [NUMBER | {"edges": [1, 0]}],
        [{"name": "d", "kind": "date", "mean": 0, "scale": 0}],
        [{"name": "c", "kind": "category", "categories": "ab"}],
        [{"name": "c", "kind": "category", "categories": ["a", "a"]}],
    ],
)
def test_malformed_stored_form(columns):
    with pytest.raises(ValueError, match="stored preprocessing"):
        Encoder.from_dict({"columns": columns})


@pytest.mark.parametrize(("value", "cause"), [(np.inf, "infinite"), (1e300, "too large"), ("a", "numeric")])
def test_values_that_cannot_be_scaled(value, cause):
    with pytest.raises(ValueError, match=cause):
        Encoder.fit(pd.DataFrame({"x": [1, 2]})).transform(pd.DataFrame({"x": [value]}))


def test_new_rows_are_matched_by_name_and_kept_as_written(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("Ref;SITE;Body_Mass\n001;007;1,50\n002;ost;\n\n003;West;3000\n004;;\n")
    encoder = Encoder.fit(TRAINING)
    new = read_features(path, encoder, Conventions())
    expected = pd.DataFrame({"body mass": [1.5, None, 3000, None], "site": ["007", "Ost", "West", None]})
    np.testing.assert_array_equal(encoder.transform(new.features), encoder.transform(expected))
    assert new.rows.iloc[0].to_dict() == {"Ref": "001", "SITE": "007", "Body_Mass": "1,50"}
    for text in [
        '"West" in line 5',
        "line 4: empty",
        'far from the training data, so check their unit: "Body_Mass" ("3000" in line 5',
    ]:
        assert any(text in note for note in new.notes)


def test_a_last_row_with_only_its_name_is_predicted(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("who,site,body mass\nAnn,Ost,1\nBob,,\n")
    assert read_features(path, Encoder.fit(TRAINING), Conventions()).rows["who"].tolist() == ["Ann", "Bob"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"site": ["Ost"]}, 'no column "body mass"'),
        ({"site": ["Ost"], "x": [1]}, 'no column "body mass"; the columns are "site", "x"'),
        ({"site": ["Ost"], "body mas": [1]}, 'did you mean "body mas"'),
        ({"site": ["Ost"], "body mass": ["heavy"]}, '"heavy" in row 1'),
    ],
)
def test_bad_new_rows(columns, message):
    with pytest.raises(ValueError, match=message):
        read_features(pd.DataFrame(columns), Encoder.fit(TRAINING), Conventions())


@pytest.mark.parametrize(
    ("training", "row", "value"),
    [
        ([80_000, 95_000], "90.000\t2", None),
        ([80_000, 95_000], "90,000\t2", None),
        ([80_000, 95_000], "90,000\t2.5", 90_000),
        ([0, 900], "1.500\t2", None),
        ([0, 2000], "950.125\t2", 950.125),
        ([80, 95], "90.000\t2", 90),
        ([0.8, 0.95], "90,000%\t2", None),
        ([0.8, 0.95], "90,000%\t2,5", 0.9),
        ([1000, 99_000], "90.000\t2,0", 90_000),
        ([1000, 99_000], "90.000\t2", None),
        ([80_000, 95_000], "90.000\t2.5", None),
    ],
)
def test_an_ambiguous_decimal_mark_is_refused_where_it_may_mark_thousands(tmp_path, training, row, value):
    path = tmp_path / "new.tsv"
    path.write_text(f"km\tl\n{row}\n")
    encoder = Encoder.fit(pd.DataFrame({"km": training, "l": [1, 3]}))
    if value is None:
        with pytest.raises(ValueError, match="in line 2, where the separator could mark"):
            read_features(path, encoder, Conventions())
    else:
        assert read_features(path, encoder, Conventions()).features["km"].tolist() == [value]


@pytest.mark.parametrize("rows", [0, 200_001])
def test_csv_has_one_header_and_every_row(tmp_path, rows):
    write_csv(pd.DataFrame({"ü": range(rows)}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8").splitlines() == ["ü", *map(str, range(rows))]


def test_text_stays_text_and_numbers_stay_numbers():
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", " =1"]
    harmless = ["-5", "-1,5", "+1e-3", "007", "a=b", ""]
    out = io.StringIO()
    write_csv(pd.DataFrame({"=name": formulas, "text": harmless, "loss": -0.5, "cr": "a\r=1"}), out)
    header, *rows = csv.reader(io.StringIO(out.getvalue(), newline=""))
    assert header == ["'=name", "text", "loss", "cr"]
    assert rows == [["'" + f, h, "-0.5", "a\n=1"] for f, h in zip(formulas, harmless, strict=True)]
