"""The generated language, and a user's own text."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastgd
from fastgd.api.problems import named_problems
from fastgd.problems import language

QUICK = {"optimizers": ["adam", "muon"], "steps": 12, "seeds": 2, "trials": 4}
PROSE = "".join(np.random.default_rng(0).choice(["the ", "café ", "is ", "open\n", "naïve ", "so "], 4000))


def written(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "book.txt").write_bytes(text.encode(encoding))
    return path


def entropy():
    """Of a token, given the two before."""
    following, pairs = language.distribution()
    return -np.einsum("ab,abc->", pairs, following * np.log(following))


def test_the_language_is_fixed():
    assert entropy() == pytest.approx(2.688246, abs=1e-6)


def test_its_tokens_follow_zipfs_law_and_depend_on_both_earlier_ones():
    text, (following, pairs) = (
        language.sequences(20_000, 20, np.random.default_rng(0)),
        language.distribution(),
    )
    zipf = 1 / np.arange(1, 129)
    assert_allclose(np.bincount(text.ravel()) / text.size, zipf / zipf.sum(), rtol=0.15)
    given_two = -np.log(following[text[:, :-2], text[:, 1:-1], text[:, 2:]]).mean()
    given_one = -np.log((pairs / pairs.sum(axis=1, keepdims=True))[text[:, :-1], text[:, 1:]]).mean()
    assert given_two == pytest.approx(entropy(), abs=0.01)
    assert given_two + 0.5 < given_one < -np.log(zipf / zipf.sum())[text].mean() - 0.5


@pytest.mark.parametrize("options", [{}, {"steps": 1000}, {"batch_size": 50}, {"epochs": 3}])
def test_its_text_is_fresh_for_twice_the_longest_run(options):
    problem = fastgd.problem("language", **options)
    (X, y), *held_out = problem.split()[:3]
    windows = np.vstack([X, *(part[0] for part in held_out), problem.split(resplit=1).train[0]])
    assert len(X) == 2 * problem.steps * problem.batch_size
    assert len(np.unique(windows, axis=0)) > 0.999 * len(windows)
    assert_array_equal(X[:, 1:], y[:, :-1])


def test_it_is_in_the_default_suite_unless_that_is_given_a_network():
    assert "language" in named_problems(None, {"epochs": 2})
    assert "language" not in named_problems(None, {"hidden": (8, 4)})


@pytest.mark.parametrize("source", ["language", "text", "tokens"])
def test_a_sweep_reports_resumes_and_gives_a_snippet_that_repeats_its_score(tmp_path, capsys, source):
    X, y = fastgd.problem("language").split(2000).train
    arguments, options = {
        "language": (["language"], {}),
        "text": ([written(tmp_path, PROSE)], {"task": "language"}),
        "tokens": ([X, y], {"model": fastgd.Transformer(8, 1, 2, 16, 128)}),
    }[source]
    first, again = (fastgd.sweep(*arguments, **options, **QUICK, out=tmp_path / "out") for _ in range(2))
    assert first.runs.equals(again.runs)
    assert first.frontier.equals(fastgd.load_sweep(tmp_path / "out").frontier)
    assert "fastgd.Transformer(" in first.report(tmp_path / "report.html").read_text(encoding="utf-8")
    exec(first.setup.snippet, {"X": X, "y": y})
    assert f"{float(capsys.readouterr().out):.4g}" == first.setup.snippet.rpartition("# ")[2]


def test_its_width_and_its_batch_can_vary():
    widths = fastgd.sweep("language", vary={"width": [8, 16]}, **QUICK)
    assert widths.model.model == fastgd.Transformer(16, 1, 2, 16, 128)
    batches = fastgd.sweep("language", vary={"batch_size": [2, 64]}, **QUICK | {"steps": 3})
    assert batches.scaling.value.unique().tolist() == [2, 64]
    assert np.isfinite(batches.scaling.val_loss).all()


def test_a_run_that_blows_up_on_rare_tokens_alone_has_diverged():
    s = fastgd.sweep(
        "language", **QUICK | {"steps": 20, "optimizers": ["adam", "sgd"]}, learning_rates=[10.0]
    )
    assert s.runs.val_loss[s.runs.status == "completed"].max() < 100
    assert (s.runs.status == "diverged").any()


def test_sizes_of_a_text_are_labelled_by_their_own_windows(tmp_path):
    s = fastgd.sweep(written(tmp_path, PROSE), task="language", sizes=[10_000, 15_000], **QUICK)
    assert s.setup.training_rows == [32 * (200 - 16), 32 * (300 - 16)]


def test_a_guessed_encoding_and_a_forgotten_task_are_named(tmp_path):
    with pytest.raises(ValueError, match=r"line 3 of 'book.txt' is not UTF-8"):
        fastgd.problem(written(tmp_path, "a\nb\né" + PROSE, "cp1252"), task="language")
    with pytest.raises(ValueError, match="pass --task language"):
        fastgd.problem(written(tmp_path, PROSE))
    with pytest.raises(ValueError, match="neither a file"):
        fastgd.problem(PROSE, task="language")


@pytest.mark.parametrize(("length", "steps"), [(10_000, 300), (12_345, 2), (300_000, 300)])
def test_held_out_text_never_overlaps_a_training_window(tmp_path, length, steps):
    problem = fastgd.problem(written(tmp_path, (PROSE * 20)[:length]), task="language", steps=steps)
    numbered = type(problem)(**vars(problem) | {"tokens": np.arange(length)})
    splits = [numbered.split(resplit=resplit) for resplit in (0, 1, 5)]
    for split in splits:
        train, validation, test = (np.union1d(*part) for part in split[:3])
        assert len(np.unique(np.r_[train, validation, test])) == len(train) + len(validation) + len(test)
        assert_array_equal(split.test[0], splits[0].test[0])
        assert_array_equal(split.train[0] + 1, split.train[1])
    assert not np.intersect1d(splits[0].validation[0], splits[1].validation[0]).size


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_text_reads_alike_however_it_was_saved(tmp_path, encoding, newline):
    problem = fastgd.problem(written(tmp_path, PROSE.replace("\n", newline), encoding), task="language")
    assert "".join(problem.alphabet[token] for token in problem.tokens) == PROSE


def test_the_rarest_of_many_characters_share_a_token(tmp_path):
    problem = fastgd.problem(
        written(tmp_path, PROSE + "".join(map(chr, range(0x4E00, 0x5000)))), task="language"
    )
    assert (problem.model.vocabulary, problem.tokens.max()) == (256, 255)
    assert "share one token" in problem.notes[0]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (PROSE[:9999], {}, "too short: it has 9,999 characters"),
        ("", {}, "too short"),
        ("a" * 20_000, {}, "only one character"),
        ("\0\1\2" * 9000, {}, "is not text"),
        (PROSE, {"target": "y"}, "target does not apply"),
        (PROSE, {"drop": ["y"]}, "drop does not apply"),
        (PROSE, {"hidden": (8, 4)}, "one width"),
        (PROSE, {"loss": "mse"}, "loss does not apply"),
        (PROSE, {"model": fastgd.Network()}, "needs a fastgd.Transformer"),
        (PROSE, {"model": fastgd.Transformer(vocabulary=5)}, "needs a vocabulary of"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_what_is_refused(tmp_path, text, options, message):
    with pytest.raises(ValueError, match=message):
        fastgd.problem(written(tmp_path, text), task="language", **options)
