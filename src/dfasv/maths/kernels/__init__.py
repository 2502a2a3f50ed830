"""The inner loops, which numba compiles. The mathematics that they serve is one folder up.

Every module in this folder imports numba, which is slow to start. So the mathematics imports a
kernel inside the function that calls it, and commands that need no kernel never pay for numba.
"""


def warm_up() -> None:
    """Start numba in this process, so that workers forked from it need not each do so."""
    from dfasv.maths.kernels import spectra

    spectra.power()
