"""LibriSpeech: SUBSET/READER/CHAPTER/FILE beside SPEAKERS.TXT. The speaker is the reader."""

from collections import Counter, defaultdict
from pathlib import Path

from dfasv.errors import Problems, UserError, suggest
from dfasv.formats.audio import seconds_of
from dfasv.formats.corpora.common import audio_files, best_form, passed_over_note
from dfasv.formats.datadir import Corpus, Part, Utterance
from dfasv.formats.sources import Source
from dfasv.formats.tables import parse_gender, read_lines
from dfasv.formats.trials import collect

SHORTEST_CHAPTER, ENROLLMENT = 60, 120  # seconds
LAYOUT = "SUBSET/READER/CHAPTER/READER-CHAPTER-N"


def _subsets(
    folder: Path, problems: Problems, passed_over: Counter[str] | None = None
) -> tuple[dict[str, dict[str, Utterance]], dict[str, str]]:
    """Each subset's utterances, and the readers' genders."""
    folder = folder / "LibriSpeech" if (folder / "LibriSpeech").is_dir() else folder
    table = folder / "SPEAKERS.TXT"
    genders = {}
    for number, line in read_lines(table):
        if not line.startswith(";"):
            fields = [field.strip() for field in line.split("|")]
            reader = fields[0]
            gender = fields[1] if len(fields) > 1 else ""
            genders[reader] = parse_gender(gender, f"{table}:{number}", problems)
    subsets: dict[str, dict[str, Utterance]] = defaultdict(dict)
    for path in sorted(audio_files(folder, problems, passed_over), key=best_form):
        parts = path.relative_to(folder).parts
        named = len(parts) == 4 and path.stem.startswith(f"{parts[1]}-{parts[2]}-")
        if named and len(path.stem.split()) == 1:
            utterance = Utterance(parts[1], str(path), Source(str(path)))
            subsets[parts[0]].setdefault(path.stem, utterance)
        else:
            problems.append(f"{path}: not {LAYOUT}; move it out of the corpus")
    return subsets, genders


def background(folder: Path, problems: Problems) -> Part:
    subsets, genders = _subsets(folder, problems)
    return Part({key: u for subset in subsets.values() for key, u in subset.items()}, genders)


def read(folder: Path, targets: list[str], problems: Problems) -> Corpus:
    """Readers of the target subsets with several chapters are enrolled. Others are background."""
    passed_over: Counter[str] = Counter()
    subsets, genders = _subsets(folder, problems, passed_over)
    del passed_over[".txt"]  # Every chapter has its transcript.
    for name in targets:
        if name not in subsets:
            raise UserError(f"{folder}: no subset {name}; set --targets: {suggest(name, subsets)}")
    chapters: dict[str, dict[str, dict[str, Utterance]]] = defaultdict(lambda: defaultdict(dict))
    for key, utterance in sorted(item for name in targets for item in subsets[name].items()):
        chapter = key.rpartition("-")[0]
        chapters[utterance.speaker][chapter][key] = utterance

    corpus = Corpus(Part({}, genders), Part(), Part({}, genders))
    for reader, own in chapters.items():
        if len(own) < 2:
            continue
        for chapter, utterances in own.items():
            corpus.test.utterances |= utterances
            seconds, enrollment = 0.0, {}
            for key, utterance in utterances.items():
                if seconds < ENROLLMENT:
                    enrollment[key] = utterance._replace(speaker=chapter)
                    seconds += seconds_of(utterance.audio)
            if seconds >= SHORTEST_CHAPTER:
                corpus.enroll.utterances |= enrollment
                corpus.people[chapter] = reader
                if reader in genders:
                    corpus.enroll.genders[chapter] = genders[reader]
    tested = {utterance.speaker for utterance in corpus.test.utterances.values()}
    corpus.background.utterances = {
        k: u for s in subsets.values() for k, u in s.items() if u.speaker not in tested
    }
    tests = sorted(corpus.test.utterances.items())
    corpus.talkers = {key: test.speaker for key, test in tests}
    pairs = (
        (model, key, str(test.speaker == reader))
        for model, reader in sorted(corpus.people.items())
        for key, test in tests
        if genders.get(test.speaker) == genders.get(reader) and not key.startswith(f"{model}-")
    )
    corpus.trials = collect(folder, enumerate(pairs, 1), problems)
    corpus.notes += passed_over_note(passed_over)
    corpus.notes.append(
        f"Each chapter of {', '.join(targets)} enrolls a model, which is tested on all other "
        "chapters of its gender."
    )
    return corpus
