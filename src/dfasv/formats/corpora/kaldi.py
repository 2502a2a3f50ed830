"""Kaldi data directories."""

from pathlib import Path

from dfasv.errors import Problems
from dfasv.formats.datadir import SETS, Corpus, Part
from dfasv.formats.kaldi_dir import read_part
from dfasv.formats.trials import collect, entries


def read(folder: Path, features: bool, problems: Problems) -> Corpus:
    parts = {name: read_part(folder / name, folder, problems, features) for name in SETS}
    if not (listed := folder / "trials").is_file():
        problems.append(f"{listed}: missing; write lines of 'model test target|nontarget'")
        problems.raise_any()
    trials = collect(listed, entries(listed), problems)
    corpus = Corpus(parts["background"], parts["enroll"], parts["test"], trials)
    if any(u.features for part in parts.values() for u in part.utterances.values()):
        corpus.notes.append(
            "feats.scp stands in for the cepstra; VAD, deltas and normalization follow mfcc.conf."
        )
    return corpus


def background(folder: Path, problems: Problems) -> Part:
    """A corpus's background/, or one data directory."""
    data = folder if (folder / "utt2spk").exists() else folder / "background"
    return read_part(data, folder, problems)
