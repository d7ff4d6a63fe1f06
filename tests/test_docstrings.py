"""Every public name is documented, and every example in a docstring runs."""

import doctest
import inspect
import pkgutil
from importlib import import_module

import pytest

import fastgd
from fastgd.optimizers import OPTIMIZERS

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (fastgd, fastgd.kernels, fastgd.reference, fastgd.plot)
    for name in module.__all__
}
MAIN = ("train", "minimize", "multistart", "sweep", "suite", "problem", "Linear", "Network", "MLPClassifier")


def examples():
    """A public class names ``fastgd`` as its module, so a search of its own file would pass it over."""
    names = [module.name for module in pkgutil.walk_packages(fastgd.__path__, "fastgd.")]
    modules = [import_module(name) for name in names if name != "fastgd.__main__"]
    tests = (test for module in (fastgd, *modules) for test in doctest.DocTestFinder().find(module))
    classes = (doctest.DocTestFinder().find(kind) for kind in PUBLIC.values() if inspect.isclass(kind))
    return {test.docstring: test for found in (tests, *classes) for test in found if test.examples}.values()


@pytest.mark.parametrize("name", PUBLIC)
def test_it_has_a_docstring_of_its_own(name):
    docstring = PUBLIC[name].__doc__
    assert docstring and not docstring.startswith(f"{name.rpartition('.')[2]}(")  # as a dataclass makes


def test_the_main_names_have_an_example():
    main = [*(getattr(fastgd, name) for name in MAIN), *OPTIMIZERS.values()]
    assert [each.__name__ for each in main if ">>>" not in each.__doc__] == []


@pytest.mark.slow
@pytest.mark.parametrize("example", examples(), ids=lambda example: example.name)
def test_the_example_runs(example, tmp_path, monkeypatch):
    import matplotlib.pyplot

    monkeypatch.chdir(tmp_path)
    assert doctest.DocTestRunner().run(example).failed == 0
    matplotlib.pyplot.close("all")
