"""A line through six points, and why one rate for the slope and the intercept is slow."""

import matplotlib.pyplot as plt
import numpy as np

import fastgd
from fastgd import plot

x = [30, 46, 60, 65, 77, 95]
y = [31, 30, 80, 49, 70, 118]


def descend(rate, steps, start=(0, 0)):
    """The (slope, intercept) at the start and after each step."""
    path = [start]
    model, keep = fastgd.Linear(loss="ssr"), lambda epoch: path.append(epoch.params)
    fastgd.train(model, x, y, fastgd.SGD(rate), epochs=steps, init=start, callbacks=[keep])
    return np.array(path)


# A rate of zero holds the intercept, which leaves a parabola to descend.
slopes = descend([1e-5, 0], steps=15, start=(0, -18))[:, 0]
print(f"The slope alone, after 15 steps: {slopes[-1]:.5f}")

# The cost is far steeper along the slope, so a rate that is safe there hardly moves the intercept.
paths = {"one rate": descend(1e-5, steps=1000), "a rate for each": descend([1e-5, 1e-2], steps=1000)}
for name, path in paths.items():
    print(f"With {name}: slope {path[-1, 0]:.4f}, intercept {path[-1, 1]:.4f}")
print("Exact: slope {:.4f}, intercept {:.4f}".format(*np.polyfit(x, y, 1)))

figure, axes = plt.subplot_mosaic(
    "ab;cd", figsize=(9.5, 8), layout="constrained", per_subplot_kw={"c": {"projection": "3d"}}
)
plot.lines(x, y, [(0.5, -18), (1.3, -18), (2, -18)], axes["a"]).set_title("Candidates and their residuals")
plot.cost_over_slope(x, y, -18, axes["b"], paths={"SGD": slopes}).set_title("Descent on the slope alone")
plot.cost_surface(x, y, axes["c"], paths=paths).set_title("One rate stalls in the valley")
fitted = {name: path[-1] for name, path in paths.items()}
plot.lines(x, y, fitted, axes["d"], residuals=False).set_title("After 1,000 steps")
figure.savefig("line.png")
