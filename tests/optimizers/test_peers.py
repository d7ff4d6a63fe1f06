"""Every rule, schedule and kind of clipping, step for step against optax or PyTorch.

The peers run in a subprocess, which is this file as a script: JAX needs a global switch for float64,
and objects to any later fork.
"""

import functools
import importlib.util
import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastgd
from fastgd import CosineDecay, ExponentialDecay, StepDecay, Warmup
from fastgd._core import backends
from fastgd.optimizers import OPTIMIZERS
from fastgd.training.stepper import Stepper

# Gradients of many sizes, so that the place of ε matters, with one that is always zero. They fade, so that
# the maxima in AMSGrad and Adamax matter. 19 entries leave a part-filled vector. float32 holds them exactly.
STEPS, LR = 60, 0.03
random = np.random.default_rng(0)
START = random.normal(size=19).astype(np.float32)
SIZES = np.append(np.logspace(-9, 1, 18), 0) * np.geomspace(1, 0.05, STEPS)[:, None]
GRADIENTS = (random.normal(0.3, 1, SIZES.shape) * SIZES).astype(np.float32)

BETAS = {"beta1": 0.7, "beta2": 0.9, "eps": 1e-3}
TORCH_BETAS = {"betas": (0.7, 0.9), "eps": 1e-3}
OPTAX_BETAS = {"b1": 0.7, "b2": 0.9, "eps": 1e-3}
# For each optimizer: our settings, the peer, its name for the rule, and its settings.
RULES = {
    "sgd": [({}, "optax", "sgd", {}), ({}, "torch", "SGD", {})],
    "momentum": [({}, "optax", "sgd", {"momentum": 0.9}), ({"beta": 0.5}, "torch", "SGD", {"momentum": 0.5})],
    "nesterov": [
        ({}, "optax", "sgd", {"momentum": 0.9, "nesterov": True}),
        ({"beta": 0.5}, "torch", "SGD", {"momentum": 0.5, "nesterov": True}),
    ],
    "emamomentum": [({}, "optax", "ema", {"decay": 0.9}), ({"beta": 0.5}, "optax", "ema", {"decay": 0.5})],
    "adagrad": [({}, "torch", "Adagrad", {}), ({"eps": 1e-3}, "torch", "Adagrad", {"eps": 1e-3})],
    "rmsprop": [
        ({}, "torch", "RMSprop", {}),
        ({"alpha": 0.8, "eps": 1e-3}, "optax", "rmsprop", {"decay": 0.8, "eps": 1e-3, "eps_in_sqrt": False}),
    ],
    "adam": [({}, "torch", "Adam", {}), ({}, "optax", "adam", {}), (BETAS, "optax", "adam", OPTAX_BETAS)],
    "adamw": [
        ({}, "torch", "AdamW", {}),
        (BETAS | {"weight_decay": 0.3}, "optax", "adamw", OPTAX_BETAS | {"weight_decay": 0.3}),
    ],
    "amsgrad": [
        ({}, "torch", "Adam", {"amsgrad": True}),
        (BETAS, "torch", "Adam", TORCH_BETAS | {"amsgrad": True}),
    ],
    "nadam": [
        ({}, "torch", "NAdam", {}),
        (BETAS | {"momentum_decay": 1}, "torch", "NAdam", TORCH_BETAS | {"momentum_decay": 1}),
        ({"beta1": 0.3}, "torch", "NAdam", {"betas": (0.3, 0.999)}),  # its product stops changing early
    ],
    "radam": [
        ({}, "torch", "RAdam", {}),
        (BETAS, "torch", "RAdam", TORCH_BETAS),
        ({"beta2": 0.5}, "torch", "RAdam", {"betas": (0.9, 0.5)}),  # never trusts v
    ],
    "adamax": [({}, "torch", "Adamax", {}), (BETAS, "optax", "adamax", OPTAX_BETAS)],
    "adadelta": [
        ({}, "torch", "Adadelta", {}),
        ({}, "optax", "adadelta", {}),
        ({"rho": 0.5, "eps": 1e-3}, "optax", "adadelta", {"rho": 0.5, "eps": 1e-3}),
    ],
    "adabelief": [
        ({}, "optax", "adabelief", {}),
        (BETAS, "optax", "adabelief", OPTAX_BETAS | {"eps_root": 1e-3}),
    ],
    "lion": [
        ({}, "optax", "lion", {"weight_decay": 0}),
        (
            {"beta1": 0.7, "beta2": 0.9, "weight_decay": 0.3},
            "optax",
            "lion",
            {"b1": 0.7, "b2": 0.9, "weight_decay": 0.3},
        ),
    ],
}


def scheduled(name, *arguments, **options):
    """optax's Adam on a schedule. With an int32 step count, the rate would be worked out in float32."""
    return lambda o: o.adam(lambda count: getattr(o, name)(*arguments, **options)(np.float64(count)))


