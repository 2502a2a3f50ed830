"""Write a checked corpus, or one more condition for it, as Kaldi data directories."""

from collections import defaultdict

import numpy as np

from dfasv.formats.datadir import POOLED, Corpus, Part
from dfasv.formats.files import digest, status, write_text
from dfasv.formats.kaldi_dir import files_of, part_tables
from dfasv.formats.subsets import write_subsets
from dfasv.formats.tables import write_rows
from dfasv.formats.trials import write_trials
from dfasv.pipeline.output import Output

UNUSED = "unused"  # the set of tests that are in no trial


def genders_tried(corpus: Corpus) -> dict[str, list[str]]:
    """For each test, the genders of the models that it is tried against."""
    trials = corpus.trials
    assert trials is not None
    tried = defaultdict(list)
    genders = np.array([corpus.enroll.genders.get(model, POOLED) for model in trials.models])
    for gender in np.unique(genders):
        rows = (genders == gender)[trials.model]
        for test in np.unique(trials.test[rows]):
            tried[trials.tests[test]].append(str(gender))
    return tried


def write_part(part: Part, name: str, output: Output, corpus: Corpus) -> None:
    """utt2origin has a digest that changes with each utterance's audio, and where it is named."""
    if not part.utterances:
        return
    for table, rows in part_tables(part):
        write_rows(output.file(f"{name}/{table}"), rows)
    origins = []
    for key, utterance in sorted(part.utterances.items()):
        if corpus.synthetic:
            state = digest([key, output.identity])
        else:
            outside = {path: status(path) for path in files_of(utterance)}
            output.stamp.sources |= outside
            if original := corpus.originals.get(utterance.audio.path):
                # Copies get one state, so that stage 2 works on only one of them.
                outside = {original: status(original)}
                utterance = utterance._replace(audio=utterance.audio._replace(path=original))
            # Another tool's vector, the last field, says nothing about the audio.
            *of_audio, _vector = utterance._replace(place="", speaker="")
            state = digest([outside, of_audio])
        origins.append((key, state, utterance.place))
    write_rows(output.file(f"{name}/utt2origin"), origins)


def write_sets(corpus: Corpus, output: Output, parts: dict[str, Part]) -> Part:
    """The test set keeps only the tests that have trials. Returns the others."""
    tried = genders_tried(corpus)
    tests = corpus.test.utterances
    for name, part in parts.items():
        if name == "test":
            part = Part({key: tests[key] for key in tried}, part.genders)
            write_rows(output.file("test/utt2genders"), ((t, *tried[t]) for t in sorted(tried)))
        write_part(part, name, output, corpus)
    return Part({key: tests[key] for key in tests if key not in tried}, corpus.test.genders)


def write_trial_list(corpus: Corpus, output: Output) -> None:
    """Write the trials and what is known of who speaks, and put a summary first in the notes."""
    trials = corpus.trials
    assert trials is not None
    write_trials(output.file("trials"), trials)
    if corpus.people:
        write_rows(output.file("model2spk"), sorted(corpus.people.items()))
    if corpus.talkers:
        write_rows(output.file("test/utt2person"), sorted(corpus.talkers.items()))
    if corpus.subsets:
        write_subsets(output.file("subsets"), corpus.subsets)
    for name, text in corpus.attachments.items():
        write_text(output.file(name), text)
    models = {utterance.speaker for utterance in corpus.enroll.utterances.values()}
    labels = f"{trials.is_target.sum():,} of them targets" if trials.labelled else "without labels"
    sizes = f"{len(models):,} models, {len(trials.tests):,} tests and {len(trials):,} trials"
    corpus.notes.insert(0, f"{sizes}, {labels}.")
