"""Loading tables: what is read, inferred, left out and refused."""

import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fastgd.tabular.reading import delimited
from fastgd.tabular.reading.dataset import load_dataset

HEADER = "kind,mass,length,site"
ROWS = [
    f"{'ab'[i % 2]}x,{3000 + 37 * i},{i * 7 % 11 + 0.5},{['Nord', 'Süd', 'Ost'][i % 3]}" for i in range(30)
]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"


def with_line(number, line):
    lines = CLEAN.splitlines()
    lines.insert(number - 1, line)
    return "\n".join(lines)


def with_column(cells, separator=";"):
    return f"kind{separator}v\n" + "".join(f"{'ab'[i % 2]}{separator}{c}\n" for i, c in enumerate(cells))


def assert_same(a, b):
    pd.testing.assert_frame_equal(a.features, b.features)
    np.testing.assert_array_equal(a.y, b.y)


def noted(data, text):
    return any(text in note for note in data.notes)


def test_clean_file(load):
    data = load(CLEAN, " KIND")
    assert (data.task, data.target, data.y.dtype.kind) == ("classification", "kind", "U")
    assert data.features.iloc[1].tolist() == [3037.0, 7.5, "Süd"]
    assert list(map(str, data.features.dtypes)) == ["float64", "float64", "category"]
    assert isinstance(data.features.index, pd.RangeIndex)


