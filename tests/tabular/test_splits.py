"""Which rows train, and which test."""

import numpy as np
import pandas as pd
import pytest

import fastgd

N = 400
X = np.random.default_rng(0).normal(size=(N, 3))
LABELS = np.random.default_rng(1).choice(["a", "b", "c"], N, p=[0.75, 0.2, 0.05])
PATIENTS, DAYS = np.arange(N) % 40, pd.date_range("2020-01-01", periods=N)


def table(**columns):
    return pd.DataFrame(X, columns=list("uvw")).assign(**{"y": LABELS} | columns)


def crosses(problem, values, resplit=0):
    parts = [set(np.asarray(values)[pool]) for pool in problem.pools(resplit)]
    return sum(map(len, parts)) > len(set.union(*parts))


@pytest.mark.parametrize("resplit", [0, 1])
def test_duplicate_rows_and_subjects_stay_together_in_every_part_and_fold(resplit):
    origin = np.arange(N) % 100
    cases = [
        (fastgd.problem(X[origin], LABELS[origin]), origin),
        (fastgd.problem(table().iloc[origin], "y"), origin),
        (fastgd.problem(table(patient_id=PATIENTS), "y"), PATIENTS),
        (fastgd.problem(table(ward=PATIENTS), "y", group="ward"), PATIENTS),
        (fastgd.problem(X, LABELS, group=PATIENTS), PATIENTS),
    ]
    for problem, groups in cases:
        assert not crosses(problem, groups, resplit)
        assert sorted(np.concatenate(problem.pools())) == list(range(N))
        folds = problem.splitter.folds(np.arange(N), resplit)
        assert (sum(folds) == 1).all() and not any(set(groups[held]) & set(groups[~held]) for held in folds)
        assert len(set(problem.workload(N).clusters)) == len(set(groups[problem.pools()[2]]))


def test_subjects_that_share_a_row_are_one():
    rows = table(patient_id=PATIENTS)
    rows.iloc[20:40, :4] = rows.iloc[:20, :4].to_numpy()
    assert not crosses(fastgd.problem(rows, "y"), PATIENTS % 20)


def test_natural_repeats_and_a_very_common_row_are_not_duplicates():
    assert fastgd.problem(X > 0, X[:, 0] > 0).splitter.groups is None
    common = np.where(np.arange(N)[:, None] < 150, 0, X)
    assert fastgd.problem(common, common[:, 0] > 0).splitter.groups is None


@pytest.mark.parametrize("order", [1, -1])
def test_rows_in_order_of_a_date_are_tested_on_their_future(order):
    days = DAYS[np.arange(N) // 3][::order]
    problem = fastgd.problem(table(date=days), "y")
    train, validation, test = (days[pool] for pool in problem.pools())
    assert train.max() < validation.min() and validation.max() < test.min()
    assert train[0] == train.max()  # a small size has the latest rows


def test_each_guess_can_be_overruled():
    both = table(date=DAYS, patient_id=PATIENTS)
    assert not crosses(fastgd.problem(both, "y"), PATIENTS)
    for options in ({"time": "date"}, {"group": False}):
        assert fastgd.problem(both, "y", **options).pools()[2].min() == 280
    plain = fastgd.problem(both, "y", split="random").pools()
    assert np.concatenate(plain).tolist() == np.random.default_rng(0).permutation(N).tolist()
    assert fastgd.problem(X, LABELS, time=-np.arange(N)).pools()[2].max() == 119


@pytest.mark.parametrize("seed", range(5))
def test_classes_are_spread_and_a_resplit_keeps_the_test_rows(seed):
    problem = fastgd.problem(X, LABELS, seed=seed)
    first, second = problem.pools(), problem.pools(1)
    assert (first[2] == second[2]).all() and set(first[1]) != set(second[1])
    for pool in (*first, *second, first[0][:56]):
        assert abs((LABELS[pool] == "c").sum() - len(pool) * (LABELS == "c").mean()) < 1.5


@pytest.mark.parametrize("y", [LABELS, LABELS == "a", np.arange(N) % 3, np.exp(2 * X[:, 0] + X[:, 1])])
def test_own_test_rows_are_read_as_the_table_was(y, tmp_path):
    rows = table(
        y=y,
        colour=np.resize(["red", "blue", "green", "grey", "pink"], N),
        born=DAYS[::-1].to_numpy()[PATIENTS * 17 % 40],  # in no order
    )
    rows[:300].to_csv(tmp_path / "train.csv", index=False)
    rows.iloc[300:, ::-1].to_csv(tmp_path / "test.csv", index=False, sep=";")
    split = fastgd.problem(tmp_path / "train.csv", "y", test=tmp_path / "test.csv").split()
    assert [len(part[1]) for part in split[:3]] == [240, 60, 100]
    np.testing.assert_allclose(split.test[0], split.preprocessing.encoder.transform(rows[300:]), atol=1e-6)
    assert split.preprocessing.unscaled(split.test[1]).tolist() == pytest.approx(y[300:].tolist())


def test_own_test_rows_that_the_table_has_too_are_counted():
    assert (
        "50 of your 150" in fastgd.problem(X[:300], LABELS[:300], test=(X[250:], LABELS[250:])).cautions[-1]
    )
    assert "50 of your 150" in fastgd.problem(table()[:300], "y", test=table()[250:]).cautions[-1]


@pytest.mark.parametrize(
    ("source", "target", "options", "cause"),
    [
        (table(), "y", {"test": table(y="z")}, 'class "z"'),
        (table(), "y", {"test": table().drop(columns="y")}, 'test rows.*"y"'),
        (table(), "y", {"test": (X, LABELS)}, "file or a DataFrame; got tuple"),
        (table(g=PATIENTS % 3), "y", {"group": "g"}, "it has 3"),
        (table(g=PATIENTS), "y", {"group": "g", "split": "random"}, "one or the other"),
        (table(), "y", {"split": "time"}, "random"),
        (X, LABELS, {"group": "u"}, r"group must have shape \(400,\), one value per row of X; got \(\)"),
        (X, LABELS, {"test": (X[:, :2], LABELS)}, "test X has 2 columns"),
    ],
)
def test_a_split_that_cannot_be_made_names_the_cause(source, target, options, cause):
    with pytest.raises(ValueError, match=cause):
        fastgd.problem(source, target, **options)


@pytest.mark.parametrize("seed", range(5))
def test_two_subjects_test_however_uneven_they_are(seed):
    subjects = np.minimum(np.arange(N) // 4, 5)
    train, validation, test = fastgd.problem(X, X[:, 0], group=subjects, seed=seed).pools()
    assert len(set(subjects[test])) == 2 and len(train) and len(validation)


def test_every_resplit_of_uneven_subjects_trains_on_as_many_rows():
    subjects = np.random.default_rng(0).integers(14, size=N)
    problem = fastgd.problem(X, X[:, 0], group=subjects)
    assert len({problem.workload(N, resplit).training_rows for resplit in range(10)}) == 1
    assert not any(crosses(problem, subjects, resplit) for resplit in range(10))


def test_dates_are_in_order_despite_a_late_entry_or_a_second_series():
    late = DAYS[np.r_[:100, 101:110, 100, 110:N]]
    for dates in (late, late[::-1], np.tile(DAYS[: N // 4], 4)):
        problem = fastgd.problem(table(date=dates), "y")
        train, validation, test = (np.asarray(dates)[pool] for pool in problem.pools())
        assert train.max() < validation.min() and validation.max() < test.min()
    shuffled = np.random.default_rng(0).permutation(DAYS)
    assert fastgd.problem(table(date=shuffled), "y").splitter.times is None
