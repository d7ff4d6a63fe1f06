"""Every rule, schedule and kind of clipping, step for step against a peer.

The peer is the authors' own package, or PyTorch, or else a port that agrees with the authors' code.

The peers run in a subprocess, which is this file as a script: JAX needs a global switch for float64,
and objects to any later fork.
"""

import contextlib
import functools
import importlib
import importlib.util
import json
import os
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastgd
from fastgd import CosineDecay, ExponentialDecay, StepDecay, Warmup
from fastgd._core import backends
from fastgd._core.layout import network_layout
from fastgd.optimizers import OPTIMIZERS
from fastgd.training.stepper import Stepper

# Gradients of many sizes, so that the place of ε matters, with one that is always zero. They fade, so that
# the maxima in AMSGrad and Adamax matter. 19 entries leave a part-filled vector. float32 holds them exactly.
STEPS, LR = 60, 0.03
random = np.random.default_rng(0)
START = random.normal(size=19).astype(np.float32)
SIZES = np.append(np.logspace(-9, 1, 18), 0) * np.geomspace(1, 0.05, STEPS)[:, None]
GRADIENTS = (random.normal(0.3, 1, SIZES.shape) * SIZES).astype(np.float32)

# For rules that take a layer at a time: wide, tall and square matrices, and those of one row or one column.
# The first gradient is zero, and so is a later one. The last layer's always are.
LAYERS = (3, 18, 5, 5, 1, 4, 1, 2)
SHAPES = [shape for pair in pairwise(LAYERS) for shape in (pair, pair[1:])]
ENDS = np.cumsum([np.prod(shape) for shape in SHAPES])
LAYERED_START = random.normal(size=ENDS[-1]).astype(np.float32)
LAYERED_START[ENDS[0] : ENDS[1]] = 0  # as biases are
LAYERED_GRADIENTS = random.normal(0.3, 1, (STEPS, ENDS[-1])).astype(np.float32)
LAYERED_GRADIENTS[[0, 25]] = LAYERED_GRADIENTS[:, ENDS[-3] :] = 0

BETAS = {"beta1": 0.7, "beta2": 0.9, "eps": 1e-3}
TORCH_BETAS = {"betas": (0.7, 0.9), "eps": 1e-3}
OPTAX_BETAS = {"b1": 0.7, "b2": 0.9, "eps": 1e-3}
DECAYING, TORCH_DECAYING, OPTAX_DECAYING = (
    betas | {"weight_decay": 0.3} for betas in (BETAS, TORCH_BETAS, OPTAX_BETAS)
)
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
        ({}, "torch", "AdaBelief", {"rectify": False}),
        (BETAS, "torch", "AdaBelief", TORCH_BETAS | {"rectify": False}),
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
    "ademamix": [
        ({}, "optax", "ademamix", {}),
        (
            DECAYING | {"beta3": 0.95, "alpha": 2},
            "optax",
            "ademamix",
            OPTAX_DECAYING | {"b3": 0.95, "alpha": 2},
        ),
    ],
    "adan": [
        ({}, "torch", "Adan", {}),
        (DECAYING | {"beta3": 0.8}, "torch", "Adan", TORCH_DECAYING | {"betas": (0.7, 0.9, 0.8)}),
    ],
    "adopt": [({}, "optax", "adopt", {}), (BETAS, "optax", "adopt", OPTAX_BETAS)],
    "schedulefreeadamw": [
        ({}, "torch", "AdamWScheduleFree", {}),
        (DECAYING, "torch", "AdamWScheduleFree", TORCH_DECAYING),
    ],
    "prodigy": [
        ({}, "torch", "Prodigy", {}),
        (DECAYING | {"d0": 0.01}, "torch", "Prodigy", TORCH_DECAYING | {"d0": 0.01}),
    ],
    "lamb": [({}, "optax", "lamb", {}), (DECAYING, "optax", "lamb", OPTAX_DECAYING)],
    "cautiousadamw": [({}, "torch", "Cautious", {}), (DECAYING, "torch", "Cautious", TORCH_DECAYING)],
    "muon": [
        ({}, "torch", "Muon", {}),
        ({"adamw_lr_ratio": 0.3}, "torch", "Muon", {"ratio": 0.3}),
        (DECAYING | {"beta": 0.6}, "torch", "Muon", TORCH_DECAYING | {"momentum": 0.6}),
    ],
    "soap": [
        ({}, "torch", "SOAP", {}),
        (
            DECAYING | {"precondition_frequency": 7},
            "torch",
            "SOAP",
            TORCH_DECAYING | {"precondition_frequency": 7},
        ),
    ],
}
LAYERED = ("lamb", "cautiousadamw", "muon", "soap")
PACKAGES = {  # of the PyTorch optimizers that are not in torch.optim
    "AdaBelief": "adabelief_pytorch",
    "AdamWScheduleFree": "schedulefree",
    "Prodigy": "prodigyopt",
    "Adan": "pytorch_optimizer",
    "SOAP": "pytorch_optimizer",
}
# What multiplies the rate in the cases that vary it: up from zero, then down and up, with a pause.
FACTORS = np.minimum(np.arange(STEPS) / 8, 0.6 + 0.4 * np.cos(np.arange(STEPS) / 5))
FACTORS[30:32] = 0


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
CASES |= {f"{name}, varying": (name, *cases[-1]) for name, cases in RULES.items()}