SAVED_AS = {
    "spaces between": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "spaces and tabs": CLEAN.replace(",", " ").replace(" Ost", "\tOst"),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "NumPy's savetxt": "# " + CLEAN.replace(",", " "),
    "R's write.table": '"kind" "mass" "length" "site"\n'
    + "".join(f'"{i}" {row.replace(",", " ")}\n' for i, row in enumerate(ROWS, 1)),
    "R's named rows": f"{HEADER}\n" + "".join(f"bird {i},{row}\n" for i, row in enumerate(ROWS)),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": CLEAN.encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Kind\nBirds, by kind; 2024\n\n" + CLEAN,
    "blank first line": "\n" + CLEAN,
    "empty rows": with_line(5, "\n,,,"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "header again": with_line(9, HEADER),
    "total and remark": CLEAN + "Total,106095,160,\n\nSource: our survey\n",
    "total and statistics": CLEAN + "Total,106095,160,\nMedian,3536,5,\nStd,325,3,\n",
    "row numbers": f",{HEADER}\n" + "".join(f"{i},{row}\n" for i, row in enumerate(ROWS)),
    "label spelling": CLEAN.replace("Nord", "nord ", 1).replace("Ost", "Ost.", 1).replace("ü", "u\u0308"),
    "thousands": re.sub(r",(\d)(\d{3}),", r',"\1,\2",', CLEAN),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_equals_the_clean_one(load, form):
    assert_same(load(SAVED_AS[form]), load(CLEAN))


BROKEN = [
    (with_line(17, "ax,#DIV/0!,1.5,Ost"), '"mass" is numeric except for "#DIV/0!" in line 17; fix or empty'),
    ("Title\n" + with_line(4, 'ax,1,1.5,"Far\nEast"\n\nax,oops,1.5,Ost'), '"oops" in line 8'),
    (with_line(2, "name,g,mm,place"), '"g" in line 2; fix or empty that cell, or remove the line'),
    (with_line(6, "ax,3000,1.5,#REF!"), '"site" has the error "#REF!" in line 6'),
    (with_line(6, "ax,inf,1.5,Ost"), '"mass" has the infinite value "inf" in line 6'),
    (with_line(6, "ax,3000,Ost"), "line 6 has 3 of the table's 4 cells"),
    (with_line(6, "ax,3000,1,5,Ost"), 'column 5 has no name but holds "Ost" in line 6'),
    (with_line(6, 'ax,3000,1.5,"Ost'), "a quote in line 6 is not closed"),
    (with_line(6, 'ax,1,1.5,"Ost\nbx,2,1.5,Ost"'), "a quote in line 6 is not closed until line 7"),
    (with_line(6, "Subtotal,12222,9.5,"), '"Subtotal" in line 6'),
    (CLEAN + "ax,106095,167,Ost", "line 32 is the sum"),
    (CLEAN.replace("length", "mass"), 'line 1 has 2 columns named "mass"'),
    (CLEAN.replace("kind", "kinds"), 'no column "kind"; did you mean "kinds"?'),
    (CLEAN.replace("bx", "ax"), 'only the value "ax"'),
    (with_column(["1,234", "2,500"]), '"1,234" in line 2, where the separator could mark'),
    (with_column(["1.234", "250"]), '"1.234" in line 2, where the separator could mark'),
    (with_column(["1.5", "2.5", "3,5"]), 'mixes decimal points and commas: "3,5" in line 4'),
    (with_column(["5%", "6%", "0.07"]), 'mixes units: "0.07" in line 4'),
    (with_column(["$5", "$6", "€7"]), 'mixes units: "€7" in line 4'),
    (with_column([f"{i % 15} kg" for i in range(60)]), "numbers with a unit"),
    (with_column([f"USD {i % 15}" for i in range(60)]), 'with a unit, such as "USD 0" in line 2'),
    (with_column([f"R$ {i % 15},50" for i in range(60)]), 'with a unit, such as "R$ 0,50"'),
    (with_column([f"{i % 7} {['kg', 'g', 'lb'][i % 3]}" for i in range(60)]), 'with a unit, such as "0 kg"'),
    (with_line(5, "Total,9111,11.5,"), '"Total" in line 5; remove'),
    (with_line(2, "ax,106095,,North total"), '"North total" in line 2; remove'),
    (with_line(5, "Total,9111,,") + "\nTotal,96984,,", '"Total" in line 5 and 1 more; remove'),
    (with_line(3, ",50,,Ost\nTotal,3050,,").replace("\n", "\nax,0.5,,Ost\n", 1), '"Total" in line 5; remove'),
    (CLEAN + "ax,3536.5,5.57,", "line 32 is the mean"),
    (CLEAN + "ax,106095,167,\nax,3536.5,5.57,", "line 32 is the sum"),
    (CLEAN.encode() + "ax,1,1.5,Süd".encode("cp1252"), "line 3 is UTF-8 but line 32 is not"),
    (CLEAN.replace("Ost", "Łódź").encode() + b"ax,1,1.5,S\xfcd", "line 32 is not"),
    (CLEAN.replace(".", ","), "column 5 has no name"),
    (with_column([3, 4, 5, 6, 8] * 5 + ["rotary"]), "--missing=rotary or --column v=category"),
    (with_line(6, "ax,1,1.5,O\0st"), "line 6 has a NUL"),
    (HEADER, "no rows of data"),
    ("", "is empty"),
    (bytes(range(256)), "is not text"),
]


@pytest.mark.parametrize(("content", "message"), BROKEN, ids=[message for _, message in BROKEN])
def test_a_broken_file_is_refused_in_one_line(load, content, message):
    with pytest.raises(ValueError, match=re.escape(message)) as error:
        load(content)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234,5", "2.000", "-0,25"], [1234.5, 2000, -0.25]),
        (["$1,234.50", "($20)", "-$3"], [1234.5, -20, -3]),
        (["1 234,5 €", "−2 €"], [1234.5, -2]),
        (["1'234.5", "+1e3"], [1234.5, 1000]),
        (["12,5 %", "50%"], [0.125, 0.5]),
        (["0.125", "1.234"], [0.125, 1.234]),
        (["TRUE", "false", ""], [1, 0, np.nan]),
        (["1", "NA", "None", "?", "-"], [1, *[np.nan] * 4]),
    ],
)
def test_numbers(load, cells, values):
    np.testing.assert_array_equal(load(with_column(cells)).features["v"], values)


@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        (["None", "Mild", "N/A"], ["Mild", "None"]),
        (["EU", "NA", "AS"], ["AS", "EU", "NA"]),
        (["male", "female", "NA"], ["female", "male"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["1", "2", "3+"], ["1", "2", "3+"]),
        ([f"{row}{seat}" for row in "1234" for seat in "ABCD"],) * 2,
        (["007", "010"], ["007", "010"]),
        (["01", "11", "12"], ["01", "11", "12"]),
        (["Market 10", "Market 12"], ["Market 10", "Market 12"]),
        (["10-20-10", "15-15-15", "1.2.10"], ["1.2.10", "10-20-10", "15-15-15"]),
        *[(cells, cells) for cells in ([f"{word}{i}" for i in range(10, 40)] for word in ("Zone ", "A"))],
    ],
)
def test_labels(load, cells, categories):
    assert list(load(with_column(cells * 4)).features["v"].cat.categories) == categories


