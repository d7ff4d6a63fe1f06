"""Problems in which a transformer predicts each next token. A row is a window of text."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.models.base import Model
from fastgd.models.transformer import Transformer
from fastgd.optimizers import Optimizer
from fastgd.problems import language
from fastgd.problems.fitting import Fitting, Rows, Split
from fastgd.problems.on_data import FEWEST_ROWS, FOLDS, DataProblem, split_points
from fastgd.problems.source import source

MAX_WINDOWS = 10_000_000
# Generated text has no epochs, but a suite may set a number of them for all its problems.
_STEPS_IN_AN_EPOCH = 15
_VALIDATION_TOKENS, _TEST_TOKENS = 4096, 16384
BLOCKS, _TEST_BLOCKS = 50, 10


def small_transformer(vocabulary: int) -> Transformer:
    return Transformer(width=32, layers=1, heads=2, context=16, vocabulary=vocabulary)


@dataclass(frozen=True, eq=False, kw_only=True)
class TokenFitting(Fitting):
    pool: int  # the number of windows that the training rows were drawn from

    predicts_tokens = True

    @property
    def training_rows(self) -> int:
        return self.pool

    def loss_range(self) -> tuple[float, float | None]:
        """The untrained loss is that of a uniform guess, as even the token frequencies take time to learn."""
        return self.trainer.chance, None

    def plot_data(self, tuned: Mapping[str, Optimizer], seed: int, steps: int) -> dict[str, Array]:
        return {}


@dataclass(frozen=True, eq=False, kw_only=True)
class TokenProblem(DataProblem):
    """``size`` is how many windows there are to draw from. A split takes only as many as its runs read."""

    model: Transformer
    batch_size: int = 16
    epochs: int = 20
    target: str = "next token"

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", self.steps or self.epochs * _STEPS_IN_AN_EPOCH)

    @property
    def _max_rows(self) -> tuple[int, ...]:
        """The most training, validation and test rows needed. A study may double its longest run."""
        held_out = (
            max(tokens // self.model.context, FEWEST_ROWS) for tokens in (_VALIDATION_TOKENS, _TEST_TOKENS)
        )
        return 2 * (self.steps or 0) * self.batch_size, *held_out

    def with_model(self, model: Model, own_layers: bool = False) -> Self:
        if not isinstance(model, Transformer):
            raise ValueError(f"{self.name} needs a fastgd.Transformer; got {model}")
        if model.vocabulary < self.model.vocabulary:
            raise ValueError(f"{self.name} needs a vocabulary of {self.model.vocabulary}; got {model}")
        return replace(self, model=model)

    @property
    def arguments(self) -> str:
        """A split depends on the model's context, and on how many windows the runs read."""
        lengths = f"steps={self.steps}, batch_size={self.batch_size}"
        return f"{super().arguments}, model={source(self.model)}, {lengths}"

    @abstractmethod
    def _pool(self, size: int) -> int:
        """How many training windows there are to draw from."""

    def model_setup(self, workload: Fitting) -> dict[str, Any]:
        return super().model_setup(workload) | {"context": self.model.context}

    def workload(self, size: int, resplit: int = 0) -> Fitting:
        split = self.split(size, resplit)
        windows = np.arange(len(split.test[0])).repeat(self.model.context)
        return TokenFitting(
            split, self.model, self.metric, self.batch_size, None, clusters=windows, pool=self._pool(size)
        )


def shifted(windows: Array) -> Rows:
    """The windows' tokens as inputs, and the token after each as its target."""
    return windows[:, :-1], windows[:, 1:]


@dataclass(frozen=True, eq=False, kw_only=True)
class LanguageProblem(TokenProblem):
    """The generated language. At the main size no run reads a window twice."""

    def check_size(self, size: int) -> None:
        checks.whole(f"each of sizes for {self.name}", size, FEWEST_ROWS, MAX_WINDOWS)
        most = split_points(MAX_WINDOWS)[0] * 16 // max(self.model.context, 16)
        if size == self.main_size and self._max_rows[0] > most:
            raise ValueError(f"steps × batch_size can be at most {most // 2:,} for {self.name}")

    def _pool(self, size: int) -> int:
        return split_points(size)[0]

    def _split(self, size: int, resplit: int) -> Split:
        counts = np.minimum(np.diff([0, *split_points(size), size]), self._max_rows)
        streams = np.random.default_rng([self.seed, resplit]).spawn(len(counts))
        train, validation, test = (
            shifted(language.sequences(count, self.model.context + 1, rng))
            for count, rng in zip(counts, streams, strict=True)
        )
        return Split(train, validation, test)

    def identity(self) -> Iterator[bytes]:
        yield from (*super().identity(), self.name.encode())


@dataclass(frozen=True, eq=False, kw_only=True)
class BlockProblem(TokenProblem):
    """Windows of a given text. The first ``size`` are cut into blocks, and whole blocks are split."""

    @property
    @abstractmethod
    def windows(self) -> Rows: ...

    @property
    def overlap(self) -> int:
        """How many later windows share text with a window. That many are dropped at each block's end."""
        return 0

    def _pool(self, size: int) -> int:
        return (BLOCKS - _TEST_BLOCKS) * (FOLDS - 1) // FOLDS * (size // BLOCKS - self.overlap)

    def interval_scope(self, shared_splits: bool) -> str:
        if shared_splits:
            return super().interval_scope(shared_splits)
        return "Each repeat splits the same text anew, so the intervals are conditional on this text."

    def _drawn(self, blocks: Array, length: int, most: int, step: int, stream: int) -> Rows:
        offsets = np.arange(0, length - self.overlap, step)
        count, rng = len(blocks) * len(offsets), np.random.default_rng([self.seed, stream])
        block, offset = np.divmod(rng.choice(count, min(most, count), replace=False), len(offsets))
        (X, y), rows = self.windows, blocks[block] * length + offsets[offset]
        return X[rows], y[rows]

    def _split(self, size: int, resplit: int) -> Split:
        test, others = np.split(np.random.default_rng(self.seed).permutation(BLOCKS), [_TEST_BLOCKS])
        folds = np.split(np.random.default_rng([self.seed, resplit // FOLDS]).permutation(others), FOLDS)
        validation, length, most = folds.pop(resplit % FOLDS), size // BLOCKS, self._max_rows
        # Training windows may start anywhere. Held-out ones lie end to end, so that no token is scored twice.
        return Split(
            self._drawn(np.concatenate(folds), length, most[0], 1, resplit),
            self._drawn(validation, length, most[1], self.overlap or 1, resplit),
            self._drawn(test, length, most[2], self.overlap or 1, 0),
        )
