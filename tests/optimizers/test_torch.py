"""PyTorch's optimizers, step for step against a plain PyTorch loop with gradients from autograd."""

import functools
import inspect
import pickle
import random
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastgd
from fastgd import TorchOptimizer
from fastgd.cli import run
from fastgd.optimizers import compiles, difference
from fastgd.sweeps.plan import make_plan

torch = pytest.importorskip("torch")
register_optimizer_step_pre_hook = pytest.importorskip(
    "torch.optim.optimizer"
).register_optimizer_step_pre_hook

STEPS, BATCH, SEED = 25, 16, 3
MODEL = fastgd.Network((6, 5), "tanh", "mse")
X = np.random.default_rng(0).normal(size=(48, 4))
Y = np.column_stack([np.sin(X[:, 0]), X[:, 1] * X[:, 2]])
START = np.random.default_rng(1).normal(0, 0.5, MODEL.layout(4, 2).size)
ROLES = [tensor.role for tensor in MODEL.layout(4, 2).tensors]


def trained(optimizer, steps=STEPS, **options):
    options = {"init": START, "batch_size": BATCH, "shuffle": False, "seed": SEED} | options
    return fastgd.train(MODEL, X, Y, optimizer, steps=steps, **options)


def plain_loop(make, steps=STEPS, schedule=None):
    """The weights at the end, in our order. ``make`` gets the parameters, and returns optimizers."""
    layers = [torch.nn.Linear(*shape, dtype=torch.float64) for shape in [(4, 6), (6, 5), (5, 2)]]
    network = torch.nn.Sequential(layers[0], torch.nn.Tanh(), layers[1], torch.nn.Tanh(), layers[2])
    params = list(network.parameters())
    for param, ours in zip(params, MODEL.layout(4, 2).views(START).values(), strict=True):
        param.data = torch.tensor(ours.T.copy())
    torch.manual_seed(SEED), np.random.seed(SEED), random.seed(SEED)
    optimizers = made if isinstance(made := make(params), list) else [made]
    schedulers = [torch.optim.lr_scheduler.LambdaLR(each, schedule) for each in optimizers if schedule]
    has_modes = hasattr(optimizers[0], "eval")
    if has_modes:
        optimizers[0].train()
    for step in range(steps):
        rows = slice(step % 3 * BATCH, (step % 3 + 1) * BATCH)

        def closure(rows=rows):
            network.zero_grad()
            loss = torch.nn.functional.mse_loss(network(torch.tensor(X[rows])), torch.tensor(Y[rows]))
            loss.backward()
            return loss.detach()

        closure()
        for each in optimizers:
            each.step(closure) if each is optimizers[0] and inspect.signature(
                each.step
            ).parameters else each.step()
        for each in schedulers:
            each.step()
    if has_modes:
        optimizers[0].eval()
    return np.concatenate([param.detach().numpy().T.ravel() for param in params])


def assert_same(result, expected, tolerance=1e-10):
    assert abs(expected - START).max() > 1e-5
    assert_allclose(result.params, expected, rtol=0, atol=tolerance)


def of_role(params, *roles):
    return [param for param, role in zip(params, ROLES, strict=True) if role in roles]


IN_TORCH = [
    name
    for name, kind in vars(torch.optim).items()
    if isinstance(kind, type) and name not in ("Optimizer", "SparseAdam", "Muon", "LBFGS")
]


@pytest.mark.parametrize("name", IN_TORCH)
def test_torch_optim(name):
    kind = getattr(torch.optim, name)
    result = trained(kind)
    assert_same(result, plain_loop(kind))
    assert result.evaluations == STEPS


@pytest.mark.parametrize("search", [None, "strong_wolfe"])
def test_a_closure_that_is_called_many_times(search):
    options = {"lr": 0.5, "max_iter": 4, "line_search_fn": search}
    result = trained(TorchOptimizer(torch.optim.LBFGS, **options), 4)
    assert_same(result, plain_loop(lambda params: torch.optim.LBFGS(params, **options), 4))
    assert result.evaluations >= 4 * 4


def test_torchs_muon_takes_the_hidden_matrices_and_adamw_the_rest():
    def make(params):
        hidden, rest = of_role(params, "hidden"), of_role(params, "output", "bias")
        return [torch.optim.Muon(hidden, lr=0.01), torch.optim.AdamW(rest, lr=0.01)]

    assert_same(trained(TorchOptimizer(torch.optim.Muon, 0.01)), plain_loop(make))


