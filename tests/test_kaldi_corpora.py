"""The forms in which Kaldi's users keep a corpus, and further trial lists for one."""

import re
import shutil

import numpy as np
import pytest
import soundfile

from dfasv.errors import Problems, UserError
from dfasv.formats.archives import read_record, write_ark
from dfasv.formats.corpora import kaldi
from dfasv.formats.datadir import Utterance
from dfasv.formats.kaldi_dir import files_of, part_tables, read_part
from dfasv.formats.sources import Source
from dfasv.formats.subsets import read_subsets, subsets_of, write_subsets
from dfasv.formats.tables import write_rows
from dfasv.formats.validation import validate
from helpers import SHARED, needs_shared, write


def checked(folder, **places):
    problems = Problems()
    corpus = kaldi.read(folder, False, problems, kaldi.Places(**places))
    validate(corpus, problems)
    return corpus, "\n".join(problems)


@needs_shared("librispeech-8k")
def test_the_shared_corpus_has_31_people():
    corpus, problems = checked(SHARED / "librispeech-8k")
    assert not problems and len(corpus.people) == 85 and len(corpus.talkers) == 2185
    assert set(corpus.people.values()) == set(corpus.talkers.values())
    assert len(set(corpus.people.values())) == 31


def test_a_table_of_people_must_name_every_model(corpus):
    write(corpus / "model2spk", "ft0 ada\nft1 ada\nft0 eve\n")
    _, problems = checked(corpus)
    assert "model2spk:3: ft0 is also at" in problems and "no line for the model ft2" in problems


def test_a_condition_takes_what_it_lacks_from_its_base(tmp_path, tiny):
    base, _ = checked(tiny)
    base.people, base.talkers = {"ft0": "ada"}, {"ft0-test0": "ada"}
    write(tmp_path / "trials", "ft0 ft0-test0 target\nft1 ft0-test0 nontarget\n")
    problems = Problems()
    other = kaldi.read_condition(tmp_path, base, problems)
    assert all(other.parts[name] is part for name, part in base.parts.items())
    assert (len(other.trials), other.people, other.talkers) == (2, base.people, base.talkers)

    write(tmp_path / "test/wav.scp", f"ft0-test0 {tiny}/my audio/ft0-enroll0.wav\n")
    write(tmp_path / "test/utt2spk", "ft0-test0 x\n")
    write(tmp_path / "test/utt2person", "ft0-test0 eve\n")
    other = kaldi.read_condition(tmp_path, base, problems)
    assert other.enroll is base.enroll and other.talkers == {"ft0-test0": "eve"} and not problems
    validate(other, problems)
    assert "trials:1: ft0 ft0-test0 tests a model on its own enrollment audio" in problems[0]


def test_each_set_may_have_a_name_of_its_own(corpus):
    usual, _ = checked(corpus)
    names = {"background": "train", "enroll": "sre10_train", "test": "sre10_test"}
    for role, name in names.items():
        (corpus / role).rename(corpus / name)
    (corpus / "trials").rename(corpus / "sre10_test/trials")
    (corpus / "sre10_test/spk2gender").write_text("ft0 f\n")  # A test needs no gender.
    named, problems = checked(corpus, **names)
    assert not problems and np.array_equal(named.trials.values, usual.trials.values)
    assert named.background.utterances.keys() == usual.background.utterances.keys()
    assert "with --enroll-dir" in checked(corpus, test="sre10_test")[1]


@pytest.mark.parametrize("enroll", [None, "test"])
def test_trials_that_pair_two_utterances(corpus, enroll):
    shutil.rmtree(corpus / "enroll")
    write(corpus / "trials", "ft0-test0 ft0-test1 target\nft0-test0 ft1-test1 nontarget\n")
    read, problems = checked(corpus, enroll=enroll)
    assert not problems and read.people == {"ft0-test0": "ft0"}
    assert {key: u.speaker for key, u in read.enroll.utterances.items()} == {
        "ft0-test0": "ft0-test0"
    }
    assert read.enroll.genders == {"ft0-test0": "f"}


def test_no_background_names_the_ways_on(corpus):
    shutil.rmtree(corpus / "background")
    read, problems = checked(corpus)
    assert "--background KIND:DIR" in problems and "--model" in problems
    validate(read, untrained := Problems(), trains=False)
    assert not untrained


