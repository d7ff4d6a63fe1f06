"""Each example runs as a user would run it, and prints the result that it promises."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path):
    def run(name, *pictures):
        command = [sys.executable, "-W", "error", EXAMPLES / f"{name}.py"]
        env = os.environ | {"MPLBACKEND": "agg", "PYTHONUTF8": "1"}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        assert {path.name for path in tmp_path.iterdir()} == set(pictures)
        assert all(imread(tmp_path / picture)[..., :3].std() > 0.05 for picture in pictures)
        return done.stdout

    return run


def numbers(pattern, text):
    return [float(found) for found in re.findall(pattern, text)]


def test_momentum_wins_the_race(run):
    sgd, nesterov, rmsprop, adam = numbers(r"after (\d+) steps", run("race_on_a_surface", "race.gif"))
    assert 2 * max(nesterov, adam) < min(sgd, rmsprop)


def test_the_critical_batch_size_is_found_in_under_twenty_lines(run):
    (batch,) = numbers(r"adam +inside +(\S+)", run("critical_batch_size", "batch-size.png"))
    assert 2 < batch < 512 and len((EXAMPLES / "critical_batch_size.py").read_text().splitlines()) < 20


def test_the_bootstrap_covers_the_true_slope(run):
    low, high = numbers(r"\d\.\d+", run("kernel_in_your_njit", "bootstrap.png"))
    assert 1.8 < low < 2 < high < 2.2


def test_the_policy_learns_in_under_sixty_lines(run):
    first, last = numbers(r"\d+", run("policy_in_a_simulation"))
    assert last > 10 * first and len((EXAMPLES / "policy_in_a_simulation.py").read_text().splitlines()) < 60


def test_your_own_optimizer_is_ranked(run):
    (score,) = numbers(
        r"(?m)^ *signum +[\d.]+ +\w+ +[\d.]+ +([\d.]+)", run("your_own_optimizer", "signum.png")
    )
    assert score > 0.9


def test_a_new_rule_gets_its_place_in_the_suite(run):
    printed = run("rank_your_optimizer", "profiles.png")
    (own,), (sgd,) = (
        numbers(rf"(?m)^{name} +([\d.]+)×.*×", printed.replace("under ", "")) for name in ("softsign", "sgd")
    )
    assert own > sgd


def test_the_pipeline_reads_digits(run):
    (accuracy,) = numbers(r"Test accuracy: (\S+)", run("estimator_in_a_pipeline", "digits.png"))
    assert accuracy > 0.95


def test_every_example_is_run_here_and_listed_with_pictures_that_exist():
    listing, tests = (path.read_text(encoding="utf-8") for path in (EXAMPLES / "README.md", Path(__file__)))
    for script in EXAMPLES.glob("*.py"):
        assert f'"{script.stem}"' in tests
        assert f"({script.name})" in listing
    assert all((EXAMPLES / link).exists() for link in re.findall(r"\]\((.+?)\)", listing))
