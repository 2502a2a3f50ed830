"""Start a script, so that Ctrl-C during its imports ends it without a traceback.

`commands.run` then takes the signal over.
"""

import os
import runpy
import signal
import sys


def end_quietly_on_interrupt() -> None:
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is in a background run
        signal.signal(signal.SIGINT, signal.SIG_DFL)


if __name__ == "__main__":
    end_quietly_on_interrupt()
    del sys.argv[0]
    if os.path.isfile(sys.argv[0]):
        sys.path.insert(0, os.path.dirname(os.path.abspath(sys.argv[0])))
        runpy.run_path(sys.argv[0], run_name="__main__")
    else:
        runpy.run_module(sys.argv[0], run_name="__main__")
