"""A new rule, ranked on thirteen problems. From the command line, among all the built-in ones:

fastgd suite --optimizers all,rank_your_optimizer.py:SoftSign
"""

from dataclasses import dataclass

import numpy as np

import fastgd


@dataclass(frozen=True)
class SoftSign(fastgd.Optimizer):
    """Nesterov's momentum, divided by a moving average of the gradient's size."""

    beta: float = 0.9
    slots = 2  # values of state for each parameter

    def constants(self, step):
        return self.beta, 1 - self.beta

    @staticmethod
    def rule(x, g, lr, state, constants):
        (mean, size), (beta, share) = state, constants
        mean, size = beta * mean + share * g, beta * size + share * np.abs(g)
        return x - lr * (beta * mean + share * g) / (size + 1e-8), (mean, size)


if __name__ == "__main__":
    # With out="suite", a second call would run only what is new.
    suite = fastgd.suite(optimizers=["sgd", "nesterov", "adam", SoftSign])
    print(suite)
    fastgd.plot.profiles(suite).figure.savefig("profiles.png")
