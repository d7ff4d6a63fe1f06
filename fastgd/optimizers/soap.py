"""SOAP: Adam in the eigenbasis of Shampoo's preconditioner."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.optimizers.adam import WithMoments, moments
from fastgd.optimizers.base import Ranges, Step, Values


def _unit_trace(S: Any) -> Any:
    trace = np.trace(S)
    return S / np.where(trace > 0, trace, 1)


def _eigenbasis(S: Any) -> Any:
    """The eigenvectors, largest eigenvalue first.

    One gradient seldom fills S, and any basis of its null space would do, so rounding would pick one.
    Giving that space distinct eigenvalues picks the same one on every backend and machine.
    """
    S = _unit_trace(S)
    values, Q = np.linalg.eigh(S)
    null = (Q * (values < max(8 * np.finfo(S.dtype).eps, 1e-10))) @ Q.T
    return np.linalg.eigh(S - (null * np.linspace(1, 0.5, len(S), dtype=S.dtype)) @ null)[1][:, ::-1]


def _refreshed(Q: Any, S: Any) -> tuple[Any, Any]:
    """One round of power iteration on Q, and the new order of its columns."""
    P = _unit_trace(S) @ Q + 1e-10 * Q  # the null space keeps its basis
    order = np.argsort(-np.sum(Q * P, axis=0), kind="stable")
    return np.linalg.qr(P[:, order])[0], order


@dataclass(frozen=True)
class SOAP(WithMoments):
    """Adam, run in the eigenbasis of each layer's gradients, as in the authors' code.

    For each layer's weights W, with G̃ = Q_Lᵀ·G·Q_R and M̃ likewise:

        M = β₁·M + (1 − β₁)·G      V = β₂·V + (1 − β₂)·G̃²
        W -= lr·√(1 − β₂ᵗ) / (1 − β₁ᵗ)·Q_L·(M̃ / (√V + ε))·Q_Rᵀ,  and then W -= lr·weight_decay·W
        L = β₂·L + (1 − β₂)·G·Gᵀ      R = β₂·R + (1 − β₂)·Gᵀ·G

    The first step only sets Q_L and Q_R to the eigenvectors of L and R, and t counts from the next. Every
    ``precondition_frequency`` steps, a round of power iteration updates them. Biases, and the x of a
    function, take the same steps with no rotation.

    The power iteration is shifted by 1e-10 of the trace, so that rounding does not turn the basis of a null
    space. In float32 it still turns that of small eigenvalues: backends then train as well, but apart.

    Vyas et al., 2024: "SOAP: Improving and Stabilizing Shampoo using Adam".

    >>> import numpy as np
    >>> import fastgd
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> result = fastgd.train(fastgd.Network(), X, X[:, 0] * X[:, 1] > 0, fastgd.SOAP(0.03), epochs=100)
    >>> bool(result.history["accuracy"][-1] > 0.9)
    True
    """

    beta1: float = 0.95
    beta2: float = 0.95
    weight_decay: float = 0.01
    precondition_frequency: int = 10
    matrices = "all"
    squares = ("inputs", "outputs", "inputs", "outputs")
    ranges: ClassVar[Ranges] = {"beta1": (0.3, 0.99), "beta2": (0.6, 0.999), "weight_decay": (0.001, 1.0)}

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("precondition_frequency", self.precondition_frequency)

    def constants(self, step: Array) -> Values:
        begun, (unbias_m, unbias_v) = step > 1, self._unbias(np.maximum(step - 1, 1))
        decays = self.beta1, begun * (1 - self.beta1), self.beta2, begun * (1 - self.beta2)
        return unbias_m / unbias_v, self.eps, begun * self.weight_decay, *decays

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        unbias, eps, decay, *decays = constants
        m, v = moments(state[0], state[1], g, decays)
        return (1 - lr * decay) * (x - lr * unbias * m / (np.sqrt(v) + eps)), (m, v)

    def matrix_constants(self, step: Array) -> Values:
        refresh = (step - 1) % self.precondition_frequency == 0
        return step == 1, refresh, *self.constants(step)[:3], *self._decays()

    @staticmethod
    def matrix_rule(W: Any, G: Any, lr: Any, state: Values, constants: Values) -> Step:
        M, V, L, R, QL, QR = state
        first, refresh, unbias, eps, decay, beta1, share1, beta2, share2 = constants
        L, R = beta2 * L + share2 * (G @ G.T), beta2 * R + share2 * (G.T @ G)
        if first:
            return W, (M, V, L, R, _eigenbasis(L), _eigenbasis(R))
        M, V = beta1 * M + share1 * G, beta2 * V + share2 * np.square(QL.T @ G @ QR)
        step = QL @ (QL.T @ M @ QR / (np.sqrt(V) + eps)) @ QR.T
        if refresh:
            (QL, rows), (QR, columns) = _refreshed(QL, L), _refreshed(QR, R)
            V = V[rows][:, columns]
        kept = 1 - lr * decay
        return kept * W + (-kept * lr * unbias) * step, (M, V, L, R, QL, QR)
