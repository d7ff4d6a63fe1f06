"""The format of stored models and sweeps: a zip of ``header.json`` and ``.npy`` arrays, with no pickle."""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fastgd._core.files import replacing
from fastgd._core.records import Array

FORMAT = 4
MODEL_FILE = "model.npz"  # in a sweep's folder


def write(path: str | Path, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        # ZipInfo has a fixed date, so the same content gives the same bytes.
        archive.writestr(
            zipfile.ZipInfo("header.json"), json.dumps({"fastgd": kind, "format": FORMAT, **header})
        )
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


class _Newer(Exception):
    pass


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    return np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)


@contextmanager
def reading(path: str | Path, kind: str) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    """Yield the header and the arrays. Any error in the ``with`` block is reported as a damaged file."""
    with open(path, "rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise ValueError("it is compressed")  # refusing compression rules out a zip bomb
            header = json.loads(archive.read("header.json"))
            if header["fastgd"] != kind:
                raise ValueError(f"it holds a {header['fastgd']!s:.20}")
            if header["format"] > FORMAT:
                raise _Newer
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            yield header, {name.removesuffix(".npy"): _array(archive, name) for name in names}
        except _Newer:
            newer = f"{path} has format {header['format']}, but this fastgd reads up to {FORMAT}"
            raise ValueError(f"{newer}; upgrade fastgd") from None
        except Exception as error:  # damage can surface as nearly any error
            cause = f"{error} is missing" if type(error) is KeyError and " " not in str(error) else error
            raise ValueError(f"{path} is damaged, or is not a fastgd {kind}: {cause}") from error
