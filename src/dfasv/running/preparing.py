"""Stage 1 for any corpus: read it, pool other backgrounds, check it, and write data/NAME."""

import argparse
import importlib
import shutil
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from dfasv.errors import Problems, UserError, suggest
from dfasv.formats import tables
from dfasv.formats.datadir import POOLED, Corpus, Part
from dfasv.formats.files import digest, status, write_text
from dfasv.formats.kaldi_dir import files_of, part_tables
from dfasv.formats.tables import write_rows
from dfasv.formats.trials import write_trials
from dfasv.formats.validation import validate
from dfasv.running import conf
from dfasv.running.commands import Parser, say
from dfasv.running.layout import check_corpus
from dfasv.running.output import Output
from dfasv.running.stage import Stage
from dfasv.running.stamps import LIBRARY, content_digest

Reader = Callable[[argparse.Namespace, Output, Problems], Corpus]
LENDERS = ("kaldi", "folders", "librispeech", "nist", "voxceleb")


def corpus_parser(description: str | None) -> Parser:
    parser = Parser(description)
    parser.add_argument("--corpus-dir", type=existing, required=True, help="the corpus folder")
    return parser


def existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


def prepare(parser: Parser, read: Reader) -> None:
    """For local/01_prepare_KIND.py."""
    parser.add_argument(
        "--background",
        action="append",
        default=[],
        metavar="KIND:DIR",
        help=f"also take this corpus's background ({', '.join(LENDERS)})",
    )
    common = {"data", "exp", "nj", "scheduler", "conf", "variant"}
    stage = Stage(1, parser)
    experiment, arguments = stage.experiment, stage.arguments
    chosen: dict[str, Any] = {
        k: v if isinstance(v, list) else str(v)
        for k, v in vars(arguments).items()
        if v and k not in common
    }
    kind = stage.script.stem.removeprefix("01_prepare_")
    corpus_options = {"kind": kind} | {conf.flag(key): value for key, value in chosen.items()}
    check_corpus(corpus_options, experiment)
    lenders = [entry.partition(":")[::2] for entry in arguments.background]
    for lender, folder in lenders:
        if lender not in LENDERS or not Path(folder).is_dir():
            raise UserError(
                f"--background {lender}:{folder}: write KIND:DIR with a folder that exists; "
                f"{suggest(lender, LENDERS)}"
            )

    _keep_edits(stage)
    readers = [LIBRARY / "formats" / "corpora" / f"{lender}.py" for lender, _ in lenders]
    if output := stage.begin(experiment.data, scripts=readers, **chosen):
        problems = Problems()
        corpus = read(arguments, output, problems)
        for lender, folder in lenders:
            module = importlib.import_module(f"dfasv.formats.corpora.{lender}")
            _pool(corpus, module.background(Path(folder).resolve(), problems), problems)
        validate(corpus, problems)
        problems.raise_any()
        _write(corpus, output)
        experiment.remember(corpus=corpus_options)
        experiment.make_latest()
        output.finish()
        for note in corpus.notes + corpus.cautions:
            say(f"  {note}")


def _keep_edits(stage: Stage) -> None:
    """Kaldi users edit data directories. Stage 1 writes them anew, so it keeps the edited ones."""
    folder = stage.experiment.data
    stamp = stage.inspector.stamp(folder)
    if not stamp:
        return
    for name, (made, _) in stamp.outputs.items():
        path = folder / name
        if status(path) not in (made, None) and not stamp.holds(folder, name):
            backup = folder / ".backup" / content_digest(path, "") / name
            backup.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, backup)
            say(f"stage 1: {path} was edited, and is kept as {backup}; edit the corpus instead")


def _pool(corpus: Corpus, lent: Part, problems: Problems) -> None:
    ours = corpus.background
    speakers = {u.speaker: u.place for u in ours.utterances.values()}
    recordings = {u.segment.recording if u.segment else key for key, u in ours.utterances.items()}
    for key, utterance in lent.utterances.items():
        recording = utterance.segment.recording if utterance.segment else key
        if key in ours.utterances or recording in recordings:
            problems.append(f"{utterance.place}: the id {key} is in two pooled corpora; rename one")
        speaker = utterance.speaker
        if speaker in speakers and ours.genders.get(speaker) != lent.genders.get(speaker):
            problems.append(
                f"{speakers[speaker]}: {speaker} has another gender in a pooled corpus; rename one"
            )
    ours.utterances |= lent.utterances
    heard = {utterance.speaker for utterance in lent.utterances.values()}
    ours.genders = ours.genders | {s: lent.genders[s] for s in heard & lent.genders.keys()}


def _write(corpus: Corpus, output: Output) -> None:
    trials = corpus.trials
    assert trials is not None
    if not (corpus.background.genders and corpus.enroll.genders):
        corpus.background.genders = {}
        corpus.notes.append(
            "The background or the models have no genders, so one pooled UBM serves all."
        )
    corpus.test.utterances = {test: corpus.test.utterances[test] for test in trials.tests}
    sources = dict(tables.SEEN)
    for name, part in corpus.parts.items():
        for table, rows in part_tables(part):
            write_rows(output.file(f"{name}/{table}"), rows)
        origins = []
        for key, utterance in sorted(part.utterances.items()):
            outside = {path: status(path) for path in files_of(utterance) if not corpus.synthetic}
            sources |= outside
            described = utterance._replace(place="", speaker="")
            state = digest([outside, output.stamp.code if corpus.synthetic else described])
            origins.append((key, state, utterance.place))
        write_rows(output.file(f"{name}/utt2origin"), origins)

    genders = np.array([corpus.enroll.genders.get(model, POOLED) for model in trials.models])
    tried = defaultdict(list)
    for gender in np.unique(genders):
        for test in np.unique(trials.test[(genders == gender)[trials.model]]):
            tried[trials.tests[test]].append(gender)
    write_rows(output.file("test/utt2genders"), ((test, *tried[test]) for test in sorted(tried)))
    write_trials(output.file("trials"), trials)
    if corpus.people:
        write_rows(output.file("model2spk"), sorted(corpus.people.items()))
    for name, settings in corpus.suggested.items():
        lines = (f"{conf.flag(key)}={value}\n" for key, value in settings.items())
        write_text(output.file(f"conf/{name}.conf"), "".join(lines))

    speakers = {utterance.speaker for utterance in corpus.background.utterances.values()}
    models = {utterance.speaker for utterance in corpus.enroll.utterances.values()}
    labels = f"{trials.is_target.sum():,} of them targets" if trials.labelled else "without labels"
    sizes = f"{len(speakers):,} background speakers, {len(models):,} models, {len(trials.tests):,}"
    corpus.notes.insert(0, f"{sizes} tests and {len(trials):,} trials, {labels}.")
    output.stamp.sources = sources
    output.notes.update(remarks=corpus.notes, cautions=corpus.cautions, synthetic=corpus.synthetic)
