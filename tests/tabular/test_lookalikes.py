"""Rows and cells that look like something else."""

from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fastgd.tabular.reading.dataset import load_dataset

FRAME = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (40, 2)).round(3), columns=["a", "b"])
FRAME["y"] = np.arange(40) % 2


def with_column(cells):
    return FRAME.assign(a=cells).to_csv(index=False)


def workbook(tmp_path, cells):
    book = openpyxl.Workbook()
    for row in [["a", "b", "y"], *zip(cells, FRAME.b, FRAME.y.tolist(), strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    return tmp_path / "t.xlsx"


@pytest.mark.parametrize("statistics", [["mean", "std", "median"], ["sum", "mean", "count"]])
def test_several_unlabelled_statistics_under_the_data(load, statistics):
    with pytest.raises(ValueError, match=f"line 42 is the {statistics[0]}"):
        load(pd.concat([FRAME, FRAME.agg(statistics)]).to_csv(index=False), "y")


def test_unlabelled_means_above_the_data(load):
    with pytest.raises(ValueError, match="line 2 is the mean"):
        load(pd.concat([FRAME.agg(["mean"]), FRAME]).to_csv(index=False), "y")


def test_a_lone_count_under_an_empty_row(load):
    assert load(FRAME.to_csv(index=False) + ",,\n,,40\n", "y").y.tolist() == FRAME.y.tolist()


@pytest.mark.parametrize("first", ["0,0.5,1", "0,2,4"])
def test_a_first_row_that_rises_evenly_is_no_header(load, first):
    with pytest.raises(ValueError, match="--no-header"):
        load(f"{first}\n" + FRAME.to_csv(index=False, header=False), "0")


def test_counting_names_above_whole_numbers_are_ambiguous(load):
    with pytest.raises(ValueError, match="looks like data"):
        load(pd.DataFrame(np.random.default_rng(0).integers(3, size=(300, 3))).to_csv(index=False), "2")


def test_one_date_among_numbers(tmp_path):
    with pytest.raises(ValueError, match=r"numeric except for .* row 41"):
        load_dataset(workbook(tmp_path, [*FRAME.a[:-1], datetime(2024, 5, 1)]), "y")


def test_minutes_beside_hours(load):
    with pytest.raises(ValueError, match="write all as h:mm:ss"):
        load(with_column([f"{40 + i}:30" if i < 20 else f"1:{i}:10" for i in range(40)]), "y")


def test_durations_of_more_than_a_day(tmp_path):
    durations = [timedelta(hours=7 * i, minutes=i) for i in range(40)]
    read = load_dataset(workbook(tmp_path, durations), "y").features.a
    assert (read - read[0]).tolist() == durations


@pytest.mark.parametrize(("zero", "value"), [(" -   ", 0), (" $-   ", 0), ("- €", 0), ("-", np.nan)])
def test_an_accountants_zero(load, zero, value):
    read = load(with_column([zero, *(f" {cell:.2f} " for cell in FRAME.a[1:])]), "y").features.a
    np.testing.assert_equal(read[0], value)


def test_a_word_of_a_name_does_not_make_spaces_the_separator(load):
    with pytest.raises(ValueError, match='did you mean "sale price"'):
        load("city,sale price\n" + "New York,hi\nSan Jose,lo\n" * 20, "price")


@pytest.mark.parametrize("row", ["2024-01-{} 10:00:00,{},{}", "{}\t10:00\t{}\t{}"])
def test_a_time_is_no_libsvm_pair(load, row):
    text = "\n".join(row.format(10 + i // 2, a, y) for i, a, _, y in FRAME.itertuples())
    assert load(text, row.count("\t") + 1 if "\t" in row else 3, header=False).y.tolist() == FRAME.y.tolist()


@pytest.mark.parametrize("label", ["Total knee", "Subtotal colectomy"])
def test_a_dearer_kind_with_total_in_its_name_is_data(load, label):
    frame = FRAME.assign(kind=np.resize([label, "Partial", "Partial"], 40))
    frame["b"] += 100 * (frame.kind == label)
    assert len(load(frame.to_csv(index=False), "b").y) == 40
    frame.loc[4, "b"] = np.nan
    assert len(load(frame.to_csv(index=False), "b").y) == 39


def test_many_different_large_numbers_are_not_outliers():
    gain = np.where(np.arange(400) < 10, 5000 + 7 * np.arange(400), np.arange(400) % 60)
    data = load_dataset(pd.DataFrame({"gain": gain, "y": np.arange(400) % 3}), "y")
    assert data.features.gain.tolist() == gain.tolist()
