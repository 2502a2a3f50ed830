"""What the readers of folders, VoxCeleb and NIST make of untidy corpora."""

import re
import shutil

import numpy as np
import pytest
import soundfile

from dfasv.errors import Problems, UserError
from dfasv.formats.corpora import folders, nist, voxceleb
from dfasv.formats.validation import validate
from helpers import SHARED, Recipe, needs_shared, record, write


def checked(read, *arguments):
    problems = Problems()
    corpus = read(*arguments, problems)
    validate(corpus, problems)
    assert not problems
    return corpus


@needs_shared("cases")
def test_phone_recordings_are_kept_and_other_files_counted(tmp_path):
    for name in ("phone.mp4", "browser.webm", "phone-with-silence-frames.3gp"):
        write(tmp_path / "ada" / name.upper(), (SHARED / "cases/audio" / name).read_bytes())
    for name in ("ada/a.txt", "bob/b.TXT", "bob/c.dss", "bob/.hidden", "README.md"):
        write(tmp_path / name, "")
    part = folders.background(tmp_path, Problems())
    assert len(part.utterances) == 3
    assert part.notes == ["Files that are not named as audio were passed over: 2 .txt, 1 .dss."]


def test_a_converted_copy_counts_once_and_a_namesake_twice(tmp_path):
    samples, rate = soundfile.read(record(tmp_path / "f1/a.wav", "f1"))
    soundfile.write(tmp_path / "f1/a.mp3", samples, rate)
    record(tmp_path / "f1/a.flac", "f1")
    part = folders.background(tmp_path, Problems(), channel=1)
    assert list(part.utterances) == ["f1/a.flac", "f1/a.wav"]
    assert {utterance.audio.channel for utterance in part.utterances.values()} == {1}


def voxceleb_folder(folder, form):
    names = [form.format(n=n, video=video) for n in range(3) for video in "ab"]
    for name in names:
        record(folder / "wav" / name, "f1", 1)
    rows = "".join(f"id{n}\tA_B{n}\tf\tUK\tdev\n" for n in range(3))
    write(folder / "vox1_meta.csv", f"VoxCeleb1 ID\tVGGFace1 ID\tGender\tNationality\tSet\n{rows}")
    return names


@pytest.mark.parametrize("line", ["{2} {0} {1}\n", "{0} {1} {2}\n"])
@pytest.mark.parametrize("form", ["id{n}/{video}{n}/00001.wav", "A_B{n}/{video}{n}_0000001.wav"])
def test_voxceleb_layouts_and_lists(tmp_path, form, line):
    names = voxceleb_folder(tmp_path, form)
    write(tmp_path / "aac" / names[5].replace(".wav", ".m4a"), "the same, before it was converted")
    listed = line.format(names[0], names[1], 1) + line.format(names[0], names[2], 0)
    corpus = checked(voxceleb.read, tmp_path, write(tmp_path / "list", listed))
    assert corpus.trials.values.tolist() == [1, 0] and corpus.enroll.genders == {names[0]: "f"}
    assert list(corpus.background.utterances) == names[4:]
    assert corpus.talkers == {name: name.split("/")[0] for name in names[1:3]}


def test_a_voxceleb_list_that_leaves_no_background(tmp_path):
    names = voxceleb_folder(tmp_path, "id{n}/{video}{n}/00001.wav")
    listed = write(tmp_path / "list", f"0 {names[0]} {names[2]}\n1 {names[4]} {names[5]}\n")
    problems = Problems()
    validate(voxceleb.read(tmp_path, listed, problems), problems)
    assert (
        len(problems) == 1 and "--background KIND:DIR" in problems[0] and "--model" in problems[0]
    )


@pytest.fixture
def sre(tmp_path):
    for name in ("aa", "bb", "cc", "dd", "ww", "xx"):
        record(tmp_path / f"audio/{name}.sph", f"f{name}", 1, format="NIST")
    write(tmp_path / "train", "1 f aa.sph:A\n2 f bb.sph:A\n")
    write(tmp_path / "04", "7 f cc.sph\n")
    write(tmp_path / "index", "2 f xx.sph:A\n1 f ww.sph:A\n2 f ww.sph:A\n1 f xx.sph:A\n")

    def read(key, *more):
        write(tmp_path / "key", key)
        lines = ["--audio=audio", "--train=train", "--background=04", "--key=key", *more]
        return checked(nist.read, write(tmp_path / "nist.conf", "\n".join(lines)))

    return read


SRE10 = "1,ww,a,target,Y,Y,N\n1,xx,a,nontarget,N,Y,N\n2,ww,a,imp,Y,Y,Y\n2,xx,a,target,Y,N,Y\n"


def masks(corpus):
    return {name: np.flatnonzero(mask).tolist() for name, mask in corpus.subsets.items()}