@pytest.mark.parametrize(
    "name",
    [
        "AdaBelief", "AdaBound", "AdaFactor", "AdamP", "Adan", "AdEMAMix", "ADOPT", "APOLLO", "CAME",
        "DiffGrad", "Kron", "Lamb", "LaProp", "Lion", "MADGRAD", "MARS", "NovoGrad", "Prodigy", "QHAdam",
        "Ranger", "ScheduleFreeAdamW", "SCION", "SM3", "StableAdamW", "Yogi",
    ],
)  # fmt: skip
def test_pytorch_optimizer(name):
    kind = getattr(pytest.importorskip("pytorch_optimizer"), name)
    assert_same(trained(kind), plain_loop(kind))


def test_hooks_and_a_wrapper_of_the_users_own_are_called():
    calls = []

    class Hooked(torch.optim.SGD):
        def step(self):
            if not calls:
                self.register_step_post_hook(lambda *_: calls.append("own"))
            calls.append("step")

    trained(TorchOptimizer(Hooked, 0.1), steps=3)
    assert calls[-4:] == ["step", "own"] * 2

    calls.clear()
    with register_optimizer_step_pre_hook(lambda *_: calls.append("global")):
        trained(TorchOptimizer(torch.optim.SGD, 0.1), steps=3)
    assert calls == ["global"] * 3

    class Wrapped(torch.optim.SGD):
        @functools.wraps(torch.optim.SGD.step)
        def step(self, closure=None):
            calls.append("wrapper")

    trained(TorchOptimizer(Wrapped, 0.1), steps=3)
    assert calls[3:] == ["wrapper"] * 3


def test_a_class_that_takes_only_groups():
    class Grouped(torch.optim.SGD):
        def __init__(self, groups):
            super().__init__([group | {"momentum": 0.9 * group.get("heavy", 1)} for group in groups])

    assert_same(trained(TorchOptimizer(Grouped, 0.1)), trained(fastgd.Momentum(0.1)).params)
    light = {"hidden": {"heavy": 0}, "rest": {"heavy": 0}}
    assert_same(trained(TorchOptimizer(Grouped, 0.1, groups=light)), trained(fastgd.SGD(0.1)).params)


def test_a_closure_that_is_first_called_at_other_weights():
    kind, options = pytest.importorskip("pytorch_optimizer").SAM, {"base_optimizer": torch.optim.SGD}
    optimizer = TorchOptimizer(kind, 0.1, **options)
    result = trained(optimizer)
    assert_same(result, plain_loop(lambda params: kind(params, lr=0.1, **options)))
    assert (result.evaluations, optimizer.evaluations_per_step) == (2 * STEPS, 2)
    assert difference(fastgd.SAM(fastgd.SGD(0.1)), optimizer).step is None


def test_an_optional_closure_that_is_passed_on_takes_no_second_gradient():
    class Decaying(torch.optim.Adam):
        def step(self, closure=None):
            for param in self.param_groups[0]["params"]:
                param.data.mul_(1 - 0.01 * self.param_groups[0]["lr"])
            return super().step(closure)

    optimizer = TorchOptimizer(Decaying, 0.1)
    result = trained(optimizer)
    assert_same(result, plain_loop(lambda params: torch.optim.AdamW(params, lr=0.1)))
    assert (result.evaluations, optimizer.evaluations_per_step) == (STEPS, 1)


def test_a_closure_may_be_taken_by_keyword():
    class Named(torch.optim.SGD):
        def step(self, *, closure):
            return super().step(closure)

    class Loose(torch.optim.SGD):
        def step(self, **keywords):
            return super().step(**keywords)

    for kind in (Named, Loose):
        assert_same(trained(TorchOptimizer(kind, 0.1)), plain_loop(lambda p: torch.optim.SGD(p, lr=0.1)))


def test_a_wrapper_with_a_state_of_its_own_form_goes_on():
    class Wrapper(torch.optim.Optimizer):
        def __init__(self, params, lr=0.01):
            self.inner = torch.optim.Adam(params, lr=lr)

        param_groups = property(lambda self: self.inner.param_groups)

        def step(self):
            self.inner.step()

        def state_dict(self):
            return {"inner": self.inner.state_dict()}

        def load_state_dict(self, state):
            self.inner.load_state_dict(state["inner"])

    assert_array_equal(trained(Wrapper, 6, init=trained(Wrapper, 6)).params, trained(Wrapper, 12).params)


