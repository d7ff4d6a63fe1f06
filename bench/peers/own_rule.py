"""A user's own optimizer beside the built-in one."""

from dataclasses import replace

from bench.peers.table import Table
from fastgd.speed.cases import check_agreement
from fastgd.speed.cases.runs import CIRCLES, DIGITS, OwnAdam, movement


def run(table: Table) -> None:
    for name, training, rows in [
        ("2-10-10-1 on circles", CIRCLES, 1100),
        ("64-64-32-10 on digits", DIGITS, 1792),
    ]:
        own = replace(training, optimizer=OwnAdam(training.optimizer.lr)).sides(rows).kernel
        built_in = training.sides(rows).kernel
        check_agreement(name, movement(own()), movement(built_in()), 1e-3)
        table.race(f"{name}, a user's own Adam", own, "the built-in `Adam`", built_in)
