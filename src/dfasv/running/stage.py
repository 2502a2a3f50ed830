"""The one stage helper. It reads a script's options, and decides which outputs need making."""

import dataclasses
import itertools
import json
import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dfasv.errors import UserError, suggest
from dfasv.maths.cepstra import MfccOptions
from dfasv.running import commands, conf, plugins
from dfasv.running.commands import Parser, listed, positive, say
from dfasv.running.inspector import Inspector, changed_source
from dfasv.running.jobs import Runner
from dfasv.running.layout import NORMS, Experiment, System, portable, recipe
from dfasv.running.locking import lock
from dfasv.running.output import JOURNAL, Output
from dfasv.running.stamps import Stamp, changed_settings, code_digests
from dfasv.settings import Options

DEFAULT_ADAPTER = "lr-mvse"


def add_job_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--nj", type=positive(int), metavar="N", help="jobs at a time (default: the usable cores)")
    add("--scheduler", metavar="ADDRESS", help="run the jobs on this Dask scheduler")
    add("--conf", metavar="DIR", help="its files override conf/, key by key; it is remembered")
    add("--variant", default="", metavar="X", help="work beside the rest, with conf/variants/X")


def add_system_options(parser: Parser) -> None:
    for flag, kind, meaning in (
        ("--enroll", str, "map (default), mllr, rsw, ev, emllr, kemllr, or your script's path"),
        ("--enroll-seconds", positive(float), "enroll on this much speech, as in 2,4,8"),
        (
            "--adapter",
            str,
            "lr-mvse, e-mvseZ, sim-lr-mvse, sim-e-mvseZ, mve, none, or your script's path "
            f"(default: {DEFAULT_ADAPTER}, or none with --enroll or --enroll-seconds)",
        ),
        ("--negatives", positive(int), "also adapt on so few negative samples, as in 6,12,36"),
        ("--norm", str, "score normalization: z, t, s or as"),
    ):
        parser.add_argument(flag, type=listed(kind), default=[], metavar="LIST", help=meaning)


def requested_systems(arguments: Any) -> list[System]:
    """Every combination of the options, each beside its unadapted and unnormalized forms."""
    for norm in set(arguments.norm) - {*NORMS, "none"}:
        raise UserError(f"unknown --norm {norm}; {suggest(norm, NORMS)}")
    chosen = arguments.enroll or arguments.enroll_seconds
    adapters, norms, methods = (
        [portable(Path(word)) if word.endswith(".py") else word for word in words if word != "none"]
        for words in (
            arguments.adapter or [DEFAULT_ADAPTER] * (not chosen),
            arguments.norm,
            arguments.enroll,
        )
    )
    adapted = [("", 0), *itertools.product(adapters, [0, *arguments.negatives])]
    systems = [
        System(method, seconds, adapter, negatives, norm, arguments.variant)
        for method in methods or ["map"]
        for seconds in arguments.enroll_seconds or [0]
        for adapter, negatives in adapted
        for norm in ["", *norms]
    ]
    if len({system.name for system in systems}) < len(set(systems)):
        raise UserError("two of these scripts have the same file name; rename one")
    return systems


def check_name(option: str, name: str) -> None:
    if name in (".", "..") or "/" in name or not name.isprintable():
        raise UserError(f"{option} {name!r} cannot be a folder's name; choose a plain word")


def open_experiment(data: Path, root: Path, arguments: Any) -> Experiment:
    """Take the lock, and remember --conf."""
    check_name("--variant", arguments.variant)
    experiment = Experiment(data.resolve(), root.resolve(), arguments.variant)
    if arguments.conf and not Path(arguments.conf).is_dir():
        raise UserError(f"{arguments.conf}: --conf takes a folder of conf files")
    lock(experiment.root)
    if arguments.conf:
        folder = Path(arguments.conf).resolve()
        experiment.remember(conf=None if folder == recipe() / "conf" else portable(folder))
    return experiment


