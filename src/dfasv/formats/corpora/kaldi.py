"""Kaldi data directories."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from dfasv.errors import Problems
from dfasv.formats.corpora.common import utterances_as_models
from dfasv.formats.datadir import Corpus, Part
from dfasv.formats.kaldi_dir import locate, read_part
from dfasv.formats.tables import by_key, read_rows, watch
from dfasv.formats.trials import Trials, collect, entries, key_subsets


class Places(NamedTuple):
    """Where the user says that each part of a corpus lies. None stands for the usual name."""

    background: str | None = None
    enroll: str | None = None
    test: str | None = None
    trials: str | None = None


USUAL_PLACES = Places()


def read(folder: Path, features: bool, problems: Problems, places: Places = USUAL_PLACES) -> Corpus:
    """A missing background is left empty, since another corpus or a model may stand in for it."""
    folders = {
        role: watch(Path(locate(named, folder)) if named else folder / role)
        for role, named in places._asdict().items()
    }
    corpus = Corpus(Part(), Part(), Part())
    if places.background or folders["background"].exists():
        corpus.background = read_part(
            folders["background"], folder, problems, features, role="background"
        )
    corpus.test = read_part(folders["test"], folder, problems, features, role="test")
    listed = folders["trials"]
    if not places.trials and not listed.exists() and watch(folders["test"] / "trials").exists():
        listed = folders["test"] / "trials"  # Kaldi's own recipes keep the list there.
    trials = _read_trials(listed, problems)
    corpus.trials = trials
    corpus.subsets = key_subsets(listed)

    has_enrollment = places.enroll or folders["enroll"].exists()
    if not has_enrollment and _pairs_utterances(trials, corpus.test):
        corpus.enroll = corpus.test
    else:
        corpus.enroll = read_part(folders["enroll"], folder, problems, features, role="enroll")
    if corpus.enroll is corpus.test or _pairs_utterances(trials, corpus.enroll):
        _enroll_utterances(corpus, corpus.enroll)
    _read_people(corpus, folder, folders["test"], problems)
    utterances = (u for part in corpus.parts.values() for u in part.utterances.values())
    if any(u.features and u.features != u.vector for u in utterances):
        corpus.notes.append(
            "feats.scp stands in for the cepstra; VAD, deltas and normalization follow mfcc.conf."
        )
    return corpus


def read_condition(folder: Path, base: Corpus, problems: Problems) -> Corpus:
    """Another trial list for `base`. A set that the folder lacks is `base`'s own object."""
    corpus = Corpus(base.background, base.enroll, base.test, synthetic=base.synthetic)
    corpus.people, corpus.talkers = dict(base.people), dict(base.talkers)
    features = any(utterance.features for utterance in base.background.utterances.values())
    trials = _read_trials(folder / "trials", problems)
    corpus.trials = trials
    corpus.subsets = key_subsets(folder / "trials")
    if _has_tables(folder / "test"):
        corpus.test = read_part(folder / "test", folder, problems, features)
        corpus.talkers = {}
    if _has_tables(folder / "enroll"):
        corpus.enroll = read_part(folder / "enroll", folder, problems, features)
        corpus.people = {m: base.people[m] for m in trials.models if m in base.people}
        if _pairs_utterances(trials, corpus.enroll):
            _enroll_utterances(corpus, corpus.enroll)
    elif _pairs_utterances(trials, corpus.test) and not _enrolls_any(trials, base.enroll):
        _enroll_utterances(corpus, corpus.test)
    _read_people(corpus, folder, folder / "test", problems)
    return corpus


def background(folder: Path, problems: Problems) -> Part:
    """A corpus's background/, or one data directory."""
    data = folder if (folder / "utt2spk").exists() else folder / "background"
    return read_part(data, folder, problems, role="background")


def _has_tables(folder: Path) -> bool:
    """A test/ with nothing but utt2person only names the people of the base's tests."""
    return watch(folder).exists() and [path.name for path in folder.iterdir()] != ["utt2person"]


def _read_trials(path: Path, problems: Problems) -> Trials:
    if not watch(path).is_file():
        problems.append(f"{path}: missing; write lines of 'model test target|nontarget'")
        problems.raise_any()
    return collect(path, entries(path), problems)


def _enrolls_any(trials: Trials, part: Part) -> bool:
    return not {u.speaker for u in part.utterances.values()}.isdisjoint(trials.models)


def _pairs_utterances(trials: Trials, part: Part) -> bool:
    """Whether the trials' models are utterances of this part, as in Kaldi's VoxCeleb recipe."""
    if part.utterances.keys().isdisjoint(trials.models):
        return False
    return part.utterances.keys() >= set(trials.models) or not _enrolls_any(trials, part)


def _enroll_utterances(corpus: Corpus, source: Part) -> None:
    assert corpus.trials is not None
    corpus.enroll, people = utterances_as_models(source, corpus.trials.models)
    if any(model != person for model, person in people.items()):
        corpus.people = people
        if source is corpus.test:
            corpus.talkers = {key: u.speaker for key, u in source.utterances.items()}
        corpus.notes.append("The trials pair utterances, so the first of each pair is a model.")


def _read_people(corpus: Corpus, folder: Path, test: Path, problems: Problems) -> None:
    """model2spk and utt2person, where they exist, say who is behind each model and each test."""
    assert corpus.trials is not None
    if watch(folder / "model2spk").exists():
        corpus.people = _people(folder / "model2spk", "model", corpus.trials.models, problems)
    if watch(test / "utt2person").exists():
        corpus.talkers = _people(test / "utt2person", "test", corpus.trials.tests, problems)


def _people(path: Path, kind: str, needed: Iterable[str], problems: Problems) -> dict[str, str]:
    rows = by_key(read_rows(path, f"{kind} person", problems), problems)
    problems += [
        f"{path}: no line for the {kind} {key}; add one" for key in needed if key not in rows
    ]
    return {key: row.fields[1] for key, row in rows.items()}
