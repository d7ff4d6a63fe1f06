"""The same tests on the code that other processors get."""

from pathlib import Path

import pytest
from helpers import python, run_code

from fastgd.kernels import _numba

AVX2 = "+avx,+avx2,+fma,+bmi,+bmi2,+f16c,+popcnt,+sse4.1,+sse4.2,+ssse3"
FILES = ("test_twins.py", "test_memory_safety.py", "test_elementary.py")
# Each rule and function compiles anew, and the vector code around them is the same for all.
CHOICE = "not (test_descent_loop and not wave_slope) and not (test_apply_update and not radam)"


@pytest.mark.slow
@pytest.mark.parametrize(("name", "features"), [("haswell", AVX2), ("generic", "")], ids=["avx2", "generic"])
def test_results_and_bounds(name, features):
    if features and "+avx2" not in _numba.cpu_features():
        pytest.skip("this processor can't run AVX2 code")
    cpu = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    assert run_code("from fastgd.kernels._simd import VECTOR_BYTES; print(VECTOR_BYTES)", **cpu) == "32"
    files = [Path(__file__).with_name(file) for file in FILES]
    assert " passed" in python("-m", "pytest", "-qx", "-k", CHOICE, "-p", "no:cacheprovider", *files, **cpu)
