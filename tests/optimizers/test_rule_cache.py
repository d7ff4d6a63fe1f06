"""A rule that was compiled once must not be used again after something that it reads has changed."""

import os
import types

import numpy as np
import pytest
from helpers import assert_close

import fastgd

X, Y = np.eye(3), np.arange(3.0)


def in_a_dict(path, patch):
    options = {}
    return lambda: options["scale"], lambda value: options.update(scale=value)


def in_an_array(path, patch):
    cell = np.zeros(1)
    return lambda: float(cell[0]), cell.fill


def in_a_helper_that_is_defined_again(path, patch):
    notebook = {"__name__": "notebook"}
    exec("def read(): return helper()", notebook)
    return notebook["read"], lambda value: exec(f"def helper(): return {value}", notebook)


def in_a_module_that_is_passed_on(path, patch):
    config = types.ModuleType("config")

    def scale_of(module):
        return module.scale

    return lambda: scale_of(config), lambda value: setattr(config, "scale", value)


def behind_a_special_method(path, patch):
    options = {}

    class Settings:
        def __getitem__(self, name):
            return options[name]

    return lambda: Settings()["scale"], lambda value: options.update(scale=value)


def in_the_environment(path, patch):
    return lambda: float(os.getenv("SCALE")), lambda value: patch.setenv("SCALE", str(value))


def in_a_file(path, patch):
    return lambda: float(path.read_text()), lambda value: path.write_text(str(value))


def in_a_file_that_numpy_reads(path, patch):
    name = str(path)
    return lambda: float(np.genfromtxt(name)), lambda value: path.write_text(str(value))


@pytest.mark.parametrize(
    "place",
    [
        in_a_dict,
        in_an_array,
        in_a_helper_that_is_defined_again,
        in_a_module_that_is_passed_on,
        behind_a_special_method,
        in_the_environment,
        in_a_file,
        in_a_file_that_numpy_reads,
    ],
)
def test_a_value_that_changes_between_runs_is_seen(place, tmp_path, monkeypatch):
    read, write = place(tmp_path / "scale.txt", monkeypatch)

    class Scaled(fastgd.Optimizer):
        @staticmethod
        def rule(x, g, lr, state, constants):
            return x - lr * read() * g, ()

    for scale in (1.0, 1.0, 3.0):
        write(scale)
        found, expected = (
            fastgd.train(fastgd.Linear(), X, Y, each, 3).params
            for each in (Scaled(0.1), fastgd.SGD(0.1 * scale))
        )
        assert_close(found, expected, float)
