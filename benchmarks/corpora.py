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


def _samples(entry: str) -> np.ndarray:
    with open_audio(parse_source(entry)) as recording:
        return np.concatenate(list(recording.samples(8000, [None]))).clip(-1, 1)


def as_wav(data: Path, corpus: Path) -> None:
    """A recording that is in two sets stays one file."""
    files: dict[str, Path] = {}
    for part in SETS:
        shutil.copytree(data / part, corpus / part)
        entries_of = read_pairs(data / part / "wav.scp")
        for entry in entries_of.values():
            if entry not in files:
                files[entry] = corpus.resolve() / part / f"{len(files)}.wav"
                soundfile.write(files[entry], _samples(entry), 8000, "PCM_16")
        write_rows(corpus / part / "wav.scp", ((key, files[e]) for key, e in entries_of.items()))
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


def clips(data: Path, part: str, folder: Path, seconds: float) -> list[Path]:
    """A short piece around the loudest moment of each utterance of a set."""
    folder.mkdir(parents=True)
    paths: list[Path] = []
    length = round(seconds * 8000)
    for entry in read_pairs(data / part / "wav.scp").values():
        samples = _samples(entry)
        paths.append(folder.resolve() / f"{len(paths)}.wav")
        start = max(0, int(np.abs(samples).argmax()) - length // 2)
        soundfile.write(paths[-1], samples[start : start + length], 8000, "PCM_16")
    return paths


def like_voxceleb(data: Path, corpus: Path, shares: dict[str, float], seconds: float) -> None:
    """VoxCeleb2's background and VoxCeleb1-E's trials, or a share of them, in number alone.

    Each utterance is a file of its own, made from one of a few clips, so scores mean nothing.
    """
    sizes = {"background": (6_000, 1_000_000), "test": (1_250, 145_000)}
    keys: dict[str, list[str]] = {}
    for part, counts in sizes.items():
        speakers, count = (round(shares[part] * each) for each in counts)
        sounds = clips(data, part, corpus / "clips" / part, seconds)
        names = [f"{part[0]}{n:05}" for n in range(speakers)]
        owners = [names[n * speakers // count] for n in range(count)]
        keys[part] = [f"{owner}-{n:07}" for n, owner in enumerate(owners)]
        for name in names:
            (corpus / "audio" / name).mkdir(parents=True)
        files = [f"audio/{owner}/{key}.wav" for owner, key in zip(owners, keys[part], strict=True)]
        for n, file in enumerate(files):
            if part == "background":
                (corpus / file).symlink_to(sounds[n % len(sounds)])
            else:  # Stage 1 looks into tests that are copies, so each gets its own last bytes.
                mark = np.array(list(n.to_bytes(3)), "<i2").tobytes()
                (corpus / file).write_bytes(sounds[n % len(sounds)].read_bytes()[:-6] + mark)
        write_rows(corpus / part / "wav.scp", zip(keys[part], files, strict=True))
        write_rows(corpus / part / "utt2spk", zip(keys[part], owners, strict=True))
        genders = ("m" if n % 5 < 3 else "f" for n in range(speakers))
        write_rows(corpus / part / "spk2gender", zip(names, genders, strict=True))

    # Each utterance is a model, and is tried against two neighbours and two distant utterances.
    tests, random = keys["test"], np.random.default_rng(0)
    trials = []
    for n, model in enumerate(tests):
        distant = set(random.integers(3, len(tests), size=2))
        for other in ((n + step) % len(tests) for step in [1, 2, *distant]):
            is_target = tests[other].partition("-")[0] == model.partition("-")[0]
            trials.append((model, tests[other], "target" if is_target else "nontarget"))
    write_rows(corpus / "trials", trials)


def in_every_layout(corpus: Path, root: Path) -> dict[str, Path]:
    """Each importer's folder. One tree of links, with two sessions a speaker, suits them all."""
    genders: dict[str, str] = {}
    targets: dict[str, list[Path]] = {}
    for part, subset in (("background", "train"), ("enroll", "dev-clean")):
        data = DataDir(corpus / part)
        audio = data.table("wav.scp")
        for speaker, keys in data.utterances.items():
            name = str(len(genders))  # LibriSpeech's readers are numbers.
            genders[name] = data.genders[speaker]
            files = [Path(f"{name}/{i % 2}/{name}-{i % 2}-{i}.wav") for i in range(len(keys))]
            for key, file in zip(keys, files, strict=True):
                (root / subset / file).parent.mkdir(parents=True, exist_ok=True)
                (root / subset / file).symlink_to(audio[key])
            if part == "enroll":
                targets[name] = files
    write_rows(root / "SPEAKERS.TXT", ((name, "|", gender) for name, gender in genders.items()))
    write_rows(root / "vox1_meta.csv", genders.items())
    # Each speaker's first file enrolls, and the others are tests.
    trials = [
        (model, test, 1 if speaker == model else 0)
        for model in targets
        for speaker, files in targets.items()
        for test in files[1:]
    ]
    write_rows(root / "veri_test2.txt", ((same, targets[m][0], t) for m, t, same in trials))
    write_rows(root / "train.trn", ((m, genders[m], files[0].name) for m, files in targets.items()))
    write_rows(root / "key", ((m, t.stem, "a", same) for m, t, same in trials))
    lists = "--audio=dev-clean", "--background=train", "--train=train.trn", "--key=key"
    write_rows(root / "nist.conf", ([line] for line in lists))
    whole = dict.fromkeys(("librispeech", "voxceleb", "nist"), root)
    return {"kaldi": corpus, "folders": root / "dev-clean"} | whole
