"""Stage 1 for each kind of corpus."""

import shutil

import numpy as np
import pytest
import soundfile

from dfasv.api import Verifier
from dfasv.errors import Problems
from dfasv.formats.corpora import kaldi, librispeech, nist
from dfasv.formats.corpora.common import add_genders
from dfasv.formats.datadir import Part, Utterance
from dfasv.formats.tables import read_pairs
from dfasv.formats.validation import validate
from dfasv.maths.voices import speak
from helpers import SHARED, Recipe, needs_shared, record, write


def problems_of(folder):
    problems = Problems()
    validate(kaldi.read(folder, False, problems), problems)
    return "\n".join(problems)


def append(path, text):
    write(path, path.read_text() + text)


def pairs(trials):
    return {
        (trials.models[m], trials.tests[t]): v
        for m, t, v in zip(trials.model, trials.test, trials.values, strict=True)
    }


def test_every_problem_is_listed_at_once(corpus):
    assert not problems_of(corpus)
    append(corpus / "background/utt2spk", "fb0-background0 fb0\nshort\nghost fb1\n")
    write(
        corpus / "enroll/spk2gender",
        (corpus / "enroll/spk2gender").read_text().replace("ft1 f\n", "").replace("ft2 f", "ft2 x"),
    )
    append(corpus / "trials", "nobody ft0-test0 target\nft0 nothing target\n")
    found = problems_of(corpus)
    for part in (
        "utt2spk:13: fb0-background0 is also at",
        "utt2spk:14: found 1 field",
        "utt2spk:15: ghost is not in",
        "ft1 is not in",
        "spk2gender:2: 'x' is not a gender",
        "trials:97: nobody",
        "trials:98: ft0 nothing",
    ):
        assert part in found


def test_what_would_flatter_is_refused(corpus):
    shutil.copy(corpus / "my audio/ft0-enroll0.wav", corpus / "my audio/ft0-test1.wav")
    write(
        corpus / "background/utt2spk",
        (corpus / "background/utt2spk").read_text().replace(" mb0", " mt1"),
    )
    append(corpus / "background/spk2gender", "mt1 m\n")
    found = problems_of(corpus)
    assert "mt1 is enrolled and is a background speaker" in found
    assert "trials:5: ft0 ft0-test1 tests a model on its own enrollment audio" in found


def test_only_wav_scp_runs_commands(corpus):
    (corpus / "test/wav.scp").unlink()
    write(corpus / "test/feats.scp", "ft0-test0 touch ran |\n")
    assert "only wav.scp may run commands" in problems_of(corpus)


def test_a_folder_of_recordings_gives_a_result(tmp_path):
    folder = tmp_path / "voices"
    names = [f"{gender} {n}" for gender in "fm" for n in range(6)]
    for name in names:
        for session in ("monday", "tuesday"):
            for take in (1, 2):
                record(folder / name / session / f"take {take}.FLAC", name, format="FLAC")
    write(folder / "f 0/monday/._take 1.FLAC", "junk")
    write(
        folder / "genders.csv",
        "\ufeffOur voices\r\nNotes;Sex;Speaker\r\n"
        + "".join(f'"a;b";{"Female" if n[0] == "f" else "M"};{n}\r\n' for n in names)
        + ";;\r\n",
    )
    before, recipe = sorted(folder.rglob("*")), Recipe.new(tmp_path / "recipe", "voices")
    write(recipe.folder / "conf/ubm.conf", "")
    output = recipe.run("--corpus", "folders", "--corpus-dir", folder)
    assert "8 background speakers, 4 models" in output
    assert "seed 0" in output
    assert "16 Gaussians and cohorts of 4" in output
    assert all("/tuesday/" in test for _, test in recipe.scores("map"))
    assert len(recipe.results()) == 2
    assert sorted(folder.rglob("*")) == before and "too few trials" in output
    (model, test), score = next(iter(recipe.scores("map").items()))
    spelled, file = model.replace("%20", " "), folder / test.replace("%20", " ")
    assert Verifier(recipe.exp, "map").score(spelled, file) == pytest.approx(score, abs=1e-4)
    record(folder / "f 1/friday/new.wav", "f 1")
    assert "--stage 1" in recipe.refuses("--stage", 2)


def test_pooled_backgrounds_and_voxceleb(tmp_path, tiny):
    folder, recipe = tmp_path / "vox", Recipe.new(tmp_path / "recipe", "vox")
    for n in range(3):
        for video in "ab":
            record(folder / f"wav/id1000{n}/{video}-{n}/00001.wav", f"f{n}", 1)
    write(
        folder / "vox1_meta.csv",
        "VoxCeleb1 ID\tVGGFace1 ID\tGender\tNationality\tSet\n"
        + "".join(f"id1000{n}\tA_B\tf\tUK\tdev\n" for n in range(3)),
    )
    write(
        folder / "veri_test2.txt",
        "1 id10000/a-0/00001.wav id10000/b-0/00001.wav\n0 id10000/a-0/00001.wav "
        "id10001/b-1/00001.wav\n",
    )
    corpus = "--corpus", "voxceleb", "--corpus-dir", folder
    recipe.run(*corpus, "--background", f"kaldi:{tiny}", "--stop-stage", 1)
    background = read_pairs(recipe.data / "background/spk2gender")
    assert len(background) == 13 and "id10002" in background and "id10001" not in background
    second = (recipe.data / "trials").read_text().splitlines()[1]
    assert second == "id10000/a-0/00001.wav id10001/b-1/00001.wav nontarget"
    recipe.run("--background", "none", "--stop-stage", 1)
    assert list(read_pairs(recipe.data / "background/spk2gender")) == ["id10002"]


