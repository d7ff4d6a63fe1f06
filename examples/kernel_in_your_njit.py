"""Call a kernel from your own compiled function: here, to bootstrap the slope of a line."""

import matplotlib.pyplot as plt
import numpy as np
from numba import njit

from fastgd import kernels


@njit
def bootstrap_slopes(x, y, resamples, rng):
    slopes = np.empty(resamples)
    for resample in range(resamples):
        rows = rng.integers(0, len(x), len(x))
        xs, ys, slope, intercept = x[rows], y[rows], 0.0, 0.0
        for _ in range(100):
            _, by_slope, by_intercept = kernels.line_ssr_grad(xs, ys, slope, intercept)
            slope -= 0.2 / len(x) * by_slope
            intercept -= 0.2 / len(x) * by_intercept
        slopes[resample] = slope
    return slopes


rng = np.random.default_rng(0)
x = rng.normal(size=500)
y = 2 * x + 1 + rng.normal(size=500)

slopes = bootstrap_slopes(x, y, 2000, rng)
low, high = np.quantile(slopes, [0.025, 0.975])
print(f"The slope lies between {low:.3f} and {high:.3f}; the true one is 2.")

figure, ax = plt.subplots(figsize=(4.6, 3.1), layout="constrained")
ax.hist(slopes, bins=40)
ax.set(xlabel="fitted slope", ylabel="resamples")
figure.savefig("bootstrap.png")
