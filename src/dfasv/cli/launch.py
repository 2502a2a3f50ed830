"""Check the options of run.sh and the whole-study scripts, lock the experiment, and run them.

utils/parse_options.sh hands over to this, which starts the script again with the options as shell
variables.
"""

import os
import shlex
import subprocess
import sys
from argparse import Namespace
from contextlib import chdir
from pathlib import Path
from typing import Any

from dfasv.cli.hosting import host
from dfasv.commands import Parser, run
from dfasv.errors import UserError
from dfasv.pipeline import conf, importing, options
from dfasv.pipeline.experiment import Experiment, Setup, check_name, latest, recipe
from dfasv.pipeline.history import forget_replaced
from dfasv.pipeline.locking import HELD
from dfasv.pipeline.stage import chosen_model, open_experiment
from dfasv.systems import plugins
from dfasv.systems.design import Design

NAME = "the experiment (default: the corpus folder's name, else the last run, else demo)"
MORE_HELP = "Each kind of corpus has options of its own, which --corpus KIND --help lists."


def which_experiment(words: list[str]) -> tuple[Experiment, str | None]:
    """The experiment that the options mean, and the kind of its corpus if that is known."""
    parser = Parser(None, sys.argv[0], add_help=False)
    for flag in ("--name", "--corpus", "--corpus-dir"):
        parser.add_argument(flag)
    given = parser.parse_known(words)
    name = given.name
    if not name and given.corpus_dir:
        name = Path(given.corpus_dir).expanduser().resolve().name
    if not name and given.corpus != "demo":
        name = latest()
    name = name or "demo"
    check_name("--name", name)
    experiment = Experiment(
        (recipe() / "data" / name).resolve(), (recipe() / "exp" / name).resolve()
    )
    kind = given.corpus or experiment.recall().get("corpus", {}).get("kind")
    if not kind and name == "demo" and not given.corpus_dir:
        kind = "demo"
    return experiment, kind


def make_parser(script: Path) -> Parser:
    # A script's help is the comment between its first line and its `set -e`.
    above_set, _, _ = script.read_text("utf-8").partition("\nset -")
    header = above_set.splitlines()[1:]
    parser = Parser("\n".join(line[2:] for line in header), script.name, epilog=MORE_HELP)
    add = parser.add_argument
    add("--stage", type=int, default=1, choices=range(9), metavar="N", help="start here (1)")
    add("--stop-stage", type=int, default=8, choices=range(1, 9), metavar="N", help="end here (8)")
    add("--name", metavar="NAME", help=NAME)
    add(
        "--corpus", metavar="KIND", help=f"{', '.join(importing.corpus_kinds())}; with --corpus-dir"
    )
    add("--calibrate-on", metavar="NAME", help="take calibration from this experiment, or none")
    add("--skip-bad-audio", action="store_true", help="go on without unreadable recordings")
    add("--show", metavar="LIST", help="the systems in the figures, as in map,best:Ours; or all")
    options.add_system_options(parser)
    options.add_job_options(parser)
    return parser


def parse(script: Path, words: list[str], experiment: Experiment, kind: str | None) -> Any:
    """The options, and the corpus's own: those remembered, and over them those given."""
    parser = make_parser(script)
    if not kind:
        parser.parse_known(words)  # for --help
        known = sorted(path.parent.name for path in recipe().glob("exp/*/experiment.json"))
        others = f", or --name one of {', '.join(known)}" if known else ""
        raise UserError(
            f"there is no experiment {experiment.root.name} yet; give --corpus "
            f"({', '.join(importing.corpus_kinds())}) and --corpus-dir{others}"
        )
    flags = importing.borrow_options(importing.importer_options(kind), parser)
    given = parser.parse(words)
    if given.stage > given.stop_stage:
        raise UserError("--stage comes after --stop-stage, so there is nothing to run")
    before = experiment.recall().get("corpus", {})
    corpus = before | importing.given_options(given, flags) | {"kind": kind}
    if "--corpus-dir" in flags and "--corpus-dir" not in corpus:
        raise UserError(f"--corpus {kind} needs --corpus-dir")
    folder = corpus.get("--corpus-dir")
    if folder != before.get("--corpus-dir") and not Path(folder).is_dir():
        raise UserError(f"{folder}: no such folder; check --corpus-dir")
    importing.check_corpus(corpus, experiment)
    return given, corpus


