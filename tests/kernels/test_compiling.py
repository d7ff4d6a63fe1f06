"""What compiles when, and what the disk cache survives. Each test runs new interpreters."""

import json
import os
import shutil
import textwrap
from pathlib import Path

import pytest
from helpers import run_code

import fastgd

pytestmark = pytest.mark.slow

PRELUDE = """
import contextlib, json, os, sys
import numpy as np
from numba.core import event
import fastgd
from fastgd import SGD, Adam, Linear, Network, kernels, minimize, multistart, train
from fastgd.functions import wave, wave_slope

X = np.random.default_rng(0).normal(size=(200, 3))
y = X[:, 0] > 0

def fit(seed=0):
    return train(Network(), X, y, Adam(0.01), 5, 32, seed).loss

def compiled(action):
    with event.install_recorder("numba:compile") as recorder:
        action()
    return [e.data["dispatcher"].py_func.__name__ for _, e in recorder.buffer if e.is_start]

def report(*values):
    print(json.dumps(values))
"""


def run(code, cache, **options):
    return json.loads(run_code(PRELUDE + textwrap.dedent(code), NUMBA_CACHE_DIR=cache, **options))


def test_each_kind_of_layer_compiles_once_and_only_when_a_model_has_it(tmp_path):
    code = """
    def language(*shape):
        model = fastgd.Transformer(*shape)
        tokens = np.arange(9 * model.context).reshape(9, -1) % model.vocabulary
        train(model, tokens, tokens, Adam(0.01), 2, 4)

    X = X.astype(np.float32)
    normed = lambda *hidden: train(Network(hidden, norm="rms"), X, y, Adam(0.01), 2, 32)
    actions = [fit, lambda: normed(4, 4), lambda: normed(9), lambda: language(8, 1, 2, 4, 9)]
    report(*map(compiled, [*actions, lambda: language(36, 3, 3, 21, 70)]))
    """
    dense, *others = run(code, tmp_path)
    assert dense.count("stage") == 1  # the optimizer's rule
    # A norm and an activation; then the embedding, attention, and the two ends of a residual connection.
    assert others == [["stage"] * 2, [], ["stage"] * 4, []]


@pytest.fixture(scope="module")
def first_process(tmp_path_factory):
    """Fills an empty cache, from eight threads at once."""
    cache = tmp_path_factory.mktemp("cache")
    code = """
        from concurrent.futures import ThreadPoolExecutor
        losses = []
        names = compiled(lambda: losses.extend(ThreadPoolExecutor(8).map(fit, range(8))))
        minimize(wave, 0, Adam(0.1), grad=wave_slope), kernels.line_ssr([1], [2], 0, 0), kernels.exp(1)
        report(names, losses, [fit(seed) for seed in range(8)])
    """
    return cache, *run(code, cache)


@pytest.fixture
def cache(first_process, tmp_path):
    return shutil.copytree(first_process[0], tmp_path / "cache")


def test_eight_threads_from_a_cold_cache(first_process):
    _, names, together, one_at_a_time = first_process
    assert together == one_at_a_time
    assert names.count("train_steps") == 1


def test_later_work_compiles_only_what_is_new(cache):
    code = """
        def variations():
            fit()
            train(Network((33, 2, 5), "relu", "cross_entropy"), X[:77], np.arange(77) % 3, Adam(0.3), 2)
            first = train(Network((200, 200), "sigmoid"), X, y, Adam(fastgd.Warmup(1e-3, 5), clip_norm=1), 1)
            train(first.model, X, y, Adam(1e-3), 1, init=first, patience=2).evaluate(X, y)
            train(Linear(), np.asfortranarray(X)[::-1], X.tolist(), Adam([0.1] * 12), 2, 1, l2=1, tol=1e-9,
                  validation=(X, X), sample_weight=y, callbacks=[id])
            train(Linear(), np.ones((300_000, 8)), np.ones(300_000), Adam(0.1), 1)
            minimize(wave, 3, Adam(0.5), 7, wave_slope, 1e-3)
            multistart(wave, X[:, 0], Adam(1), 9, wave_slope)
            kernels.line_ssr(X[:, 0], y, 1, 2), kernels.exp(X)

        def own(x, centre):
            return (x - centre) ** 2

        report(
            compiled(variations),
            compiled(lambda: train(Network(), X, y, SGD(0.1))),
            compiled(lambda: minimize(own, 0, SGD(0.1), args=(1.0,))),
            compiled(lambda: multistart(own, [1, 2], SGD(0.2), args=(2.0,))),
        )
    """
    variations, new_optimizer, own_function, own_again = run(code, cache)
    # Clipping; evaluate; a rate for each parameter; the multi-core fit, which steps from Python.
    assert variations == ["stage", "batch_loss", "stage", "apply_update"]
    assert new_optimizer == ["stage"]
    assert {"own", "loop"} <= set(own_function)
    assert own_again == []
    assert run(code, cache) == [[], [], own_function, []]


