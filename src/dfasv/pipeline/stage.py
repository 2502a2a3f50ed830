"""The one stage helper. It reads a script's options, and decides which outputs need making."""

import json
import shlex
import sys
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from dfasv import commands
from dfasv.commands import Parser, say
from dfasv.errors import UserError
from dfasv.formats.files import write_json
from dfasv.maths.cepstra import MfccOptions
from dfasv.pipeline import code, conf, options
from dfasv.pipeline.experiment import (
    Condition,
    Experiment,
    Set,
    Setup,
    check_name,
    portable,
    recipe,
)
from dfasv.pipeline.history import STAGING, Link
from dfasv.pipeline.inspector import Inspector, sources_are_gone
from dfasv.pipeline.jobs import Runner
from dfasv.pipeline.layout import Layout, VectorLayout
from dfasv.pipeline.locking import lock
from dfasv.pipeline.migration import migrate
from dfasv.pipeline.models import StoredModels
from dfasv.pipeline.output import Output
from dfasv.pipeline.shards import Treatment
from dfasv.pipeline.stamps import STAMP, Stamp, changed_settings
from dfasv.pipeline.store import Folder, StoredSet, stored_speech
from dfasv.pipeline.vector_store import StoredSpeech, StoredVectors
from dfasv.settings import Options
from dfasv.systems import plugins
from dfasv.systems.copies import AugmentOptions, needs_noise
from dfasv.systems.design import Design


def open_experiment(data: Path, root: Path, given: Namespace) -> Experiment:
    """Take the lock, upgrade an old experiment, and remember --conf."""
    if given.variant:
        # An @ would start a sweep in a system's name, so it is refused just as a / is.
        check_name("--variant", given.variant.replace("@", "/"))
    experiment = Experiment(data.resolve(), root.resolve())
    if given.conf and not Path(given.conf).is_dir():
        raise UserError(f"{given.conf}: --conf takes a folder of conf files")
    lock(experiment.root)
    if given.conf:
        folder = Path(given.conf).resolve()
        experiment.remember(conf=None if folder == recipe() / "conf" else portable(folder))
    migrate(experiment)
    return experiment


def chosen_model(given: Namespace, experiment: Experiment) -> str | None:
    """The finished model that takes the place of training, if there is one."""
    remembered = experiment.recall()
    model = given.model or remembered.get("model") or remembered.get("model_by_default")
    return None if model == "none" else model


