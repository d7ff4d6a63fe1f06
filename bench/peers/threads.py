"""Two threads beside one."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from bench.peers.our_sweep import default_runs, validation_losses
from bench.peers.table import Table
from fastgd import SGD, Linear, Network, sweep, train
from fastgd.speed.cases import check_agreement, data


def _control(table: Table) -> None:
    """What the machine itself allows just now: two virtual cores may be sharing a real one."""
    X, y = data.circles(1100, "float32")

    def long_run(seed: int) -> object:
        return train(Network(), X, y, SGD(0.1), 5000, 100, seed)

    with ThreadPoolExecutor(2) as pool:
        both, in_turn = (lambda each=each: list(each(long_run, range(2))) for each in (pool.map, map))
        table.race("control: two long runs that share nothing, two threads", both, "one thread", in_turn)


def run(table: Table) -> None:
    _control(table)
    rows = 50_000 if table.quick else 500_000
    fit = partial(train, Linear(), *data.plane(rows, 64), SGD(0.1), 50)
    check_agreement("least squares", fit(n_jobs=2).params, fit(n_jobs=1).params, 0)
    work = f"`Linear`, {rows:,} × 64, full batch, 50 epochs, two threads"
    table.race(work, partial(fit, n_jobs=2), "one thread", partial(fit, n_jobs=1))

    runs = partial(validation_losses, *default_runs(table.quick))
    two, one = partial(runs, 2), partial(runs, 1)
    np.testing.assert_array_equal(list(two().values()), list(one().values()))
    table.race("the default sweep's runs, two threads", two, "one thread", one, most_rounds=5)

    default = partial(sweep, seeds=1 if table.quick else None)
    work = "the default sweep, two threads"
    table.race(work, partial(default, n_jobs=2), "one thread", partial(default, n_jobs=1), most_rounds=5)
    _control(table)
