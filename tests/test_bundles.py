"""A system leaves its experiment as one file."""

import json
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from dfasv.api import UserError, Verifier
from dfasv.systems.bundle import open_bundle
from helpers import ENVIRONMENT, Recipe, made, write

EXPORT = {"script": "utils/export.py"}


def enrollment(tiny, speaker):
    return [tiny / f"my audio/{speaker}-enroll{take}.wav" for take in (0, 1)]


def rewritten(bundle, path, change):
    with zipfile.ZipFile(bundle) as old, zipfile.ZipFile(path, "w") as new:
        manifest = json.loads(old.read("manifest.json"))
        change(manifest)
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "manifest.json" else old.read(name))
    return path


def test_every_kind_of_system_scores_as_in_its_recipe(copied, tiny, tmp_path):
    write(copied.folder / "conf/channel.conf", "--rank=3\n--piece-seconds=1\n")
    write(copied.folder / "conf/augment.conf", "--enroll=noise-10db\n")
    copied.run("--enroll=map,ev", "--adapter=sim-e-mvse3", "--norm=as", "--stop-stage=7")
    fusion = "--systems=ev,map+asnorm", "--weights", 1, 3, "--title=both"
    copied.run("data/tiny", "exp/tiny", *fusion, "--members=", script="steps/07_fuse.py")
    systems = "map", "map+asnorm", "ev+sim-e-mvse3+asnorm", "both"
    scores = {system: copied.scores(system)["mt1", "mt2-test0"] for system in (*systems, "ev")}
    assert scores["both"] == pytest.approx((scores["ev"] + 3 * scores["map+asnorm"]) / 4, abs=1e-5)
    for system in systems:
        copied.run("exp/tiny", tmp_path / f"{system}.dfasv", "--system", system, **EXPORT)
    shutil.rmtree(copied.folder)
    for system in systems:
        verifier = Verifier(tmp_path / system, model=tmp_path / f"{system}.dfasv")
        verifier.enroll("ada", enrollment(tiny, "mt1"), gender="m")
        found = verifier.score("ada", tiny / "my audio/mt2-test0.wav")
        assert found == pytest.approx(scores[system], abs=5e-3), system


def test_what_a_bundle_holds_and_what_export_says(finished, bundle, tmp_path):
    with zipfile.ZipFile(bundle) as archive:
        names, manifest = archive.namelist(), archive.read("manifest.json").decode()
    assert all(name.isdecimal() or name == "manifest.json" for name in names)
    assert not re.search(r'"/|\b[fm][bt]\d|\.py|tiny', manifest)  # no path, speaker or script
    plain = finished.run("exp/tiny", tmp_path / "a", "--system=map", **EXPORT)
    adapted = finished.run("exp/tiny", tmp_path / "b", **EXPORT)
    assert "background speakers" in adapted and "background speakers" not in plain
    assert (tmp_path / "b").read_bytes() == bundle.read_bytes()
    assert "will not be replaced" in finished.refuses("exp/tiny", tmp_path / "a", **EXPORT)


def test_a_users_script_or_an_edited_method_is_refused(copied, tiny, tmp_path):
    built_in = copied.folder / "steps/adapt/lr-mvse.py"
    shutil.copy(built_in, copied.folder / "local/mine.py")
    edited = built_in.read_text().replace("target=Regression(problem.target)", "target=None")
    write(built_in, built_in.read_text() + "# a comment\n")
    Verifier(copied.exp).enroll("ada", enrollment(tiny, "ft0"))
    write(built_in, edited)
    with pytest.raises(UserError, match="lr-mvse.py was edited after map\\+lr-mvse was built"):
        Verifier(copied.exp).enroll("bob", enrollment(tiny, "ft0"))
    copied.run("--stage=6", "--stop-stage=7", "--adapter=local/mine.py,lr-mvse")
    for system in ("map+mine", "map+lr-mvse"):
        refusal = copied.refuses("exp/tiny", tmp_path / "a", "--system", system, **EXPORT)
        assert "needs your own script" in refusal and not (tmp_path / "a").exists()


def test_damaged_newer_and_misshapen_bundles(bundle, tiny, tmp_path):
    whole, random = bundle.read_bytes(), np.random.default_rng(0)
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for content in (b"", b"text", whole[:-30], bytes(flipped), random.bytes(5000)):
        with pytest.raises(UserError, match="damaged, or not a dfasv bundle"):
            open_bundle(write(tmp_path / "bad", content))
    with pytest.raises(UserError, match="a newer dfasv"):
        open_bundle(rewritten(bundle, tmp_path / "newer", lambda m: m.update(format=99)))

    def narrow(manifest):
        manifest["system"]["settings"]["mfcc"].update(num_ceps=9)

    with pytest.raises(UserError, match="edited after its export"):
        open_bundle(rewritten(bundle, tmp_path / "edited", narrow))
    system = open_bundle(bundle).system
    with pytest.raises(UserError, match="18"):
        system.align([np.zeros((50, 18), np.float32)], "f")


def test_the_recipe_scores_with_a_bundle_and_trains_nothing(fresh, corpus, bundle, finished):
    shutil.rmtree(corpus / "background")
    model = shutil.copy(bundle, fresh.folder / "office.dfasv")
    output = fresh.run("--corpus=kaldi", f"--corpus-dir={corpus}", "--model=office.dfasv")
    assert not (fresh.exp / "ubm").exists()
    assert fresh.scores("office") == pytest.approx(finished.scores("map+lr-mvse"), abs=5e-3)
    model.unlink()
    output = fresh.run("--condition=test-2s", "--stop-stage=7")
    assert made(output) == ["conditions/test-2s/scores/office"]
    assert "--model none" in fresh.refuses("--adapter=mve")
    test = corpus / "my audio/ft0-test0.wav"
    ours, theirs = (Verifier(recipe.exp).verify("ft0", test) for recipe in (fresh, finished))
    assert ours.score == pytest.approx(theirs.score, abs=5e-3) and ours.llr < theirs.llr + 0.02


def test_a_corpus_too_small_to_train_on_gets_the_ready_made_model(tmp_path, tiny):
    for file in tiny.glob("my audio/?t[012]-*.wav"):
        write(tmp_path / "office" / file.name[:3] / file.name, file.read_bytes())
    recipe = Recipe.new(tmp_path / "recipe", "office")
    output = recipe.run("--corpus=folders", f"--corpus-dir={tmp_path / 'office'}")
    assert "6 speakers are too few to train on" in output
    assert len({model for model, _ in recipe.scores("gmm")}) == 6
    recipe.run("--model=none", "--adapter=none")
    with pytest.raises(UserError, match="calibrated on only 2 speakers"):
        Verifier(recipe.exp, "map").verify(next(iter(recipe.scores("map")))[0], file)


def test_forked_processes_can_use_a_bundle_that_their_parent_opened(bundle):
    script = """
import multiprocessing, pathlib, sys
from dfasv.systems.bundle import open_bundle

speech = open_bundle(pathlib.Path(sys.argv[1])).system.parts.arrays("speech/f")

def total(_):
    return sum(float(speech[key].sum()) for key in speech)

with multiprocessing.get_context("fork").Pool(2) as pool:
    assert set(pool.map(total, range(400))) == {total(0)}
"""
    subprocess.run([sys.executable, "-c", script, bundle], env=ENVIRONMENT, check=True)
