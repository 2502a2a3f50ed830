"""The corpora that the benchmarks run on, all made from one data/NAME."""

import shutil
from pathlib import Path

import numpy as np
import soundfile

from dfasv.formats.audio import open_audio
from dfasv.formats.datadir import SETS, DataDir
from dfasv.formats.sources import parse_source
from dfasv.formats.tables import read_pairs, write_rows
from dfasv.formats.trials import entries


def as_wav(data: Path, corpus: Path) -> None:
    for part in SETS:
        shutil.copytree(data / part, corpus / part)
        paths: dict[str, Path] = {}
        for key, entry in read_pairs(data / part / "wav.scp").items():
            paths[key] = corpus.resolve() / part / f"{len(paths)}.wav"
            with open_audio(parse_source(entry)) as recording:
                samples = np.concatenate(list(recording.samples(8000, [None])))
            soundfile.write(paths[key], samples.clip(-1, 1), 8000, "PCM_16")
        write_rows(corpus / part / "wav.scp", paths.items())
    shutil.copy(data / "trials", corpus)


def multiply(data: Path, corpus: Path, copies: dict[str, int]) -> None:
    """Copies of each set under new names. They share their audio, so scores mean nothing."""
    for part in SETS:
        for name in ("wav.scp", "utt2spk", "spk2gender"):
            rows = [
                (f"{n}-{key}", f"{n}-{value}" if name == "utt2spk" else value)
                for key, value in read_pairs(data / part / name).items()
                for n in range(copies[part])
            ]
            write_rows(corpus / part / name, rows)
    trials = [fields for _, fields in entries(data / "trials")]
    copied = ((n, *trial) for n in range(copies["test"]) for trial in trials)
    write_rows(corpus / "trials", ((f"{n}-{m}", f"{n}-{t}", *rest) for n, m, t, *rest in copied))


def in_every_layout(corpus: Path, root: Path) -> dict[str, Path]:
    """Each importer's folder. One tree of links, with two sessions a speaker, suits them all."""
    genders: dict[str, str] = {}
    targets: dict[str, list[Path]] = {}
    for part, subset in (("background", "train"), ("enroll", "dev-clean")):
        data = DataDir(corpus / part)
        audio = data.table("wav.scp")
        for speaker, keys in data.utterances.items():
            genders[name := str(len(genders))] = data.genders[speaker]
            files = [Path(f"{name}/{i % 2}/{name}-{i % 2}-{i}.wav") for i in range(len(keys))]
            for key, file in zip(keys, files, strict=True):
                (root / subset / file).parent.mkdir(parents=True, exist_ok=True)
                (root / subset / file).symlink_to(audio[key])
            targets |= {name: files} if part == "enroll" else {}
    write_rows(root / "SPEAKERS.TXT", ((name, "|", gender) for name, gender in genders.items()))
    write_rows(root / "vox1_meta.csv", genders.items())
    trials = [(m, t, int(m == s)) for m in targets for s in targets for t in targets[s][1:]]
    write_rows(root / "veri_test2.txt", ((same, targets[m][0], t) for m, t, same in trials))
    write_rows(root / "train.trn", ((m, genders[m], files[0].name) for m, files in targets.items()))
    write_rows(root / "key", ((m, t.stem, "a", same) for m, t, same in trials))
    lists = "--audio=dev-clean", "--background=train", "--train=train.trn", "--key=key"
    write_rows(root / "nist.conf", zip(lists))
    whole = dict.fromkeys(("librispeech", "voxceleb", "nist"), root)
    return {"kaldi": corpus, "folders": root / "dev-clean"} | whole
