"""Training in eager PyTorch: tensors sliced by hand, since a DataLoader would cost more than the steps."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from bench.peers.job import Job

_LOSSES: dict[str, Callable[..., Any]] = {
    "binary_cross_entropy": lambda z, y: functional.binary_cross_entropy_with_logits(z[:, 0], y),
    "cross_entropy": functional.cross_entropy,
    "mse": functional.mse_loss,
}


def trainer(job: Job, fused: bool) -> Callable[[], Any]:
    """A call that trains and returns the layers."""
    X, y, loss = torch.tensor(job.X), torch.tensor(job.y), _LOSSES[job.loss]
    y = y if job.loss == "cross_entropy" else y.to(X.dtype)
    batches = None if job.batches is None else torch.tensor(job.batches)

    def run() -> Any:
        layers = [[torch.tensor(part, requires_grad=True) for part in layer] for layer in job.layers]
        optimizer = torch.optim.Adam([part for layer in layers for part in layer], job.lr, fused=fused)
        *hidden, (last_W, last_b) = layers
        for epoch in range(job.epochs):
            pairs = [(X, y)] if batches is None else zip(X[batches[epoch]], y[batches[epoch]], strict=True)
            for values, targets in pairs:
                for W, b in hidden:
                    values = torch.addmm(b, values, W).tanh()
                optimizer.zero_grad()
                loss(torch.addmm(last_b, values, last_W), targets).backward()
                optimizer.step()
        return [[part.detach().numpy() for part in layer] for layer in layers]

    return run
