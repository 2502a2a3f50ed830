"""VoxCeleb: SPEAKER/VIDEO/FILE at any depth, vox*_meta.csv, and a list of pairs of utterances."""

import re
from collections import Counter
from pathlib import Path

from dfasv.errors import Problems, UserError
from dfasv.formats.corpora.common import (
    add_genders,
    as_id,
    audio_files,
    best_form,
    passed_over_note,
    utterances_as_models,
)
from dfasv.formats.datadir import Corpus, Part, Utterance
from dfasv.formats.sources import Source
from dfasv.formats.tables import GENDERS, read_sheet
from dfasv.formats.trials import collect, entries, key_subsets

USUAL_LISTS = ("veri_test2.txt", "veri_test.txt", "voxceleb1_test_v2.txt", "voxceleb1_test.txt")
FIRST_LAYOUT = re.compile(r".+_[0-9]{7}")  # VoxCeleb1 first came as NAME/VIDEO_0000001.wav.


def _everyone(folder: Path, problems: Problems) -> tuple[Part, dict[str, str]]:
    """All the speakers, and the id of each utterance by that id without its extension."""
    part = Part()
    keys: dict[str, str] = {}
    passed_over: Counter[str] = Counter()
    for path in sorted(audio_files(folder, problems, passed_over), key=best_form):
        names = path.parts[-2:] if FIRST_LAYOUT.fullmatch(path.stem) else path.parts[-3:]
        key = as_id("/".join(names))
        first_form = keys.setdefault(_stem(key), key)
        if key == first_form:  # 00001.m4a beside 00001.wav counts once.
            part.utterances[key] = Utterance(as_id(names[0]), str(path), Source(str(path)))
    part.notes += passed_over_note(passed_over)
    tables = sorted(folder.glob("vox*_meta.csv"))
    part.genders = _genders_by_name(tables)
    add_genders(part, tables, problems)
    return part, keys


def _stem(key: str) -> str:
    """The lists say .wav even where the audio is stored as m4a or FLAC."""
    return key.rpartition(".")[0]


def _genders_by_name(tables: list[Path]) -> dict[str, str]:
    """The first layout's folders bear the names of vox1_meta.csv's second column, not its ids."""
    rows = (row.fields for table in tables for row in read_sheet(table) if len(row.fields) > 2)
    return {as_id(row[1]): GENDERS[row[2].lower()] for row in rows if row[2].lower() in GENDERS}


def background(folder: Path, problems: Problems) -> Part:
    """All the speakers. An utterance's id is its name in the trial lists."""
    return _everyone(folder, problems)[0]


def read(folder: Path, trial_list: Path | None, problems: Problems) -> Corpus:
    usual = (folder / name for name in USUAL_LISTS)
    trial_list = trial_list or next(filter(Path.exists, usual), None)
    if not trial_list:
        raise UserError(f"{folder}: no {USUAL_LISTS[0]} here; name a list with --trial-list")
    everyone, keys = _everyone(folder, problems)
    trials = collect(trial_list, entries(trial_list), problems)
    listed = {
        name: everyone.utterances[keys[_stem(name)]]
        for name in (*trials.models, *trials.tests)
        if _stem(name) in keys
    }
    genders = everyone.genders
    enroll, people = utterances_as_models(Part(listed, genders), trials.models)
    tests = {name: listed[name] for name in trials.tests if name in listed}
    tested = {utterance.speaker for utterance in listed.values()}
    others = {key: u for key, u in everyone.utterances.items() if u.speaker not in tested}
    corpus = Corpus(Part(others, genders), enroll, Part(tests, genders), trials, people)
    corpus.talkers = {name: test.speaker for name, test in tests.items()}
    corpus.subsets = key_subsets(trial_list)
    corpus.notes = [
        f"The trials are {trial_list.name}. Speakers outside it are the background.",
        *everyone.notes,
    ]
    return corpus
