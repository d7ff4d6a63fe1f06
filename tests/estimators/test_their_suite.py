"""The installed scikit-learn's own tests of its networks, with our classes in their place."""

import json

import pytest
from helpers import run_code

RUN = """
    import json, pathlib, pytest, fastgd
    from sklearn import neural_network

    neural_network.MLPClassifier, neural_network.MLPRegressor = fastgd.MLPClassifier, fastgd.MLPRegressor
    outcomes = {}

    class Tally:
        def pytest_runtest_logreport(self, report):
            if report.when == "call" or not report.passed:
                outcomes[report.nodeid.split("::")[-1]] = report.passed

    file = pathlib.Path(neural_network.__file__).parent / "tests" / "test_mlp.py"
    pytest.main([str(file), "-q", "-c", "pytest.ini", "-p", "no:cacheprovider"], plugins=[Tally()])
    print(json.dumps(outcomes))
"""
PRIVATE = {"test_fit", "test_gradient", "test_learning_rate_warmstart", "test_adaptive_learning_rate"}
WHOLE_SENTENCES = {"test_nonfinite_params", "test_warm_start"}


@pytest.mark.slow
def test_all_pass_but_those_that_read_its_private_attributes_or_quote_its_errors(tmp_path):
    (tmp_path / "pytest.ini").touch()
    outcomes = json.loads(run_code(RUN, cwd=tmp_path).splitlines()[-1])
    failed = {name for name, passed in outcomes.items() if not passed}
    print(f"{len(outcomes) - len(failed)} of {len(outcomes)} pass")
    assert len(outcomes) - len(failed) >= 50, failed
    assert failed <= PRIVATE | WHOLE_SENTENCES
