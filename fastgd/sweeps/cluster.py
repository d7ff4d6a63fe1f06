"""Run sweeps on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Sweeps in this block use the cluster whose scheduler is at ``address``, if there is one."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError(
            '--scheduler needs Dask: install fastgd with its extra, as in pip install ".[dask]"'
        ) from None
    with Client(address, timeout=10), joblib.parallel_config(backend="dask"):
        yield
