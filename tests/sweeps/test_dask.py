import logging
import os
import signal

import joblib
import pandas as pd
import pytest

import fastgd
from fastgd import cli
from fastgd.sweeps.watching import Watcher

distributed = pytest.importorskip("distributed")
# A killed worker leaves sockets for the garbage collector.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::ResourceWarning")]

OPTIONS = {
    "optimizers": ["sgd", "adam"],
    "learning_rates": [0.01, 0.1],
    "sizes": [500, 2000],
    "seeds": 4,
    "steps": 200,
}


@pytest.fixture(scope="module")
def on_threads():
    return fastgd.sweep(**OPTIONS).runs.drop(columns="seconds")


@pytest.fixture
def client(on_threads):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def tasks_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_a_cluster_gives_the_same_results_and_gets_the_data_once(client, on_threads, monkeypatch):
    sent, scatter = [], client.scatter
    monkeypatch.setattr(
        client, "scatter", lambda data, **options: sent.append(data) or scatter(data, **options)
    )
    with joblib.parallel_config(backend="dask"):
        runs = fastgd.sweep(**OPTIONS).runs
    pd.testing.assert_frame_equal(runs.drop(columns="seconds"), on_threads, check_exact=True)
    assert len(sent) == 1
    assert 0 < sum(tasks_done(client).values()) < len(runs) / 5


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize("victims", [1, 2])
def test_killed_workers_lose_no_runs(victims, client, on_threads, monkeypatch):
    alive = list(client.run(os.getpid).values())[:victims]

    def kill(*_):
        while alive:
            os.kill(alive.pop(), signal.SIGKILL)

    monkeypatch.setattr(Watcher, "advanced", kill)
    monkeypatch.setattr("fastgd.sweeps.runner._TIMEOUT_SECONDS", 15)
    with joblib.parallel_config(backend="dask"):
        runs = fastgd.sweep(**OPTIONS).runs
    assert not alive
    pd.testing.assert_frame_equal(runs.drop(columns="seconds"), on_threads, check_exact=True)


def test_a_cluster_gives_the_same_scaling(client):
    options = {"optimizers": ["adam"], "vary": {"beta1": [0.5, 0.9]}, "steps": 100, "seeds": 2, "trials": 8}
    with joblib.parallel_config(backend="dask"):
        remote = fastgd.sweep(**options).scaling
    assert sum(tasks_done(client).values()) > 0
    pd.testing.assert_frame_equal(remote, fastgd.sweep(**options).scaling, check_exact=True)


def test_scheduler_flag(client, tmp_path):
    command = f"sweep wave --optimizers sgd --lr 0.1 --seeds 2 --scheduler {client.scheduler.address} --out"
    assert cli.run([*command.split(), str(tmp_path)]) == 0
    assert sum(tasks_done(client).values()) > 0
    local = fastgd.sweep("wave", optimizers=["sgd"], learning_rates=[0.1], seeds=2)
    remote = pd.read_csv(tmp_path / "runs.csv", dtype=str)
    assert list(map(float, remote.val_loss)) == local.runs.val_loss.tolist()
