"""Check the options of run.sh and the whole-study scripts, and lock the experiment.

utils/parse_options.sh hands over to this, which hands back with the options as shell variables.
"""

import os
import shlex
import sys
from contextlib import chdir
from pathlib import Path
from typing import Any

from dfasv.errors import UserError, suggest
from dfasv.running import conf, plugins
from dfasv.running.commands import Parser, run
from dfasv.running.layout import Experiment, System, check_corpus, latest, recipe
from dfasv.running.locking import HELD
from dfasv.running.stage import (
    add_job_options,
    add_system_options,
    check_name,
    open_experiment,
    requested_systems,
)

CORPUS_OPTIONS = {
    "--corpus-dir": "the corpus folder",
    "--background": "also take the background of KIND:DIR; may be repeated; none forgets them",
    "--genders": "folders: a table of speaker and gender (default: the corpus's own, if any)",
    "--seed": "folders: for the split into background and targets (default: 0)",
    "--targets": "librispeech: the subsets to test on (default: dev-clean)",
    "--trial-list": "voxceleb: the list to score (default: veri_test2.txt or its like)",
    "--lists": "nist: the conf file that names lists and audio (default: CORPUS/nist.conf)",
    "--use": "kaldi: audio or feats, where a directory has both (default: audio)",
}
OWN_OPTIONS = {
    "--name": "the experiment (default: the corpus folder's name, else the last run, else demo)",
    "--calibrate-on": "take calibration from this labelled experiment, or none",
}
PATH_OPTIONS = ("--corpus-dir", "--genders", "--trial-list", "--lists")


def make_parser(script: Path) -> Parser:
    header = script.read_text("utf-8").partition("\nset -")[0].splitlines()[1:]
    parser = Parser("\n".join(line[2:] for line in header), script.name)
    add = parser.add_argument
    add("--stage", type=int, default=1, choices=range(9), metavar="N", help="start here (1)")
    add("--stop-stage", type=int, default=8, choices=range(1, 9), metavar="N", help="end here (8)")
    for flag, meaning in OWN_OPTIONS.items():
        add(flag, metavar="NAME", help=meaning)
    add("--corpus", metavar="KIND", help=", ".join(corpus_kinds()))
    for flag, meaning in CORPUS_OPTIONS.items():
        action = "append" if flag == "--background" else "store"
        add(flag, dest=flag, metavar="X", action=action, help=meaning)
    add("--skip-bad-audio", action="store_true", help="go on without unreadable recordings")
    add_system_options(parser)
    add_job_options(parser)
    return parser


def corpus_kinds() -> list[str]:
    scripts = recipe().glob("local/01_prepare_*.py")
    return sorted(script.stem.removeprefix("01_prepare_") for script in scripts)


def corpus_options(arguments: Any) -> dict[str, Any]:
    given = {flag: value for flag in CORPUS_OPTIONS if (value := getattr(arguments, flag))}
    for flag in given.keys() & PATH_OPTIONS:
        given[flag] = str(Path(given[flag]).expanduser().resolve())
    if "--background" in given:
        lenders = (entry.partition(":") for entry in given["--background"] if entry != "none")
        given["--background"] = [f"{k}:{Path(d).expanduser().resolve()}" for k, _, d in lenders]
    return given


def choose_corpus(arguments: Any, given: dict[str, Any], experiment: Experiment) -> dict[str, Any]:
    """The options for stage 1: those remembered, and over them those given."""
    before = experiment.recall().get("corpus", {})
    corpus = before | given | ({"kind": arguments.corpus} if arguments.corpus else {})
    if "kind" not in corpus and (given or experiment.root.name != "demo"):
        known = sorted(path.parent.name for path in recipe().glob("exp/*/experiment.json"))
        others = f", or --name one of {', '.join(known)}" if known else ""
        raise UserError(
            f"there is no experiment {experiment.root.name} yet; give --corpus "
            f"({', '.join(corpus_kinds())}) and --corpus-dir{others}"
        )
    if (kind := corpus.setdefault("kind", "demo")) not in corpus_kinds():
        raise UserError(f"unknown --corpus {kind}; {suggest(kind, corpus_kinds())}")
    if (kind == "demo") == ("--corpus-dir" in corpus):
        raise UserError("every --corpus but demo needs --corpus-dir, and demo takes none")
    folder = given.get("--corpus-dir")
    if folder and not Path(folder).is_dir():
        raise UserError(f"{folder}: no such folder; check --corpus-dir")
    return corpus


def shell_variables(
    arguments: Any, name: str, corpus: dict[str, Any], systems: list[System]
) -> str:
    """The assignments that utils/parse_options.sh describes."""
    given = vars(arguments).copy()
    if arguments.enroll:  # the systems hold scripts by paths that start from the recipe
        given["enroll"] = list(dict.fromkeys(system.enroll for system in systems))
    if arguments.adapter:
        given["adapter"] = list(dict.fromkeys(system.adapter or "none" for system in systems))

    def flag(name: str) -> str:
        value = ",".join(map(str, given[name])) if isinstance(given[name], list) else given[name]
        return conf.flag(name) + ("" if value is True else f"={value}")

    def flags(*names: str) -> list[str]:
        return [flag(name) for name in names if given[name]]

    listed = {f: v if isinstance(v, list) else [v] for f, v in corpus.items() if f != "kind"}
    arrays = {
        "name": [name],
        "stage": [str(arguments.stage)],
        "stop_stage": [str(arguments.stop_stage)],
        "corpus": [corpus["kind"]],
        "corpus_options": [f"{f}={value}" for f, values in listed.items() for value in values],
        "audio_options": flags("skip_bad_audio"),
        "calibration": flags("calibrate_on"),
        "systems": flags("enroll", "enroll_seconds", "adapter", "negatives", "norm"),
        "experiment": [*flags("nj", "scheduler", "variant"), f"data/{name}", f"exp/{name}"],
    }
    return "\n".join(f"{key}=({shlex.join(words)})" for key, words in arrays.items())


def main() -> None:
    script, *words = sys.argv[1:]
    sys.argv[0] = script
    arguments = make_parser(Path(script)).parse(words)
    if arguments.stage > arguments.stop_stage:
        raise UserError("--stage comes after --stop-stage, so there is nothing to run")
    with chdir(os.environ["DFASV_CALLED_FROM"]):
        given, systems = corpus_options(arguments), requested_systems(arguments)
        folder = Path(given.get("--corpus-dir", "")).name
        name = arguments.name or folder or (arguments.corpus != "demo" and latest()) or "demo"
        check_name("--name", name)
        data, root = recipe() / "data" / name, recipe() / "exp" / name
        nested = os.environ.get(HELD) == str(root.resolve())
        if not nested:
            print(f"experiment {name}: data/{name}, exp/{name}", flush=True)
        corpus = choose_corpus(arguments, given, Experiment(data, root))
        check_corpus(corpus, Experiment(data.resolve(), root.resolve()))
        experiment = open_experiment(data, root, arguments)
    for system in systems:
        plugins.load("enroll", system.enroll)
        if system.adapter:
            plugins.load("adapt", system.adapter)
    conf.check_all(experiment)
    if "corpus" in experiment.recall():
        experiment.make_latest()
    os.environ["DFASV_OPTIONS"] = shell_variables(arguments, name, corpus, systems)
    os.environ["DFASV_PARSED_FOR"] = str(os.getpid())
    os.execvp("bash", ["bash", script, *words])


if __name__ == "__main__":
    run(main)