@needs_shared("librispeech-8k")
def test_librispeech_gives_the_shared_protocol():
    folder, problems = SHARED / "librispeech-8k", Problems()
    ours = librispeech.read(folder, ["dev-clean"], problems)
    theirs = kaldi.read(folder, False, problems)
    assert not problems and list(pairs(ours.trials).items()) == list(pairs(theirs.trials).items())
    for name, part in ours.parts.items():
        assert part.utterances.keys() == theirs.parts[name].utterances.keys()


NIST = {
    "2001": (
        "--train=female",
        "wxyz 7001 7002\n",
        "wxyz 7001 t\nwxyz 7002 f\n",
        "--key-columns=segment,model,label",
        "wxyz",
    ),
    "2004": (
        "7001 7001.sph\n7002 7002.sph\n",
        "7001 f wxyz.sph\n7002 f wxyz.sph\n",
        "7002,wxyz,a,nontarget\n7001,wxyz,a,target\n",
        "",
        "wxyz",
    ),
    "2008": (
        "7001 call.sph:A,7001.sph:A\n7002 call.sph:B\n",
        "7001 f two.sph:B\n7002 f two.sph:B\n",
        "model_id,segment_id,channel,trial_type,x\n7001,two,b,target,Y\n7002,two,b,nontarget,N\n",
        "",
        "two:b",
    ),
    "2010": (
        "7001 f sub/call.sph:A\n7002 f sub/call.sph:B\n",
        "7001 f sub/two:B\n7002 f sub/two:B\n",
        "7001,two,b,target,Y,N\n7002,two,b,nontarget,Y,N\n",
        "",
        "two:b",
    ),
    "2016": (
        "segment\tmodelid\tside\n7001\t7001\ta\n7002\t7002\ta\n",
        "modelid\tsegmentid\tside\n7001\twxyz\ta\n7002\twxyz\ta\n",
        "modelid\tsegment\tside\ttargettype\n7001\twxyz\ta\ttarget\n7002\twxyz\ta\tnontarget\n",
        "",
        "wxyz:a",
    ),
}


@pytest.mark.parametrize("year", NIST)
def test_nist(tmp_path, year):
    train, index, key, more, test = NIST[year]
    folder = tmp_path / "sre"
    for name in ("female/7001", "female/7002", "test/wxyz", "dev/female/1", "dev/female/2"):
        record(folder / f"{name}.sph", f"f{name}", format="NIST", subtype="ULAW")
    for name in ("call", "two"):
        soundfile.write(
            folder / f"{name}.sph",
            np.c_[speak("a", "f", name, 4), speak("b", "f", name, 4)],
            8000,
            format="NIST",
        )
    for name, text in (("female/a.trn", train), ("a.ndx", index), ("a.key", key)):
        write(folder / name, text)
    listed = train if year == "2001" else "--train=female/a.trn"
    write(
        folder / "nist.conf",
        f"--audio=.\n--background=dev\n{listed}\n--index=a.ndx\n--key=a.key\n{more}\n",
    )
    problems = Problems()
    corpus = nist.read(folder / "nist.conf", problems)
    validate(corpus, problems)
    assert not problems and pairs(corpus.trials) == {("7001", test): 1, ("7002", test): 0}
    assert corpus.enroll.genders == {"7001": "f", "7002": "f"}
    if year == "2008":
        recipe = Recipe.new(tmp_path / "recipe", "sre")
        recipe.run(
            "--corpus", "nist", "--corpus-dir", folder, "--stop-stage", 7, "--adapter", "none"
        )
        assert len(recipe.scores("map")) == 2
        assert "-c 2" in (recipe.data / "test/wav.scp").read_text()
        llrs = write(
            tmp_path / "llrs", "7001 two:b 2.3\n7002 two:b 2.2\n"
        )  # the threshold is 2.293
        for form, expected in (
            ("sre04", "1side n 1side f 7001 two t 2.300000\n1side n 1side f 7002 two f 2.200000\n"),
            (
                "sre08",
                "1side n 1side f 7001 two b t 2.300000\n1side n 1side f 7002 two b f 2.200000\n",
            ),
            (
                "sre16",
                "modelid\tsegmentid\tside\tLLR\n7001\ttwo\tb\t2.300000\n7002\ttwo\tb\t2.200000\n",
            ),
        ):
            recipe.run("--form", form, recipe.data, llrs, form, script="utils/write_nist.py")
            assert (recipe.folder / form).read_text() == expected


@pytest.mark.parametrize(
    "text",
    [
        "  ada f\n  bob m\n",
        "\tspeaker\tsex\n0\tada\tf\n1\tbob\tm\n",
        "Set,Gender,VoxCeleb1 ID\na,f,ada\na,m,bob",
    ],
)
def test_gender_sheets(tmp_path, text):
    part, problems = Part({"u": Utterance("eve", "")}), Problems()
    add_genders(part, [write(tmp_path / "sheet", text)], problems)
    assert part.genders == {"ada": "f", "bob": "m"}
    assert len(problems) == 1 and "no row for the folder eve" in problems[0]


def test_a_lent_table_leaves_our_speakers_genders(tmp_path, tiny):
    record(tmp_path / "lent/m1/a.wav", "m1")
    write(tmp_path / "lent/genders.csv", "m1,m\nfb0,m\n")
    recipe, lent = Recipe.new(tmp_path / "recipe"), f"--background=folders:{tmp_path}/lent"
    recipe.run("--corpus=kaldi", f"--corpus-dir={tiny}", lent, "--stop-stage=1")
    genders = read_pairs(recipe.data / "background/spk2gender")
    assert (genders["fb0"], genders["m1"]) == ("f", "m")
