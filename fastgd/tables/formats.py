"""Compressed files, ARFF and LIBSVM, each through its library."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastgd.tables.encoder import check_cells
from fastgd.tables.names import quote

LIBSVM_TARGET = "label"
MAX_UNPACKED = 4_000_000_000  # bytes
ARFF = re.compile(rb"(?:\s|%[^\r\n]*+)*+@relation\b", re.I)
# Comments and rows of zeros, and then a whole line of a label and pairs.
LIBSVM = re.compile(
    rb"(?:\s|#[^\r\n]*+|[-+.\de]++ *+[\r\n])*+"
    rb"[-+.,\de]++(?:[ \t]++(?:qid|\d++):[-+.\w]++)++[ \t]*+(?![^#\r\n])"
)
_BEYOND_SCIPY = {
    r"^[ \t]*@attribute\s.*\sstring\s*$": "a string attribute",
    r"^[ \t]*\{\s*\d+\s": "a sparse row",
}


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX/")]
        if len(names) != 1:
            raise ValueError(f"{quote(path.name)} holds {len(names)} files; unpack the one you mean")
        return archive.open(names[0])


_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}


def unpacked(path: Path) -> bytes:
    """A file's bytes, decompressed as its suffix says."""
    if path.suffix.lower() not in _UNPACKERS:
        return path.read_bytes()
    data = io.BytesIO()
    try:
        with _UNPACKERS[path.suffix.lower()](path) as file:
            while data.write(file.read(2**24)):
                if data.tell() > MAX_UNPACKED:
                    raise ValueError(f"{quote(path.name)} unpacks to more than {MAX_UNPACKED:,} bytes")
    except (OSError, EOFError, RuntimeError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        raise ValueError(f"{quote(path.name)} cannot be unpacked: {quote(error)}") from error
    return data.getvalue()


def read_arff(data: bytes, name: str) -> pd.DataFrame:
    from scipy.io import arff

    # SciPy keeps labels as ASCII, so other letters pass through it as character references.
    text = data.decode().replace("&#", "&#38;#").encode("ascii", "xmlcharrefreplace").decode()
    for pattern, what in _BEYOND_SCIPY.items():
        if found := re.search(pattern, text, re.I | re.M):
            line = text.count("\n", 0, found.start()) + 1
            raise ValueError(f"{quote(name)} has {what} in line {line}, which is not read; save it as CSV")
    try:
        records, _ = arff.loadarff(io.StringIO(text, newline=None))
    except (arff.ArffError, NotImplementedError, ValueError, IndexError, StopIteration) as error:
        raise ValueError(
            f"{quote(name)} is not dense ARFF of numbers, labels and dates: {quote(error)}; save it as CSV"
        ) from error
    frame = pd.DataFrame(records)
    for column in frame.columns[[records.dtype[name].kind == "S" for name in frame]]:
        labels = frame[column].astype("category").cat.rename_categories(lambda b: _unescaped(b.decode()))
        frame[column] = labels.mask(labels == "?")
    return frame.rename(columns=_unescaped)


def _unescaped(text: str) -> str:
    return re.sub(r"&#(\d+);", lambda reference: chr(int(reference[1])), text)


def read_libsvm(data: bytes, name: str, wanted: list[str]) -> pd.DataFrame:
    """Columns are called by their indices as written. An index that no row has is a column of zeros."""
    from sklearn.datasets import load_svmlight_file

    try:
        X, y = load_svmlight_file(io.BytesIO(data), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{quote(name)} is not LIBSVM with one label in a row: {quote(error)}") from error
    used = np.union1d(X.indices, [int(index) for index in wanted if index.isdecimal()]).astype(np.int64)
    check_cells(len(y), len(used))
    values = np.zeros((len(y), len(used)), order="F")
    values[X.tocoo().row, used.searchsorted(X.indices)] = X.data
    return pd.DataFrame({LIBSVM_TARGET: y, **dict(zip(map(str, used), values.T, strict=True))}, copy=False)
