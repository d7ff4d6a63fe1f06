"""Imports point one way."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "fastgd"
# A module may import its own package and lower layers. What is not named here is the API, layer 2.
LAYERS = {
    **dict.fromkeys(["records", "checks", "arguments"], 0),
    **dict.fromkeys(["kernels", "reference"], 1),
    **dict.fromkeys(["estimators", "plot"], 3),
    "harness": 4,
    **dict.fromkeys(["cli", "__main__"], 5),
}


def imports(node):
    """Dotted names, without those that only a type checker imports."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and not node.level:
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


def importers(*prefixes):
    return {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*.py")
        if any(name.startswith(prefixes) for name in imports(ast.parse(path.read_text(encoding="utf-8"))))
    }


def layer(part):
    return LAYERS.get(part.removesuffix(".py"), 2)


@pytest.mark.parametrize(
    "part", sorted(path.stem for path in PACKAGE.iterdir() if not path.name.startswith("_"))
)
def test_no_lower_layer_imports_it(part):
    assert [path for path in importers(f"fastgd.{part}") if layer(path.split("/")[0]) < layer(part)] == []


def test_the_twins_and_the_api_need_no_numba():
    assert {path.split("/")[0] for path in importers("numba", "fastgd.kernels")} <= {
        "kernels",
        "harness",
        "cli",
    }


def test_one_file_emits_ir():
    assert importers("llvmlite.ir") == {"kernels/_simd.py"}
