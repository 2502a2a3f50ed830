"""The entries of wav.scp."""

import glob
import math
import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

CHANNELS = {"0": 0, "a": 0, "left": 0, "1": 1, "b": 1, "right": 1}  # the names of the two sides


class Source(NamedTuple):
    """A wav.scp entry: a file, or a command that writes audio."""

    path: str = ""
    channel: int | None = None
    span: tuple[float, float] | None = None  # seconds, from sph2pipe -t
    command: str = ""


def parse_source(entry: str) -> Source:
    """We read SPHERE ourselves, so a plain call of sph2pipe counts as a file and a channel."""
    if not entry.endswith("|"):
        return Source(entry)
    command = entry[:-1].strip()
    try:
        program, *words = shlex.split(command)
        flags = {}
        while len(words) > 1 and words[0] in ("-f", "-c", "-t", "-p"):
            flag = words.pop(0)
            flags[flag] = "" if flag == "-p" else words.pop(0)
        needs_shell = "$" in re.sub("'[^']*'", "", command)
        if Path(program).name == "sph2pipe" and len(words) == 1 and not needs_shell:
            start, _, end = flags.get("-t", ":").partition(":")
            span = (float(start or 0), float(end or "inf")) if "-t" in flags else None
            if span and not (math.isfinite(span[0]) and span[1] >= 0):
                raise ValueError
            path = os.path.expanduser(words[0])  # ~ and patterns, as the shell would take them
            matches = [] if os.path.exists(path) else glob.glob(path)
            if len(matches) == 1:
                path = matches[0]
            channel = int(flags["-c"]) - 1 if "-c" in flags else None
            return Source(path, channel, span)
    except ValueError:
        pass
    return Source(command=command)


def source_entry(source: Source) -> str:
    """The wav.scp entry that `parse_source` reads back."""
    if source.command:
        return f"{source.command} |"
    if source.channel is None and source.span is None:
        return source.path
    flags = ""
    if source.channel is not None:
        flags += f" -c {source.channel + 1}"
    if source.span:
        start, end = source.span
        flags += f" -t {start}:{end}"
    return f"sph2pipe -f wav -p{flags} {shlex.quote(source.path)} |"
