"""Problems in which a transformer predicts each next token. A row is a window of text."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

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

MOST_WINDOWS = 10_000_000
_STEPS_IN_AN_EPOCH = 15  # fresh text has no epochs, but a suite may be given some
_VALIDATION_TOKENS, _TEST_TOKENS = 4096, 16384
BLOCKS, _TEST_BLOCKS = 50, 10


def small_transformer(vocabulary: int) -> Transformer:
    return Transformer(width=32, layers=1, heads=2, context=16, vocabulary=vocabulary)


class TokenFitting(Fitting):
    predicts_tokens = True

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
    def most_rows(self) -> tuple[int, ...]:
        """Of each part. A study may double its longest run."""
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

    def workload(self, size: int, resplit: int = 0) -> Fitting:
        split = self.split(size, resplit)
        windows = np.arange(len(split.test[0])).repeat(self.model.context)
        return TokenFitting(split, self.model, self.metric, self.batch_size, None, clusters=windows)


def shifted(windows: Array) -> Rows:
    """Each token, and the next."""
    return windows[:, :-1], windows[:, 1:]


@dataclass(frozen=True, eq=False, kw_only=True)
class LanguageProblem(TokenProblem):
    """The generated language. At the main size no run reads a window twice."""

    def check_size(self, size: int) -> None:
        checks.whole(f"each of sizes for {self.name}", size, FEWEST_ROWS, MOST_WINDOWS)
        most = split_points(MOST_WINDOWS)[0] * 16 // max(self.model.context, 16)
        if size == self.main_size and self.most_rows[0] > most:
            raise ValueError(f"steps × batch_size can be at most {most // 2:,} for {self.name}")

    def _split(self, size: int, resplit: int) -> Split:
        counts = np.minimum(np.diff([0, *split_points(size), size]), self.most_rows)
        streams = np.random.default_rng([self.seed, resplit]).spawn(len(counts))
        train, validation, test = (
            shifted(language.sequences(count, self.model.context + 1, rng))
            for count, rng in zip(counts, streams, strict=True)
        )
        return Split(train, validation, test)

    def identity(self) -> Iterator[bytes]:
        yield from (*super().identity(), self.name.encode())


def block_split(problem: TokenProblem, windows: Rows, overlap: int, size: int, resplit: int) -> Split:
    """Cuts the first ``size`` windows into blocks, each of which goes to one part.

    A window shares text with the next ``overlap``, so that many are left out at the end of each block.
    """
    order = np.random.default_rng(problem.seed).permutation(BLOCKS)
    folds = np.split(
        np.random.default_rng([problem.seed, resplit // FOLDS]).permutation(order[_TEST_BLOCKS:]), FOLDS
    )
    validation, length = folds.pop(resplit % FOLDS), size // BLOCKS

    def drawn(blocks: Array, most: int, step: int, stream: int) -> Rows:
        offsets = np.arange(0, length - overlap, step)
        count, rng = len(blocks) * len(offsets), np.random.default_rng([problem.seed, stream])
        block, offset = np.divmod(rng.choice(count, min(most, count), replace=False), len(offsets))
        rows = blocks[block] * length + offsets[offset]
        return windows[0][rows], windows[1][rows]

    # Training windows may start anywhere. Held-out ones lie end to end, so that no token is scored twice.
    return Split(
        drawn(np.concatenate(folds), problem.most_rows[0], 1, resplit),
        drawn(validation, problem.most_rows[1], overlap or 1, resplit),
        drawn(order[:_TEST_BLOCKS], problem.most_rows[2], overlap or 1, 0),
    )
