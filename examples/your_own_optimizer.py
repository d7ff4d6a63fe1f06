"""An optimizer of your own runs compiled, and enters a sweep beside the built-in ones."""

from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np

import fastgd
from fastgd import plot


@dataclass(frozen=True)
class Signum(fastgd.Optimizer):
    """Steps of one size, against the sign of a moving average of gradients."""

    beta: float = 0.9
    slots = 1  # state values per parameter

    def constants(self, step):
        return self.beta, 1 - self.beta

    @staticmethod
    def rule(x, g, lr, state, constants):
        (average,), (beta, weight) = state, constants
        average = beta * average + weight * g
        return x - lr * np.sign(average), (average,)


sweep = fastgd.sweep("circles", optimizers=["sgd", "adam", Signum], sizes=[2000])
print(sweep)

figure, (left, right) = plt.subplots(1, 2, figsize=(9.5, 3.8), layout="constrained")
plot.by_rate(sweep, left)
plot.ranking(sweep, right)
figure.savefig("signum.png")
