"""NIST speaker recognition evaluations: train lists, indexes and keys, named by a conf file.

Written from the formats in public recipes. It has not been run on the licensed corpora.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from dfasv.errors import Problems, UserError, suggest
from dfasv.formats.corpora import nist_lists
from dfasv.formats.corpora.common import as_id, audio_files, best_form
from dfasv.formats.corpora.nist_lists import Training, Trial
from dfasv.formats.datadir import Corpus, Part, Utterance
from dfasv.formats.sources import CHANNELS, Source
from dfasv.formats.subsets import NO, subsets_of
from dfasv.formats.tables import read_lines
from dfasv.formats.trials import Trials, collect, look_up, without_side_a

PATH_KEYS = ("--audio", "--background", "--train", "--index", "--key")
KEYS = (*PATH_KEYS, "--key-columns", "--select")
OWN_LIST = "nist_list"  # in data/NAME: the trials as NIST spells them, for utils/write_nist.py


@dataclass
class Conf:
    paths: dict[str, list[Path]] = field(default_factory=lambda: {key: [] for key in PATH_KEYS})
    key_columns: list[str] = field(default_factory=list)
    selected: dict[str, str] = field(default_factory=dict)  # a subset's name -> file:line


def _read_conf(path: Path) -> Conf:
    conf = Conf()
    for number, line in read_lines(path):
        key, _, value = re.sub(r"(^|\s)#.*", "", line).partition("=")
        key = key.strip().replace("_", "-")
        value = value.strip().strip("\"'")
        if key == "--key-columns":
            conf.key_columns = [column.strip() for column in value.split(",")]
        elif key == "--select":
            conf.selected[value] = f"{path}:{number}"
        elif key in PATH_KEYS and (path.parent / value).exists():
            conf.paths[key].append((path.parent / value).resolve())
        elif key in PATH_KEYS:
            raise UserError(f"{path}:{number}: {value} does not exist; check it")
        elif key:
            raise UserError(f"{path}:{number}: unknown {key}; {suggest(key, KEYS)}")
    return conf


class _Audio:
    """The recordings under some folders, by their names."""

    def __init__(self, folders: list[Path], problems: Problems) -> None:
        self.files: dict[str, set[Path]] = defaultdict(set)
        self.problems = problems
        for path in sorted((p for f in folders for p in audio_files(f, problems)), key=best_form):
            namesakes = self.files[path.stem.lower()]
            if all(best_form(other) == best_form(path) for other in namesakes):
                namesakes.add(path)  # The same name in a worse format is a converted copy.

    def utterance(self, key: str, speaker: str, place: str) -> Utterance:
        stem, _, side = key.partition(":")
        found = sorted(self.files.get(stem.lower(), ()))
        if len(found) != 1:
            self.problems.append(
                f"{place}: {len(found)} files under --audio are named {stem}; there must be one"
            )
        if side not in ("", "a", "b"):
            self.problems.append(f"{place}: '{side}' is not a side; write A or B")
        source = Source(str(found[0]) if found else key, CHANNELS.get(side))
        return Utterance(speaker, place, source)


def _listed(path: Path, audio: _Audio, problems: Problems) -> Part:
    """The speakers of a train list, or as in 2001 of a folder in which each file is a speaker."""
    part = Part()
    rows: list[Training] = []
    if path.is_dir():
        for file in sorted(audio_files(path, problems), key=best_form):
            name = as_id(file.stem)
            part.utterances.setdefault(name, Utterance(name, str(file), Source(str(file))))
            rows.append(Training(str(file), name, nist_lists.gender_of(file), []))
    else:
        rows += nist_lists.trainings(path, problems)
    for place, model, gender, segments in rows:
        if gender:
            part.genders[model] = gender
        for key in segments:
            part.utterances[f"{model}-{key}"] = audio.utterance(key, model, place)
    return part


def _models(paths: list[Path], audio: _Audio, problems: Problems) -> Part:
    part = Part()
    for path in paths:
        listed = _listed(path, audio, problems)
        part.utterances |= listed.utterances
        part.genders |= listed.genders
    return part


def _speakers(paths: list[Path], audio: _Audio, problems: Problems) -> Part:
    """The speakers of several lists.

    Each year numbers its models anew, so a number that comes again gets a prefix such as list2-.
    """
    part = Part()
    for number, path in enumerate(dict.fromkeys(paths), 1):
        listed = _listed(path, audio, problems)
        taken = {utterance.speaker for utterance in part.utterances.values()}
        # A model that has the same number and some of the same audio is the same speaker.
        taken -= {
            u.speaker
            for key, u in listed.utterances.items()
            if key in part.utterances and part.utterances[key].audio == u.audio
        }
        for key, utterance in listed.utterances.items():
            prefix = f"list{number}-" if utterance.speaker in taken else ""
            part.utterances[prefix + key] = utterance._replace(speaker=prefix + utterance.speaker)
            if utterance.speaker in listed.genders:
                part.genders[prefix + utterance.speaker] = listed.genders[utterance.speaker]
    return part


def background(folder: Path, problems: Problems) -> Part:
    """Everyone whom the folder's nist.conf lists for training or as background."""
    paths = _read_conf(folder / "nist.conf").paths
    audio = _Audio(paths["--audio"], problems)
    return _speakers(paths["--background"] + paths["--train"], audio, problems)


