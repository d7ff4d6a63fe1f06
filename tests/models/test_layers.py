"""Norms, residual connections, GELU and the transformer, against PyTorch's own modules."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_close, blobs
from numpy.testing import assert_allclose, assert_array_equal

import fastgd
from fastgd import Adam, Network, Transformer, train
from fastgd._core.records import ACTIVATIONS
from fastgd.optimizers import OPTIMIZERS
from fastgd.training.many import Run, run_many
from fastgd.training.trainer import Trainer

SMALL = Transformer(width=12, layers=2, heads=3, context=7, vocabulary=11)
DEEP = Network((6, 6, 5, 5), "gelu", norm="layer", residual=True)


def tokens(model, rows=10):
    return np.random.default_rng(0).integers(model.vocabulary, size=(2, rows, model.context))


def counting(model, rows=60):
    text = np.arange(rows * (model.context + 1)).reshape(rows, -1) % model.vocabulary
    return text[:, :-1], text[:, 1:]


def perturbed(model, layout):
    """So that no gain is 1, and no bias 0."""
    return model.initial_params(layout, 0) + np.random.default_rng(1).normal(0, 0.2, layout.size)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def torch_norm(torch, kind, tensors, name, x):
    functional, gain = torch.nn.functional, tensors[f"{name}.gain"]
    if kind == "rms":
        return functional.rms_norm(x, gain.shape, gain, eps=1e-5)
    return functional.layer_norm(x, gain.shape, gain, tensors[f"{name}.bias"])


def torch_activation(torch, name):
    return (lambda x: x) if name == "identity" else getattr(torch.nn.functional, name)


def assert_same_gradient(torch, model, layout, X, y, loss_of, backend):
    params = torch.tensor(perturbed(model, layout), requires_grad=True)
    (expected := loss_of(layout.views(params))).backward()
    loss, gradient = model.loss_and_grad(params.detach().numpy(), X, y, backend)
    assert loss == pytest.approx(expected.item(), rel=1e-13)
    assert_allclose(gradient, params.grad, rtol=0, atol=1e-13 * abs(gradient).max())


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("norm", "residual"), [(None, False), (None, True), ("layer", True), ("rms", False)])
def test_a_networks_gradient_is_pytorchs(torch, backend, activation, norm, residual):
    model = Network((6, 6, 5, 5), activation, "mse", norm=norm, residual=residual)
    X, y = np.random.default_rng(0).normal(size=(2, 37, 6))

    def loss_of(tensors):
        x = torch.tensor(X)
        for number in (1, 2, 3, 4):
            z = x @ tensors[f"hidden{number}.weight"] + tensors[f"hidden{number}.bias"]
            z = torch_norm(torch, norm, tensors, f"norm{number}", z) if norm else z
            x = torch_activation(torch, activation)(z) + (x if residual and number in (2, 4) else 0)
        return torch.nn.functional.mse_loss(
            x @ tensors["output.weight"] + tensors["output.bias"], torch.tensor(y)
        )

    assert_same_gradient(torch, model, model.layout(6, 6), X, y, loss_of, backend)


@pytest.mark.parametrize(
    "model",
    [
        SMALL,
        Transformer(),
        Transformer(20, 1, 2, 37, 50, norm="layer", activation="relu"),
        Transformer(8, 1, 1, 1, 5, activation="tanh"),
        Transformer(192, 1, 4, 24, 200),  # wide enough for BLAS
    ],
)
def test_a_transformers_gradient_is_pytorchs(torch, backend, model):
    (X, y), functional = tokens(model, 5), torch.nn.functional

    def loss_of(tensors):
        def dense(name, x):
            return x @ tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

        x = (
            functional.embedding(torch.tensor(X), tensors["embedding.tokens"])
            + tensors["embedding.positions"]
        )
        for block in (f"block{number + 1}" for number in range(model.layers)):
            z = torch_norm(torch, model.norm, tensors, f"{block}.norm1", x).transpose(0, 1)
            inner, outer = (
                (tensors[f"{block}.{n}.weight"].T, tensors[f"{block}.{n}.bias"])
                for n in ("qkv", "projection")
            )
            later = torch.ones(model.context, model.context, dtype=bool).triu(1)
            attended, _ = functional.multi_head_attention_forward(
                z, z, z, model.width, model.heads, *inner, None, None, False, 0.0, *outer, attn_mask=later
            )
            x = x + attended.transpose(0, 1)
            z = dense(f"{block}.up", torch_norm(torch, model.norm, tensors, f"{block}.norm2", x))
            x = x + dense(f"{block}.down", torch_activation(torch, model.activation)(z))
        logits = dense("output", torch_norm(torch, model.norm, tensors, "norm", x))
        return functional.cross_entropy(logits.flatten(0, 1), torch.tensor(y).flatten())

    assert_same_gradient(torch, model, model.layout(model.context, model.vocabulary), X, y, loss_of, backend)


@pytest.mark.parametrize("context", [7, 16, 37])
def test_no_position_sees_a_later_one_or_another_row(backend, context):
    model = Transformer(12, 2, 3, context, 11)
    X, y = tokens(model)
    result = train(model, X, y, Adam(0.01), 2, backend=backend)
    before = result.decision_function(X)
    for position in range(context):
        changed = X.copy()
        changed[3, position] = (X[3, position] + 1) % 11
        moved = (result.decision_function(changed) != before).any(axis=2)
        assert np.argwhere(moved).tolist() == [[3, later] for later in range(position, context)]
    assert_array_equal(result.decision_function(X[:, :4]), before[:, :4])


def test_a_transformer_trains_in_float32_and_differentiates_in_the_precision_of_params(backend):
    X, y = tokens(SMALL)
    result = train(SMALL, X, y, Adam(0.01), 1, backend=backend)
    single, double = (SMALL.loss_and_grad(result.params.astype(each), X, y, backend) for each in "fd")
    assert [result.params.dtype, single[1].dtype, double[1].dtype] == [np.float32, np.float32, np.float64]
    assert_close(single[1], double[1], np.float32)
    probabilities = result.predict_proba(X)
    assert_array_equal(probabilities.argmax(axis=2), result.predict(X))
    expected = (
        -np.log(np.take_along_axis(probabilities, y[..., None], 2)).mean(),
        (result.predict(X) == y).mean(),
    )
    assert list(result.evaluate(X, y).values()) == pytest.approx(expected, rel=1e-5)


def test_the_loss_of_a_result_is_that_on_all_its_text_whenever_it_is_read():
    X, y = tokens(SMALL, 1000)
    first, second, third = (train(SMALL, X, y, Adam(0.01), 1, 100) for _ in range(3))
    expected, pickled = first.evaluate(X, y)["loss"], pickle.dumps(third)
    second.params[:] = X[:] = 0
    assert first.loss == second.loss == pickle.loads(pickled).loss == expected


def test_a_rows_weight_is_as_good_as_its_duplicates(backend):
    (X, y), params = tokens(SMALL, 3), perturbed(SMALL, SMALL.layout(7, 11))
    weighted = SMALL.loss_and_grad(params, X, y, backend, sample_weight=[2, 0, 1])
    for found, expected in zip(
        weighted, SMALL.loss_and_grad(params, X[[0, 0, 2]], y[[0, 0, 2]]), strict=True
    ):
        assert_close(found, expected, np.float64)


def test_tensors_are_views_that_tile_the_parameters_and_only_matrices_are_penalised(backend):
    X, y = tokens(SMALL)
    result = train(SMALL, X, y, Adam(0.01), 3)
    assert_array_equal(np.concatenate(list(result.tensors.values()), axis=None), result.params)
    assert all(np.shares_memory(tensor, result.params) for tensor in result.tensors.values())
    params = result.params.astype(float)
    extra = (
        SMALL.loss_and_grad(params, X, y, backend, l2=2)[1] - SMALL.loss_and_grad(params, X, y, backend)[1]
    )
    for name, tensor in result.layout.views(extra).items():
        assert_allclose(tensor, 2 * result.tensors[name] * (tensor.ndim == 2), atol=1e-12)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_optimizer_trains_a_transformer(name):
    kind, (X, y) = OPTIMIZERS[name], counting(SMALL)
    runs = (train(SMALL, X, y, kind(lr * kind.rate_scale), 20, 6) for lr in (0.01, 0.1))
    assert any(run.loss < 0.5 for run in runs)


def test_matrix_rules_go_by_role():
    def moved(optimizer):
        result = train(SMALL, *tokens(SMALL), optimizer, 2)
        start = result.layout.views(SMALL.initial_params(result.layout, 0).astype(np.float32))
        return {
            each.role
            for each in result.layout.tensors
            if (result.tensors[each.name] != start[each.name]).any()
        }

    class OnlyMatrices(fastgd.SOAP):
        rule = staticmethod(lambda x, g, lr, state, constants: (x, state))

    assert moved(fastgd.Muon(0.01, adamw_lr_ratio=0)) == {"hidden"}
    assert moved(OnlyMatrices(0.01)) == {"embedding", "hidden", "output"}


@pytest.mark.parametrize(("model", "data"), [(SMALL, tokens(SMALL)), (DEEP, blobs())])
@pytest.mark.parametrize("optimizer", [Adam(0.01), fastgd.Muon(0.01), fastgd.SOAP(0.01)])
def test_a_saved_run_goes_on_as_if_it_had_never_stopped(tmp_path, model, data, optimizer):
    train(model, *data, optimizer, 2, 4).save(tmp_path / "model.npz")
    loaded = pickle.loads(pickle.dumps(fastgd.load(tmp_path / "model.npz")))
    continued, whole = train(model, *data, optimizer, 3, 4, init=loaded), train(model, *data, optimizer, 5, 4)
    assert loaded.model == model
    assert_array_equal(continued.params, whole.params)
    assert_array_equal(continued.predict(data[0]), whole.predict(data[0]))


@pytest.mark.parametrize(("model", "data"), [(SMALL, tokens(SMALL)), (DEEP, blobs())])
def test_many_runs_agree_with_single_ones(model, data):
    trainer, optimizers = (
        Trainer.of(model, *data, batch_size=30, validation=tuple(data)),
        [Adam(0.01), Adam(0.02)],
    )
    for ending, optimizer in zip(
        run_many([Run(trainer, each, 3) for each in optimizers], 6), optimizers, strict=True
    ):
        alone = train(model, *data, optimizer, batch_size=30, seed=3, steps=6)
        assert_close(ending.params, alone.params, alone.params.dtype)


def test_a_larger_batch_takes_no_more_memory():
    X, y = tokens(SMALL, 400)

    def peak(batch_size):
        tracemalloc.start()
        train(SMALL, X, y, Adam(0.01), batch_size=batch_size, steps=2)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)
    assert peak(400) < 1.05 * peak(10)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda X, y: Transformer(width=30, heads=4), "multiple of heads"),
        (lambda X, y: Transformer(context=100_000), "limit"),
        (lambda X, y: Transformer(norm=None), "norm must be one of"),
        (lambda X, y: Transformer(vocabulary=1), "vocabulary must be"),
        (lambda X, y: Network((4, 5), residual=True), "two consecutive hidden layers of equal width"),
        (lambda X, y: Network((4, 1), norm="layer"), "at least two units"),
        (lambda X, y: train(Transformer(4096, 1000, 1, 7, 11), X, y, Adam(0.1)), "parameters; the limit"),
        (lambda X, y: train(Network((10**12,) * 2, loss="mse"), X, y, Adam(0.1)), "parameters; the limit"),
        (
            lambda X, y: replace(train(SMALL, X, y, Adam(0.1), 1), params=np.zeros(3)).predict(X),
            "has 3 entries",
        ),
        (lambda X, y: train(SMALL, X + 1, y, Adam(0.1)), "X has the token 11 in row"),
        (lambda X, y: train(SMALL, X, y - 1, Adam(0.1)), "y has the token -1 in row"),
        (lambda X, y: train(SMALL, X / 2, y, Adam(0.1)), "as integers"),
        (lambda X, y: train(SMALL, X[:, :5], y, Adam(0.1)), r"needs \(rows, 7\)"),
        (lambda X, y: train(SMALL, X, y[:, 0], Adam(0.1)), r"needs \(rows, 7\)"),
        (lambda X, y: train(SMALL, X, y[:4], Adam(0.1)), "rows"),
        (lambda X, y: train(SMALL, X, y, Adam(0.1), 1).predict(np.hstack([X, X])), "at most 7"),
    ],
)
def test_bad_input_names_its_cause(action, message):
    with pytest.raises(ValueError, match=message):
        action(*tokens(SMALL))
