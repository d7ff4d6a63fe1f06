"""A changed case must not continue its old asv history."""

import shutil

import pytest

from bench.history import _versions, times


@pytest.fixture
def case_file(tmp_path, monkeypatch):
    monkeypatch.setattr(
        _versions, "_CHECKED_OUT", shutil.copytree(_versions._CHECKED_OUT, tmp_path / "cases")
    )
    return tmp_path / "cases" / "data.py"


def test_a_comment_keeps_the_history(case_file):
    case_file.write_bytes(case_file.read_bytes() + b"# a remark\n")
    assert _versions.version_of(times.__file__) == times.version
    _versions.skip_other_cases()


def test_a_changed_case_starts_a_new_history_without_the_older_commits(case_file):
    case_file.write_bytes(case_file.read_bytes() + b"ROWS = 7\n")
    assert _versions.version_of(times.__file__) != times.version
    with pytest.raises(NotImplementedError):
        times.Cases().setup(times.Cases.params[0])
