"""More tests, more settings and other tools' scores, for systems that are trained once."""

import shutil

import numpy as np
import pytest
import soundfile

from helpers import SHARED, Recipe, made, needs_shared, record, write


def scores_under(recipe, condition, system):
    return (recipe.exp / "conditions" / condition / "scores" / system / "scores").read_text()


def test_a_condition_gives_the_scores_of_a_separate_experiment(copied, corpus, tmp_path):
    # One condition swaps the enrollment and test audio. Another has only a cross-gender list.
    swapped, listed = tmp_path / "swapped", tmp_path / "listed"
    for part, source in (("enroll", "test"), ("test", "enroll")):
        shutil.copytree(corpus / source, swapped / part)
    (swapped / "my audio").symlink_to(corpus / "my audio")
    pairs = [(f"ft{m}", f"{g}t{t}") for m in range(3) for g in "fm" for t in range(2)]
    lines = [f"{m} {t}-{{0}}0 {'target' if m == t else 'nontarget'}\n" for m, t in pairs]
    write(swapped / "trials", "".join(lines).format("enroll"))
    write(listed / "trials", "".join(lines).format("test"))

    output = copied.run(f"--condition=swapped:{swapped}", f"--condition=listed:{listed}")
    assert all(folder.startswith(("conditions/", "report")) for folder in made(output))
    assert not (copied.exp / "conditions/listed/models").exists()
    assert made(copied.run()) == []  # they are remembered
    shutil.copytree(corpus / "background", swapped / "background")
    copied.run("--corpus=kaldi", f"--corpus-dir={swapped}", "--stop-stage=7")
    separate = Recipe(copied.folder, "swapped")
    for system, expected in separate.score_bytes().items():
        assert scores_under(copied, "swapped", system) == expected.decode()
    for model, test, score in map(str.split, scores_under(copied, "listed", "map").splitlines()):
        assert float(score) == copied.scores("map").get((model, test), float(score))

    write(listed / "trials", "ft0 nothing target\n")
    assert "trials:1: ft0 nothing names a test" in copied.refuses("--name=tiny")
    copied.run("--name=tiny", "--condition=none", "--stop-stage=1")


def test_built_in_conditions_repeat_and_reach_every_finished_system(copied, tmp_path):
    copied.run("--stage=4", "--stop-stage=7", "--enroll=mllr", "--norm=as")
    (tmp_path / "noises").mkdir()
    soundfile.write(tmp_path / "noises/hum.wav", 0.1 * np.sin(np.arange(40000) / 5), 8000)
    names = "test-1.5s", "noise-0db", "telephone", "noise-5db"
    options = f"--condition={','.join(names[:3])}", f"--condition=noise-5db:{tmp_path}/noises"
    assert "--stage 1" in copied.refuses(*options, "--stage=7")
    assert "unknown --condition echo" in copied.refuses("--condition=echo")
    output = copied.run(*options, "--stop-stage=7")
    assert all(folder.startswith(("conditions/", "noise/")) for folder in made(output))
    before = {name: scores_under(copied, name, "mllr+asnorm") for name in names}
    assert len({*before.values(), copied.score_bytes()["mllr+asnorm"].decode()}) == 5
    counts = (copied.exp / "conditions/test-1.5s/features/test/utt2num_frames").read_text().split()
    assert 0 < max(map(int, counts[1::2])) <= 150
    for folder in ("conditions", "noise"):
        shutil.rmtree(copied.exp / folder)
    copied.run("--nj=1", "--stop-stage=7")
    assert {name: scores_under(copied, name, "mllr+asnorm") for name in names} == before


