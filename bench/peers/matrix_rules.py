"""Muon and SOAP beside Adam, in runs of a sweep's longest length, as the sweep makes them."""

from functools import partial

import fastgd
from bench.peers.table import Table
from fastgd.problems.trials import COSINE, Setting
from fastgd.sweeps.plan import make_plan

_RUNS = 16  # they fill the lanes


def run(table: Table) -> None:
    for problem in ("circles", "robot-arm", "digits"):
        plan = make_plan(fastgd.problem(problem), optimizers=["adam", "muon", "soap"])
        workload, calls = plan.main.repeats.first, {}
        for name, optimizer in plan.optimizers.items():
            settings = [Setting(0.003 + 0.0005 * i, COSINE, 0.05) for i in range(_RUNS)]
            runs = [(workload, setting.applied(optimizer, plan.steps), 0) for setting in settings]
            calls[name] = partial(workload.run_many, runs, plan.steps)
            if any(outcome.status != "completed" for outcome in calls[name]()):
                raise RuntimeError(f"{name} diverged on {problem}, which would cut its runs short")
        for name in ("muon", "soap"):
            table.race(f"a step of {name} in a sweep on {problem}", calls[name], "Adam's", calls["adam"])
