"""The default sweep's own runs beside JAX doing the same runs, on all cores.

Both sides train each run and score it. JAX is given the initial weights, the batches and each step's rate,
already on its devices, and records no learning curves. Its compile time is not counted.
"""

import itertools
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, cast

import jax
import numpy as np

from bench.peers.our_sweep import default_runs, validation_losses
from bench.peers.sweep_in_jax import RULES, Rows, Run, program
from bench.peers.table import Table
from fastgd import reference
from fastgd._core.updates import RATE
from fastgd.optimizers.constants import step_constants
from fastgd.problems.fitting import Fitting
from fastgd.problems.trials import Trial
from fastgd.speed.cases import check_agreement
from fastgd.sweeps.plan import SweepPlan

Call = tuple[list[Trial], Callable[[], Any]]
_SETTINGS = "beta", "beta1", "beta2", "eps", "weight_decay", "adamw_lr_ratio"


def _stacked(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *parts: np.stack(parts), *trees)


class Handover:
    """The runs of one size, as arrays for JAX."""

    def __init__(self, plan: SweepPlan, trials: list[Trial]) -> None:
        self.variant, self.longest = plan.variants[trials[0].value], max(each.steps for each in trials)
        self.splits = [cast(Fitting, split) for pair in self.variant.repeats.splits for split in pair]
        self.seeds = sorted({each.seed for each in trials})
        self.trainer = cast(Fitting, self.variant.repeats.first).trainer
        train, validation = (
            _stacked([tuple(np.float32(part) for part in getattr(each.split, which)) for each in self.splits])
            for which in ("train", "validation")
        )
        rows = Rows(train, validation, np.stack([self._batches(seed) for seed in self.seeds]))
        self.rows = cache(partial(jax.device_put, rows))

    def _batches(self, seed: int) -> np.ndarray:
        per_epoch, batch = self.trainer.steps_per_epoch, self.trainer.batch
        orders = np.zeros((-(-self.longest // per_epoch), per_epoch * batch), np.intp)
        for epoch, order in enumerate(orders):
            reference.shuffle(order[: len(self.trainer.data.X)], seed, epoch)
        return orders.reshape(-1, batch).astype(np.int32)

    def source(self, trial: Trial) -> tuple[int, int]:
        """Its split and its seed, as positions in ``Rows``."""
        split = cast(Fitting, self.variant.repeats.workload(trial.stage, trial.repeat))
        return self.splits.index(split), self.seeds.index(trial.seed)

    def run(self, trial: Trial) -> Run:
        optimizer = trial.setting.applied(self.variant.optimizers[trial.optimizer], trial.steps)
        rates = np.zeros(self.longest, np.float32)
        rates[: trial.steps] = step_constants(optimizer, 0, trial.steps, rates.dtype)[:, RATE]
        settings = {name: getattr(optimizer, name) for name in _SETTINGS if hasattr(optimizer, name)}
        layers = self.trainer.layout.dense_views(self.trainer.initial_params(trial.seed))
        return Run(layers, rates, jax.tree.map(np.float32, settings))

    def blocks(self, trials: list[Trial], shared: int, own: int) -> Iterator[tuple[list[Trial], bool]]:
        """So many runs that share their batches, then so many with their own, and the rest one by one."""
        by_source, left = defaultdict(list), []
        for trial in trials:
            by_source[self.source(trial)].append(trial)
        for group in by_source.values():
            whole = len(group) - len(group) % shared if shared > 1 else 0
            yield from ((group[first : first + shared], True) for first in range(0, whole, shared))
            left += group[whole:]
        whole = len(left) - len(left) % own
        yield from ((left[first : first + own], own == 1) for first in range(0, whole, own))
        yield from (([trial], True) for trial in left[whole:])


def _calls(
    handovers: dict[float, Handover], trials: list[Trial], flat: bool, ynn: bool, shared: int, own: int
) -> list[Call]:
    """For one optimizer's trials. They take the devices in turn."""
    calls: list[Call] = []
    alike, devices = defaultdict(list), itertools.cycle(jax.devices())
    for trial in trials:
        alike[trial.value, trial.steps].append(trial)
    for (value, steps), group in alike.items():
        handover = handovers[value]
        for (block, share_rows), device in zip(handover.blocks(group, shared, own), devices, strict=False):
            sources, runs = list(map(handover.source, block)), list(map(handover.run, block))
            arguments = (
                steps,
                *(sources[0] if share_rows else _stacked(sources)),
                _stacked(runs) if len(runs) > 1 else runs[0],
            )
            fit = program(block[0].optimizer, flat, ynn, len(block), share_rows)
            calls.append((block, partial(fit, handover.rows(device), *jax.device_put(arguments, device))))
    return calls


def _in_jax(calls: list[Call]) -> dict[Trial, float]:
    """The validation losses. A thread for each device keeps both busy."""
    with ThreadPoolExecutor(jax.device_count()) as pool:
        ends = pool.map(lambda call: np.ravel(call[1]()[1]).tolist(), calls)
        return {
            trial: loss
            for (block, _), losses in zip(calls, ends, strict=True)
            for trial, loss in zip(block, losses, strict=True)
        }


def _best_form(
    table: Table, handovers: dict[float, Handover], sample: list[Trial], check: Callable[[Any], None]
) -> dict[str, Any]:
    name = sample[0].optimizer
    forms: dict[Callable[[], Any], dict[str, Any]] = {}

    def build(**form: Any) -> Callable[[], Any]:
        call = partial(_in_jax, _calls(handovers, sample, **form))
        forms[call] = form
        return call

    flat = (False, True) if RULES[name][2] else (False,)
    choices = {"ynn": (True, False), "flat": flat, "shared": (16, 1), "own": (16, 1, 48)}
    described, best = table.fastest(build, choices, check)
    print(f"JAX's best form for {name}: {described}", file=sys.stderr)
    return forms[best]


def run(table: Table) -> None:
    jax.config.update("jax_num_cpu_devices", len(os.sched_getaffinity(0)))
    plan, trials = default_runs(table.quick)
    ours = partial(validation_losses, plan, trials)
    losses = ours()
    handovers = {
        value: Handover(plan, [each for each in trials if each.value == value]) for value in plan.variants
    }

    def check(theirs: dict[Trial, float]) -> None:
        # Long runs magnify rounding. So do high rates: they saturate tanh, whose last bit then decides
        # whether a gradient is zero.
        stable = [trial for trial in theirs if trial.steps <= 20 and trial.setting.lr <= 0.1]
        found, expected = (np.array([each[trial] for trial in stable]) for each in (losses, theirs))
        check_agreement(f"the sweep's runs of {stable[0].optimizer}", found, expected, 1e-3)

    calls: list[Call] = []
    for name in plan.optimizers:
        own = [each for each in trials if each.optimizer == name]
        sample = [each for each in own if plan.variants[each.value] is plan.main and each.steps <= 150]
        calls += _calls(handovers, own, **_best_form(table, handovers, sample, check))
    check(_in_jax(calls))
    work = f"the default sweep's {len(trials):,} runs"
    table.race(work, ours, "JAX `vmap`, the same runs", partial(_in_jax, calls), most_rounds=5, warm=False)