def test_unscored_trials_are_left_out_and_conditions_split_the_rest(sre):
    corpus = sre(SRE10, "--index=index")
    assert corpus.trials.lines.tolist() == [1, 2, 3] and corpus.trials.values.tolist() == [1, 1, 0]
    assert masks(corpus) == {"common1": [1, 2], "common2": [0, 2]}
    assert sre(SRE10, "--select=common2").trials.lines.tolist() == [3, 4]
    with pytest.raises(UserError, match="nist.conf:5: no trial is in the subset common7"):
        sre(SRE10, "--select=common7")


def test_named_columns_go_before_an_unknown_header(sre):
    corpus = sre(
        f"m,s,c,t,use,tel,mic\n{SRE10}", "--key-columns=model,segment,side,label,is_scored"
    )
    assert masks(corpus) == {"tel": [0, 1], "mic": [1, 2]}


def test_background_lists_that_share_a_number_are_kept_apart(tmp_path, sre):
    write(tmp_path / "05", "7 m dd.sph\n")
    shutil.copy(tmp_path / "04", tmp_path / "04-again")
    shutil.copy(tmp_path / "audio/dd.sph", tmp_path / "audio/dd.m4a")
    part = sre(SRE10, "--background=05", "--background=04-again").background
    assert part.genders == {"7": "f", "list2-7": "m"}
    assert [utterance.speaker for utterance in part.utterances.values()] == ["7", "list2-7"]


@pytest.mark.parametrize(
    "own",
    [
        "modelid\tsegmentid\tside\n1\tww.sph\ta\n2\tww.sph\ta\n",
        "modelid\tsegmentid\n1\tww.sph\n2\tww.sph\n",
    ],
)
def test_the_lists_own_spelling_is_kept_for_the_results(sre, own):
    labels = "targettype", "target", "nontarget"
    key = "".join(f"{line}\t{word}\n" for line, word in zip(own.splitlines(), labels, strict=True))
    assert sre(key).attachments == {nist.OWN_LIST: own}


@pytest.mark.parametrize(("form", "cautioned"), [("{name}-{day}", True), ("spk-{n}{day}", False)])
def test_folders_that_look_like_one_persons_days(tmp_path, form, cautioned):
    for n, name in enumerate(("ann", "bob", "eve")):
        for day in ("0312", "0405"):
            for take in "ab":
                record(tmp_path / form.format(name=name, n=n, day=day) / f"{take}.wav", "f1", 1)
    cautions = " ".join(folders.read(tmp_path, None, 0, False, Problems()).cautions)
    assert ("differ only in a date" in cautions) == cautioned
    assert ("ann-0312 and ann-0405" in cautions) == cautioned


def test_results_files_follow_the_list_and_the_remembered_costs(tmp_path, tmp_path_factory, sre):
    fresh = Recipe.new(tmp_path_factory.mktemp("recipe"))
    key = "modelid\tsegmentid\ttargettype\n1\tww.sph\ttarget\n2\tww.sph\tnontarget\n"
    sre(key)
    costs = write(fresh.folder / "even/cost.conf", "--c-miss=1\n--p-target=0.5\n").parent
    corpus = "--corpus=nist", f"--corpus-dir={tmp_path}", "--name=tiny"
    fresh.run(*corpus, "--conf", costs, "--stop-stage=1")
    llrs = write(tmp_path / "llrs", "1 ww 0.5\n2 ww -0.5\n")  # The default threshold is 2.29.
    for form, expected in (
        ("sre04", "1side n 1side f 1 ww t 0.500000\n1side n 1side f 2 ww f -0.500000\n"),
        ("sre16", "modelid\tsegmentid\tLLR\n1\tww.sph\t0.500000\n2\tww.sph\t-0.500000\n"),
    ):
        fresh.run("--form", form, fresh.data, llrs, form, script="utils/write_nist.py")
        assert (fresh.folder / form).read_text() == expected


def test_a_folder_of_calls_is_refused_with_a_cure_that_works(tmp_path, fresh):
    for name in ("f1", "f2", "m1", "m2"):
        for take in "ab":
            path = record(tmp_path / "tiny" / name / f"{take}.wav", name, 3)
    own, other = soundfile.read(path)[0], soundfile.read(tmp_path / "tiny/f1/a.wav")[0]
    first, second = np.r_[own, 0 * other], np.r_[0 * own, other]
    soundfile.write(path, np.c_[first + second / 4, second + first / 4], 8000)
    corpus = "--corpus=folders", f"--corpus-dir={tmp_path / 'tiny'}", "--stop-stage=2"
    corpus += ("--model=none",)
    assert re.search("m2/b.wav: .* two sides .* --channel left", fresh.refuses(*corpus))
    fresh.run(*corpus, "--channel", "left")
