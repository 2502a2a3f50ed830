#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Time each command that users call, once, on the demo and on a corpus as WAV files.
"""

import shutil
import statistics
import timeit
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from corpora import as_wav, in_every_layout
from timing import DFASV, apart, benchmark_parser, megabytes_in, private_recipe, timed

from dfasv.api import Verifier
from dfasv.commands import run
from dfasv.formats.datadir import DataDir
from dfasv.formats.files import digest
from dfasv.formats.tables import write_rows
from dfasv.formats.trials import entries
from dfasv.pipeline.importing import existing
from dfasv.verifying import storage

ADAPTERS = "mve", "lr-mvse", "sim-lr-mvse", "e-mvse70", "sim-e-mvse70"
CONDITIONS = "test-2s", "noise-10db", "reverb", "telephone"
SPARSE_MODELS, MANY_TRIALS, CROWD = 11, 10_000_000, 1000


def show(label: str, command: str, **environment: str) -> None:
    cost = timed(*command.split(), **environment)
    print(f"{label:44}{cost.seconds:7.2f} s {cost.megabytes:5.0f} MB", flush=True)


def stage(number: int, options: str = "") -> str:
    return f"./run.sh --name wav --stage {number} --stop-stage {number} {options}"


def demo() -> None:
    show("the demo, nothing compiled", "./run.sh", XDG_CACHE_HOME=str(Path("cache").resolve()))
    timed("./run.sh", "--corpus=demo", "--name=warm")
    show("the demo", "./run.sh --corpus demo --name again")
    show("the demo, nothing to do", "./run.sh")
    show("--help", "./run.sh --help")


def importers() -> None:
    for kind, folder in in_every_layout(Path("wav"), Path("layouts")).items():
        options = f"--corpus {kind} --corpus-dir {folder} --name {kind}"
        show(f"stage 1, {kind}", f"./run.sh --stop-stage 1 {options}")
    show("utils/validate.py", "utils/validate.py wav")


def methods() -> None:
    show("all stages", "./run.sh --corpus kaldi --corpus-dir wav")
    show("all stages, nothing to do", "./run.sh")
    print(f"exp/wav takes {megabytes_in('exp/wav'):.0f} MB")
    for made in ("models", "scores", "metrics", "calibration"):
        shutil.rmtree(f"exp/wav/{made}")
    for method in ("map", "mllr", "rsw", "ev", "emllr", "kemllr"):
        show(f"stage 4, {method}", stage(4, f"--enroll {method}"))
    for adapter in ADAPTERS:
        show(f"stage 6, {adapter}", stage(6, f"--adapter {adapter}"))
    show("stage 7, map", stage(7, "--adapter none"))
    for norm in ("z", "t", "s", "as"):
        for moments in ("znorm", "tnorm"):
            shutil.rmtree(f"exp/wav/{moments}", ignore_errors=True)
        show(f"stage 7, {norm}-norm", stage(7, f"--adapter none --norm {norm}"))
    show("stage 7, lr-mvse", stage(7))
    show("calibration and bootstrap, six systems", "steps/08_measure.py data/wav exp/wav")
    show("the report, six systems", "steps/08_report.py data/wav exp/wav")


def studies() -> None:
    """In an experiment of their own, so that they take on no other systems."""
    timed("./run.sh", "--corpus=kaldi", "--corpus-dir=wav", "--name=studies")
    show("a sweep of three cohort sizes", "./run.sh --sweep cohort.cohort-size=5,10,15")
    timed("./run.sh", "--corpus=kaldi", "--corpus-dir=wav", "--name=conditions")
    conditions = " ".join(f"--condition {name}" for name in CONDITIONS)
    show("four conditions", f"./run.sh {conditions}")


def best() -> None:
    show("local/best.sh", "local/best.sh --corpus kaldi --corpus-dir wav --name best")
    print(f"exp/best takes {megabytes_in('exp/best'):.0f} MB")
    show("local/best.sh, nothing to do", "local/best.sh")
    show("utils/clean.py", "utils/clean.py exp/best")
    print(f"exp/best takes {megabytes_in('exp/best'):.0f} MB")


def sparse() -> None:
    """Each test keeps a few of its models, drawn at random."""
    trials = [fields for _, fields in entries(Path("wav/trials"))]
    kept: Counter[str] = Counter()
    shutil.copytree("wav", "sparse", ignore=shutil.ignore_patterns("*.wav"))
    rows = []
    for i in np.random.default_rng(0).permutation(len(trials)):
        test = trials[i][1]
        kept[test] += 1
        if kept[test] <= SPARSE_MODELS:
            rows.append(trials[i])
    write_rows(Path("sparse/trials"), rows)
    timed("./run.sh", "--corpus=kaldi", "--corpus-dir=sparse", "--stop-stage=4")
    show(f"stage 7, map, {len(rows):,} sparse trials", stage(7, "--adapter none --name sparse"))


def write_many_trials() -> None:
    labels = np.arange(MANY_TRIALS) % 101 == 0
    scores = np.random.default_rng(0).normal(3 * labels).round(6)
    for name, values in (("key", labels.astype(int)), ("scores", scores)):
        rows = ((f"m{i // 5000}", f"t{i % 5000}", v) for i, v in enumerate(values.tolist()))
        write_rows(Path(name), rows)


def score_tools() -> None:
    key, first, second = (
        "data/wav/trials",
        "exp/wav/scores/map+lr-mvse/scores",
        "exp/wav/metrics/map/llrs",
    )
    show("utils/evaluate.py", f"utils/evaluate.py {key} {first}")
    show("utils/evaluate.py --bootstrap 1000", f"utils/evaluate.py {key} {first} --bootstrap 1000")
    show("utils/compare.py", f"utils/compare.py {key} {first} {second}")
    show("utils/fuse.py", f"utils/fuse.py {key} {first} {second} fused")
    show("utils/write_nist.py", f"utils/write_nist.py --form sre08 data/wav {second} sre08")
    apart(write_many_trials)
    show("utils/evaluate.py, ten million trials", "utils/evaluate.py key scores")
    show("utils/compare.py, ten million trials", "utils/compare.py key scores scores")


def show_warm(label: str, call: Callable[[], object]) -> None:
    times = timeit.repeat(call, number=1, repeat=9)
    print(f"{label:44}{1000 * statistics.median(times):7.1f} ms", flush=True)


def warm(exp: str, system: str) -> None:
    verifier = Verifier(exp, system)
    show_warm(f"Verifier.verify on 10 s, {system}", lambda: verifier.verify(system, "ten.wav"))


def write_recordings() -> None:
    """One speaker's whole enrollment, and two pieces of 10 s."""
    data = DataDir(Path("wav/enroll"))
    audio = data.table("wav.scp")
    files = [audio[key] for key in next(iter(data.utterances.values()))]
    speech = np.concatenate([soundfile.read(file)[0] for file in files])
    soundfile.write("long.wav", speech, 8000)
    soundfile.write("ten.wav", speech[:80_000], 8000)
    soundfile.write("other.wav", speech[80_000:160_000], 8000)


