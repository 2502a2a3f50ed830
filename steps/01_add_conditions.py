#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 1, with --condition NAME:DIR: check the trials in DIR, and write data/NAME/conditions/NAME.

DIR may have its own test/ and enroll/. Where it has none, the corpus's own sets serve.
"""

from pathlib import Path

from dfasv.commands import Parser, run, say
from dfasv.errors import Problems
from dfasv.formats import tables
from dfasv.formats.corpora import kaldi
from dfasv.formats.datadir import Corpus, DataDir
from dfasv.formats.kaldi_dir import read_part
from dfasv.formats.validation import validate
from dfasv.pipeline.data_writing import UNUSED, genders_tried, write_sets, write_trial_list
from dfasv.pipeline.options import requested_conditions
from dfasv.pipeline.output import Output
from dfasv.pipeline.preparing import keep_edits
from dfasv.pipeline.stage import Stage


def read_corpus(data: Path) -> Corpus:
    """The corpus as stage 1 wrote it, with the tests that are in none of its own trials."""
    problems = Problems()
    corpus = kaldi.read(data, False, problems)
    if (data / UNUSED / "utt2spk").exists():
        corpus.test.utterances |= read_part(data / UNUSED, data, problems, role="test").utterances
    problems.raise_any()
    return corpus


def write_condition(output: Output, folder: Path, data: Path) -> None:
    base = read_corpus(data)
    problems = Problems()
    tables.SEEN.clear()
    corpus = kaldi.read_condition(folder, base, problems)
    validate(corpus, problems, trains=bool(base.background.utterances))
    if base.background.genders and not corpus.enroll.genders:
        problems.append(f"{folder / 'enroll'}: it needs spk2gender, as each gender has its own UBM")
    problems.raise_any()

    own = {} if corpus.enroll is base.enroll else {"enroll": corpus.enroll}
    aligned = DataDir(data / "test").table("utt2genders")
    tried = genders_tried(corpus).items()
    is_covered = all(set(genders) <= set(aligned.get(test, "").split()) for test, genders in tried)
    if corpus.test is not base.test or not is_covered:
        own["test"] = corpus.test
    output.stamp.sources = dict(tables.SEEN)
    write_sets(corpus, output, own)
    write_trial_list(corpus, output)
    output.notes.update(remarks=[f"{output.folder.name}: {note}" for note in corpus.notes])


def main() -> None:
    stage = Stage(1, Parser(__doc__), algorithms=["pipeline/data_writing"])
    experiment = stage.experiment
    wanted = requested_conditions(stage.arguments, experiment.recall().get("conditions", {}))
    for name, definition in wanted.items():
        if "folder" not in definition:
            continue
        folder = experiment.data / "conditions" / name
        keep_edits(stage, folder)
        if output := stage.begin(folder, [experiment.data], arguments=definition):
            write_condition(output, Path(definition["folder"]), experiment.data)
            output.finish()
            say(f"  {output.notes['remarks'][0]}")
    if wanted or experiment.recall().get("conditions"):
        experiment.remember(conditions=wanted)


if __name__ == "__main__":
    run(main)
