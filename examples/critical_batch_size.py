"""Up to a point, twice the batch halves the steps. That point is the critical batch size."""

import matplotlib.pyplot as plt

import fastgd

batches = [2, 8, 32, 128, 512]
sweep = fastgd.sweep("robot-arm", vary={"batch_size": batches}, optimizers=["adam", "nesterov"], seeds=4)
print(sweep.critical_batch.round(1))

figure, (left, right) = plt.subplots(1, 2, figsize=(9.5, 3.8), layout="constrained")
fastgd.plot.scaling(sweep, left, metric="steps")
fastgd.plot.rate_map(sweep, right, optimizer="adam")
figure.savefig("batch-size.png")
