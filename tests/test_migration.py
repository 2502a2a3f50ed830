"""An experiment that the first release really wrote opens whole, though its corpus is gone."""

import json
import shutil
import subprocess
import sys

import pytest

from dfasv.api import Verifier
from dfasv.pipeline import migration
from dfasv.pipeline.experiment import Experiment
from helpers import ENVIRONMENT, ROOT, Recipe, made, record, write

FORMAT_1 = "5a1c249"
SYSTEMS = "map", "map+lr-mvse", "mllr+sim-e-mvse3+asnorm", "best"
VERDICTS = """
import json, sys
from dfasv.api import Verifier
Verifier("exp/tiny").enroll("ada", sys.argv[1])
verifiers = [Verifier("exp/tiny", system) for system in sys.argv[3:]]
print(json.dumps({v.system: [v.verify(s, sys.argv[2]) for s in ("ada", "ft0")] for v in verifiers}))
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory, tiny):
    """The old recipe's folder, two recordings of a new speaker, and the old code's verdicts."""
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", FORMAT_1], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout lacks the commit {FORMAT_1}")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    corpus = shutil.copytree(tiny, folder.parent / "gone" / "tiny")
    write(folder / "conf/ubm.conf", "--num-gauss=16\n--num-iters=4\n")
    write(folder / "conf/bootstrap.conf", "--replicates=50\n")
    write(folder / "conf/variants/plain/ubm.conf", "")
    best = (folder / "local/best.sh").read_text()
    write(folder / "local/best.sh", best.replace("wide,linear,fast,plain", "plain"))
    audio = [record(folder / "new" / f"{take}.wav", "f9", 6) for take in range(2)]

    def run(*command):
        settings = ENVIRONMENT | {"PYTHONPATH": str(folder / "src")}
        return subprocess.check_output(command, cwd=folder, env=settings, text=True)

    run("./run.sh", "--corpus=kaldi", f"--corpus-dir={corpus}", "--stop-stage=7")
    run(
        "./run.sh",
        "--stage=4",
        "--stop-stage=7",
        "--enroll=mllr",
        "--adapter=sim-e-mvse3",
        "--norm=as",
    )
    run("local/best.sh")
    verdicts = json.loads(run(sys.executable, "-c", VERDICTS, *audio, *SYSTEMS))
    shutil.rmtree(corpus)
    return Recipe(folder), audio, verdicts


def check_verdicts(recipe, audio, verdicts):
    for system, pair in verdicts.items():
        for speaker, _, accepted, llr, _, score, _ in pair:
            verdict = Verifier(recipe.exp, system).verify(speaker, audio[1])
            assert verdict.score == pytest.approx(score, abs=1e-4), system
            assert (verdict.accepted, verdict.llr) == (accepted, pytest.approx(llr, abs=1e-2))


def test_an_old_experiment_verifies_enrolls_exports_and_reports(released, tmp_path, monkeypatch):
    old, audio, verdicts = released
    recipe = Recipe.new(tmp_path / "recipe")
    for ours, theirs in ((recipe.data, old.data), (recipe.exp, old.exp)):
        shutil.copytree(theirs, ours)
    check_verdicts(recipe, audio, verdicts)  # before any run has touched it

    # A migration that is killed after a few stamps leaves a mix of formats.
    written = []

    def write_a_few(path, value):
        if len(written) == 9:
            raise KeyboardInterrupt
        written.append(write(path, json.dumps(value)))

    monkeypatch.setattr(migration, "write_json", write_a_few)
    with pytest.raises(KeyboardInterrupt):
        migration.migrate(Experiment.at(recipe.exp))
    monkeypatch.undo()
    check_verdicts(recipe, audio, verdicts)

    output = recipe.run("--name=tiny")
    assert "now in format 2" in output and "left out" not in output
    assert all(folder.startswith(("metrics/", "report")) for folder in made(output))
    assert recipe.score_bytes() == old.score_bytes()
    assert recipe.results().min_dcf.to_dict() == pytest.approx(old.results().min_dcf.to_dict())
    check_verdicts(recipe, audio, verdicts)

    for system in SYSTEMS:
        bundle, expected = tmp_path / f"{system}.dfasv", verdicts[system][0][5]
        recipe.run("exp/tiny", bundle, "--system", system, script="utils/export.py")
        for verifier in (Verifier(recipe.exp, system), Verifier(tmp_path / system, model=bundle)):
            verifier.enroll("bob", audio[0], replace=True)
            assert verifier.verify("bob", audio[1]).score == pytest.approx(expected, abs=5e-3)