class Unusual(torch.optim.Optimizer):
    """It keeps the gradient's tensor, views it flat, gives a parameter new memory, and draws thrice."""

    ranges = {"blend": (0.1, 0.9)}  # noqa: RUF012

    def __init__(self, params, lr=0.05, blend=0.5):
        super().__init__(params, {"lr": lr, "blend": blend})

    def step(self):
        for group in self.param_groups:
            for param in group["params"]:
                last, self.state[param]["last"] = self.state[param].get("last", 0), param.grad.view(-1)
                move = (param.grad.view(-1) + group["blend"] * last).view_as(param)
                noise = torch.randn_like(param) * np.random.random() * random.random()
                param.data = param.data - group["lr"] * (move + 0.01 * noise)


def test_unusual_habits_and_seeded_draws():
    expected = plain_loop(Unusual)
    before = (
        torch.get_rng_state(),
        np.random.get_state()[1].copy(),
        random.getstate(),
        torch.get_num_threads(),
    )
    assert_same(trained(Unusual, callbacks=[lambda epoch: torch.set_rng_state(before[0])]), expected)
    assert torch.equal(torch.get_rng_state(), before[0]) and (np.random.get_state()[1] == before[1]).all()
    assert (random.getstate(), torch.get_num_threads()) == before[2:]
    assert abs(trained(Unusual, seed=4).params - expected).max() > 1e-4


@pytest.mark.parametrize(
    "keep", [lambda g: g, lambda g: g.data, lambda g: g.detach().numpy(), lambda g: g[..., :]]
)
def test_a_gradient_that_is_kept_stays_as_it_was(keep):
    class Late(torch.optim.SGD):
        """Every third step also takes the last layer's gradient of two steps ago."""

        taken = 0

        def step(self):
            param, self.taken = self.param_groups[0]["params"][-2], self.taken + 1
            super().step()
            if self.taken % 3 == 1:
                self.kept = keep(param.grad)
            elif self.taken % 3 == 0:
                param.data.sub_(torch.as_tensor(self.kept), alpha=0.1)

    assert_same(trained(Late), plain_loop(Late))


def test_groups_by_role_under_a_schedule():
    def make(params):
        groups = [
            {"params": of_role(params, "hidden")},
            {"params": of_role(params, "bias"), "weight_decay": 0},
            {"params": of_role(params, "output"), "lr": 0.002},
        ]
        return torch.optim.AdamW(groups, lr=0.02, betas=(0.8, 0.999), weight_decay=0.5)

    groups = {"bias": {"weight_decay": 0}, "output": {"lr_ratio": 0.1}}
    rate = fastgd.Warmup(fastgd.CosineDecay(0.02, 20), 5)
    optimizer = TorchOptimizer(torch.optim.AdamW, rate, beta1=0.8, weight_decay=0.5, groups=groups)
    assert_same(trained(optimizer), plain_loop(make, schedule=lambda step: rate(step) / 0.02))


def test_the_weights_of_eval_are_scored_and_scoring_changes_no_step():
    kind = pytest.importorskip("schedulefree").AdamWScheduleFree
    optimizer = TorchOptimizer(kind, 0.02)
    result = trained(optimizer, 24, validation=(X, Y))
    assert_same(result, plain_loop(lambda params: kind(params, lr=0.02), 24))
    halfway = trained(optimizer, 12).evaluate(X, Y)["loss"]
    assert result.history["val_loss"][3] == pytest.approx(halfway, rel=1e-12) and not optimizer.wants_decay


def test_a_function_that_makes_one_is_scored_alike():
    kind = pytest.importorskip("schedulefree").AdamWScheduleFree
    wrapped = TorchOptimizer(lambda params, lr: kind(params, lr=lr), 0.02)
    expected = trained(TorchOptimizer(kind, 0.02)).params
    for optimizer in (wrapped, functools.partial(kind, lr=0.02)):
        assert_array_equal(trained(optimizer).params, expected)
    assert not wrapped.wants_decay