def test_damaged_files_are_replaced(cache):
    for number, file in enumerate(path for path in cache.rglob("*") if path.is_file()):
        content = file.read_bytes()
        file.write_bytes([b"", content[:200], content[:-99] + b"?" * 99][number % 3])
    code = "report(bool(compiled(lambda: kernels.exp(1))), kernels.exp(0), kernels.line_ssr([1], [32], 0, 0))"
    assert run(code, cache) == [True, 1, 1024]
    assert run(code, cache) == [False, 1, 1024]


def test_no_writable_folder(tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder inside a file
    home = tmp_path / "file" / "home"
    assert run("report(kernels.exp(0))", None, HOME=home, XDG_CACHE_HOME=home) == [1]


@pytest.mark.skipif(os.name != "posix", reason="needs the user database")
def test_no_home_at_all(tmp_path):
    code = "import pwd; pwd.getpwuid = {}.__getitem__; report(kernels.exp(0))"
    assert run(code, None, cwd=tmp_path, HOME=None, XDG_CACHE_HOME=None) == [1]
    assert not list(tmp_path.iterdir())


def test_an_edited_callee_runs_even_if_an_old_process_compiles_later(tmp_path):
    shutil.copytree(Path(fastgd.__file__).parent, tmp_path / "fastgd", ignore=lambda *_: ["__pycache__"])
    edit = """
        from pathlib import Path
        source = Path("fastgd/kernels/_approximations.py")
        source.write_text(source.read_text().replace("1 / (1 + exp(-x))", "8.0 / (1 + exp(-x))"))
    """
    ask = "\nreport(kernels.sigmoid(0))"
    outputs = [run(code + ask, tmp_path / "cache", cwd=tmp_path) for code in ("", textwrap.dedent(edit), "")]
    assert outputs == [[0.5], [0.5], [4]]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_after_training(cache):
    code = """
        import multiprocessing
        def job(seed):
            large = train(Linear(), np.ones((300_000, 8)), np.ones(300_000), Adam(0.1), 2, n_jobs=2)
            return fit(seed), large.loss, train(Network((200, 200)), X, y, Adam(1e-3), 30).loss
        before = [job(0), job(1)]
        with multiprocessing.get_context("fork").Pool(2) as pool:
            report(before, pool.map_async(job, [0, 1]).get(120))
    """
    before, forked = run(code, cache)
    assert forked == before


def test_a_step_allocates_nothing(cache):
    code = """
        from numba.core.runtime import rtsys
        def allocations(action):
            before = rtsys.get_allocation_stats().alloc
            action()
            return rtsys.get_allocation_stats().alloc - before
        fit()
        runs = [lambda n=n: train(Network(), X, y, Adam(0.01), n, 32, validation=(X, y)) for n in (1, 100)]
        report(*map(allocations, runs), allocations(lambda: kernels.exp(X)))
    """
    short, long, control = run(code, cache, NUMBA_NRT_STATS=1)
    assert short == long
    assert control > 0


def test_missing_blas_is_an_error_and_not_a_wrong_result():
    code = """
        import sys, numpy as np, pytest, fastgd
        X, params = np.ones((64, 200)), np.ones(201 * 200)
        from fastgd.kernels import dense_forward
        dense_forward(np.ones(201), (200, 1), X), fastgd.train(fastgd.Linear(), X, X[:, 0], fastgd.SGD(0), 1)
        sys.modules["scipy.linalg.cython_blas"] = None
        print(pytest.raises(ImportError, dense_forward, params, (200, 200), X).value)
        print(pytest.raises(ImportError, fastgd.train, fastgd.Linear(), X, X, fastgd.SGD(0)).value)
    """
    compiled, from_python = run_code(code).splitlines()
    assert "SciPy's BLAS" in compiled
    assert "cython_blas" in from_python


def test_importing_is_light_and_nothing_global_changes(cache):
    code = """
        import logging, os, random, signal, sys, threading, warnings
        import numpy as np

        def state():
            subnormals = (np.float64(1e-308) / 1000).tobytes()
            generators = random.getstate(), np.random.get_state()[1].tolist()
            handlers = signal.getsignal(signal.SIGINT), logging.root.handlers[:], sys.excepthook
            return subnormals, generators, handlers, np.geterr(), np.get_printoptions(), dict(os.environ)

        before, filters = state(), warnings.filters[:]
        import fastgd
        assert (warnings.filters, threading.active_count()) == (filters, 1)
        X = np.eye(2)
        fastgd.train(fastgd.Network(), X, [0, 1], fastgd.Adam(0.1), batch_size=1, backend="numpy").predict(X)
        assert not {"numba", "matplotlib", "pandas", "sklearn"} & set(sys.modules)

        from numba.core import event
        with event.install_recorder("numba:compile") as recorder:
            from fastgd.functions import wave, wave_slope
        assert not recorder.buffer and not fastgd.kernels.train_steps.signatures
        fastgd.train(fastgd.Network(), X, [0, 1], fastgd.Adam(0.1), batch_size=1)
        fastgd.minimize(wave, 0, fastgd.Adam(0.1), grad=wave_slope)
        with warnings.catch_warnings(action="ignore"):
            assert fastgd.train(fastgd.Linear(), X, [0, 1], fastgd.Adam(1e300)).status == "diverged"
        assert not {"matplotlib", "pandas", "sklearn"} & set(sys.modules)
        print(state() == before)
    """
    assert run_code(code, NUMBA_CACHE_DIR=cache) == "True"


def test_the_engine_needs_only_numpy_numba_and_platformdirs(tmp_path):
    code = """
        import importlib.metadata, sys
        needed = {"fastgd", "numpy", "numba", "llvmlite", "platformdirs"}
        for package in importlib.metadata.packages_distributions().keys() - needed - sys.modules.keys():
            sys.modules[package] = None  # so that importing it fails

        import numpy as np, fastgd
        from fastgd import kernels
        X = np.random.default_rng(0).normal(size=(1 << 18, 8))
        fastgd.train(fastgd.Linear(), X, X[:, 0], fastgd.SGD(0.1), 2)  # on threads
        model = fastgd.Network((8, 8), "gelu", "mse", norm="layer")
        fastgd.train(model, X[:9], X[:9, 0], fastgd.Muon(0.01)).save("model.npz")
        fastgd.train_many(model, X[:64].reshape(8, 8, 8), X[:8], fastgd.Adam(0.01))
        fastgd.minimize(lambda x: kernels.sin(x[0]) + x[1] ** 2, [0, 1], fastgd.LBFGS(1))
        fastgd.multistart("wave", [0, 1], fastgd.SGD(0.1))
        kernels.ssr_grad(X, X[:, 0], X[0])
        print(kernels.forward(kernels.learner(model, fastgd.Adam(0.01), 8, 1), X[0]).shape)
        print(sys.modules["scipy"], sys.modules["joblib"])
    """
    assert run_code(code, cwd=tmp_path).splitlines() == ["(1, 1)", "None None"]


@pytest.mark.parametrize("enabled", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(enabled, tmp_path):
    code = f"""
    import gc
    gc.enable() if {enabled} else gc.disable()
    report(compiled(lambda: kernels.sin(X)), gc.isenabled())
    """
    names, after = run(code, tmp_path)
    assert names and after is enabled
