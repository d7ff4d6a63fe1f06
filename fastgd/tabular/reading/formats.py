"""Reading compressed files and the LIBSVM format."""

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

from fastgd.tabular.reading.names import quote
from fastgd.tabular.reading.table import check_cells

LIBSVM_TARGET, LIBSVM_GROUP = "label", "qid"
MAX_UNPACKED = 1_000_000_000  # bytes
# Any comments and rows with only a label, followed by a line with a label and index:value pairs.
LIBSVM = re.compile(
    rb"(?:\s|#[^\r\n]*+|[-+.\de]++ *+[\r\n])*+"
    rb"[-+.,\de]++(?:[ \t]++(?:qid|\d++):[-+.\w]++)++[ \t]*+(?![^#\r\n])"
)


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX/")]
        if len(names) != 1:
            raise ValueError(f"{quote(path.name)} holds {len(names)} files, not one; unpack your table first")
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
                    limit = f"{MAX_UNPACKED:,} bytes, the limit for a compressed file"
                    raise ValueError(f"{quote(path.name)} unpacks to more than {limit}; unpack it first")
    except (OSError, EOFError, RuntimeError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        raise ValueError(f"{quote(path.name)} cannot be unpacked: {quote(error)}") from error
    return data.getvalue()


def read_libsvm(data: bytes, name: str, wanted: list[str]) -> pd.DataFrame:
    """Each column is named by its index in the file. A wanted index that no row has is a column of zeros."""
    from sklearn.datasets import load_svmlight_file

    try:
        X, y, queries = load_svmlight_file(io.BytesIO(data), zero_based=True, query_id=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{quote(name)} is not LIBSVM with one label per row: {quote(error)}") from error
    if len(queries) not in (0, len(y)):
        raise ValueError(f"{quote(name)} has a qid in only {len(queries):,} of its {len(y):,} rows")
    used = np.union1d(X.indices, [int(index) for index in wanted if index.isdecimal()]).astype(np.int64)
    check_cells(len(y), len(used))
    values = np.zeros((len(y), len(used)), order="F")
    values[X.tocoo().row, used.searchsorted(X.indices)] = X.data
    named = {LIBSVM_TARGET: y} | ({LIBSVM_GROUP: queries} if len(queries) else {})
    return pd.DataFrame(named | dict(zip(map(str, used), values.T, strict=True)), copy=False)
