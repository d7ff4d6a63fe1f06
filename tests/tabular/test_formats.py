"""Files without a header, compressed files, ARFF, LIBSVM, and cells that have types."""

import bz2
import gzip
import io
import lzma
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from fastgd.tabular.encoder import Encoder
from fastgd.tabular.new_rows import read_features
from fastgd.tabular.reading import formats
from fastgd.tabular.reading.dataset import load_dataset

ROWS = [[i * 7 % 11 / 8, i * 5 % 13, "RM"[i % 2]] for i in range(20)]
FRAME = pd.DataFrame(ROWS, columns=["a", "b", "kind"])
CSV = FRAME.to_csv(index=False).encode()


def assert_is_frame(data):
    assert data.features.to_numpy().tolist() == [row[:2] for row in ROWS]
    assert data.y.tolist() == [row[2] for row in ROWS]


@pytest.mark.parametrize("target", ["R", "M", "0", "3"])
@pytest.mark.parametrize("columns", [["a", "b", "kind"], ["b", "a"], ["kind", "kind"]])
def test_a_missing_header_is_named(load, columns, target):
    with pytest.raises(ValueError, match="--no-header"):
        load(FRAME[columns].to_csv(index=False, header=False), target)


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ","), ("\t", ","), (" ", ".")])
def test_without_a_header_columns_are_numbered(load, sep, decimal):
    text = FRAME.to_csv(index=False, header=False, sep=sep, decimal=decimal)
    data = load(text, 3, header=False)
    assert_is_frame(data)
    assert list(data.features) == ["1", "2"]


def test_a_workbook_without_a_header(tmp_path):
    FRAME.to_excel(tmp_path / "t.xlsx", index=False, header=False)
    assert_is_frame(load_dataset(tmp_path / "t.xlsx", "3", header=False))
    with pytest.raises(ValueError, match="--no-header"):
        load_dataset(tmp_path / "t.xlsx", "R")


@pytest.mark.parametrize("names", [[0, 1, 2], [1990, 2020, 2021], [400.5, 412.1, "y"]])
def test_numbers_can_be_names(load, names):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=names)
    assert len(load(frame.to_csv(index=False), names[-1]).y) == 20


def zipped(data, names=("t.csv",)):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return out.getvalue()


@pytest.mark.parametrize(
    ("suffix", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress), ("ZIP", zipped)]
)
def test_compressed_files(load, monkeypatch, suffix, pack):
    assert_is_frame(load(pack(CSV), name=f"t.csv.{suffix}"))
    for damaged in (CSV, pack(CSV)[:-20]):
        with pytest.raises(ValueError, match="cannot be unpacked"):
            load(damaged, name=f"t.csv.{suffix}")
    monkeypatch.setattr(formats, "MAX_UNPACKED", 100)
    with pytest.raises(ValueError, match="more than 100 bytes"):
        load(pack(CSV), name=f"t.csv.{suffix}")


def test_an_archive_of_several_files_is_refused(load):
    with pytest.raises(ValueError, match="holds 2 files"):
        load(zipped(CSV, ["a.csv", "b.csv"]), name="t.zip")


ARFF = """% Birds
@RELATION birds
@attribute 'größe cm' numeric
@attribute site {1,2,Süd}
@attribute kind {a,b}
@data
7.638,1,a
?,Süd,b
2,?,a
3,2,b
"""


def test_arff(load):
    data = load(ARFF, name="t.arff")
    np.testing.assert_array_equal(data.features["größe cm"], [7.638, np.nan, 2, 3])
    assert data.features["site"].astype(object).fillna("").tolist() == ["1", "Süd", "", "2"]
    assert data.y.tolist() == list("abab")


def test_arff_dates(load):
    text = "@relation r\n@attribute day date 'yyyy-MM-dd'\n@attribute kind {a,b}\n@data\n2024-01-31,a\n?,b\n"
    assert load(text, name="t.arff").features["day"].tolist() == [pd.Timestamp("2024-01-31"), pd.NaT]


