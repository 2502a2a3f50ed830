"""Real processes are killed, interrupted and starved. The scores must come out the same."""

import errno
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest

from dfasv.errors import UserError
from dfasv.pipeline import locking
from helpers import ENVIRONMENT, free_port, write

# LR-MVSE, which notes each speaker that it starts and stalls on the fifth while `stall` exists.
STALLING = """
import os, time
from pathlib import Path
from dfasv.maths.dfa import Regression, feedback

def adapt(problem):
    here = Path(__file__).parent
    with open(here / "calls", "a") as calls:
        print(os.getpid(), file=calls)
    while (here / "stall").exists() and len((here / "calls").read_text().split()) >= 5:
        (here / "stalled").write_text(str(os.getpid()))
        time.sleep(0.05)
    return feedback(problem, Regression(problem.target), Regression(problem.anti))
"""
ADAPT = "--stage", 6, "--stop-stage", 7, "--adapter", "local/slow.py"


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def stalled(recipe, *options):
    """A run that has finished four speakers, and the process that hangs on another."""
    local, journal = recipe.folder / "local", recipe.exp / "models/map+slow/.journal"
    for name, text in (("slow.py", STALLING), ("stall", ""), ("stalled", "")):
        write(local / name, text)
    foreground = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = recipe.start(*ADAPT, *options, start_new_session=True, preexec_fn=foreground)
    wait_until(lambda: journal.exists() and journal.read_text().count('"archives"') >= 3)
    return process, int(wait_until((local / "stalled").read_text))


def alive(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout
    return state.strip()[:1] not in ("", "Z")


def test_twenty_kills(fresh, tiny, finished):
    random = np.random.default_rng(0)
    options = ("--corpus", "kaldi", "--corpus-dir", tiny, "--nj", 2)
    killed = []
    for stage in (1, 1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5, 5, 6, 6, 7, 7, 8, 8):
        process = fresh.start(*options, "--stage", max(1, stage - 1), start_new_session=True)
        for line in process.stdout:
            if re.match(rf"stage [{stage}-8]: .*making", line):
                time.sleep(random.uniform(0, 0.02 if stage == 1 else 0.8))
                os.killpg(process.pid, signal.SIGKILL)
                break
        output = process.communicate()[0]
        assert process.returncode in (-signal.SIGKILL, 0), output
        killed.append(process.returncode)
    fresh.run(*options)
    assert killed.count(-signal.SIGKILL) >= 19 and fresh.score_bytes() == finished.score_bytes()
    assert not list(fresh.exp.rglob("*.dfasv-part"))


@pytest.mark.parametrize("fault", ["ctrl-c", "worker", "driver"])
def test_finished_speakers_survive_and_no_worker_does(copied, fault):
    process, worker = stalled(copied, "--nj", 2)
    assert "in use by another run" in copied.refuses()
    if fault == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        os.kill(worker if fault == "worker" else process.pid, signal.SIGKILL)
    output = process.communicate(timeout=30)[0]
    assert process.returncode and "Traceback" not in output
    assert {"ctrl-c": "interrupted", "worker": "a worker was killed", "driver": ""}[fault] in output
    calls = copied.folder / "local/calls"
    wait_until(lambda: not any(map(alive, set(calls.read_text().split()))))
    calls.unlink()
    (copied.folder / "local/stall").unlink()
    copied.run(*ADAPT)
    assert len(calls.read_text().split()) <= 5
    assert copied.score_bytes()["map+slow"] == copied.score_bytes()["map+lr-mvse"]


def test_no_room_to_write(copied, finished):
    shutil.rmtree(copied.exp / "frames")
    output = copied.refuses(
        "--stage",
        3,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert "free some space" in output and ".ark" in output
    copied.run("--stage", 3, "--stop-stage", 7)
    assert copied.score_bytes() == finished.score_bytes()


def test_an_endless_line_is_refused_under_a_memory_cap(fresh, tmp_path):
    with (tmp_path / "key").open("wb") as stream:
        stream.truncate(8 << 30)
    cap = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))}
    assert "key:1: the limit" in fresh.refuses(
        *[tmp_path / "key"] * 2, script="utils/evaluate.py", **cap
    )


def test_a_cluster_gives_the_same_bytes_though_a_worker_dies(fresh, tiny, finished):
    port = free_port()
    address, corpus = f"tcp://127.0.0.1:{port}", ("--corpus", "kaldi", "--corpus-dir", tiny)
    assert "cannot use the Dask scheduler" in fresh.refuses(*corpus, "--scheduler", address)
    dask = [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    settings = ENVIRONMENT | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}

    def start(*words):
        command = [*dask, *words, *local]
        return subprocess.Popen(command, env=settings, cwd="/", stderr=subprocess.DEVNULL)

    cluster = [start("scheduler", "--port", str(port))]
    cluster += [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
        fresh.run(*corpus, "--scheduler", address, "--stop-stage", 5)
        process, worker = stalled(fresh, "--scheduler", address)
        assert worker in [member.pid for member in cluster]
        os.kill(worker, signal.SIGKILL)
        (fresh.folder / "local/stall").unlink()
        output = process.communicate(timeout=120)[0]
        assert process.returncode == 0 and "Traceback" not in output, output
        # A job that kills worker after worker is given up, and that is an error and not a wait.
        cluster.append(start("worker", address, "--nthreads", "1"))
        write(fresh.folder / "local/fatal.py", "import os\ndef adapt(problem): os._exit(1)\n")
        fatal = "--stage", 6, "--adapter", "local/fatal.py", "--scheduler", address
        assert "a worker was killed" in fresh.refuses(*fatal)
    finally:
        for member in cluster:
            member.kill()
            member.wait()
    assert fresh.score_bytes()["map+slow"] == finished.score_bytes()["map+lr-mvse"]


def test_ctrl_c_during_imports_is_quiet(fresh):
    first = (fresh.folder / "steps/07_score.py").read_text().partition("\nfrom ")[0]
    slow_import = "import time\nprint(flush=True)\ntime.sleep(60)\n"
    write(fresh.folder / "steps/slow.py", f"{first}\n{slow_import}").chmod(0o755)
    foreground = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = fresh.start(script="steps/slow.py", preexec_fn=foreground)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert process.communicate()[0] == "" and process.returncode == -signal.SIGINT


def test_a_file_system_without_locks_is_named_with_a_way_on(tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(locking.fcntl, "flock", no_locks)
    monkeypatch.setattr(locking.os, "environ", {})
    with pytest.raises(UserError, match="cannot lock files .No locks available.*DFASV_NO_LOCK=1"):
        locking.lock(tmp_path)
    locking.os.environ["DFASV_NO_LOCK"] = "1"
    locking.lock(tmp_path)
    assert locking.os.environ[locking.HELD] == str(tmp_path)
