"""Which settings an optimizer tries: a grid of rates and schedules, or quasirandom trials."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastgd._core import checks
from fastgd.optimizers import Optimizer
from fastgd.problems.trials import CONSTANT, OWN, SCHEDULES, Setting
from fastgd.sweeps import rates


@dataclass(frozen=True)
class Search:
    """The same for every optimizer of a sweep. What one tries depends on no other."""

    rates: tuple[float, ...] | None  # the user's own
    schedules: tuple[str, ...]
    trials: int | None
    seed: int

    @classmethod
    def of(cls, learning_rates: Any, schedules: Any, trials: Any, seed: int) -> Self:
        listed = SCHEDULES if schedules is None else schedules
        listed = listed if np.iterable(listed) and not isinstance(listed, str) else [listed]
        asked = {checks.one_of("each of schedules", name, SCHEDULES) for name in listed}
        if not asked:
            raise ValueError("schedules is empty")
        return cls(
            None if learning_rates is None else rates.given_rates(learning_rates),
            tuple(name for name in SCHEDULES if name in asked),
            None if trials is None else checks.whole("trials", trials),
            seed,
        )

    @property
    def count(self) -> int:
        """The most settings that an optimizer starts with."""
        return self.trials or len(self.rates or rates.DEFAULT_RATES) * len(self.schedules)

    @property
    def grows(self) -> bool:
        return self.rates is None and self.trials is None

    def _schedules(self, optimizer: Optimizer) -> tuple[str, ...]:
        if not isinstance(optimizer.lr, float):
            return (OWN,)
        return self.schedules if optimizer.wants_decay else (CONSTANT,)

    def grid(self, optimizer: Optimizer, lrs: Iterable[float]) -> list[Setting]:
        return [Setting(lr, schedule) for lr in sorted(lrs) for schedule in self._schedules(optimizer)]

    def first_settings(self, optimizer: Optimizer) -> list[Setting]:
        lrs = self.rates or rates.default_rates(optimizer.rate_scale)
        return (
            self.grid(optimizer, lrs) if self.trials is None else self._sampled(optimizer, lrs, self.trials)
        )

    def _sampled(self, optimizer: Optimizer, lrs: tuple[float, ...], count: int) -> list[Setting]:
        """Halton's sequence, shifted at random. All optimizers get the same rates and schedules."""
        from scipy.stats import qmc  # slow to import

        free = [name for name in optimizer.ranges if name not in optimizer.settings()]
        shift = np.random.default_rng(self.seed).random(2 + len(free))
        schedules, settings = self._schedules(optimizer), []
        for on_rate, on_schedule, *rest in (qmc.Halton(len(shift), scramble=False).random(count) + shift) % 1:
            varied = optimizer.at(dict(zip(free, map(float, rest), strict=True)))
            lr = float(f"{lrs[0] * (lrs[-1] / lrs[0]) ** on_rate:.3g}")
            others = tuple((name, getattr(varied, name)) for name in free)
            settings.append(Setting(lr, schedules[int(on_schedule * len(schedules))], others))
        return list(dict.fromkeys(settings))