def _collected(paths: list[Path], rows: list[Trial], problems: Problems) -> Trials:
    return collect(" or ".join(map(str, paths)), ((row.line, row.cells) for row in rows), problems)


def _trial_rows(conf: Conf, problems: Problems) -> list[Trial]:
    """The index's trials, with what the key says of each; or the key's own if there is no index."""
    indexes, keys = conf.paths["--index"], conf.paths["--key"]
    index = [row for path in indexes for row in nist_lists.index_trials(path)]
    key = [row for path in keys for row in nist_lists.key_trials(path, conf.key_columns)]
    if not (indexes and keys):
        return index or key
    asked, known = _collected(indexes, index, problems), _collected(keys, key, problems)
    problems.raise_any()
    if not any(":" in test for test in asked.tests):
        known = without_side_a(known)
    # With its row numbers in place of its labels, the key tells where it has each trial.
    places = look_up(asked, replace(known, values=np.arange(len(key))))
    return [
        row._replace(cells=[*row.cells, key[place].cells[2]], others=key[place].others)
        for row, place in zip(index, places, strict=True)
    ]


def _wanted(rows: list[Trial], conf: Conf, notes: list[str]) -> list[Trial]:
    """The trials that the key marks as scored, and that lie in every selected subset."""
    scored = [row for row in rows if row.others.get("scored", "").lower() not in NO]
    unscored = len(rows) - len(scored)
    if unscored:
        notes.append(f"The key marks {unscored:,} trial(s) as not scored, and they are left out.")
    if not conf.selected:
        return scored
    subsets = subsets_of((row.others for row in scored), whole_too=True)
    for name, place in conf.selected.items():
        if name not in subsets:
            cure = suggest(name, subsets) if subsets else "the key has no further columns"
            raise UserError(f"{place}: no trial is in the subset {name}; {cure}")
    notes.append(f"Only the trials in {' and '.join(conf.selected)} are taken.")
    inside = np.all([subsets[name] for name in conf.selected], axis=0)
    return [scored[place] for place in np.flatnonzero(inside)]


def read(conf_file: Path, problems: Problems) -> Corpus:
    conf = _read_conf(conf_file)
    paths = conf.paths
    lists = paths["--index"] or paths["--key"]
    if not (paths["--audio"] and paths["--train"] and lists):
        raise UserError(
            f"{conf_file}: name --audio, --train, and --index or --key; see docs/corpora.md"
        )
    audio = _Audio(paths["--audio"], problems)
    others = _speakers(paths["--background"], audio, problems)
    corpus = Corpus(others, _models(paths["--train"], audio, problems), Part())
    rows = _wanted(_trial_rows(conf, problems), conf, corpus.notes)
    trials = _collected(lists, rows, problems)
    corpus.trials = trials
    corpus.subsets = subsets_of(row.others for row in rows)
    headers = {nist_lists.own_header(path) for path in lists}
    if len(headers) == 1 and all(headers):
        corpus.attachments[OWN_LIST] = "\n".join([*headers, *(row.written for row in rows), ""])
    lines = dict(zip(trials.test.tolist(), trials.lines.tolist(), strict=True))
    for number, key in enumerate(trials.tests):
        corpus.test.utterances[key] = audio.utterance(key, key, f"{trials.source}:{lines[number]}")
    return corpus
