"""The vector instructions agree with NumPy, and numba's cache works wherever it has to lie.

The kernels that are built from them are tested through the mathematics, in test_gmm.py and
test_features.py.
"""

import os
import shutil
import subprocess
import sys

import numba
import numpy as np
import pytest

from dfasv.maths.kernels import simd, spectra
from helpers import ENVIRONMENT, ROOT

SCORE = """
import numpy as np
from dfasv.maths.kernels import mixtures
from dfasv.maths.scoring import Frames, score
frames = Frames.of(np.ones((3, 7)), np.zeros((3, 1)), np.zeros((3, 1)))
print(round(score(frames, np.ones((1, 8), "f4"))[0], 3), end=" ")
print("loaded" if mixtures.score(8, 1).stats.cache_hits else "compiled")
"""
FOLDER = "from dfasv.maths.kernels.compiler import cache_folder; print(cache_folder())"
NO_PASSWD_ENTRY = "import pwd; pwd.getpwuid = {}.__getitem__\n"


def python(program, cwd=None, **settings):
    unset = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "NUMBA_BOUNDSCHECK")
    environment = {name: value for name, value in ENVIRONMENT.items() if name not in unset}
    environment |= {name: str(value) for name, value in settings.items()}
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, env=environment, text=True, cwd=cwd).strip()


def test_exp():
    x = np.linspace(-30, 0, 99, dtype=np.float32)
    exp = numba.njit(lambda value: simd.exp(value))
    np.testing.assert_allclose([exp(value) for value in x], np.exp(x.astype(float)), rtol=3e-6)


def test_the_vector_instructions(random):
    @numba.njit
    def use_each(rows, sums, shorts, tiles, products):
        simd.add_scaled(sums, 0, np.float32(2), rows, 1)
        for tile in range(len(tiles)):
            simd.multiply_tile(shorts, tiles, products, 0, tile, tiles.shape[1])
        bits = simd.bits_above(products, 2, 0, np.int32(0))
        below = np.zeros(32, np.int16)
        simd.count_below(shorts, 0, 1, 4, 8, below)
        return simd.dot(rows, 0, rows, 1), bits, simd.count_bits(bits), below

    rows, sums = random.normal(size=(2, 24)).astype("f4"), np.ones((1, 24), "f4")
    shorts = random.integers(-999, 999, (6, 40), np.int16)
    columns = random.integers(-999, 999, (64, 40), np.int16)
    tiles, products = columns.reshape(4, 16, 20, 2).swapaxes(1, 2).copy(), np.zeros((6, 64), "i4")
    product, bits, count, below = use_each(rows, sums, shorts, tiles, products)
    assert product == pytest.approx(rows[0] @ rows[1], abs=1e-5)
    np.testing.assert_allclose(sums[0], 1 + 2 * rows[1], atol=1e-6)
    assert np.array_equal(products, shorts.astype(int) @ columns.T)
    assert [i for i in range(64) if bits >> i & 1] == np.flatnonzero(products[2] > 0).tolist()
    assert count == (products[2] > 0).sum()
    assert np.array_equal(below, (shorts[1:5, 8:] < shorts[0, 8:]).sum(axis=0))


@pytest.mark.parametrize("wrong", [np.zeros(4), np.zeros(8, "f4")[::2]])
def test_an_array_of_another_layout_is_refused(wrong):
    with pytest.raises(TypeError, match="No matching definition"):
        spectra.power()(wrong, 1.0, np.zeros(2, "f4"))


def test_the_mathematics_is_imported_without_numba():
    modules = [path.stem for path in (ROOT / "src/dfasv/maths").glob("[a-z]*.py")]
    imports = "".join(f"import dfasv.maths.{name}\n" for name in [*modules, "kernels"])
    assert python(f"{imports}import sys; print('numba' in sys.modules)") == "False"


def test_kept_code_is_used_unless_it_is_checked_damaged_or_stale(tmp_path):
    shutil.copytree(ROOT / "src", tmp_path / "src")
    settings = {"HOME": tmp_path, "PYTHONPATH": tmp_path / "src"}
    assert python(SCORE, NUMBA_BOUNDSCHECK=1, **settings) == "8.0 compiled"
    assert [python(SCORE, **settings) for _ in range(2)] == ["8.0 compiled", "8.0 loaded"]
    for kept in tmp_path.rglob("*.nb?"):
        kept.write_bytes(kept.read_bytes()[:-20])
    assert python(SCORE, **settings) == "8.0 compiled"
    helper = tmp_path / "src/dfasv/maths/kernels/simd.py"
    helper.write_text(helper.read_text().replace("+ 127) << 23", "+ 128) << 23"))
    assert python(SCORE, **settings) == "8.693 compiled"  # That edit doubled exp.


def test_without_a_home_the_cache_is_private_and_temporary(tmp_path):
    private = tmp_path / f"dfasv-cache-{os.getuid()}"
    assert python(FOLDER, HOME=os.devnull, TMPDIR=tmp_path).startswith(str(private))
    assert python(NO_PASSWD_ENTRY + FOLDER, tmp_path, TMPDIR=tmp_path).startswith(str(private))
    assert list(tmp_path.iterdir()) == [private]
    private.chmod(0o777)
    assert python(f"{FOLDER}\n{SCORE}", HOME=os.devnull, TMPDIR=tmp_path) == "None\n8.0 compiled"
