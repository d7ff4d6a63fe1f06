"""Ctrl-C ends endless jobs, and leaves no thread at work. ``bench.interrupts`` measures how soon."""

import os

import pytest

from bench.interrupts import JOBS, interrupt


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs SIGINT")
@pytest.mark.parametrize("name", JOBS)
def test_ctrl_c(name):
    assert interrupt(JOBS[name])[0] == "interrupted\n"
