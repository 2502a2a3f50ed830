"""VoxCeleb: SPEAKER/VIDEO/FILE at any depth, vox*_meta.csv, and a list of pairs of utterances."""

from pathlib import Path

from dfasv.errors import Problems, UserError
from dfasv.formats.corpora.common import add_genders, as_id, audio_files
from dfasv.formats.datadir import Corpus, Part, Utterance
from dfasv.formats.sources import Source
from dfasv.formats.trials import Entry, collect, entries

USUAL_LISTS = ("veri_test2.txt", "veri_test.txt", "voxceleb1_test_v2.txt", "voxceleb1_test.txt")


def background(folder: Path, problems: Problems) -> Part:
    """All the speakers. An utterance's id is its name in the trial lists."""
    part = Part()
    for path in audio_files(folder, problems):
        key, speaker = as_id("/".join(path.parts[-3:])), as_id(path.parent.parent.name)
        part.utterances[key] = Utterance(speaker, str(path), Source(str(path)))
    add_genders(part, sorted(folder.glob("vox*_meta.csv")), problems)
    return part


def read(folder: Path, trial_list: Path | None, problems: Problems) -> Corpus:
    usual = (folder / name for name in USUAL_LISTS)
    trial_list = trial_list or next(filter(Path.exists, usual), None)
    if not trial_list:
        raise UserError(f"{folder}: no {USUAL_LISTS[0]} here; name a list with --trial-list")

    def label_last(entry: Entry) -> Entry:
        number, fields = entry
        return number, [*fields[1:], fields[0]] if len(fields) == 3 else fields

    everyone = background(folder, problems)
    trials = collect(trial_list, map(label_last, entries(trial_list)), problems)
    # The lists say .wav even where the audio is stored as m4a or FLAC.
    by_stem = {key.rpartition(".")[0]: utterance for key, utterance in everyone.utterances.items()}
    models, tests = (
        {key: by_stem[stem] for key in keys if (stem := key.rpartition(".")[0]) in by_stem}
        for keys in (trials.models, trials.tests)
    )
    people = {key: utterance.speaker for key, utterance in models.items()}
    genders = {key: everyone.genders[p] for key, p in people.items() if p in everyone.genders}
    tested = {utterance.speaker for utterance in (models | tests).values()}
    others = {key: u for key, u in everyone.utterances.items() if u.speaker not in tested}
    enroll = Part({key: u._replace(speaker=key) for key, u in models.items()}, genders)
    notes = [f"The trials are {trial_list.name}. Speakers outside it are the background."]
    known = everyone.genders
    return Corpus(Part(others, known), enroll, Part(tests, known), trials, people, notes)
