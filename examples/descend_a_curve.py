"""Descent on a curve with three minima: plain descent is caught by the first, and momentum rolls on."""

import matplotlib.pyplot as plt
import numpy as np

import fastgd
from fastgd import plot


def f(x):
    return 0.08 * x**2 + np.sin(x)


def slope(x):
    return 0.16 * x + np.cos(x)


start = -7.95
print(f"The slope at {start} is {slope(start):.5f}, so descent moves to the right.")

runs = {
    "SGD": fastgd.minimize(f, start, fastgd.SGD(0.2), steps=500, grad=slope),
    "EMAMomentum": fastgd.minimize(f, start, fastgd.EMAMomentum(0.2, beta=0.9), steps=500, grad=slope),
}
for name, run in runs.items():
    print(f"{name} ends at x = {run.x:.4f}, where f = {run.value:.4f}")

x = np.linspace(-10, 10, 1000)
figure, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")
plot.curve(x, f, left, tangent_at=start).set_title("The tangent points downhill")
plot.curve(x, f, middle, paths=runs).set_title("Momentum escapes the local minimum")
plot.positions(runs, right).set_title("The same paths, step by step")
figure.savefig("curve.png")
