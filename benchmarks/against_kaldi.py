#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && exec "$python" "$0" "$@"'
"""dfasv against Kaldi's programs (on the PATH) and scikit-learn, on the same cores and WAV files.

After the features, Kaldi is given ours, so that both sides work on the same frames. Commands that
take seconds are run three times, and the median counts.
"""

import shutil
import timeit
from pathlib import Path

import numpy as np
import soundfile
from timing import Cost, private_recipe, timed

from dfasv.formats.archives import Archive, read_gmm
from dfasv.formats.audio import open_audio
from dfasv.formats.datadir import SETS, DataDir
from dfasv.formats.sources import parse_source
from dfasv.formats.tables import read_pairs, write_rows
from dfasv.maths.gmm import side_by_side
from dfasv.maths.scoring import Frames, linear_form, score
from dfasv.maths.selection import align, expect
from dfasv.running.commands import Parser, run
from dfasv.running.preparing import existing


def as_wav(data: Path, corpus: Path) -> None:
    for part in SETS:
        shutil.copytree(data / part, corpus / part)
        paths: dict[str, Path] = {}
        for key, entry in read_pairs(data / part / "wav.scp").items():
            paths[key] = corpus / part / f"{len(paths)}.wav"
            with open_audio(parse_source(entry)) as recording:
                samples = np.concatenate(list(recording.samples(8000, [None])))
            soundfile.write(paths[key], samples.clip(-1, 1), 8000, "PCM_16")
        write_rows(corpus / part / "wav.scp", paths.items())
    shutil.copy(data / "trials", corpus)


def median(*command: object, anew: str = "") -> Cost:
    costs: list[Cost] = []
    while len(costs) < 3 and sum(cost.seconds for cost in costs) < 20:
        if anew:
            shutil.rmtree(anew, ignore_errors=True)
        costs.append(timed(*command))
    return sorted(costs)[(len(costs) - 1) // 2]


def held_out(gender: str) -> np.ndarray:
    features = Archive(Path("exp/b/features/enroll/feats.scp"))
    data = DataDir(Path("data/b/enroll"))
    return np.concatenate(
        [
            features[key][::5]
            for s, keys in data.utterances.items()
            if data.genders[s] == gender
            for key in keys
        ]
    )


def kernels(gender: str) -> None:
    ubm, features = read_gmm(Path(f"exp/b/ubm/{gender}/final.dubm")), held_out(gender)[:51200]
    blocks = np.array_split(side_by_side(features, features**2, 1.0), len(features) // 256)
    columns = ubm.coefficients.T.copy()
    frames, model = Frames.of(features, *align(ubm, features, 5)), linear_form(ubm, ubm.means + 0.1)
    chosen = model[:5].T.copy()
    for name, ours, products in (
        (
            "EM",
            lambda: expect(ubm, features),
            lambda: [((b @ columns).T @ b)[0, 0] for b in blocks],
        ),
        ("top-5", lambda: align(ubm, features, 5), lambda: [(b @ columns)[0, 0] for b in blocks]),
        ("scoring", lambda: score(frames, model), lambda: frames.rows @ chosen),
    ):
        own, bare = (
            1e6 * min(timeit.repeat(f, number=1, repeat=4)) / len(features)
            for f in (ours, products)
        )
        print(
            f"{name} kernel: {own:.3f} µs a frame, {own / bare:.2f} times its matrix products "
            f"({bare:.3f})"
        )


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument(
        "data", type=existing, help="data/NAME of any corpus with genders and no segments"
    )
    parser.add_argument("work", type=Path, help="a new folder")
    parser.add_argument("--nj", type=int, default=2)
    given = parser.parse()
    private_recipe(given.work)
    as_wav(given.data, Path("wav").resolve())
    whole = ["./run.sh", "--corpus=kaldi", "--corpus-dir=wav", "--name=b", "--adapter=none"]
    whole += ["--stop-stage=7", "--nj"]
    timed(*whole, given.nj)  # fills numba's cache
    experiment, total = ("--nj", given.nj, "data/b", "exp/b"), 0.0

    def show(name: str, ours: Cost, peer: Cost) -> None:
        print(
            f"{name:26} dfasv {ours.seconds:6.2f} s {ours.megabytes:4.0f} MB, peer "
            f"{peer.seconds:6.1f} s "
            f"{peer.megabytes:4.0f} MB: {peer.seconds / ours.seconds:5.2f} times",
            flush=True,
        )

    for step, script, output in (
        ("features", ["02_make_features.py"], "features"),
        ("ubm", ["03_train_ubm.py"], "ubm"),
        ("select", ["03_select_gaussians.py"], "frames"),
        ("enroll", ["04_enroll.py"], "models"),
        ("score", ["07_score.py", "--adapter=none"], "scores"),
    ):
        peer = median("benchmarks/kaldi_recipe.sh", step, "data/b", "kaldi", given.nj)
        show(
            step,
            median(f"steps/{script[0]}", *script[1:], *experiment, anew=f"exp/b/{output}"),
            peer,
        )
        total += peer.seconds
        if step == "features":
            timed(
                "benchmarks/kaldi_recipe.sh",
                "lists",
                "data/b",
                "kaldi",
                1,
                FEATURES=str(Path("exp/b/features").resolve()),
            )
    show("audio to MAP scores", median(*whole, given.nj, anew="exp/b"), Cost(total, np.nan))
    ours = median(*(one_pass := ("benchmarks/em_pass.py", "b", "--nj", given.nj)))
    show(
        "one EM pass, Kaldi",
        ours,
        timed("benchmarks/kaldi_recipe.sh", "em", "data/b", "kaldi", given.nj),
    )
    show("one EM pass, scikit-learn", ours, timed(*one_pass, "--scikit-learn"))
    for gender in sorted(set(DataDir(Path("data/b/enroll")).genders.values())):
        speech = held_out(gender)
        models = (f"exp/b/ubm/{gender}/final.dubm", f"kaldi/{gender}.dubm")
        own, theirs = (expect(read_gmm(Path(model)), speech)[1] / len(speech) for model in models)
        print(f"held-out log-likelihood, {gender}: dfasv {own:.3f}, Kaldi {theirs:.3f}")
    kernels(gender)


if __name__ == "__main__":
    run(main)