def check_designs(designs: list[Design], experiment: Experiment) -> None:
    """Find a wrong method or setting before the first stage, not an hour later."""
    for design in designs:
        if design.extractor or not design.trained_here:
            continue
        plugins.load("enroll", design.enroll, experiment.home)
        if design.adapter:
            plugins.load("adapt", design.adapter, experiment.home)
    settings = conf.Settings(experiment)
    for setup in dict.fromkeys(Setup(design.variant, design.settings) for design in designs):
        settings.check(setup)


def shell_variables(given: Namespace, name: str, corpus: dict[str, Any], shared: list[str]) -> str:
    """The assignments that utils/parse_options.sh describes."""
    experiment = [*shared, f"data/{name}", f"exp/{name}"]
    skip = ["--skip-bad-audio"] if given.skip_bad_audio else []
    show = [f"--show={given.show}"] if given.show is not None else []
    arrays = {
        "name": [name],
        "stage": [str(given.stage)],
        "stop_stage": [str(given.stop_stage)],
        "corpus": [corpus["kind"]],
        "experiment": experiment,
        "with_corpus": [*importing.as_words(corpus), *experiment],
        "with_audio": [*skip, *experiment],
        "with_report": [*show, *experiment],
    }
    return "\n".join(f"{key}=({shlex.join(words)})" for key, words in arrays.items())


def run_splits(
    script: Path, words: list[str], experiment: Experiment, corpus: dict, seeds: list[str]
) -> None:
    """Each split of the speakers is an experiment of its own, NAME@seed=N, beside this one."""
    if corpus["kind"] != "folders":
        raise UserError(f"--sweep {options.SPLIT_SEED} needs --corpus folders")
    splits = {}
    for seed in seeds:
        splits[seed] = experiment.root.name
        if int(seed) != int(corpus.get("--seed", 0)):
            splits[seed] += f"@seed={seed}"
            own = [f"--corpus={corpus['kind']}", *importing.as_words(corpus | {"--seed": seed})]
            folder = experiment.recall().get("conf")
            if folder:
                own.append(f"--conf={experiment.home / folder}")
            if subprocess.run([script, *words, *own, f"--name={splits[seed]}"]).returncode:
                raise UserError(f"the split with --seed {seed} failed; see above")
    experiment.remember(splits=splits)


def main() -> int:
    script, *words = sys.argv[1:]
    sys.argv[0] = script
    with chdir(os.environ["DFASV_CALLED_FROM"]):
        experiment, kind = which_experiment(words)
        given, corpus = parse(Path(script), words, experiment, kind)
        name = experiment.root.name
        # A study starts runs on its own experiment, and a sweep of splits starts runs on others.
        is_nested = HELD in os.environ
        takes_the_lock = os.environ.get(HELD) != str(experiment.root)
        if takes_the_lock:
            print(f"experiment {name}: data/{name}, exp/{name}", flush=True)
        open_experiment(experiment.data, experiment.root, given)
        check_designs(options.requested_designs(given, chosen_model(given, experiment)), experiment)
        options.requested_conditions(given, experiment.recall().get("conditions", {}))
        shared = options.as_words(given)
    if given.calibrate_on == name:
        raise UserError("--calibrate-on takes another experiment; leave it out to cross-validate")
    if given.calibrate_on:
        experiment.remember(calibrate_on=given.calibrate_on)
    seeds = options.sweeps(given).get(options.SPLIT_SEED)
    if seeds and not is_nested:
        run_splits(Path(script), words, experiment, corpus, seeds)
    if "corpus" in experiment.recall():
        experiment.make_latest()

    status = host(script, words, {"DFASV_OPTIONS": shell_variables(given, name, corpus, shared)})
    if status == 0 and takes_the_lock and given.stop_stage >= 7:
        forget_replaced(experiment)
    return status


if __name__ == "__main__":
    run(main)
