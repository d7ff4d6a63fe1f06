"""Subjects and time are found from the data, and a column whose role is unclear is kept as an ambiguity."""

import numpy as np
import pandas as pd
import pytest

import fastgd
from fastgd.tabular.reading.dataset import load_dataset

N = 480
WHO = np.arange(N) // 12
HOURS = pd.date_range("2024-03-01", periods=N, freq="h")


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def noise(rng, **columns):
    return pd.DataFrame(rng.normal(size=(N, 3)), columns=list("abc")).assign(**columns)


def patients(rng, **columns):
    """The inputs give each patient away."""
    table = noise(rng, **columns)
    table[list("abc")] = 0.2 * table[list("abc")] + rng.normal(size=(40, 3))[WHO]
    return table


def walks(rng, **columns):
    return noise(rng, y=rng.normal(size=N)).cumsum().assign(**columns)


def holds_out_the_last_rows(table, **options):
    train, validation, test = fastgd.problem(table, "y", **options).pools()
    return train.max() < validation.min() and validation.max() < test.min()


def keeps_patients_apart(data):
    return pd.Series(data.subjects.values).groupby(WHO).nunique().max() == 1


@pytest.mark.parametrize("names", [["Time", "Date"], ["Date", "Time"], ["Time"]])
def test_the_latest_days_are_held_out_whatever_the_order_of_the_columns(rng, names):
    columns = {"Time": HOURS.strftime("%H:%M"), "Date": HOURS.strftime("%Y-%m-%d")}
    table = walks(rng, **{name: columns[name] for name in names})
    assert holds_out_the_last_rows(table)
    assert fastgd.problem(table[::-1], "y").pools()[2].max() < N / 3


@pytest.mark.parametrize(
    "times", [1985 + WHO, 1990 + np.arange(N) / 12, 1.7e9 + 3600 * np.arange(N), 1.7e12 + np.arange(N)]
)
def test_rising_years_and_unix_times_are_times(rng, times):
    assert holds_out_the_last_rows(walks(rng, v=times))
    assert not holds_out_the_last_rows(walks(rng, v=times), columns={"v": "number"})
    assert not holds_out_the_last_rows(walks(rng, v=rng.permutation(times)))