def test_arff_cells_are_quoted_one_by_one(load):
    labels = """@attribute s { q , 'x y', "a,b" }\n@attribute kind { C , H }"""
    head = f"@relation r\n@attribute n numeric\n{labels}\n@data\n"
    data = load(head + "1,q,C\n2,'x y',H\n3, \"a,b\" , C\n% done\n")
    assert data.features["s"].tolist() == ["q", "x y", "a,b"] and data.y.tolist() == list("CHC")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ARFF.replace("numeric", "relational"), "line 3 .* is not dense ARFF"),
        (ARFF + "{0 1, 2 a}", "line 11 .* is not dense ARFF"),
        (ARFF + "4,1,a,b", "line 11 has 4 cells, but there are 3"),
        (ARFF + "4,1", "line 11 has 2 cells"),
        (ARFF + "four,1,a", '"four" in line 11'),
        (ARFF + "4,1,c", 'line 11 has "c", not a declared label of "kind"'),
        (ARFF[:40], "not dense ARFF"),
    ],
)
def test_arff_that_is_refused(load, text, cause):
    with pytest.raises(ValueError, match=cause):
        load(text, name="t.arff")


def test_a_libsvm_query_is_a_subject(load):
    text = "".join(f"{i % 3} qid:{i // 4} 1:{i * 7 % 5} 2:{i % 2}\n" for i in range(40))
    data = load(text, None)
    assert list(data.features) == ["1", "2"] and data.subjects.values.tolist() == [i // 4 for i in range(40)]


@pytest.mark.parametrize("line", [0, 1, 15])
def test_an_overlong_cell_is_refused_by_its_limit(load, line):
    lines = CSV.splitlines()
    lines[line] += b"x" * 140_000
    with pytest.raises(ValueError, match="limit of 131,072 characters"):
        load(b"\n".join(lines))


def test_libsvm_has_its_own_target_and_may_leave_out_zeros(load, tmp_path):
    data = load("# made up\n-1\n+1 1:0.5 3:2\n-1 2:1.234\n+1 1:-1 \n", None, name="a1a")
    assert data.features.to_dict("list") == {"1": [0, 0.5, 0, -1], "2": [0, 0, 1.234, 0], "3": [0, 2, 0, 0]}
    assert (data.target, data.y.tolist()) == ("label", [-1, 1, -1, 1])
    (tmp_path / "new").write_text("0 2:1 9:4\n")
    new = read_features(tmp_path / "new", Encoder.fit(data.features), data.conventions)
    assert new.features.to_numpy().tolist() == [[0, 1, 0]]
    with pytest.raises(ValueError, match="not LIBSVM"):
        load("1 1:2\n1 oops\n", None)


def test_typed_numbers_are_never_parsed_as_text(tmp_path):
    decimals = [Decimal("7.638"), Decimal("1.250"), None, Decimal("2.000")]
    frame = pd.DataFrame({"x": decimals, "pair": ["0,1", "1,2"] * 2, "y": list("aabb")})
    frame.to_parquet(tmp_path / "t.parquet")
    columns = [[7.638, "1,25", None, 2], pd.Series([7.638, 1.25, None, 2], dtype=object)]
    columns.append(pd.array(decimals, pd.ArrowDtype(pa.decimal128(5, 3))))
    for source in [tmp_path / "t.parquet", frame, *(frame.assign(x=x) for x in columns[1:])]:
        np.testing.assert_array_equal(load_dataset(source, "y").features["x"], [7.638, 1.25, np.nan, 2])
    with pytest.raises(ValueError, match="mixes decimal points and commas"):
        load_dataset(frame.assign(x=columns[0]), "y")


def test_a_list_in_one_column_does_not_make_thousands_of_another(load):
    text = 'x,pair,kind\n7.638,"0,1",a\n1.250,"1,2",b\n'
    with pytest.raises(ValueError, match="--column x=decimal-point or --column x=decimal-comma"):
        load(text)
    assert load(text, columns={"x": "decimal-point"}).features["x"].tolist() == [7.638, 1.25]
    assert load(text, columns={"x": "decimal-comma"}).features["x"].tolist() == [7638, 1250]


def test_merged_labels_and_hidden_sheets(tmp_path):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("old")):
        sheet.append(["kind"])
        sheet.merge_cells("A1:C1")
        sheet.append(["site", "x", "kind"])
        for i in range(20):
            sheet.append([{0: "North", 10: "South"}.get(i), i * 3 % 7, "ab"[i % 2]])
        sheet.merge_cells("A3:A12")
        sheet.merge_cells("A13:A22")
    book["old"].sheet_state = "veryHidden"
    book.active["Z1000000"].number_format = "0.0"
    book.save(tmp_path / "t.xlsx")
    assert (
        load_dataset(tmp_path / "t.xlsx", "kind").features["site"].tolist() == ["North"] * 10 + ["South"] * 10
    )
