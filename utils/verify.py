#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Is this the speaker? It is `dfasv verify`.

The exit status is 0 to accept, 1 to reject, and 2 for an error, such as too little speech.
There is no defence against replayed or synthesized speech.
"""

from dfasv.cli.speakers import verify
from dfasv.commands import Parser, run


def main() -> int:
    return verify(Parser(__doc__))


if __name__ == "__main__":
    run(main)
