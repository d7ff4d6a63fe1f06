"""A user's own text, or own tokens, as a problem for a transformer."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd._core.text import percent, printable
from fastgd.models.transformer import Transformer
from fastgd.problems.fitting import Rows
from fastgd.problems.on_tokens import BLOCKS, BlockProblem, shifted, small_transformer

LANGUAGE = "language"
FEWEST_CHARACTERS, MAX_BYTES = 10_000, 100_000_000
_MOST_TOKENS, _OTHER = 256, "\N{REPLACEMENT CHARACTER}"


@dataclass(frozen=True, eq=False, kw_only=True)
class TextProblem(BlockProblem):
    """A window starts at each character, so ``size`` is a number of characters."""

    file: Path
    alphabet: str  # the character for each token
    tokens: Array

    def check_size(self, size: int) -> None:
        checks.whole("each of sizes, in characters,", size, FEWEST_CHARACTERS, self.main_size)
        if size < (least := 3 * BLOCKS * self.model.context):
            raise ValueError(f"a context of {self.model.context} needs {least:,} characters; got {size:,}")

    @property
    def windows(self) -> Rows:
        return shifted(sliding_window_view(self.tokens, self.model.context + 1))

    @property
    def overlap(self) -> int:
        return self.model.context

    def identity(self) -> Iterator[bytes]:
        yield from (*super().identity(), self.tokens.tobytes())


@dataclass(frozen=True, eq=False, kw_only=True)
class SequencesProblem(BlockProblem):
    rows: Rows

    def check_size(self, size: int) -> None:
        checks.whole("the number of rows", size, BLOCKS, self.main_size)

    @property
    def windows(self) -> Rows:
        return self.rows

    def identity(self) -> Iterator[bytes]:
        yield from (*super().identity(), *(part.tobytes() for part in self.rows))


def from_tokens(model: Transformer, X: Any, y: Any, task: str = LANGUAGE) -> SequencesProblem:
    data = model.schema(X, y).data(X, y)
    rows = data.X.astype(np.int32), data.Y.astype(np.int32).reshape(data.X.shape)
    return SequencesProblem(
        name="tokens", description=f"{len(data.X):,} sequences of {model.context} tokens", recipe="X, y",
        model=model, rows=rows, sizes=(len(data.X),), main_size=len(data.X),
    )  # fmt: skip


def _read(file: Path) -> str:
    if not file.is_file() or file.stat().st_size > MAX_BYTES:
        raise ValueError(f"{str(file)!r} must be a file of at most {MAX_BYTES // 10**6} MB")
    raw = file.read_bytes()
    try:  # any other encoding would have to be guessed
        text = raw.decode("utf-16" if raw.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line:,} of {file.name!r} is not UTF-8; save the text as UTF-8") from None
    if "\0" in text:
        raise ValueError(f"{file.name!r} is not text, as it has a NUL character; save it as UTF-8")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if len(text) < FEWEST_CHARACTERS:
        raise ValueError(
            f"{file.name!r} is too short: it has {len(text):,} characters, and training and held-out text "
            f"need {FEWEST_CHARACTERS:,}"
        )
    return text


def from_text_file(file: Path, task: str = LANGUAGE) -> TextProblem:
    """Each character is a token, numbered by falling frequency. Beyond 256, the rarest share one token."""
    points = np.frombuffer(_read(file).encode("utf-32-le"), np.uint32)
    counts = np.bincount(points)
    present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if len(present) < 2:
        raise ValueError(f"{file.name!r} has only one character, so there is nothing to learn")
    token_of = np.zeros(len(counts), np.uint8)
    token_of[present] = np.arange(len(present)).clip(max=_MOST_TOKENS - 1)
    alphabet, notes = "".join(map(chr, present)), []
    if len(present) > _MOST_TOKENS:
        alphabet, rare = alphabet[: _MOST_TOKENS - 1] + _OTHER, present[_MOST_TOKENS - 1 :]
        share = percent(counts[rare].sum() / len(points))
        notes.append(f"The {len(rare):,} rarest characters, {share} of the text, share one token.")
    return TextProblem(
        name=printable(file.stem), recipe=f"{str(file)!r}, task={LANGUAGE!r}", notes=tuple(notes),
        description=f"Next-character prediction on {len(points):,} characters ({len(alphabet)} distinct)",
        file=file, alphabet=alphabet, tokens=token_of[points], model=small_transformer(len(alphabet)),
        sizes=(len(points),), main_size=len(points), target="next character",
    )  # fmt: skip