# Adam with a schedule or clipping, and how optax builds it.
EXTRAS = {
    "step": (fastgd.Adam(StepDecay(LR, 7, 0.5)), scheduled("exponential_decay", LR, 7, 0.5, staircase=True)),
    "exponential": (fastgd.Adam(ExponentialDecay(LR, 0.95)), scheduled("exponential_decay", LR, 1, 0.95)),
    "cosine": (fastgd.Adam(CosineDecay(LR, 40, 0.1)), scheduled("cosine_decay_schedule", LR, 40, 0.1)),
    "warm-up": (fastgd.Adam(Warmup(LR, 10)), scheduled("warmup_constant_schedule", 0, LR, 10)),
    "warm-up, cosine": (
        fastgd.Adam(Warmup(CosineDecay(LR, 40), 10)),
        scheduled("warmup_cosine_decay_schedule", 0, LR, 10, 50),
    ),
    "clip_norm": (fastgd.Adam(LR, clip_norm=2), lambda o: o.chain(o.clip_by_global_norm(2), o.adam(LR))),
    "clip_value": (fastgd.Adam(LR, clip_value=0.5), lambda o: o.chain(o.clip(0.5), o.adam(LR))),
    "both clips": (
        fastgd.Adam(LR, clip_norm=2, clip_value=0.5),
        lambda o: o.chain(o.clip_by_global_norm(2), o.clip(0.5), o.adam(LR)),
    ),
}
CASES = {f"{name}-{n}": (name, *case) for name, cases in RULES.items() for n, case in enumerate(cases)}


def optax_paths():
    import optax

    def path(transform):
        x = START.astype(np.float64)
        state = transform.init(x)
        for g in GRADIENTS.astype(np.float64):
            change, state = transform.update(g, state, x)
            x = x + np.asarray(change)
            yield x.tolist()

    def build(rule, settings):
        if rule == "ema":
            return optax.chain(optax.ema(debias=False, **settings), optax.sgd(LR))
        return getattr(optax, rule)(LR, **settings)

    transforms = {key: build(*case[3:]) for key, case in CASES.items() if case[2] == "optax"}
    transforms |= {key: make(optax) for key, (_, make) in EXTRAS.items()}
    return {key: list(path(transform)) for key, transform in transforms.items()}


def torch_paths():
    import torch

    torch.set_default_dtype(torch.float64)  # for the step counts and NAdam's product too

    def path(rule, settings):
        x = torch.tensor(START.tolist())
        optimizer = getattr(torch.optim, rule)([x], lr=LR, **settings)
        for g in GRADIENTS.tolist():
            x.grad = torch.tensor(g)
            optimizer.step()
            yield x.tolist()

    return {key: list(path(*case[3:])) for key, case in CASES.items() if case[2] == "torch"}


@functools.cache
def peer_paths(peer):
    if importlib.util.find_spec(peer) is None:  # importorskip would load the peer into this process
        pytest.skip(f"{peer} is not installed")
    environment = os.environ | {"JAX_ENABLE_X64": "1", "JAX_PLATFORMS": "cpu"}
    return json.loads(subprocess.check_output([sys.executable, __file__, peer], env=environment))


def our_path(optimizer, backend, dtype):
    engine, x = backends.load(backend), START.astype(dtype)
    stepper, path = Stepper(engine, optimizer, x, None, 0, STEPS), []
    for step, g in enumerate(GRADIENTS.astype(dtype)):
        engine.apply_update(stepper.update, x, g, stepper.constants(0, STEPS), step)
        path.append(x.copy())
    return np.array(path)


def assert_follows(optimizer, expected, backend, dtype):
    # Each step rounds x once, by up to half an ulp, and the steps themselves are much smaller than x.
    tolerance = STEPS * np.finfo(dtype).eps * np.abs(expected).max() / 2
    assert_allclose(our_path(optimizer, backend, dtype), expected, rtol=0, atol=tolerance)


def test_every_optimizer_has_a_peer_at_its_defaults_and_for_each_setting():
    assert RULES.keys() == OPTIMIZERS.keys()
    for name, cases in RULES.items():
        assert cases[0][0] == {}
        own = set(vars(OPTIMIZERS[name](LR))) - set(vars(fastgd.SGD(LR)))
        assert own == {setting for case in cases for setting in case[0]}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("backend", ["numba", "numpy"])
class TestSteps:
    @pytest.mark.parametrize("key", CASES)
    def test_rule(self, key, backend, dtype):
        name, settings, peer, *_ = CASES[key]
        assert_follows(OPTIMIZERS[name](LR, **settings), peer_paths(peer)[key], backend, dtype)

    @pytest.mark.parametrize("key", EXTRAS)
    def test_schedule_or_clipping(self, key, backend, dtype):
        assert_follows(EXTRAS[key][0], peer_paths("optax")[key], backend, dtype)


@pytest.mark.parametrize("key", ["clip_norm", "clip_value"])
def test_the_gradients_are_large_enough_to_clip(key):
    clipped = EXTRAS[key][0]
    paths = [
        our_path(optimizer, "numpy", np.float64) for optimizer in (clipped, replace(clipped, **{key: None}))
    ]
    assert np.abs(paths[0] - paths[1]).max() > 0.01


if __name__ == "__main__":
    json.dump({"optax": optax_paths, "torch": torch_paths}[sys.argv[1]](), sys.stdout)
