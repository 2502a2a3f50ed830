"""One run at a time on an experiment. The kernel frees the lock when its holders are gone."""

import fcntl
import os
import signal
import sys
import time
from pathlib import Path

from dfasv.errors import UserError

HELD = "DFASV_LOCKED"  # tells the commands that a run starts which experiment it holds
HOLDER = "DFASV_LOCKED_BY"
UNLOCKED = "DFASV_NO_LOCK"


def die_with_parent() -> None:
    """End this process with its parent, so that a killed run leaves none to hold the lock."""
    if sys.platform == "linux":
        import ctypes

        parent = os.getppid()
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
        if os.getppid() != parent:
            os._exit(1)


def lock(experiment: Path) -> None:
    if os.environ.get(HELD) == str(experiment):
        if os.environ.get(HOLDER) != str(os.getpid()):
            die_with_parent()
        return
    experiment.mkdir(parents=True, exist_ok=True)
    handle = os.open(experiment / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
    os.set_inheritable(handle, True)
    for _ in range(10):  # the workers of a run that was just killed take a moment to go
        try:
            if not os.environ.get(UNLOCKED):
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
        except OSError as error:
            raise UserError(
                f"{experiment}: this file system cannot lock files ({error.strerror}). Keep exp/ "
                f"on one that can or, if you never start two runs at once, export {UNLOCKED}=1"
            ) from None
        else:
            os.environ[HELD] = str(experiment)
            os.environ[HOLDER] = str(os.getpid())
            return
    raise UserError(f"{experiment} is in use by another run; wait for it, or choose another --name")