@pytest.mark.parametrize("make", [noise, patients])
@pytest.mark.parametrize(("patient", "visit"), [("patient_id", "visit_id"), ("p", "visit_id"), ("p", "v")])
def test_patients_stay_together_and_not_only_their_visits(rng, make, patient, visit):
    table = make(rng, **{visit: 7 + np.arange(N) // 3, patient: 7 + WHO}, y=rng.integers(2, size=40)[WHO])
    data = load_dataset(table, "y")
    assert data.subjects.name == patient and patient not in data.features and "visit_id" not in data.features


@pytest.mark.parametrize("make", [noise, patients])
@pytest.mark.parametrize("spell", ["s{}".format, lambda i: 1001 + i, lambda i: 7919 * i % 1000])
@pytest.mark.parametrize("target", [lambda rng: rng.integers(2, size=40), lambda rng: rng.normal(size=40)])
def test_a_subject_with_one_target_is_found_under_any_name(rng, make, spell, target):
    table = make(rng, q=[spell(i) for i in WHO], y=target(rng)[WHO]).sample(frac=1, random_state=0)
    for options in ({}, {"drop": "q"}):
        data = load_dataset(table, "y", **options)
        assert data.subjects.name == "q" and "q" not in data.features
    assert "q" in load_dataset(table, "y", columns={"q": "category"}).features
    assert "q" in load_dataset(table, "y", group=False).features
    assert "q" in fastgd.problem(table, "y", split="random").X


@pytest.mark.parametrize(
    "target", [lambda rng: WHO < 20, lambda rng: np.sin(99 * WHO) + rng.normal(0, 0.2, N)]
)
def test_a_subject_is_found_by_its_inputs(rng, target):
    assert keeps_patients_apart(load_dataset(patients(rng, q=7 + WHO, y=target(rng)), "y"))


def test_subjects_of_two_rows_are_found_though_their_labels_are_pooled(rng):
    pairs = np.arange(N) // 2
    table = noise(rng, q=[f"s{i}" for i in pairs], y=rng.integers(2, size=N)[pairs])
    data = load_dataset(table, "y")
    assert data.subjects.name == "q" and not data.notes


def test_ordinary_columns_raise_no_doubt(rng):
    table = noise(rng, age=rng.integers(18, 70, N), town=rng.choice(list("pqrstuvw"), N))
    table["height"] = (150 + table.age / 2 + 2 * table.a).round()
    for y in (table.age > 40, table.age**2.0, table.a + (table.town > "r"), rng.random(N) < 0.03):
        data = load_dataset(table.assign(y=y), "y")
        assert (data.subjects, data.times, data.ambiguities) == (None, None, ())
    by_class = table.assign(y=table.age // 20).sort_values("y").assign(id=np.arange(N))
    assert not load_dataset(by_class, "y").ambiguities


def test_an_ambiguous_column_stays_an_input_until_a_flag_settles_it(rng):
    cases = [
        (
            noise(rng, q=[f"s{i}" for i in WHO], y=np.sin(99 * WHO) + rng.normal(0, 0.2, N)),
            "group",
            "category",
        ),
        (patients(rng, q=7 + WHO, y=rng.integers(2, size=N)), "group", "number"),
        (walks(rng, q=np.arange(N) / 7), "time", "number"),
        (walks(rng, q=HOURS).sample(frac=1, random_state=0), "time", "date"),
    ]
    for table, role, kind in cases:
        data = load_dataset(table, "y")
        assert "q" in data.features and data.subjects is data.times is None
        assert [each.flags for each in data.ambiguities] == [(f"--column q={kind}", f"--{role} q")]
        for options in ({role: "q"}, {"columns": {"q": kind}}):
            assert not load_dataset(table, "y", **options).ambiguities


def test_test_rows_of_known_patients_are_named(rng):
    table = patients(rng, patient_id=WHO, y=rng.normal(size=N))
    known = fastgd.problem(table[::2], "y", test=table[1::2].rename(columns={"patient_id": "Patient ID"}))
    assert '240 of your 240 test rows have a "Patient ID"' in " ".join(known.cautions)
    assert not fastgd.problem(table[:240], "y", test=table[240:]).cautions


@pytest.mark.parametrize("name", ["patient_id", "q"])
def test_a_trait_of_the_patients_is_not_taken_for_them(rng, name):
    age = rng.integers(20, 80, 40)[WHO]
    for y in (age + rng.normal(0, 2, N), rng.integers(2, size=40)[WHO]):
        data = load_dataset(patients(rng, age=age, **{name: 7 + WHO}, y=y), "y")
        assert data.subjects.name == name and "age" in data.features


def test_a_category_that_fixes_the_target_stays_an_input(rng):
    kind = rng.integers(9, size=N)
    data = load_dataset(noise(rng, odour=[f"k{i}" for i in kind], y=kind % 2), "y")
    assert "odour" in data.features and [each.name for each in data.ambiguities] == ["odour"]


def test_subjects_are_found_though_many_rows_have_none(rng):
    table = noise(rng, q=[f"s{i}" if i > 15 else None for i in WHO], y=rng.integers(2, size=40)[WHO])
    assert load_dataset(table, "y").subjects.name == "q"


@pytest.mark.parametrize("options", [{}, {"time": "year"}])
def test_with_a_few_years_the_last_rows_are_held_out(rng, options):
    assert holds_out_the_last_rows(walks(rng, year=2021 + np.arange(N) // 160), **options)


def test_numbers_that_look_like_years_are_scored_both_ways(rng):
    (doubt,) = load_dataset(noise(rng, area=1800 + np.arange(N), y=rng.normal(size=N)), "y").ambiguities
    assert doubt.flags == ("--time area", "--column area=number") and doubt.keys == (None, None)


def test_test_rows_that_share_a_possible_subject_are_named(rng):
    table = noise(rng, q=[f"s{i}" for i in WHO], y=np.sin(99 * WHO) + rng.normal(0, 0.2, N))
    assert 'have a "q" that is also in the table' in " ".join(
        fastgd.problem(table[::2], "y", test=table[1::2]).cautions
    )
