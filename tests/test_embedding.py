"""Embedding systems in the recipe, in bundles and in the verifier."""

import shutil

import kaldiio
import numpy as np
import pytest
import soundfile

from dfasv.api import Verifier
from dfasv.maths.backends import unit
from dfasv.systems.embedding import first_seconds
from dfasv.systems.network import Network
from dfasv.systems.recordings import Audio
from helpers import Recipe, made, write
from small_networks import MEAN, RECTIFIED, SPREAD, small_network

SETS = ("background", "enroll", "test")
ALL = "--extractor=ivector,my net.onnx", "--backend=cosine,plda", "--adapter=dfa", "--norm=as"
NETWORK = small_network(MEAN, feature_normalize_type="")


def new_recipe(folder):
    recipe = Recipe.new(folder)
    write(folder / "conf/ivector.conf", "--num-gauss=8\n--ivector-dim=8\n")
    write(folder / "conf/decisions.conf", "--num-models=0\n")
    write(folder / "my net.onnx", NETWORK)
    return recipe


@pytest.fixture(scope="module")
def embedded(tmp_path_factory, tiny):
    """Every kind of system. The background has one utterance a speaker, so PLDA needs copies."""
    recipe = new_recipe(tmp_path_factory.mktemp("vectors"))
    write(recipe.folder / "conf/augment.conf", "--background=cut-2s\n--enroll=noise-10db\n")
    recipe.run("--corpus=kaldi", "--corpus-dir", tiny, "--nj=2", *ALL)
    return recipe


def vectors_of(recipe, extractor, kind):
    """kaldiio splits a line at every space, so it is given the archives themselves."""
    archives = (recipe.exp / "vectors" / extractor / kind).glob("xvector*.ark")
    return {key: vector for ark in archives for key, vector in kaldiio.load_ark(str(ark))}


def test_every_combination_is_a_system_and_no_gmm_is_trained(embedded):
    assert set(embedded.results().index) == {
        f"{extractor}+{backend}{adapter}{norm}"
        for extractor in ("ivector", "my net")
        for backend in ("cosine", "plda")
        for adapter in ("", "+dfa")
        for norm in ("", "+asnorm")
    }
    assert not (embedded.exp / "features").exists()
    assert made(embedded.run(*ALL)) == []


def test_scores_are_cosines_of_the_networks_vectors(embedded, tiny):
    network = Network(NETWORK, "small")

    def vector(key):
        return unit(network.embed(*soundfile.read(tiny / f"my audio/{key}.wav", dtype="float32")))

    model = unit(vector("ft0-enroll0") + vector("ft0-enroll1"))
    for test in ("ft0-test0", "ft1-test2"):
        score = embedded.scores("my net+cosine")["ft0", test]
        assert score == pytest.approx(model @ vector(test), abs=1e-5)


@pytest.mark.parametrize("system", ["ivector+plda+dfa+asnorm", "my net+cosine+dfa", "my net+plda"])
def test_the_verifier_and_a_bundle_give_the_recipes_scores(embedded, tiny, tmp_path, system):
    bundle, audio = tmp_path / "system.dfasv", tiny / "my audio"
    embedded.run("exp/tiny", bundle, "--system", system, script="utils/export.py")
    assert str(embedded.folder).encode() not in bundle.read_bytes()
    travelled = Verifier(tmp_path / "voices", model=bundle)
    with pytest.warns(UserWarning, match="enrollment is short"):
        travelled.enroll("mt1", [audio / "mt1-enroll0.wav", audio / "mt1-enroll1.wav"])
    for verifier in (Verifier(embedded.exp, system), travelled):
        for test in ("mt1-test0", "mt2-test1"):
            expected = embedded.scores(system)["mt1", test]
            assert verifier.score("mt1", audio / f"{test}.wav") == pytest.approx(expected, abs=5e-3)


