"""Two threads beside one."""

from functools import partial

from bench.peers.our_sweep import our_sweep, validation_losses
from bench.peers.table import Table
from fastgd import SGD, Linear, train
from fastgd.harness.cases import check_agreement, data


def run(table: Table) -> None:
    rows = 50_000 if table.quick else 500_000
    fit = partial(train, Linear(), *data.plane(rows, 64), SGD(0.1), 50)
    check_agreement("least squares", fit(n_jobs=2).params, fit(n_jobs=1).params, 0)
    work = f"`Linear`, {rows:,} × 64, full batch, 50 epochs, two threads"
    table.race(work, partial(fit, n_jobs=2), "one thread", partial(fit, n_jobs=1))

    two, one = partial(our_sweep, 2), partial(our_sweep, 1)
    check_agreement("sweep", validation_losses(two()).to_numpy(), validation_losses(one()).to_numpy(), 0)
    table.race("a sweep of 256 runs on circles, two threads", two, "one thread", one)
