"""What every command shares: its argument parser, and errors without a traceback."""

import argparse
import errno
import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from dfasv.errors import UserError, suggest

FAILED = 2  # 1 is left for utils/verify.py to reject with
log_files: list[Path] = []  # the log of the running stage, once it has something to say


class Parser(argparse.ArgumentParser):
    def __init__(self, description: str | None, prog: str | None = None) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(
            prog, description=description, allow_abbrev=False, formatter_class=formatter
        )

    def parse(self, words: Sequence[str] | None = None) -> argparse.Namespace:
        words, known = list(sys.argv[1:] if words is None else words), self._option_string_actions
        for i, word in enumerate(words[: words.index("--")] if "--" in words else words):
            name, equals, value = word.partition("=")
            if name.startswith("--"):
                words[i] = name.replace("_", "-") + equals + value
                if name.replace("_", "-") not in known:
                    self.error(f"unknown option {name}; {suggest(name, known)}")
        return self.parse_args(words)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")


def positive(kind: Callable[[str], Any]) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        with suppress(ValueError):
            if 0 < kind(text) < 1e9:
                return kind(text)
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a positive {'whole ' * (kind is int)}number"
        )

    return convert


def listed(kind: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    return lambda text: list(dict.fromkeys(kind(w.strip()) for w in text.split(",") if w.strip()))


def log(text: str) -> None:
    for path in log_files:
        with suppress(OSError), path.open("a", encoding="utf-8", errors="replace") as stream:
            print(text, file=stream)


def say(text: str) -> None:
    print(text, flush=True)
    log(text)


def run(main: Callable[[], int | None]) -> NoReturn:
    """Run a command and leave. Skipping the interpreter's clean-up saves a tenth of a second."""
    status, message = FAILED, ""
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    try:
        if signal.getsignal(signal.SIGINT) == signal.SIG_DFL:  # as script.py left it
            signal.signal(signal.SIGINT, signal.default_int_handler)
        status = main() or 0
    except UserError as error:
        message = str(error)
    except BrokenPipeError:
        status = 128 + signal.SIGPIPE
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cure = "free some space" if full else "check the path and its permissions"
        message = f"{error.filename or 'a file'}: {error.strerror or error}; {cure}, then run again"
    except MemoryError:
        message = "out of memory. A stage keeps its finished jobs: run it with a smaller --nj"
    except KeyboardInterrupt:
        status, message = 128 + signal.SIGINT, "interrupted; the same command resumes"
    except Exception:  # a fault of ours, which must not look like a rejection
        import traceback

        message = traceback.format_exc()
    if message:
        log(f"error: {message}")
        where = "".join(f"\n(log: {path})" for path in log_files)
        print(f"{Path(sys.argv[0]).name}: error: {message}{where}", file=sys.stderr)
    for child in getattr(sys.modules.get("multiprocessing"), "active_children", list)():
        child.kill()
        child.join()
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)