def test_further_columns_make_subsets(corpus):
    write(
        corpus / "trials",
        "ft0 ft0-test0 target Y Y tel\nft1 ft0-test0 imp N Y mic\nft2 ft0-test0 imp y Y mic\n",
    )
    write_subsets(corpus / "subsets", checked(corpus)[0].subsets)
    assert {name: mask.tolist() for name, mask in read_subsets(corpus / "subsets").items()} == {
        "column4": [True, False, True],
        "column6=mic": [False, True, True],
        "column6=tel": [True, False, False],
    }
    assert not subsets_of({"seconds": str(number)} for number in range(50))
    write_subsets(corpus / "subsets", {})
    assert read_subsets(corpus / "subsets") == read_subsets(corpus / "absent") == {}


@pytest.mark.parametrize(
    "command", ["cat ~/x.wav", "cat $HOME/x.wav|cat", "cat <~/x.wav", "dd if=x.wav", "cat ~/*.wav"]
)
def test_the_file_behind_a_command_is_watched(tmp_path, monkeypatch, command):
    monkeypatch.setenv("HOME", str(tmp_path))
    utterance = Utterance("s", "", Source(command=command), folder=str(tmp_path))
    write(tmp_path / "x.wav", "")
    assert files_of(utterance) == [str(tmp_path / "x.wav")]


def test_a_written_command_reads_back_as_it_was(tmp_path):
    corpus = tmp_path / "Ada's calls"
    write(corpus / "x.wav", "")
    write(corpus / "test/wav.scp", "u cat x.wav |\n")
    write(corpus / "test/utt2spk", "u s\n")
    first = read_part(corpus / "test", corpus, Problems())
    for name, rows in part_tables(first):
        write_rows(tmp_path / "data/test" / name, rows)
    again = read_part(tmp_path / "data/test", tmp_path / "data", Problems()).utterances["u"]
    assert again._replace(place="") == first.utterances["u"]._replace(place="")
    assert files_of(again) == [str(corpus / "x.wav")]


def test_copies_are_found_wherever_they_lie(corpus):
    sound = corpus / "my audio"
    voice, rate = soundfile.read(sound / "ft0-enroll0.wav")
    for name in ("ft0-enroll0", "ft0-test1"):
        soundfile.write(sound / f"{name}.wav", np.r_[voice, np.zeros(rate), voice], rate)
    shutil.copy(sound / "mt0-test0.wav", sound / "mb0-background0.wav")
    for name in ("ft1-test0", "fb1-background0"):  # Silence is nobody's.
        soundfile.write(sound / f"{name}.wav", np.zeros(rate), rate)
    problems = checked(corpus)[1].splitlines()
    assert len(problems) == 2 and "wav.scp:7: this background audio also is a test" in problems[0]
    assert "ft0 ft0-test1 tests a model on its own enrollment audio" in problems[1]
    for table in corpus.glob("*/wav.scp"):
        write(table, re.sub("(my audio.*)", r"sox '\1' -t wav - |", table.read_text()))
    assert checked(corpus)[1].splitlines() == problems


def test_ranges_in_feats_scp(tmp_path):
    matrix = np.arange(60, dtype=np.float32).reshape(20, 3)
    write_ark(tmp_path / "x.ark", {"u": matrix})
    for text, expected in {
        "[0:9]": matrix[:10],
        "[5:21]": matrix[5:],
        "[2:3,1:2]": matrix[2:4, 1:],
        "[:,0:0]": matrix[:, :1],
    }.items():
        write(tmp_path / "test/feats.scp", f"u x.ark:2{text}\n")
        write(tmp_path / "test/utt2spk", "u s\n")
        [utterance] = read_part(tmp_path / "test", tmp_path, Problems()).utterances.values()
        assert np.array_equal(read_record(utterance.features), expected)
        assert files_of(utterance) == [str(tmp_path / "x.ark")]
    for text in ("[0:30]", "[9:2]", "[0:1,0:3]"):
        with pytest.raises(UserError, match="range lies outside"):
            read_record(f"{tmp_path}/x.ark:2{text}")
