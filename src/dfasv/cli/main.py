"""Tell who is speaking, with no training. Each command has its own --help.

dfasv same A.wav B.wav              is it one person in both?
dfasv enroll VOICES ada FILE...     remember a voice; VOICES is a folder of yours
dfasv verify VOICES ada FILE...     is this ada?
dfasv identify VOICES FILE...       who is this?
dfasv list VOICES                   who is enrolled?
dfasv forget VOICES ada             remove every trace of a voice
dfasv init DIR                      copy the recipe, to train and test systems of your own
"""

import sys

import dfasv
from dfasv.cli import speakers
from dfasv.cli.init import init
from dfasv.commands import Parser

COMMANDS = {
    "same": speakers.same,
    "enroll": speakers.enroll,
    "verify": speakers.verify,
    "identify": speakers.identify,
    "list": speakers.list_speakers,
    "forget": speakers.forget,
    "init": init,
}


def dispatch() -> int | None:
    parser = Parser(__doc__, "dfasv")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND")
    parser.add_argument("--version", action="version", version=dfasv.__version__)
    name = parser.parse(sys.argv[1:2]).command
    command = COMMANDS[name]
    return command(Parser(command.__doc__, f"dfasv {name}"), sys.argv[2:])
