"""Kernels start from their kept machine code, and never from code that is stale or damaged."""

import subprocess
import sys

import numpy as np
import pytest

from dfasv.maths.cepstra import _power
from helpers import ENVIRONMENT, write

HELPER = "from dfasv.compiled import inlined\n@inlined\ndef grow(x): return x * {}\n"
PROGRAM = """
import sys, numpy as np
from dfasv.compiled import kernel
from helper import grow

@kernel("f8[:,N] N")
def apply(values, plus):
    for i in range(len(values)):
        values[i, 0] = grow(values.shape[1]) + plus

values = np.zeros((1, 3))
apply(values, int(sys.argv[1]))
print(int(values[0, 0]), "compiled" if "numba" in sys.modules else "loaded")
"""


def test_the_cache(tmp_path):
    def run(plus, cache=tmp_path / "cache"):
        command = [sys.executable, "-B", write(tmp_path / "program.py", PROGRAM), str(plus)]
        environment = ENVIRONMENT | {"XDG_CACHE_HOME": str(cache)}
        return subprocess.check_output(command, env=environment, text=True).strip()

    write(tmp_path / "helper.py", HELPER.format(2))
    assert [run(1), run(1)] == ["7 compiled", "7 loaded"]
    (kept,) = tmp_path.glob("cache/dfasv/*")
    write(kept, kept.read_bytes()[:-20])
    assert [run(1), run(2)] == ["7 compiled", "8 compiled"]
    write(tmp_path / "helper.py", HELPER.format(5))
    assert run(1) == run(1, cache=tmp_path / "helper.py" / "unwritable") == "16 compiled"


@pytest.mark.parametrize("wrong", [np.zeros(4), np.zeros(8, "f4")[::2]])
def test_an_array_of_another_layout_is_refused(wrong):
    with pytest.raises(TypeError, match="contiguous array of float32"):
        _power(wrong, 1.0, np.zeros(2, "f4"))