def test_a_change_makes_only_what_it_decides(embedded, tmp_path):
    recipe = Recipe(shutil.copytree(embedded.folder, tmp_path / "copy"))
    write(recipe.folder / "conf/feedback.conf", "--stiffness=0.1\n")
    remade = made(recipe.run(*ALL, "--stop-stage=7"))
    assert [name for name in remade if "+dfa" not in name] == ["extractors/my net"]  # a new file
    assert recipe.scores("ivector+cosine+dfa") != embedded.scores("ivector+cosine+dfa")

    (recipe.folder / "my net.onnx").unlink()
    assert made(recipe.run(*ALL, "--stop-stage=7")) == []
    write(recipe.folder / "my net.onnx", small_network(SPREAD))
    remade = made(recipe.run(*ALL, "--stop-stage=7"))
    assert "vectors/my net/test" in remade and not any("ivector" in name for name in remade)
    assert recipe.scores("my net+cosine") != embedded.scores("my net+cosine")


def test_short_enrollments_conditions_and_the_other_normalizations(embedded, tmp_path):
    recipe = Recipe(shutil.copytree(embedded.folder, tmp_path / "copy"))
    recipe.run(
        "--extractor=ivector",
        "--norm=z,t,s",
        "--enroll-seconds=1",
        "--condition=reverb",
        "--stop-stage=7",
    )
    z, t, s = (recipe.scores(f"ivector+cosine-1s+{norm}norm") for norm in "zts")
    assert s == pytest.approx({trial: (z[trial] + t[trial]) / 2 for trial in s}, abs=1e-4)
    assert recipe.scores("ivector+cosine-1s") != recipe.scores("ivector+cosine")
    reverberant = recipe.exp / "conditions/reverb/scores/my net+plda/scores"
    assert reverberant.read_bytes() != recipe.score_bytes()["my net+plda"]


def test_an_enrollment_is_cut_where_its_speech_is_long_enough():
    tone, pause = np.sin(np.arange(8000)), np.sin(np.arange(8000)) / 1000
    recordings = [Audio(np.hstack([pause, tone]), 8000)] * 3
    lengths = [audio.seconds for audio in first_seconds(recordings, 1.5)]
    assert lengths == pytest.approx([2, 1.5], abs=0.03)


def test_audio_is_embedded_once_and_silence_gets_the_lowest_score(tmp_path, corpus):
    """The second run differs from the first in the final ReLU alone."""
    for table, line in (("wav.scp", "twice my audio/ft0-enroll0.wav"), ("utt2spk", "twice ft0")):
        write(corpus / "test" / table, (corpus / "test" / table).read_text() + f"{line}\n")
    write(corpus / "trials", (corpus / "trials").read_text() + "ft1 twice nontarget\n")
    soundfile.write(corpus / "my audio/ft2-test0.wav", np.zeros(8000), 8000)
    recipe = new_recipe(tmp_path / "recipe")
    write(recipe.folder / "net.onnx", small_network(RECTIFIED, feature_normalize_type=""))
    write(recipe.folder / "conf/variants/x/network.conf", "--final-relu=false\n")
    words = "--corpus=kaldi", "--corpus-dir", corpus, "--extractor=net.onnx", "--stop-stage=7"

    log = recipe.exp / "log/03_extract_vectors.log"
    recipe.run(*words)
    assert log.read_text().count("1 of 25 were extracted before") == 1
    recipe.run(*words, "--variant=x")
    assert log.read_text().count("25 of 25 were extracted before") == 1
    plain = vectors_of(recipe, "net", "test")
    signed = vectors_of(recipe, "../variants/x/vectors/net", "test")
    assert signed["twice"].min() < 0
    np.testing.assert_array_equal(plain["twice"], np.maximum(signed["twice"], 0))
    np.testing.assert_array_equal(
        plain["twice"], vectors_of(recipe, "net", "enroll")["ft0-enroll0"]
    )
    scores = recipe.scores("net+cosine")
    assert scores["ft2", "ft2-test0"] == min(scores.values())


