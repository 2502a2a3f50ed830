"""One run at a time on an experiment. The kernel frees the lock when its holders are gone."""

import fcntl
import os
import signal
import sys
import time
from pathlib import Path

from dfasv.errors import UserError

HELD = "DFASV_LOCKED"  # tells the commands that a run starts which experiment it holds


def die_with_parent() -> None:
    """So that killing run.sh or a stage leaves no process behind to hold the lock."""
    if sys.platform == "linux":
        import ctypes

        parent = os.getppid()
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
        if os.getppid() != parent:
            os._exit(1)


def lock(experiment: Path) -> None:
    if os.environ.get(HELD) == str(experiment):
        die_with_parent()
        return
    experiment.mkdir(parents=True, exist_ok=True)
    handle = os.open(experiment / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
    os.set_inheritable(handle, True)
    for _ in range(10):  # the workers of a run that was just killed take a moment to go
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
        else:
            os.environ[HELD] = str(experiment)
            return
    raise UserError(f"{experiment} is in use by another run; wait for it, or choose another --name")