def test_a_group_takes_numbered_betas():
    groups = {"rest": {"beta1": 0.5}}
    theirs = TorchOptimizer(torch.optim.Adam, 0.01, beta2=0.9, groups=groups)
    assert_same(trained(theirs), trained(fastgd.Adam(0.01, 0.5, 0.9)).params)


def test_a_sweep_says_when_no_tensor_is_for_the_class():
    notes = make_plan(fastgd.problem("line"), optimizers=[torch.optim.Muon, "muon"]).notes
    assert "so it runs as AdamW" in " ".join(notes) and "only its rule for biases" in " ".join(notes)
    assert "runs as" not in " ".join(
        make_plan(fastgd.problem("circles"), optimizers=[torch.optim.Muon]).notes
    )


def test_the_command_names_the_line_and_gives_the_hint(tmp_path, capsys):
    (tmp_path / "my.py").write_text(
        "import torch\nclass Mine(torch.optim.SGD):\n    def step(self):\n"
        "        assert self.param_groups[0]['params'][1].ndim >= 2"
    )
    assert run(["sweep", "--optimizers", f"{tmp_path}/my.py:Mine", "--out", str(tmp_path / "out")]) == 1
    assert re.search(r'failed in line 4.*roles=\["hidden"\]', capsys.readouterr().err)


def test_our_options_apply_around_it():
    options = {"clip_norm": 0.1, "average": 0.9}
    theirs, ours = TorchOptimizer(torch.optim.Adam, 0.01, **options), fastgd.Adam(0.01, **options)
    assert_same(trained(theirs), trained(ours).params)
    assert_same(trained(fastgd.SAM(theirs)), trained(fastgd.SAM(ours)).params)


@pytest.mark.parametrize("kind", [torch.optim.Adam, Unusual])
def test_a_run_goes_on_with_its_state(kind, tmp_path):
    optimizer = TorchOptimizer(kind, fastgd.CosineDecay(0.05, 24))
    first, whole = trained(optimizer, 12), trained(optimizer, 24)
    for earlier in (first, first, pickle.loads(pickle.dumps(first))):
        assert_array_equal(trained(optimizer, 12, init=earlier).params, whole.params)
    first.save(tmp_path / "model.npz")
    with pytest.warns(RuntimeWarning, match="so that state is reset"):
        assert trained(optimizer, 12, init=fastgd.load(tmp_path / "model.npz")).steps == 12


def test_a_continued_run_has_the_new_rate_and_options():
    def second(make):
        return trained(make(0.1, 0.5), 6, init=trained(make(0.01, 0.9), 6))

    theirs = second(lambda lr, beta1: TorchOptimizer(torch.optim.Adam, lr, beta1=beta1))
    assert_same(theirs, second(fastgd.Adam).params)


def test_a_transformer_in_float32_has_pytorchs_shapes():
    class Looking(torch.optim.SGD):
        def __init__(self, params, lr):
            super().__init__(params, lr=lr)
            shapes.extend(tuple(param.shape) for param in self.param_groups[0]["params"])

    text, shapes = np.arange(90).reshape(10, 9) % 7, []
    model = fastgd.Transformer(width=4, layers=1, heads=1, context=8, vocabulary=7)
    theirs, ours = (
        fastgd.train(model, text[:, :-1], text[:, 1:], each, 5)
        for each in (TorchOptimizer(Looking, 0.1), fastgd.SGD(0.1))
    )
    assert_allclose(theirs.params, ours.params, atol=1e-6)
    assert shapes[:4] == [(7, 4), (8, 4), (4,), (12, 4)] and shapes[-2] == (7, 4)


@pytest.mark.parametrize("grad", [None, lambda x: 4 * x**3])
def test_minimize(grad):
    theirs, ours = (
        fastgd.minimize(lambda x: np.sum(x**4), [1, -2], each, 30, grad)
        for each in (TorchOptimizer(torch.optim.Adam, 0.1), fastgd.Adam(0.1))
    )
    assert_allclose(theirs.path, ours.path, atol=1e-8)
    assert theirs.evaluations == 30


class Factorising(torch.optim.SGD):
    def step(self):
        torch.linalg.cholesky(-torch.eye(2))