class Stage:
    """`script [options] data/NAME exp/NAME`.

    `algorithms` names the library modules that decide the results, beside those that the script
    imports itself.
    """

    def __init__(
        self,
        number: int,
        parser: Parser,
        *settings: type[Options],
        algorithms: Sequence[str] = (),
    ) -> None:
        self.number = number
        self.script = Path(sys.argv[0])
        self.algorithms = [code.LIBRARY / f"{name}.py" for name in algorithms]
        parser.add_argument("data", type=Path, help="data/NAME")
        parser.add_argument("exp", type=Path, help="exp/NAME")
        options.add_job_options(parser)
        options.add_system_options(parser)
        for kind in settings:
            conf.add_flags(parser, kind)
        given = parser.parse()
        self.arguments = given
        self.experiment = open_experiment(given.data, given.exp, given)
        model = chosen_model(given, self.experiment)
        only_vectors = number > 1 and self.experiment.has_only_vectors
        self.designs = options.requested_designs(given, model, only_vectors)
        self.inspector = Inspector(self.experiment)
        self.runner = Runner(given.nj, given.scheduler, uses_kernels=1 < number < 8)
        self._begun: set[Path] = set()
        if number > 1:
            self.inspector.require(self.experiment.data)

    @cached_property
    def conditions(self) -> list[Condition]:
        """The experiment's conditions, with the main one first."""
        remembered = self.experiment.recall().get("conditions", {})
        wanted = options.requested_conditions(self.arguments, remembered)
        if self.number > 1 and wanted != remembered:
            raise UserError(
                "conditions are added and forgotten in stage 1. Start from there: ./run.sh "
                "--stage 1, with the same options"
            )
        return self.experiment.conditions()

    @cached_property
    def finished_designs(self) -> list[Design]:
        """The systems that have fresh scores on the main condition."""
        fresh = self.inspector.fresh_systems()
        stamps = (self.inspector.require(self.experiment.scores(name)) for name in fresh)
        return [Design.from_record(stamp.arguments) for stamp in stamps]

    def all_tasks(self) -> Iterator[tuple[Design, Condition]]:
        """The systems that were asked for, on every condition. The other conditions also get each
        system that is finished, so that the report's table has no gaps."""
        main, *others = self.conditions
        yield from ((design, main) for design in self.designs)
        for condition in others:
            named = {design.name: design for design in [*self.finished_designs, *self.designs]}
            for design in named.values():
                yield design, condition

    def tasks(self) -> Iterator[tuple[Design, Condition]]:
        """The tasks whose systems the stages train."""
        return ((design, each) for design, each in self.all_tasks() if design.trained_here)

    def gmm_tasks(self) -> Iterator[tuple[Design, Condition]]:
        return ((design, each) for design, each in self.tasks() if not design.extractor)

    def vector_tasks(self) -> Iterator[tuple[Design, Condition]]:
        return ((design, each) for design, each in self.tasks() if design.extractor)

    def sets(self) -> Iterator[tuple[Design, Condition, Set]]:
        """Each set that the GMM systems must represent, with a condition that uses it."""
        for design, condition in self.gmm_tasks():
            for each in (self.experiment.background, condition.enroll, condition.test):
                yield design, condition, each

    def layout(self, design: Design) -> Layout:
        if design.extractor:
            return self.vector_layout(design)
        return Layout(self.inspector.settings, design, self.inspector.stages)

    def vector_layout(self, design: Design) -> VectorLayout:
        return VectorLayout(self.inspector.settings, design, self.inspector.stages)

    def settings[T: Options](self, kind: type[T], design: Design | None = None) -> T:
        setup = Setup(design.variant, design.settings) if design else Setup()
        return self.inspector.settings.of(kind, setup, conf.given_flags(self.arguments, kind.conf))

    def plugin(self, function: str, design: Design) -> plugins.Plugin:
        method = design.enroll if function == "enroll" else design.adapter
        plugin = plugins.load(function, method, self.experiment.home)
        return plugin.with_settings(lambda kind: self.settings(kind, design))

    def link(self, path: Path) -> Link:
        owner = self.experiment.owner(path)
        stamp = self.inspector.require(path)
        return Link(self.experiment.role_of(path), owner, stamp, str(path.relative_to(owner)))

    def folder(self, path: Path) -> Folder:
        return Folder.of(self.link(path))

    def features(self, design: Design, of: Set) -> StoredSet:
        return StoredSet.of(self.link(of.data), self.link(self.layout(design).features(of)))

    def speech(self, design: Design, of: Set) -> StoredSpeech:
        """A set as a system represents it."""
        links = [self.link(path) for path in self.layout(design).speech(of)]
        if design.extractor:
            return StoredVectors.from_links(links)
        is_cut = of.kind == "enroll" and design.seconds > 0
        return stored_speech(links, self.link(self.layout(design).channel), is_cut)

    def models(self, folder: Path) -> StoredModels:
        link = self.link(folder)
        return StoredModels.of(link, self.inspector.history.lineage(link.stamp))

    def treatment(self, design: Design, of: Set) -> tuple[Treatment, list[Path], list[Options]]:
        """What is done to a set's audio, and the inputs and settings of a stage that reads it."""
        inputs = [of.data, of.data / "utt2origin"]
        settings: list[Options] = []
        copies: tuple[str, ...] = ()
        if of.kind != "test":
            augment = self.settings(AugmentOptions, design)
            settings.append(augment)
            copies = augment.copies(of.kind)
        if not needs_noise([of.degradation, *copies]):
            return Treatment(of.degradation, copies), inputs, settings
        noise = self.layout(design).noise(of)
        return Treatment(of.degradation, copies, self.folder(noise)), [*inputs, noise], settings

    def front_end(self, design: Design) -> MfccOptions:
        """The settings that the stored features were made with."""
        folder = self.layout(design).features(self.experiment.background)
        return self.inspector.require(folder).settings(MfccOptions)

    def begin_scores(
        self, design: Design, condition: Condition, inputs: Sequence[Path]
    ) -> Output | None:
        """`begin` for a system's scores.

        A variant shares outputs with other systems only while its settings agree with theirs. So
        its scores record all its settings, and become stale when any of them changes.
        """
        setup = Setup(design.variant, design.settings)
        settings = []
        if setup != Setup() and design.trained_here:
            settings = [
                self.inspector.settings.of(conf.options_class(c), setup) for c in design.confs
            ]
        folder = self.experiment.scores(design.name, condition.name)
        return self.begin(folder, inputs, settings, setup=setup, arguments=design.record())

    def begin(
        self,
        folder: Path,
        inputs: Sequence[Path] = (),
        settings: Sequence[Options] = (),
        scripts: Sequence[Path] = (),
        *,
        arguments: dict[str, Any] | None = None,
        setup: Setup | None = None,
        again: str | None = None,
    ) -> Output | None:
        """The output to fill and finish; or None if it is already made from exactly these.

        `again` is a reason to make it even so.
        """
        if folder in self._begun:
            return None
        self._begun.add(folder)
        inspector, experiment = self.inspector, self.experiment
        verdicts = [(inspector.stale(experiment.owner(path)), path) for path in inputs]
        stale = [(verdict, path) for verdict, path in verdicts if verdict]
        if stale:
            _, earliest = min(stale)
            inspector.require(earliest)  # This raises the error that says where to start again.
        made = inspector.stamp(folder)
        files = code.reached_from([self.script, *self.algorithms, *scripts], experiment.home)
        known = made.code if made else {}
        records = {
            name: code.record_of(code.path_of(name, experiment.home), known.get(name))
            for name in files
        }
        wanted = Stamp(
            stage=self.number,
            variant=(setup or experiment.setup_of(folder)).label,
            code=records,
            options={each.conf: dict(vars(each)) for each in settings},
            arguments=json.loads(json.dumps(arguments or {})),  # as they will be read back
            inputs={experiment.symbol(path): inspector.identity(path) for path in inputs},
            flags={each.conf: conf.given_flags(self.arguments, each.conf) for each in settings},
        )
        if made:
            reason = self._difference(made, wanted) or inspector.fault(folder, made) or again
            if not reason and made.cleaned and self._can_make_again(inputs):
                reason = "it was cleaned"
            if not reason:
                self._refresh(folder, made, wanted)
                print(f"stage {self.number}: {portable(folder)} is up to date", flush=True)
                return None
        else:
            reason = "unfinished" if (folder / STAGING).exists() else "new"
        for path in inputs:
            if inspector.require(path).cleaned:
                raise UserError(
                    f"{portable(path)} was cleaned, and {portable(folder)} needs it. Start from "
                    "there: ./run.sh --stage 2, with the same options"
                )
        if not commands.log_files:
            (experiment.root / "log").mkdir(parents=True, exist_ok=True)
            commands.log_files.append(experiment.root / "log" / f"{self.script.stem}.log")
            commands.log(f"# {time.strftime('%F %T')} {shlex.join(sys.argv)}")
        say(f"stage {self.number}: {reason}: making {portable(folder)}")
        return Output(folder, wanted, inspector, self.runner)

    def _can_make_again(self, inputs: Sequence[Path]) -> bool:
        """A cleaned experiment that has since lost its corpus still has its results."""
        stamps = map(self.inspector.require, inputs)
        return not any(stamp.cleaned or sources_are_gone(stamp) for stamp in stamps)

    def _difference(self, made: Stamp, wanted: Stamp) -> str | None:
        """The first way in which the settings, inputs, code or arguments are no longer the same."""
        for name, settings in wanted.options.items():
            is_recorded = name in made.options or not made.inherited
            change = changed_settings(made.options.get(name, {}), settings)
            if is_recorded and change:
                return change
        for symbol in made.inputs | wanted.inputs:
            if made.inputs.get(symbol) != wanted.inputs.get(symbol):
                how = "changed" if symbol in made.inputs else "is new"
                return f"{portable(self.experiment.resolve(symbol))} {how}"
        if not sources_are_gone(made):
            for name, (_, now) in wanted.code.items():
                is_recorded = name in made.code or not made.inherited
                _, before = made.code.get(name, (None, None))
                if is_recorded and before != now:
                    return f"{name.replace(':', '/')} was edited"
        return changed_settings(made.arguments, wanted.arguments) or None

    def _refresh(self, folder: Path, made: Stamp, wanted: Stamp) -> None:
        """Record what has changed without changing the result, such as a comment in the code."""
        if (made.code, made.flags, made.options) != (wanted.code, wanted.flags, wanted.options):
            made.code, made.flags, made.options = wanted.code, wanted.flags, wanted.options
            made.version = wanted.version
            write_json(folder / STAMP, vars(made))
            self.inspector.forget(folder)
