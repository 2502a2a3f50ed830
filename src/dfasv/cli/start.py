"""Start a script, so that Ctrl-C during its imports ends it without a traceback.

`commands.run` then takes the signal over.
"""

import os
import runpy
import sys

from dfasv.commands import end_quietly_on_interrupt, leave


def status_of(words: list[str]) -> int:
    """Run a script, or else a module, in this process."""
    sys.argv = words
    try:
        if os.path.isfile(words[0]):
            sys.path.insert(0, os.path.dirname(os.path.abspath(words[0])))
            runpy.run_path(words[0], run_name="__main__")
        else:
            runpy.run_module(words[0], run_name="__main__")
    except SystemExit as ended:
        if isinstance(ended.code, str):
            print(ended.code, file=sys.stderr)
            return 1
        return ended.code or 0
    return 0


if __name__ == "__main__":
    end_quietly_on_interrupt()
    leave(status_of(sys.argv[1:]))
