"""Three optimizers on a ring around a disc. At one rate Adam is far ahead; tuned, the gap nearly closes."""

import matplotlib.pyplot as plt

import fastgd
from fastgd import plot

data = fastgd.problem("circles").split()
model = fastgd.Network(hidden=(10, 10), activation="tanh", loss="binary_cross_entropy")
kinds = {"sgd": fastgd.SGD, "nesterov": fastgd.Nesterov, "adam": fastgd.Adam}


def compare(optimizers, title, file):
    """Train each optimizer once, and draw its curves and its decision boundary."""
    figure, axes = plt.subplot_mosaic("LLLAAA;001122", figsize=(9.5, 7), layout="constrained")
    runs = {}
    for position, (name, optimizer) in enumerate(optimizers.items()):
        runs[name] = fastgd.train(model, *data.train, optimizer, batch_size=100, validation=data.validation)
        accuracy = runs[name].evaluate(*data.test)["accuracy"]
        print(f"{title}: {name} gets {accuracy:.3f}")
        ax = plot.decision_boundary(runs[name], *data.test, axes[str(position)])
        ax.set_title(f"{name}: {accuracy:.0%}")
    plot.history(runs, axes["L"])
    plot.history(runs, axes["A"], metric="accuracy")
    figure.suptitle(title)
    figure.savefig(file)


compare({name: kind(0.01) for name, kind in kinds.items()}, "One rate", "circles-one-rate.png")

# A sweep chooses each rate, warm-up and momentum on validation rows, for runs of this length.
sweep = fastgd.sweep("circles", optimizers=list(kinds), sizes=[2000])
compare({name: sweep.tuned[name] for name in kinds}, "Tuned", "circles-tuned.png")
print(*sweep.verdict, sep="\n")
