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
# A script's docstring starts with two lines for the shell, which start the right Python.
SHELL_LINE = ':"\n'
log_files: list[Path] = []  # the log of the running stage, once it has something to say


class Parser(argparse.ArgumentParser):
    """As in Kaldi, _ in an option is the same as -."""

    def __init__(self, description: str | None, prog: str | None = None, **more: Any) -> None:
        if description and description.startswith(SHELL_LINE):
            _, _, text = description.split("\n", 2)
            description = text.strip()
        more["formatter_class"] = argparse.RawDescriptionHelpFormatter
        super().__init__(prog, description=description, allow_abbrev=False, **more)

    def _respelled(self, words: Sequence[str] | None, strict: bool) -> list[str]:
        words = list(sys.argv[1:] if words is None else words)
        known = self._option_string_actions
        end_of_options = words.index("--") if "--" in words else len(words)
        for i, word in enumerate(words[:end_of_options]):
            name, equals, value = word.partition("=")
            if name.startswith("--"):
                words[i] = name.replace("_", "-") + equals + value
                if strict and name.replace("_", "-") not in known:
                    self.error(f"unknown option {name}; {suggest(name, known)}")
        return words

    def parse(self, words: Sequence[str] | None = None) -> argparse.Namespace:
        return self.parse_args(self._respelled(words, strict=True))

    def parse_known(self, words: Sequence[str] | None = None) -> argparse.Namespace:
        """Options that this parser lacks are passed over."""
        return self.parse_known_args(self._respelled(words, strict=False))[0]

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")


def positive(kind: Callable[[str], Any]) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        with suppress(ValueError):
            if 0 < kind(text) < 1e9:
                return kind(text)
        wanted = "whole number" if kind is int else "number"
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive {wanted}")

    return convert


def listed(kind: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    """An argument type for values with commas between them. A repeated value counts once."""

    def convert(text: str) -> list[Any]:
        words = [word.strip() for word in text.split(",")]
        return list(dict.fromkeys(kind(word) for word in words if word))

    return convert


def log(text: str) -> None:
    for path in log_files:
        with suppress(OSError), path.open("a", encoding="utf-8", errors="replace") as stream:
            print(text, file=stream)


def say(text: str) -> None:
    print(text, flush=True)
    log(text)


def run(main: Callable[[], int | None]) -> NoReturn:
    """Run a command, and exit with its status."""
    status, message = FAILED, ""
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    try:
        if signal.getsignal(signal.SIGINT) == signal.SIG_DFL:  # as cli/start.py left it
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
        status = 128 + signal.SIGINT
        message = "interrupted; the same command resumes"
    except Exception:  # a fault of ours, which must not look like a rejection
        import traceback

        message = traceback.format_exc()
    if message:
        log(f"error: {message}")
        where = "".join(f"\n(log: {path})" for path in log_files)
        print(f"{Path(sys.argv[0]).name}: error: {message}{where}", file=sys.stderr)
    log_files.clear()
    sys.exit(status)


def leave(status: Any) -> NoReturn:
    """End the process at once. Skipping the interpreter's clean-up saves a tenth of a second."""
    multiprocessing = sys.modules.get("multiprocessing")  # Without it there are no workers.
    if multiprocessing:
        for child in multiprocessing.active_children():
            child.kill()
            child.join()
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status or 0)


def end_quietly_on_interrupt() -> None:
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is in a background run
        signal.signal(signal.SIGINT, signal.SIG_DFL)
