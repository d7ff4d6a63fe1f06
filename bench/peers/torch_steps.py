"""A whole run with a PyTorch optimizer, beside nothing but as many calls of its ``step()``."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytorch_optimizer
import torch

import fastgd
from bench.peers.table import Table

_STEPS, _RATE = 600, 0.01  # the default sweep's longest run


def _steps_alone(kind: Any, tensors: list[np.ndarray]) -> Callable[[], None]:
    params = [torch.nn.Parameter(torch.tensor(each.T.copy())) for each in tensors]
    for each in params:
        each.grad = torch.randn_like(each)
    step = kind(params, lr=_RATE).step

    def steps() -> None:
        for _ in range(_STEPS):
            step()

    return steps


def run(table: Table) -> None:
    problem: Any = fastgd.problem("circles")
    X, y = problem.split().train
    for kind in (
        torch.optim.Adam, torch.optim.AdamW, torch.optim.RAdam, pytorch_optimizer.MARS, torch.optim.RMSprop,
        torch.optim.SGD,
    ):  # fmt: skip

        def ours(kind: Any = kind) -> fastgd.TrainResult:
            optimizer = fastgd.TorchOptimizer(kind, _RATE)
            return fastgd.train(problem.model, X, y, optimizer, steps=_STEPS, batch_size=problem.batch_size)

        alone = _steps_alone(kind, list(ours().tensors.values()))
        table.race(
            f"2-10-10-1 on circles, {_STEPS} steps of {kind.__name__}", ours, "its `step()` alone", alone
        )
