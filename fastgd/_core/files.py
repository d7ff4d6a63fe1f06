"""Atomic writes: a file is written whole or not at all, and no temporary file is left behind."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_drafts: set[Path] = set()
_scratch_folders: set[str] = set()


def discard_drafts() -> None:
    """Remove all temporary files, before the process exits without unwinding its threads."""
    for draft in list(_drafts):
        with suppress(OSError):
            draft.unlink()
    for folder in list(_scratch_folders):
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def scratch_folder() -> Iterator[str]:
    """A temporary folder that ``discard_drafts`` removes too."""
    with tempfile.TemporaryDirectory() as folder:
        _scratch_folders.add(folder)
        try:
            yield folder
        finally:
            _scratch_folders.discard(folder)


def check_folder(name: str, path: Path) -> None:
    """Check that ``path`` is a folder, or does not exist yet."""
    if path.exists() and not path.is_dir():
        raise ValueError(f"{name} must be a folder, but {path} is a file")


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces ``path`` if the block succeeds. A crash leaves the old file."""
    path = Path(path)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"can't write {path}: there is no folder {path.parent}")
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}.draft")
    _drafts.add(draft)
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
        _drafts.discard(draft)
