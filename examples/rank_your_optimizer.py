"""Rank a new optimizer on the suite's problems. To rank it among all the built-in optimizers, run:

fastgd suite --optimizers all,rank_your_optimizer.py:SoftSign
"""

from dataclasses import dataclass

import numpy as np

import fastgd


@dataclass(frozen=True)
class SoftSign(fastgd.Optimizer):
    """Nesterov's momentum, divided by a moving average of the gradient's size."""

    beta: float = 0.9
    slots = 2  # state values per parameter

    def constants(self, step):
        return self.beta, 1 - self.beta

    @staticmethod
    def rule(x, g, lr, state, constants):
        (mean, size), (beta, weight) = state, constants
        mean, size = beta * mean + weight * g, beta * size + weight * np.abs(g)
        return x - lr * (beta * mean + weight * g) / (size + 1e-8), (mean, size)


if __name__ == "__main__":
    # With out="suite", a second call would run only what is new.
    suite = fastgd.suite(optimizers=["sgd", "nesterov", "adam", SoftSign])
    print(suite)
    fastgd.plot.profiles(suite).figure.savefig("profiles.png")
