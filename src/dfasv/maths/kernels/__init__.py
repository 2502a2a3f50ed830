"""The inner loops, which numba compiles. The mathematics that they serve is one folder up.

Every module in this folder imports numba, which is slow to start. So the mathematics imports a
kernel inside the function that calls it, and commands that need no kernel never pay for numba.
"""

import sys

LINEAR_ALGEBRA = "scipy.linalg"


def warm_up() -> None:
    """Start numba in this process. Workers that are forked from it need not each do so."""
    from dfasv.maths.kernels import spectra

    # numba spends a quarter of its start on importing this, to look for a BLAS that no kernel uses.
    # An entry of None makes that import fail at once, which numba allows for.
    is_hidden = LINEAR_ALGEBRA not in sys.modules
    if is_hidden:
        sys.modules[LINEAR_ALGEBRA] = None  # type: ignore[assignment]
    try:
        spectra.power()
    finally:
        if is_hidden:
            del sys.modules[LINEAR_ALGEBRA]
