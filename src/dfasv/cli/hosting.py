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
    """The shell sends the number of words, then the words. At its end the command is empty."""
    count = _next_word(requests)
    if not count:
        return []
    return [_next_word(requests) for _ in range(int(count))]


def _next_word(requests: IO[bytes]) -> str:
    """Each word ends in a zero byte."""
    word = b""
    while True:
        byte = requests.read(1)
        if byte in (b"\0", b""):
            return os.fsdecode(word)
        word += byte


def host(script: str, words: list[str], environment: dict[str, str]) -> int:
    """Run the script and the commands that it sends. Returns the script's exit status."""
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
            pool = sys.modules.get("dfasv.pipeline.pool")  # It is loaded only if jobs have run.
            if pool:
                pool.end_workers(wait=status == 0)
            sys.stdout.flush()
            os.write(answers, f"{status}\n".encode())
    return shell.wait()
