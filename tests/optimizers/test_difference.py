import math
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import python

import fastgd
from fastgd.cli import run
from fastgd.optimizers import difference


@dataclass(frozen=True)
class Slipping(fastgd.Optimizer):
    """Plain descent, but for the gains from step 7."""

    per_layer = True
    rule = staticmethod(fastgd.SGD.rule)

    def constants(self, step):
        return (1 + (step >= 7),)

    def rule_for(self, role):
        return (lambda x, g, lr, state, c: (x - c[0] * lr * g, state)) if role == "gain" else self.rule


class RateInside(fastgd.Momentum):
    @staticmethod
    def rule(x, g, lr, state, constants):
        velocity = constants[0] * state[0] + lr * g
        return x - velocity, (velocity,)


def test_it_says_where_they_first_depart():
    found = difference(Slipping(0.1), "sgd")
    assert (found.step, found.tensor.rpartition(".")[2]) == (7, "gain") and found >= found.first > 1e-6
    assert "step 7" in str(found) and found.tensor in str(found)


def test_a_port_that_differs_only_under_a_schedule():
    assert "decay" in difference(RateInside, "momentum").run


def test_a_rule_that_is_not_compiled_is_compared_too():
    class InPlace(fastgd.Optimizer):
        @staticmethod
        def rule(x, g, lr, state, constants):
            return x - lr * np.array(list(g)), state

    found = difference(InPlace, "sgd")
    assert found < 1e-14 and found.step is None and "same steps" in str(found)


def test_divergence_is_no_agreement():
    assert difference(fastgd.SGD(1e9), fastgd.SGD(0.1)) == math.inf
    with pytest.raises(ValueError, match="both optimizers diverged"):
        difference("sgd", "sgd", lr=1e9)


def test_the_command(capsys):
    assert run(["difference", "adam", "adam"]) == 0 and "same steps" in capsys.readouterr().out
    assert run(["difference", "adam", "radam"]) == 1 and "step 1 " in capsys.readouterr().out
    assert run(["difference", "adam", "numpy:Adam"]) == 1 and "numpy has no Adam" in capsys.readouterr().err


@pytest.mark.parametrize(("package", "wrapper"), [("torch", "TorchOptimizer"), ("optax", "OptaxOptimizer")])
def test_a_library_that_is_absent_gives_a_plain_message(package, wrapper):
    code = f"""import sys
import fastgd
from fastgd.optimizers import difference
assert not {{"torch", "optax", "jax"}} & sys.modules.keys()
sys.modules["{package}"] = None
for call, arguments in [(fastgd.{wrapper}, (print, 0.1)), (difference, ["{package}:A"] * 2)]:
    try:
        call(*arguments)
    except ValueError as error:
        print(error)"""
    assert python("-c", code).count(f"needs the package {package}, which is not installed") == 2