def test_a_numerical_failure_is_a_divergence():
    with pytest.warns(fastgd.DivergenceWarning):
        assert trained(Factorising).status == "diverged"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.optim.SparseAdam, "torch.optim.SparseAdam failed in a step.*gradients are dense"),
        (lambda: TorchOptimizer(torch.optim.Muon, roles=[]), r'only supports 2D.*roles=\["hidden"\]'),
        (lambda: TorchOptimizer(torch.optim.Adam, betaz=1), "Adam failed to start.*betaz"),
        (lambda: TorchOptimizer(torch.optim.Adam, groups={"biases": {}}), "each of groups must be one of"),
        (lambda: TorchOptimizer(torch.optim.Adam, ranges={"eps": 1}), "range of eps"),
        (lambda: TorchOptimizer(torch.optim.Adam, [0.1, 0.2]), "one rate"),
        (lambda: TorchOptimizer("adam"), "takes a class"),
        (lambda: torch.optim.Adam([torch.zeros(1)]), "pass the class"),
        (lambda: pytest.importorskip("pytorch_optimizer").AdaHessian, "second derivatives"),
        (lambda: pytest.importorskip("pytorch_optimizer").Muon, '"use_muon": True'),
    ],
)
def test_the_error_says_why(make, message):
    with pytest.raises(ValueError, match=message):
        trained(make())


def test_what_a_sweep_tunes():
    assert TorchOptimizer(torch.optim.AdamW).ranges == fastgd.AdamW.ranges
    assert TorchOptimizer(torch.optim.Adam).ranges == fastgd.Adam.ranges
    assert TorchOptimizer(torch.optim.SGD).ranges == {} and TorchOptimizer(Unusual).ranges == Unusual.ranges
    assert TorchOptimizer(torch.optim.Adam, betas=(0.9, 0.99)).settings() == {"beta1": 0.9, "beta2": 0.99}
    theirs, ours = (each.at({"beta2": 0.5}) for each in (TorchOptimizer(torch.optim.Adam), fastgd.Adam(1)))
    assert theirs.keywords() == {"betas": (0.9, ours.beta2)} and not compiles(theirs)


def test_difference_finds_a_misplaced_eps():
    class Port(fastgd.Adagrad):
        @staticmethod
        def rule(x, g, lr, state, constants):
            total = state[0] + g * g
            return x - lr * g / np.sqrt(total + 1e-10), (total,)

    assert difference(fastgd.Adagrad(0.1), torch.optim.Adagrad) < 1e-12
    assert difference(Port(0.1), torch.optim.Adagrad).step == 1


SMALL = {"sizes": [200], "steps": 24, "seeds": 2, "trials": 4}


@pytest.mark.slow
def test_a_sweep_treats_it_as_our_own_on_any_number_of_workers(capsys):
    entered = ["adam", "torch.optim:Adam", Unusual]
    one, two = (fastgd.sweep(optimizers=entered, n_jobs=jobs, **SMALL) for jobs in (1, 2))
    pd.testing.assert_frame_equal(*(each.runs.drop(columns="seconds") for each in (one, two)))
    summary = one.summary.set_index("optimizer")
    assert summary.compiled.to_dict() == {"adam": True, "torch-adam": False, "unusual": False}
    assert (
        summary.settings["torch-adam"] == summary.settings["adam"] and "blend=" in summary.settings["unusual"]
    )
    assert summary.val_loss["torch-adam"] == pytest.approx(summary.val_loss["adam"], rel=1e-3)
    assert summary.seconds_speedup[["torch-adam", "unusual"]].isna().all()
    assert "not comparable" in " ".join(one.verdict)


@pytest.mark.slow
def test_the_command_resumes_and_its_snippet_runs(tmp_path, capsys):
    command = f"sweep --optimizers torch.optim:RAdam --quick --steps 24 --sizes 200 --out {tmp_path}".split()
    assert run(command) == run(command) == 0
    said = capsys.readouterr().out
    assert "tunes the learning rate, beta1 and beta2" in said and "stored already" in said
    snippet = fastgd.load_sweep(tmp_path).setup.snippet
    exec(snippet, {})
    assert snippet.endswith(f"# {float(capsys.readouterr().out):.4g}")


@pytest.mark.slow
def test_a_suite_takes_it():
    found = fastgd.suite(["line", "bowl"], optimizers=["sgd", torch.optim.SGD], steps=24, seeds=2, trials=4)
    assert found.ranking.set_index("optimizer").loss_ratio["torch-sgd"] == pytest.approx(1, rel=1e-6)