def warm_among_many(folder: str, model: str) -> None:
    """The crowd is one speaker under many names."""
    verifier = Verifier(folder, model=model)
    verifier.enroll("ada", "long.wav")
    show_warm(f"Verifier.verify on 10 s, {folder}", lambda: verifier.verify("ada", "ten.wav"))
    [file] = Path(folder, "speakers").glob("*.npz")
    stored = storage.read_voiceprint(file)
    for name in map(str, range(1, CROWD)):
        renamed = stored._replace(notes=stored.notes | {"speaker": name})
        storage.write_voiceprint(file.with_stem(digest(name)), renamed)
    show_warm(f"Verifier.identify among {CROWD:,}, {folder}", lambda: verifier.identify("ten.wav"))


def ready_made(model: str) -> None:
    folder = f"voices-{Path(model).stem}"
    apart(warm_among_many, folder, model)
    commands = {
        "same": ["same", "ten.wav", "other.wav", "--model", model],
        f"identify among {CROWD:,}": ["identify", folder, "ten.wav"],
    }
    for label, words in commands.items():
        cost = timed(*DFASV, *words)
        print(f"dfasv {label}, {folder}: {cost.seconds:.2f} s {cost.megabytes:.0f} MB", flush=True)


def verifying() -> None:
    for exp, system in (("exp/conditions", "map+lr-mvse"), ("exp/best", "best")):
        words = f"--system {system} {exp} {system}"
        show(f"utils/enroll.py, {system}", f"utils/enroll.py {words} long.wav")
        show(f"utils/verify.py on 10 s, {system}", f"utils/verify.py {words} ten.wav")
        apart(warm, exp, system)
        show(f"utils/export.py, {system}", f"utils/export.py {exp} {system}.dfasv")


def main() -> None:
    every = demo, methods, best, studies, verifying, importers, sparse, score_tools
    groups, parser = {group.__name__: group for group in every}, benchmark_parser(__doc__)
    needs = "verifying needs best and studies, and score_tools needs methods"
    parser.add_argument("--only", nargs="*", choices=groups, default=list(groups), help=needs)
    parser.add_argument("--network", type=existing, help="campplus.onnx, for the dfasv command")
    given = parser.parse()
    private_recipe(given.work)
    apart(as_wav, given.data, Path("wav"))
    apart(write_recordings)
    ready_made("gmm")
    if given.network:
        ready_made(str(given.network))
    for name in given.only:
        groups[name]()


if __name__ == "__main__":
    run(main)