@pytest.mark.parametrize("label", ["Total", "Mean"])
def test_a_category_may_be_called_like_a_summary(load, label):
    data = load(CLEAN.replace("bx", label))
    assert data.y.tolist() == ["ax", label] * 15
    assert not data.notes


def test_a_rare_summary_label_that_is_kept_is_named(load):
    data = load(CLEAN + "ax,3000,1.5,Ost\nMax,3001,1.5,Ost")
    assert len(data.y) == 32 and noted(data, '"Max" in line 33')


@pytest.mark.parametrize("numbers", [list(range(5, 205)), list(range(10, 50)) * 5])
def test_one_leading_zero_does_not_make_codes(load, numbers):
    data = load(with_column(["07", *numbers]), "v")
    assert (data.task, data.y.tolist()) == ("regression", [7, *numbers])


def test_postcodes_are_categories_even_if_few_start_with_zero(load):
    data = load(with_column(["10115", "80331"] * 600 + ["01067"]))
    assert list(data.features["v"].cat.categories) == ["01067", "10115", "80331"]


@pytest.mark.parametrize("rows", [1, 2, 7])
def test_reading_in_blocks_changes_neither_cells_nor_line_numbers(load, monkeypatch, rows):
    clean = load(CLEAN)
    monkeypatch.setattr(delimited, "_BLOCK_ROWS", rows)
    monkeypatch.setattr(delimited, "_BLOCK_CELLS", 0)
    for form in ("title", "empty rows", "empty columns", "total and remark"):
        assert_same(load(SAVED_AS[form]), clean)
    with pytest.raises(ValueError, match="line 22 has 3 of the table's 4 cells"):
        load(with_line(20, 'ax,1,1.5,"Far\nEast"\nax,3000,Ost'))


def test_a_named_index_is_a_column(load, tmp_path):
    clean = load(CLEAN)
    frame = pd.read_csv(tmp_path / "table.csv")
    frame.set_index("mass").to_parquet(tmp_path / "t.parquet")
    indexed = [frame.set_index(["kind", "mass"]), frame.set_index("site", drop=False)]
    for source in [*indexed, tmp_path / "t.parquet"]:
        assert_same(load_dataset(source, "kind"), clean)


def test_rows_that_are_left_out_are_named(load):
    data = load("Birds\n" + with_line(4, ",1,1.5,Ost\n") + "\nTotal,1,2,")
    assert len(data.y) == 30
    for text in ["line 1 above the header", "line 5: no value for the target", "line 6: empty", "line 35: a"]:
        assert noted(data, text)


def test_columns_that_are_left_out_are_named():
    n = np.arange(30)
    useless = {
        "customer_id": 7 * n + 100,
        "remark": [f"remark {i}" for i in n],
        "blank": np.nan,
        "unwanted": n % 4,
    }
    data = load_dataset(pd.DataFrame({"y": n % 2, "x": n % 7, **useless}), "y", drop=["Unwanted"])
    assert list(data.features) == ["x"]
    assert [name for name, kind, why in data.readings if kind == "left out" and why] == list(useless)


def test_a_counter_stays_when_it_is_the_only_feature():
    assert list(load_dataset(pd.DataFrame({"x": range(20), "y": np.arange(20) / 3}), "y").features) == ["x"]