class Stage:
    """`script [options] data/NAME exp/NAME`."""

    def __init__(self, number: int, parser: Parser, *settings: type[Options]) -> None:
        self.number, self.script = number, Path(sys.argv[0])
        parser.add_argument("data", type=Path, help="data/NAME")
        parser.add_argument("exp", type=Path, help="exp/NAME")
        add_job_options(parser)
        if number >= 4:
            add_system_options(parser)
        for kind in settings:
            conf.add_flags(parser, kind)
        self.arguments = arguments = parser.parse()
        self.systems = requested_systems(arguments) if number >= 4 else []
        self.experiment = open_experiment(arguments.data, arguments.exp, arguments)
        self.inspector = Inspector(self.experiment)
        self.runner = Runner(arguments.nj, arguments.scheduler)
        self.seen: set[Path] = set()
        if number > 1:
            self.inspector.require(self.experiment.data)

    def settings(self, kind: type[conf.T]) -> conf.T:
        return conf.resolve(kind, self.experiment, conf.given_flags(self.arguments, kind.conf))

    def plugin(self, function: str, name: str) -> plugins.Plugin:
        return plugins.load(function, name).with_settings(self.settings)

    def front_end(self) -> MfccOptions:
        """The settings that the stored features were made with."""
        return self.inspector.require(self.experiment.features("background")).settings(MfccOptions)

    def begin(
        self,
        folder: Path,
        inputs: Sequence[Path] = (),
        options: Sequence[Options] = (),
        scripts: Sequence[Path] = (),
        **arguments: Any,
    ) -> Output | None:
        """The folder to fill and finish; or None if it is already made from exactly these."""
        if folder in self.seen:
            return None
        self.seen.add(folder)
        inspector, experiment = self.inspector, self.experiment
        if stale := [(s, p) for p in inputs if (s := inspector.stale(inspector.owner(p)))]:
            inspector.require(min(stale)[1])
        wanted = Stamp(
            self.number,
            experiment.variant * (self.number > 1),
            code_digests([self.script, *scripts]),
            {each.conf: dataclasses.asdict(each) for each in options},
            json.loads(json.dumps(arguments)),
            {experiment.symbol(path): inspector.identity(path) for path in inputs},
            {each.conf: conf.given_flags(self.arguments, each.conf) for each in options},
        )
        reason = self._why(folder, wanted)
        if not reason:
            print(f"stage {self.number}: {portable(folder)} is up to date", flush=True)
            return None
        if not commands.log_files:
            (experiment.work / "log").mkdir(parents=True, exist_ok=True)
            commands.log_files.append(experiment.work / "log" / f"{self.script.stem}.log")
            commands.log(f"# {time.strftime('%F %T')} {shlex.join(sys.argv)}")
        say(f"stage {self.number}: {reason}: making {portable(folder)}")
        inspector.forget(folder)
        return Output(folder, wanted, self.runner)

    def _why(self, folder: Path, wanted: Stamp) -> str | None:
        made = self.inspector.stamp(folder)
        if not made:
            return "unfinished" if (folder / JOURNAL).exists() else "new"
        reasons = [changed_settings(made.options.get(n, {}), o) for n, o in wanted.options.items()]
        for symbol in made.inputs | wanted.inputs:
            if made.inputs.get(symbol) != wanted.inputs.get(symbol):
                how = "changed" if symbol in made.inputs else "is new"
                reasons.append(f"{portable(self.experiment.resolve(symbol))} {how}")
        edited = (name for name, code in wanted.code.items() if made.code.get(name) != code)
        reasons += [f"{name.replace(':', '/')} was edited" for name in edited]
        reasons.append(changed_settings(made.arguments, wanted.arguments))
        if not any(reasons) and made.flags != wanted.flags:
            return "other flags"
        return (
            next(filter(None, reasons), None)
            or self.inspector.damage(folder, made)
            or changed_source(made)
        )
