"""Optimizers from a user's Python file."""

import sys
from pathlib import Path

import pytest

import fastgd
from fastgd.cli import run
from fastgd.sweeps.naming import named_optimizers

RULE = """import sys
import fastgd

class Mine(fastgd.Optimizer):
    slots = 1

    @staticmethod
    def rule(x, g, lr, state, constants):
        (m,) = state
        return x - lr * (m + g), (0.5 * m + g,)
"""


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", ["sweep line", "sweep wave", "suite line"])
@pytest.mark.parametrize(
    ("code", "words"),
    [
        (RULE.replace("lr * (", "rate * ("), ["my.py failed in line 10", "'rate' is not defined"]),
        (RULE.replace("slots = 1", "pass"), ["my.py failed in line 9", "slots"]),
        (RULE.replace("(m,) = state", "sys.exit(0)"), ["my.py failed in line 9", "exit"]),
        (RULE + "sys.exit(0)", ["my.py failed in line 11", "exit"]),
        (RULE + "def", ["my.py", "SyntaxError", "line 11"]),
        (RULE.replace("def rule", "def step"), ["can't make Mine", "rule"]),
    ],
)
def test_a_mistake_gets_its_line_and_its_cause(command, code, words, capsys):
    Path("my.py").write_text(code)
    assert run([*command.split(), "--optimizers", "my.py:Mine"]) == 1
    error = capsys.readouterr().err
    assert error.count("\n") == 1 and all(word in error for word in words)


def test_each_file_imports_the_module_beside_it():
    for folder, factor in (("a", 2), ("b", 3)):
        Path(folder).mkdir()
        Path(folder, "beside.py").write_text(f"FACTOR = {factor}")
        Path(folder, "my.py").write_text("import beside\n" + RULE.replace("lr * (", "beside.FACTOR * lr * ("))
    path = list(sys.path)
    optimizers = named_optimizers(["a/my.py:Mine", "b/my.py:Mine"])[0].values()
    assert [fastgd.minimize(lambda x: x, 0, each, 1, lambda x: 1.0).x for each in optimizers] == [-2, -3]
    assert sys.path == path


@pytest.mark.parametrize("order", [1, -1])
def test_a_built_in_name_means_the_built_in_rule(order):
    Path("my.py").write_text(RULE.replace("Mine", "Adam"))
    s = fastgd.sweep("line", optimizers=["my.py:Adam", "adam"][::order], learning_rates=[1e-5], epochs=5)
    assert s.setup.optimizers == ["own-adam", "adam"][::order]
    assert type(s.tuned[s.setup.baseline]) is fastgd.Adam