@pytest.mark.parametrize("with_audio", [True, False])
def test_another_tools_vectors_give_the_same_scores(embedded, corpus, tmp_path, with_audio):
    def save(kind, change=lambda vector: vector):
        vectors = vectors_of(embedded, "ivector", kind)
        originals = {key: change(vector) for key, vector in vectors.items() if "#" not in key}
        kaldiio.save_ark(str(corpus / f"{kind}.ark"), originals, str(corpus / kind / "xvector.scp"))

    for kind in SETS:
        save(kind)
        if not with_audio:
            (corpus / kind / "wav.scp").unlink()
    recipe, words = new_recipe(tmp_path / "recipe"), ["--extractor=xvector"] if with_audio else []
    recipe.run("--corpus=kaldi", "--corpus-dir", corpus, *words)
    assert recipe.scores("xvector+cosine") == embedded.scores("ivector+cosine")
    audio = corpus / "my audio/ft0-test0.wav"
    assert "another tool" in recipe.refuses("exp/tiny", "ft0", audio, script="utils/verify.py")
    assert "several utterances each" in recipe.refuses(*words, "--backend=plda")

    save("test", lambda vector: -vector)
    recipe.run(*words, "--stop-stage=7")
    opposite = {trial: -score for trial, score in embedded.scores("ivector+cosine").items()}
    assert recipe.scores("xvector+cosine") == opposite
    save("test", lambda vector: vector[:5])
    assert "differ in size" in recipe.refuses(*words)
    save("test", lambda vector: vector * np.nan)
    assert "finite" in recipe.refuses(*words)


def test_the_strongest_recipe_fuses_the_network_with_the_gmms(tmp_path, tiny):
    recipe, bundle = new_recipe(tmp_path / "recipe"), tmp_path / "best.dfasv"
    for variant in recipe.folder.glob("conf/variants/*"):
        write(variant / "ubm.conf", "--num-gauss=8\n")
        write(variant / "channel.conf", "--rank=0\n")
    words = "--corpus=kaldi", "--corpus-dir", tiny, "--extractor=my net.onnx"
    recipe.run(*words, "--stop-stage=7", script="local/best.sh")
    network, gmms = recipe.scores("signed+my net+cosine+asnorm"), recipe.scores("best")
    expected = {trial: (7 * network[trial] + gmms[trial]) / 8 for trial in gmms}
    assert recipe.scores("best-my net") == pytest.approx(expected, abs=1e-4)

    recipe.run("exp/tiny", bundle, "--system=best-my net", script="utils/export.py")
    verifier, audio = Verifier(tmp_path / "voices", model=bundle), tiny / "my audio"
    with pytest.warns(UserWarning, match="enrollment is short"):
        verifier.enroll("ft1", [audio / "ft1-enroll0.wav", audio / "ft1-enroll1.wav"])
    score = verifier.score("ft1", audio / "ft1-test0.wav")
    assert score == pytest.approx(expected["ft1", "ft1-test0"], abs=5e-3)


def test_wrong_options_and_files_are_refused(tmp_path, tiny):
    recipe = new_recipe(tmp_path / "recipe")
    write(recipe.folder / "page.onnx", "<html>")
    for words, message in (
        (["--extractor=ivectors"], "unknown --extractor"),
        (["--extractor=ivector", "--backend=pdla"], "did you mean plda?"),
        (["--extractor=ivector", "--adapter=lr-mvse"], "--adapter dfa"),
        (["--adapter=dfa"], "add --extractor"),
        (["--extractor=a/net.onnx,b/net.onnx"], "same file name"),
        (["--extractor=absent.onnx"], "No such file"),
        (["--extractor=page.onnx"], "not a whole ONNX model"),
        (["--backend=plda"], "has no xvector.scp"),
    ):
        assert message in recipe.refuses("--corpus=kaldi", "--corpus-dir", tiny, *words)
