"""Read a data directory that a user wrote, and write a checked one."""

import glob
import math
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from dfasv.errors import Problems, UserError
from dfasv.formats.archives import split_location, split_range
from dfasv.formats.datadir import SETS, Part, Segment, Utterance
from dfasv.formats.sources import CHANNELS, Source, parse_source, source_entry
from dfasv.formats.tables import Row, by_key, parse_gender, read_rows, watch

FORMS = {
    "wav.scp": "recording path...",
    "segments": "utterance recording start end [channel]",
    "feats.scp": "utterance archive:offset...",
    "vad.scp": "utterance archive:offset...",
    "xvector.scp": "utterance archive:offset...",
    "utt2spk": "utterance speaker",
    "spk2gender": "speaker f|m",
}
# This is how `part_tables` writes a command, with its folder quoted by shlex.quote.
MOVED_COMMAND = re.compile(
    r"""cd (?P<folder>/[\w@%+=:,./-]*|'/[^']*'(?:"'"'[^']*')*) && (?P<command>.+)"""
)


def _bases(corpus: Path) -> list[str]:
    """A relative path starts from the corpus, else from where the user stands, as in Kaldi."""
    return [str(corpus), os.environ.get("DFASV_CALLED_FROM", "."), "."]


def locate(path: str, folder: Path) -> str:
    choices = [os.path.abspath(os.path.join(base, path)) for base in _bases(folder)]
    return next(filter(os.path.exists, choices), choices[0])


def parse_segment(row: Row, problems: Problems) -> Segment:
    _, recording, *times = row.fields
    try:
        start, end = float(times[0]), float(times[1])
        channel = None
        if len(times) > 2:
            channel = int(CHANNELS.get(times[2].lower(), times[2]))
        latest_start = 1e9 if end == -1 else end
        times_fit = 0 <= start < latest_start and math.isfinite(end)
        if times_fit and (channel is None or channel >= 0):
            return Segment(recording, start, end, channel)
    except ValueError:
        pass
    problems.append(
        f"{row.place}: write seconds with 0 <= start < end (or -1), as in 2.01 5.50, "
        "and a channel as 0, 1, A or B"
    )
    return Segment(recording)


def read_part(
    folder: Path, corpus: Path, problems: Problems, features: bool = False, role: str = ""
) -> Part:
    """Features are used if asked for, or if there is no wav.scp.

    `role` is background, enroll or test, for a folder that has another name.
    """
    role = role or folder.name
    present = {name for name in FORMS if watch(folder / name).exists()}
    features = "feats.scp" in present and (features or "wav.scp" not in present)
    unused = {"wav.scp", "segments"} if features else {"feats.scp", "vad.scp"}
    present -= unused
    if "utt2spk" not in present or not present & {"wav.scp", "feats.scp", "xvector.scp"}:
        cure = "a data directory needs utt2spk, and wav.scp, feats.scp or xvector.scp"
        if not folder.exists() and role in SETS:
            cure = f"there is no such folder; name the {role} set's folder with --{role}-dir"
        problems.append(f"{folder}: {cure}")
        return Part()
    tables: dict[str, dict[str, Row]] = {name: {} for name in FORMS}
    for name in sorted(present):
        try:
            tables[name] = by_key(read_rows(folder / name, FORMS[name], problems), problems)
        except UserError as error:
            problems.append(str(error))
            return Part()

    def require(name: str, key: str, row: Row) -> Row | None:
        if key not in tables[name]:
            problems.append(
                f"{row.place}: {key} is not in {folder / name}; add it there, or drop this line"
            )
        return tables[name].get(key)

    def archive(row: Row | None) -> str:
        if not row:
            return ""
        whole, _ = split_range(row.fields[1])
        if whole.endswith("|"):
            problems.append(f"{row.place}: write archive:offset; only wav.scp may run commands")
        elif whole.endswith("]"):
            problems.append(f"{row.place}: write a range as in x.ark:2[0:99] or x.ark:2[0:99,0:12]")
        name, offset = split_location(whole)
        return f"{locate(name, corpus)}:{offset}{row.fields[1].removeprefix(whole)}"

    part = Part()
    listing = "xvector.scp"  # the table that has a line for each utterance
    if present & {"wav.scp", "feats.scp"}:
        listing = next(name for name in ("feats.scp", "segments", "wav.scp") if name in present)
    for key, row in tables["utt2spk"].items():
        require(listing, key, row)
    for key, row in tables[listing].items():
        owner = require("utt2spk", key, row)
        vector = archive(tables["xvector.scp"].get(key))
        utterance = Utterance(owner.fields[1] if owner else key, row.place, vector=vector)
        if listing == "xvector.scp":
            utterance = utterance._replace(features=vector)
        elif features:
            vad = require("vad.scp", key, row) if "vad.scp" in present else None
            utterance = utterance._replace(features=archive(row), vad=archive(vad))
        else:
            segment = parse_segment(row, problems) if listing == "segments" else None
            entry = require("wav.scp", segment.recording, row) if segment else row
            audio, start = _located(parse_source(entry.fields[1] if entry else ""), corpus)
            utterance = utterance._replace(audio=audio, segment=segment, folder=start)
        part.utterances[key] = utterance
    for key, row in tables["spk2gender"].items():
        part.genders[key] = parse_gender(row.fields[1], row.place, problems)
    if "spk2gender" in present and role != "test":  # the model's gender picks the UBM
        last_rows = {row.fields[1]: row for row in tables["utt2spk"].values()}
        for speaker, row in last_rows.items():
            require("spk2gender", speaker, row)
    return part


