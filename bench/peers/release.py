"""The whole command ``fastgd sweep``, warm, beside that of version 0.2.0. It needs the git history."""

import os
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from bench.peers.table import Table

_ROOT, _RELEASE = Path(__file__).parents[2], "05fb0d4"


def _sweep(package_root: Path, scratch: Path, *flags: str) -> None:
    out = tempfile.mkdtemp(dir=scratch)
    command = [sys.executable, "-m", "fastgd", "sweep", "--out", out, *flags]
    subprocess.run(
        command, cwd=package_root, env=os.environ | {"PYTHONPATH": ""}, check=True, capture_output=True
    )


def run(table: Table) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch, flags = Path(name), ["--seeds", "1"] if table.quick else []
        subprocess.run(
            ["git", "archive", "-o", scratch / "old.tar", _RELEASE, "fastgd"], cwd=_ROOT, check=True
        )
        with tarfile.open(scratch / "old.tar") as archive:
            archive.extractall(scratch / "old", filter="data")
        ours, theirs = (partial(_sweep, root, scratch, *flags) for root in (_ROOT, scratch / "old"))
        table.race(
            "the default `fastgd sweep` with its report, warm", ours, "release 0.2.0", theirs, most_rounds=5
        )
