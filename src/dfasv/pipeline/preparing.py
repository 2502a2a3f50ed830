"""Stage 1 for any corpus: read it, pool other backgrounds, check it, and write data/NAME."""

import importlib
import shutil
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dfasv.commands import Parser, say
from dfasv.errors import Problems, UserError, suggest
from dfasv.formats import tables
from dfasv.formats.datadir import Corpus, DataDir, Part
from dfasv.formats.files import write_text
from dfasv.formats.validation import validate
from dfasv.pipeline import conf, importing
from dfasv.pipeline.band import has_wide_band
from dfasv.pipeline.code import LIBRARY
from dfasv.pipeline.data_writing import UNUSED, write_part, write_sets, write_trial_list
from dfasv.pipeline.experiment import WIDE_BAND, Experiment
from dfasv.pipeline.output import Output
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.stamps import content_digest

type Reader = Callable[[Namespace, Output, Problems], Corpus]


def prepare(parser: Parser, read: Reader) -> None:
    """Run a local/01_prepare_KIND.py. `read` may put a ready-made `model` in the output's notes."""
    as_text = Parser(None, add_help=False)
    flags = importing.borrow_options(parser, as_text)
    stage = Stage(1, parser, algorithms=["pipeline/data_writing", "pipeline/band"])
    experiment, given = stage.experiment, stage.arguments
    typed = importing.given_options(as_text.parse_known(), flags)
    chosen = {flag: value for flag, value in typed.items() if value}
    options = {"kind": stage.script.stem.removeprefix(importing.PREFIX)} | chosen
    importing.check_corpus(options, experiment)
    given.background = chosen.get("--background", [])
    given.model = given.model or experiment.recall().get("model")
    takes_model = given.model not in (None, "none")
    lenders = []
    for entry in given.background:
        kind, _, folder = entry.partition(":")
        lenders.append((kind, folder))
        if kind not in importing.LENDERS:
            raise UserError(
                f"--background {kind}:{folder}: write KIND:DIR; {suggest(kind, importing.LENDERS)}"
            )

    keep_edits(stage, experiment.data)
    readers = [LIBRARY / "formats" / "corpora" / f"{kind}.py" for kind, _ in lenders]
    decided_by = dict(chosen)
    if given.model:
        decided_by["--model"] = takes_model
    if output := stage.begin(experiment.data, scripts=readers, arguments=decided_by):
        _check_folders(given, chosen, lenders)
        problems = Problems()
        tables.SEEN.clear()
        corpus = read(given, output, problems)
        for kind, folder in lenders:
            module = importlib.import_module(f"dfasv.formats.corpora.{kind}")
            _pool(corpus, module.background(Path(folder), problems), problems)
        validate(corpus, problems, trains=not (takes_model or "model" in output.notes))
        problems.raise_any()
        output.stamp.sources = dict(tables.SEEN)
        _check_same_corpus(corpus, options, experiment)
        _write(corpus, output)
        experiment.remember(corpus=options, model_by_default=output.notes.get("model"))
        experiment.make_latest()
        output.finish()
        for note in corpus.notes + corpus.cautions:
            say(f"  {note}")
    experiment.remember(model=given.model)


def _check_folders(given: Namespace, chosen: dict[str, Any], lenders: list[Any]) -> None:
    for kind, folder in lenders:
        if not Path(folder).is_dir():
            raise UserError(f"--background {kind}:{folder}: no such folder; check the path")
    if "--corpus-dir" in chosen:
        given.corpus_dir = Path(chosen["--corpus-dir"])
        if not given.corpus_dir.is_dir():
            raise UserError(
                f"{given.corpus_dir}: no such folder. If the corpus has moved, give its new place "
                "with --corpus-dir"
            )


def _check_same_corpus(corpus: Corpus, options: dict[str, Any], experiment: Experiment) -> None:
    """A corpus that has only moved still has most of its enrollment utterances."""
    old = experiment.recall().get("corpus", options).get("--corpus-dir")
    if old == options.get("--corpus-dir"):
        return
    before = DataDir(experiment.data / "enroll").table("utt2spk").keys()
    if len(before & corpus.enroll.utterances.keys()) < len(before) / 2:
        raise UserError(
            f"{experiment.root} holds another corpus, which was at {old}; give this one its own "
            "--name"
        )


def keep_edits(stage: Stage, folder: Path) -> None:
    """Kaldi users edit data directories. Stage 1 writes them anew, so it keeps the edited ones."""
    stamp = stage.inspector.stamp(folder)
    if not stamp:
        return
    for name in stamp.touched(folder):
        path = folder / name
        if path.is_file() and not stamp.holds(folder, name):
            backup = folder / ".backup" / content_digest(path, "") / name
            backup.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, backup)
            say(f"stage 1: {path} was edited, and is kept as {backup}; edit the corpus instead")


def _pool(corpus: Corpus, lent: Part, problems: Problems) -> None:
    """Add another corpus's speakers to this one's background."""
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
    corpus.notes += lent.notes


def _write(corpus: Corpus, output: Output) -> None:
    trials = corpus.trials
    assert trials is not None
    if corpus.background.utterances and not (corpus.background.genders and corpus.enroll.genders):
        corpus.background.genders = {}
        corpus.notes.append(
            "The background or the models have no genders, so one pooled UBM serves all."
        )
    unused = write_sets(corpus, output, corpus.parts)
    write_part(unused, UNUSED, output, corpus)  # another trial list may want them
    write_trial_list(corpus, output)
    for name, settings in corpus.suggested.items():
        write_text(output.file(f"conf/{name}.conf"), conf.as_lines(settings))
    if not corpus.synthetic and has_wide_band(corpus):
        write_text(output.file(WIDE_BAND), "The recordings have sound above 4 kHz.\n")

    speakers = {utterance.speaker for utterance in corpus.background.utterances.values()}
    corpus.notes[0] = f"{len(speakers):,} background speakers, {corpus.notes[0]}"
    output.notes.update(remarks=corpus.notes, cautions=corpus.cautions, synthetic=corpus.synthetic)