def problem(key):
    """The layers' widths, the start and the gradients."""
    if key == "soap, one matrix":  # a first gradient of full rank, which decides the first basis
        return (5, 5), LAYERED_START[:30], LAYERED_GRADIENTS[::-1, :30]
    if key == "prodigy, from zero":
        return None, 0 * START, GRADIENTS
    return (LAYERS, LAYERED_START, LAYERED_GRADIENTS) if key.startswith(LAYERED) else (None, START, GRADIENTS)


def arrays(flat, sizes):
    """Each W and b, in float64."""
    shapes = [shape for pair in pairwise(sizes) for shape in (pair, pair[1:])] if sizes else [flat.shape]
    parts = np.split(flat.astype(np.float64), np.cumsum([np.prod(shape) for shape in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def flat(parts):
    return np.concatenate([np.ravel(part) for part in parts]).tolist()


def rates(key):
    """One for each step."""
    return (1.0 if key.startswith("prodigy") else LR) * (FACTORS if "varying" in key else np.ones(STEPS))


def optax_paths():
    import optax
    from optax import contrib

    def path(key, transform):
        sizes, start, gradients = problem(key)
        x = arrays(start, sizes)
        state = transform.init(x)
        for g in gradients:
            change, state = transform.update(arrays(g, sizes), state, x)
            x = optax.apply_updates(x, change)
            yield flat(x)

    def build(key, rule, settings):
        def lr(count):
            return rates(key)[int(count)]

        if rule == "ema":
            return optax.chain(optax.ema(debias=False, **settings), optax.sgd(lr))
        if rule == "lamb":  # AdamW is LAMB without the trust ratio
            pair = {"weights": optax.lamb(lr, **settings)}
            pair["biases"] = optax.adamw(lr, **{"eps": 1e-6, "weight_decay": 0} | settings)
            return optax.partition(pair, ["weights", "biases"] * (len(LAYERS) - 1))
        return (getattr(optax, rule, None) or getattr(contrib, rule))(lr, **settings)

    transforms = {key: build(key, *case[3:]) for key, case in CASES.items() if case[2] == "optax"}
    transforms |= {key: make(optax) for key, (_, make) in EXTRAS.items()}
    return {key: list(path(key, transform)) for key, transform in transforms.items()}


def torch_paths():
    import torch

    torch.set_default_dtype(torch.float64)  # for the step counts and NAdam's product too

    class Cautious(torch.optim.AdamW):
        """PyTorch's step, under the paper's mask."""

        def step(self):
            (group,) = self.param_groups
            starts = [part * (1 - group["lr"] * group["weight_decay"]) for part in group["params"]]
            super().step()
            for part, start in zip(group["params"], starts, strict=True):
                kept = (self.state[part]["exp_avg"] * part.grad > 0).double()
                part.copy_(start + (part - start) * kept / max(kept.mean(), 1e-3))

    def build(rule, x, settings):
        if rule == "Muon":
            hidden, adamw = x[:-2:2], {"weight_decay": 0.1} | settings
            own = {name: settings[name] for name in ("momentum", "weight_decay") if name in settings}
            adamw.pop("momentum", None)
            others = [{"params": [*x[1::2], x[-2]], "ratio": adamw.pop("ratio", 1)}]
            return [torch.optim.Muon(hidden, LR, **own), torch.optim.AdamW(others, LR, **adamw)]
        package = importlib.import_module(PACKAGES.get(rule, "torch.optim"))
        return [(Cautious if rule == "Cautious" else getattr(package, rule))(x, lr=LR, **settings)]

    def path(key, rule, settings, average=None):
        sizes, start, gradients = problem(key)
        x = [torch.tensor(part.T.copy()) for part in arrays(start, sizes)]  # PyTorch's W is outputs by inputs
        optimizers, model = build(rule, x, settings), torch.nn.ParameterList(x)
        moving = torch.optim.swa_utils.get_ema_multi_avg_fn(average or 0.0)
        averaged = torch.optim.swa_utils.AveragedModel(model, multi_avg_fn=moving)
        for g, lr in zip(gradients, rates(key).tolist(), strict=True):
            for part, gradient in zip(x, arrays(g, sizes), strict=True):
                part.grad = torch.tensor(gradient.T.copy())
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = lr * optimizer.param_groups[0].get("ratio", 1)
                if rule == "AdamWScheduleFree":
                    optimizer.train()
                optimizer.step()
                if rule == "AdamWScheduleFree":  # puts the average in x
                    optimizer.eval()
            averaged.update_parameters(model)
            yield flat([part.detach().numpy().T for part in (averaged.parameters() if average else x)])

    # Muon would iterate in bfloat16, and SOAP would factorise in float32.
    torch.Tensor.bfloat16 = torch.Tensor.clone
    with mock.patch("pytorch_optimizer.optimizer.soap.torch", wraps=torch, float32=torch.float64):
        paths = {key: list(path(key, *case[3:])) for key, case in CASES.items() if case[2] == "torch"}
        paths["soap, one matrix"] = list(path("soap, one matrix", "SOAP", {}))
    paths["prodigy, from zero"] = list(path("prodigy, from zero", "Prodigy", {}))
    return paths | {"average": list(path("average", "Adam", {}, average=0.9))}


@functools.cache
def peer_paths(peer):
    for needed in PACKAGES.values() if peer == "torch" else [peer]:
        if importlib.util.find_spec(needed) is None:  # importorskip would load the peer into this process
            pytest.skip(f"{needed} is not installed")
    environment = os.environ | {"JAX_ENABLE_X64": "1", "JAX_PLATFORMS": "cpu"}
    return json.loads(subprocess.check_output([sys.executable, __file__, peer], env=environment))


def our_path(optimizer, key, backend, dtype):
    (sizes, start, gradients), package = problem(key), backends.load(backend)
    x = start.astype(dtype)
    stepper, path = Stepper(package, optimizer, x, sizes and network_layout(sizes), 0, STEPS), []
    for step, g in enumerate(gradients.astype(dtype)):
        package.apply_update(stepper.update, x, g, stepper.constants(0, STEPS), step)
        path.append(stepper.update.scored.copy())
    return np.array(path)


def assert_follows(optimizer, peer, key, backend, dtype):
    expected = peer_paths(peer)[key]
    # Each step rounds x once, by up to half an ulp, and the steps themselves are much smaller than x.
    tolerance = STEPS * np.finfo(dtype).eps * np.abs(expected).max() / 2
    if isinstance(optimizer, fastgd.SOAP):  # the shift of 1e-10 in its power iteration, once for each step
        tolerance += STEPS * 1e-10
    assert_allclose(our_path(optimizer, key, backend, dtype), expected, rtol=0, atol=tolerance)


def test_every_optimizer_has_a_peer_at_its_defaults_and_for_each_setting():
    assert RULES.keys() == OPTIMIZERS.keys()
    for name, cases in RULES.items():
        assert cases[0][0] == {}
        own = set(vars(OPTIMIZERS[name](LR))) - set(vars(fastgd.SGD(LR)))
        assert own == {setting for case in cases for setting in case[0]}


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("backend", ["numba", "numpy"])
class TestSteps:
    @pytest.mark.parametrize("key", CASES)
    def test_rule(self, key, backend, dtype):
        name, settings, peer, *_ = CASES[key]
        if key == "prodigy-0" and dtype == np.float32:
            key = "prodigy, from zero"  # it measures its first moves, of 1e-6; float32 can only near zero
        assert_follows(OPTIMIZERS[name](rates(key).item, **settings), peer, key, backend, dtype)

    @pytest.mark.parametrize("key", EXTRAS)
    def test_schedule_or_clipping(self, key, backend, dtype):
        assert_follows(EXTRAS[key][0], "optax", key, backend, dtype)

    def test_average(self, backend, dtype):
        assert_follows(fastgd.Adam(LR, average=0.9), "torch", "average", backend, dtype)

    def test_soaps_first_basis(self, backend, dtype):
        assert_follows(fastgd.SOAP(LR), "torch", "soap, one matrix", backend, dtype)


@pytest.mark.parametrize("key", ["clip_norm", "clip_value"])
def test_the_gradients_are_large_enough_to_clip(key):
    clipped = EXTRAS[key][0]
    paths = [
        our_path(optimizer, key, "numpy", np.float64)
        for optimizer in (clipped, replace(clipped, **{key: None}))
    ]
    assert np.abs(paths[0] - paths[1]).max() > 0.01


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):  # some peers print their settings
        paths = {"optax": optax_paths, "torch": torch_paths}[sys.argv[1]]()
    json.dump(paths, sys.stdout)