def _located(audio: Source, corpus: Path) -> tuple[Source, str]:
    """The source with an absolute path, or the command and the folder in which it runs."""
    if not audio.command:
        path = locate(audio.path, corpus) if audio.path else ""
        return audio._replace(path=path), ""
    if moved := MOVED_COMMAND.fullmatch(audio.command):
        return Source(command=moved["command"]), shlex.split(moved["folder"])[0]
    return audio, command_folder(audio.command, corpus)


def command_words(command: str) -> list[str]:
    try:
        lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        return list(lexer)
    except ValueError:
        return command.split()


def named_files(word: str, folder: str) -> list[str]:
    """The files that one word of a command names, with ~, $NAME and patterns as in the shell."""
    for text in (word, word.partition("=")[2]):  # The second is for the likes of if=FILE.
        for name in (text, os.path.expandvars(os.path.expanduser(text))):
            path = os.path.abspath(os.path.join(folder, name))
            if os.path.isfile(path):
                return [path]
        if re.search(r"[*?[]", name):
            found = (os.path.join(folder, match) for match in glob.glob(name, root_dir=folder))
            return sorted(os.path.abspath(path) for path in found if os.path.isfile(path))
    return []


def command_files(command: str, folder: str) -> list[str]:
    """The files that a command names, as far as its words tell."""
    return [path for word in command_words(command) for path in named_files(word, folder or ".")]


def command_folder(command: str, corpus: Path) -> str:
    """A command runs where most of its relative paths lead to files."""
    return os.path.abspath(
        max(_bases(corpus), key=lambda folder: len(command_files(command, folder)))
    )


def files_of(utterance: Utterance) -> list[str]:
    """The files whose change changes the utterance."""
    if utterance.features:
        places = filter(None, (utterance.features, utterance.vad))
        return [split_location(split_range(place)[0])[0] for place in places]
    audio = utterance.audio
    return command_files(audio.command, utterance.folder) if audio.command else [audio.path]


def wav_entry(utterance: Utterance) -> str:
    """The line of wav.scp for an utterance's recording, without the id. It works from anywhere."""
    move = f"cd {shlex.quote(utterance.folder)} && " if utterance.folder else ""
    return move + source_entry(utterance.audio)


def part_tables(part: Part) -> Iterator[tuple[str, list[tuple[object, ...]]]]:
    """Kaldi's tables for a part, each in byte order."""
    tables: dict[str, dict[str, tuple[object, ...]]] = {name: {} for name in (*FORMS, "spk2utt")}
    segmented = any(utterance.segment for utterance in part.utterances.values())
    spoken: dict[str, list[str]] = {}
    for key, utterance in sorted(part.utterances.items()):
        tables["utt2spk"][key] = (utterance.speaker,)
        spoken.setdefault(utterance.speaker, []).append(key)
        if utterance.vector:
            tables["xvector.scp"][key] = (utterance.vector,)
        if utterance.features:
            if utterance.features != utterance.vector:
                tables["feats.scp"][key] = (utterance.features,)
            if utterance.vad:
                tables["vad.scp"][key] = (utterance.vad,)
            continue
        segment = utterance.segment or Segment(key)
        tables["wav.scp"][segment.recording] = (wav_entry(utterance),)
        if segmented:
            tables["segments"][key] = tuple(value for value in segment if value is not None)
    tables["spk2utt"] = {speaker: tuple(keys) for speaker, keys in spoken.items()}
    tables["spk2gender"] = {s: (part.genders[s],) for s in spoken if s in part.genders}
    for name, table in tables.items():
        if table:
            yield name, [(key, *table[key]) for key in sorted(table)]