@pytest.mark.parametrize(
    ("y", "asked", "task", "kind"),
    [
        ([0, 1, 2] * 10, None, "classification", "i"),
        ([0, 1, 2] * 10, "regression", "regression", "f"),
        (list(range(15)) * 2, None, "regression", "f"),
        (list(range(15)) * 2, "classification", "classification", "i"),
        ([0.5, 1.5] * 15, "classification", "classification", "f"),
        ([True, False] * 15, None, "classification", "b"),
        (["TRUE", "false"] * 15, None, "classification", "U"),
    ],
)
def test_task(y, asked, task, kind):
    data = load_dataset(pd.DataFrame({"x": np.arange(30) % 7, "y": y}), "y", asked)
    assert (data.task, data.y.dtype.kind) == (task, kind)
    assert data.readings[1].kind == {"classification": "category", "regression": "number"}[task]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "regression"}, "needs a numeric target"),
        ({"task": "ranking"}, "task must be one of classification, regression; got 'ranking'"),
        ({"target": "mass", "task": "classification"}, "30 different values in 30 rows"),
        ({"target": "bx"}, 'no column "bx"'),
        ({"drop": ["mas"]}, 'did you mean "mass"'),
        ({"columns": {"mass": "float"}}, "must be one of number, category, date, drop.*; got 'float'"),
        ({"columns": {"mas": "number"}}, 'did you mean "mass"'),
        ({"columns": ["mass"]}, "must be a dict"),
        ({"target": None}, "needs a target"),
        ({"time": "site"}, '"site" must hold dates or numbers to be the time'),
        ({"drop": ["kind"]}, "cannot be dropped"),
        ({"drop": ["mass", "length", "site"]}, "no column is left"),
    ],
)
def test_bad_options(load, options, message):
    with pytest.raises(ValueError, match=message):
        load(CLEAN, **options)


@pytest.mark.parametrize(
    ("cells", "held"), [(["2024-01-30", "2024-01-31"], "dates"), (["", ""], "no values")]
)
def test_a_target_must_hold_numbers_or_classes(cells, held):
    with pytest.raises(ValueError, match=f'"y" must hold numbers or classes, but it has {held}'):
        load_dataset(pd.DataFrame({"x": [1, 2], "y": cells}), "y")


def test_frames_parquet_and_excel_equal_csv(load, tmp_path):
    clean = load(CLEAN)
    frame = pd.read_csv(tmp_path / "table.csv").set_axis([5] * 30)
    before = frame.copy()
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    for source in [frame, tmp_path / "t.parquet", tmp_path / "t.xlsx"]:
        assert_same(load_dataset(source, "kind"), clean)
    pd.testing.assert_frame_equal(frame, before)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_excel_error_cells_are_not_taken_for_missing_values(tmp_path):
    path = workbook(tmp_path / "t.xlsx", data=[[], ["y", "x"], ["a", 1], ["b", "#DIV/0!"], ["a", None]])
    with pytest.raises(ValueError, match='"#DIV/0!" in row 4'):
        load_dataset(path, "y")


def test_the_target_chooses_the_sheet(tmp_path):
    rows = [["y", "x", "typed"], ["a", 1.234, "1,5"], ["b", 2, "2,5"]]
    data = load_dataset(workbook(tmp_path / "t.xlsx", about=[["Read me"]], data=rows), "y")
    assert data.features.to_numpy().tolist() == [[1.234, 1.5], [2, 2.5]]
    assert noted(data, 'sheet "data"')
    with pytest.raises(ValueError, match='sheets "old", "new"'):
        load_dataset(workbook(tmp_path / "t.xlsx", old=rows, new=rows), "y")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.xls"])
def test_missing_and_damaged_files(tmp_path, name):
    with pytest.raises(ValueError, match="cannot read"):
        load_dataset(tmp_path / name, "y")
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(ValueError, match=name):
        load_dataset(tmp_path / name, "y")


def test_bytes_are_labels():
    data = load_dataset(pd.DataFrame({"y": [0, 1], "tag": [b"\xff", "Süd".encode()]}), "y")
    assert data.features["tag"].tolist() == ["\\xff", "Süd"]
    frame = pd.DataFrame({"y": [0, 1], "x": [3, 4], "id": [b"\xff", b"\xfe"]})
    assert list(load_dataset(frame, "y", drop=["id"]).features) == ["x"]


def test_too_many_cells_after_encoding():
    n = np.arange(60_000)
    with pytest.raises(ValueError, match='limit of 1,000,000,000 cells; drop "shop"'):
        load_dataset(pd.DataFrame({"y": n % 2, "shop": n % 20_001}), "y", columns={"shop": "category"})
