"""What the readers of audio folders share."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from dfasv.errors import Problems
from dfasv.formats.audio import EXTENSIONS
from dfasv.formats.datadir import Part
from dfasv.formats.tables import GENDERS, parse_gender, read_sheet, watch

SPEAKER_TITLE = re.compile("speaker|spk|folder|voxceleb")


def audio_files(
    folder: Path, problems: Problems, passed_over: Counter[str] | None = None
) -> Iterator[Path]:
    """Every recording under a folder, in order. Hidden files are left out, and links followed.

    The other files in its subfolders are counted in `passed_over`, by extension.
    """

    def unreadable(error: OSError) -> None:
        problems.append(
            f"{error.filename}: cannot list this folder ({error.strerror}); check the path"
        )

    visited = set()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        visited.add(os.path.realpath(watch(Path(parent))))
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__MACOSX"))
            and os.path.realpath(f"{parent}/{name}") not in visited
        )
        for name in sorted(name for name in names if not name.startswith(".")):
            path = Path(parent, name)
            if path.suffix.lower() not in EXTENSIONS:
                if passed_over is not None and path.parent != folder:
                    passed_over[path.suffix.lower()] += 1
            elif re.search("[\n\r\udc80-\udcff]", str(path)):
                problems.append(f"{str(path)!a}: a line break or a non-UTF-8 byte; rename it")
            else:
                yield path


def best_form(path: Path | str) -> int:
    """A sort key for the forms of one recording, which puts the lossless ones first."""
    return EXTENSIONS.index(Path(path).suffix.lower())


def passed_over_note(passed_over: Counter[str]) -> list[str]:
    """One sentence for the report, or none."""
    counts = [f"{n:,} {ending or 'with no extension'}" for ending, n in passed_over.most_common()]
    if not counts:
        return []
    return [f"Files that are not named as audio were passed over: {', '.join(counts)}."]


def as_id(name: str) -> str:
    """Kaldi's ids hold no spaces, so these are written as in a URL."""
    return re.sub(
        r"[\s%]", lambda found: f"%{ord(found[0]):02X}", unicodedata.normalize("NFC", name)
    )


def utterances_as_models(part: Part, keys: Iterable[str]) -> tuple[Part, dict[str, str]]:
    """An enrollment set in which each of these utterances is a model, and each model's speaker."""
    people = {key: part.utterances[key].speaker for key in keys if key in part.utterances}
    models = {key: part.utterances[key]._replace(speaker=key) for key in people}
    genders = {key: part.genders[who] for key, who in people.items() if who in part.genders}
    return Part(models, genders), people


def _loosely(name: str) -> str:
    """A spreadsheet drops leading zeros, and capitalizes."""
    return name.lstrip("0").casefold()


def add_genders(part: Part, tables: list[Path], problems: Problems) -> None:
    """If there is any table, every speaker needs a row."""
    for table in tables:
        part.genders |= read_genders(table, problems)
    if not tables:
        return
    speakers = {utterance.speaker for utterance in part.utterances.values()}
    unused = {_loosely(name): name for name in part.genders.keys() - speakers}
    for speaker in sorted(speakers - part.genders.keys()):
        cure = "add one"
        if _loosely(speaker) in unused:
            cure += f", or respell {unused[_loosely(speaker)]}"
        problems.append(f"{tables[-1]}: no row for the folder {speaker}; {cure}")


def read_genders(path: Path, problems: Problems) -> dict[str, str]:
    """A sheet with a speaker in the first column and a gender in the second, or under a header."""
    rows = list(read_sheet(path))
    used = sorted({column for row in rows for column, field in enumerate(row.fields) if field})
    # Without a header, the speaker and the gender are in the first two columns that hold anything.
    speaker = used[0] if used else 1
    gender = used[1] if len(used) > 1 else 1
    for number, row in enumerate(rows):
        names = [field.lower() for field in row.fields]
        titles = [title for title in ("gender", "sex") if title in names]
        if titles and GENDERS.keys().isdisjoint(names):
            gender = names.index(titles[0])
            titled = [i for i, name in enumerate(names) if SPEAKER_TITLE.match(name)]
            speaker = next((i for i in [*titled, *used] if i != gender), len(names))
            rows = rows[number + 1 :]  # What stands above a header is a title.
            break

    genders: dict[str, str] = {}
    for row in rows:
        if len(row.fields) <= max(speaker, gender) or not row.fields[speaker]:
            problems.append(f"{row.place}: a column is missing; write a speaker and f or m")
            continue
        name = as_id(row.fields[speaker])
        value = parse_gender(row.fields[gender], row.place, problems)
        if genders.setdefault(name, value) != value:
            problems.append(f"{row.place}: {name} has another gender further up; keep one")
    return genders
