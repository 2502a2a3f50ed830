"""Run a shell script whose stage scripts all run in this one Python process.

Python, NumPy and numba then start once, and not twenty times. The shell's `step` function, in
utils/parse_options.sh, sends each command down a pipe and waits for its exit status.
"""

import os
import signal
import subprocess
import sys
from typing import IO

from dfasv.cli.start import status_of
from dfasv.pipeline.locking import die_with_parent

INTERRUPTED = 128 + signal.SIGINT


def _next_command(requests: IO[bytes]) -> list[str]:
    """Words that each end in a zero byte, the first of them their count. Empty at the end."""

    def word() -> str:
        return os.fsdecode(b"".join(iter(lambda: requests.read(1).strip(b"\0"), b"")))

    return [word() for _ in range(int(word() or 0))]


def host(script: str, words: list[str], environment: dict[str, str]) -> int:
    """Returns the script's exit status."""
    requests, their_requests = os.pipe()
    their_answers, answers = os.pipe()
    pipes = {"DFASV_REQUESTS": str(their_requests), "DFASV_ANSWERS": str(their_answers)}
    shell = subprocess.Popen(
        ["bash", script, *words],
        env=os.environ | environment | pipes | {"DFASV_HOST": str(os.getpid())},
        pass_fds=(their_requests, their_answers),
        preexec_fn=die_with_parent,
    )
    os.close(their_requests)
    os.close(their_answers)
    with open(requests, "rb") as incoming:
        while command := _next_command(incoming):
            status = status_of(command)
            if status == INTERRUPTED:
                shell.kill()
                return status
            if pool := sys.modules.get("dfasv.pipeline.pool"):
                pool.end_workers(wait=not status)
            sys.stdout.flush()
            os.write(answers, f"{status}\n".encode())
    return shell.wait()