def test_a_sweep_shares_all_that_its_settings_leave_alike(copied):
    sweeps = "--sweep=cohort.cohort_size=2,20", "--sweep=dfa.segment-seconds=1,3.0"
    output = made(copied.run(*sweeps, "--stop-stage=7"))
    kinds = [folder.split("/")[-2] for folder in output]
    assert sorted(kinds) == ["cohorts"] + ["models"] * 3 + ["scores"] * 4
    scores = copied.score_bytes()
    assert (
        scores["map+lr-mvse@cohort.cohort-size=20@dfa.segment-seconds=3"] == scores["map+lr-mvse"]
    )
    write(copied.folder / "conf/cohort.conf", "--cohort-size=2\n")
    copied.run("--stop-stage=7")
    swept = scores["map+lr-mvse@cohort.cohort-size=2@dfa.segment-seconds=3"]
    assert copied.score_bytes()["map+lr-mvse"] == swept
    for sweep, message in (
        ("cohort.size=2", "choose from cohort-size, shortlist"),
        ("cohort.cohort-size=0", "at least 1"),
        ("norm.adaptive-top=3", "none of these systems reads"),
    ):
        assert message in copied.refuses(f"--sweep={sweep}")


def test_a_variant_shares_the_features_until_it_changes_them(copied):
    variant = copied.folder / "conf/variants/soft"
    write(variant / "map.conf", "--relevance=4\n")
    output = made(copied.run("--variant=soft", "--adapter=none", "--stop-stage=7"))
    assert output == ["variants/soft/background", "variants/soft/models/map", "scores/soft+map"]
    write(variant / "mfcc.conf", "--num-ceps=9\n")
    assert "num-ceps 15 -> 9" in copied.refuses("--variant=soft", "--adapter=none", "--stage=8")


def test_another_tools_scores_are_measured_like_ours(copied, tmp_path):
    lines = copied.score_bytes()["map"].decode().splitlines(keepends=True)
    theirs = write(tmp_path / "their scores", "".join(lines[::-1]))
    copied.run(f"--scores=theirs:{theirs}", "--stage=7")
    assert copied.results().min_dcf["theirs"] == copied.results().min_dcf["map"]
    assert "a system of ours" in copied.refuses(f"--scores=map:{theirs}", "--stage=7")
    write(theirs, "".join(lines[1:]))
    assert "is not in" in copied.refuses(f"--scores=theirs:{theirs}", "--stage=7")


def test_sweeping_the_split_makes_an_experiment_for_each_seed(tmp_path):
    for speaker in (f"f{number}" for number in range(12)):
        for take in range(2):
            record(tmp_path / "voices" / speaker / f"{take}.wav", speaker)
    recipe = Recipe.new(tmp_path / "recipe", "voices")
    corpus = "--corpus=folders", f"--corpus-dir={tmp_path / 'voices'}", "--adapter=none"
    recipe.run(*corpus, "--sweep=folders.seed=0,1", "--stop-stage=7")
    other = Recipe(recipe.folder, "voices@seed=1")
    assert recipe.scores("map").keys() != other.scores("map").keys()
    assert recipe.run("--stop-stage=1").startswith("experiment voices:")


@needs_shared("librispeech-16k")
@pytest.mark.parametrize(
    ("sources", "conf", "dimension"),
    [
        (("16k", "16k"), "conf", 40),
        (("16k", "8k"), "conf", 30),
        (("16k",) * 2, "conf/published", 30),
    ],
)
def test_the_front_end_takes_the_wide_band_only_where_it_is(tmp_path, sources, conf, dimension):
    import soxr

    for number, reader in enumerate(("174", "251", "652", "777")):
        source = SHARED / f"librispeech-{sources[number % 2]}/dev-clean/{reader}"
        for file in sorted(source.glob("*/*.opus"))[:2]:
            samples, rate = soundfile.read(file)
            path = write(tmp_path / "voices" / reader / f"{file.stem}.wav", "")
            soundfile.write(path, soxr.resample(samples, rate, 44100), 44100)  # headers mislead
    recipe = Recipe.new(tmp_path / "recipe", "voices")
    corpus = "--corpus=folders", f"--corpus-dir={tmp_path / 'voices'}", "--model=none"
    output = recipe.run(*corpus, f"--conf={conf}", "--stop-stage=2")
    assert f'"dimension": {dimension}' in (recipe.exp / "features/test/stamp.json").read_text()
    assert ("have the wide band" in output) == (dimension == 40)
