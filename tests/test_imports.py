"""Imports point one way. Relative, lazy and type-only ones count too."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "fastgd"
# From the bottom. A module may import its own folder and those of lower layers.
LAYERS = [
    "_core", "reference", "kernels", "optimizers", "functions", "models", "training", "descent", "estimators",
    "stats", "problems", "sweeps", "tabular", "texts", "plot", "report", "speed", "api", "cli", "__main__",
]  # fmt: skip
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imported(source, package):
    """The modules that this source names."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            for name in (f"{base}.{alias.name}" for alias in node.names):
                yield name if name in FILES or not base.startswith("fastgd") else base


IMPORTS = {
    name: set(
        imported(path.read_text(encoding="utf-8"), ".".join(path.relative_to(PACKAGE.parent).parts[:-1]))
    )
    for name, path in FILES.items()
    if name != "fastgd"
}


def importers(*prefixes):
    return {name for name, names in IMPORTS.items() if any(other.startswith(prefixes) for other in names)}


def test_every_form_of_import_is_seen():
    source = "from ..cli import terminal\nif TYPE_CHECKING:\n from . import run\ndef f():\n import numba"
    assert set(imported(source, "fastgd.training")) == {"fastgd.cli.terminal", "fastgd.training.run", "numba"}


@pytest.mark.parametrize("layer", LAYERS)
def test_no_lower_layer_imports_it(layer):
    below = LAYERS[: LAYERS.index(layer)]
    assert [name for name in importers(f"fastgd.{layer}") if name.split(".")[1] in below] == []


def test_every_folder_has_a_layer():
    assert {name.split(".")[1] for name in IMPORTS} == set(LAYERS)


def test_no_circle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) >= set(IMPORTS)


def test_only_the_top_imports_the_public_names():
    assert {name.split(".")[1] for name, names in IMPORTS.items() if "fastgd" in names} <= {"cli", "speed"}


def test_the_twins_and_training_need_no_numba():
    users = {name.split(".")[1] for name in importers("numba", "fastgd.kernels")}
    assert not users & {"_core", "reference", "optimizers", "models", "training", "descent", "tabular"}


def test_only_tabular_reads_tables():
    readers = importers("openpyxl", "pyarrow", "charset_normalizer", "sklearn.ensemble")
    assert {name.split(".")[1] for name in readers} == {"tabular"}


def test_one_file_emits_ir():
    assert importers("llvmlite.ir") == {"fastgd.kernels._simd"}
