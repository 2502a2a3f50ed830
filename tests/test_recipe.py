"""The recipe as its users run it."""

import re
import shutil

import kaldiio
import numpy as np
import pytest
import soundfile

from dfasv.formats.archives import Archive
from helpers import ROOT, made, write

ODD = {
    "ft0": "<b>",
    "ft1": "=1+1",
    "ft2": "0012",
    "ft3": "12",
    "mt0": "..",
    "mt1": "a/b",
    "mt2": "NA",
    "mt3": "é",
}


def snapshot(recipe):
    return {
        p: p.stat().st_mtime_ns for top in ("data", "exp") for p in (recipe.folder / top).rglob("*")
    }


def test_outputs_and_a_rerun_that_changes_nothing(finished, tiny):
    listed = [tuple(line.split()[:2]) for line in (tiny / "trials").read_text().splitlines()]
    assert list(finished.scores("map+lr-mvse")) == listed
    assert finished.results().eer.max() < 40
    assert "only 6 speakers, and not 20" in (finished.exp / "report.html").read_text()
    before = snapshot(finished)
    output = finished.run()
    assert output.startswith("experiment tiny")
    assert not made(output)
    assert snapshot(finished) == before


def test_untidy_tables_odd_ids_and_one_job_give_the_same_scores(fresh, corpus, finished):
    for path in [corpus / "trials", *corpus.glob("*/utt2spk"), *corpus.glob("*/spk2gender")]:
        words = ODD | {"f": "Female", "m": "M", "target": "Target", "nontarget": "imp"}
        lines = [
            "\t".join(words.get(w, w) for w in line.split())
            for line in path.read_text().splitlines()
        ]
        write(path, "\ufeff" + "\r\n\r\n".join(lines[::-1]))
    fresh.run("--corpus=kaldi", f"--corpus-dir={corpus}", "--nj=1")
    for system in ("map", "map+lr-mvse"):
        assert fresh.scores(system) == {
            (ODD[m], t): s for (m, t), s in finished.scores(system).items()
        }
    page = (fresh.exp / "report.html").read_text()
    assert "<b>" not in page
    assert (fresh.data / "enroll/spk2gender").read_bytes().startswith(b".. m\n0012 f\n")


def test_only_what_depends_on_a_change_runs_again(copied, finished):
    write(copied.folder / "conf/cohort.conf", "--cohort-size=2\n")
    assert "cohort-size 20 -> 2. Start from there: ./run.sh --stage 5" in copied.refuses(
        "--stage", 7
    )
    adapted = [f"{kind}/map+lr-mvse" for kind in ("models", "scores", "metrics", "calibration")]
    output = copied.run()
    assert made(output) == ["cohorts/map", *adapted, "report"]
    assert "stage 5: cohort-size 20 -> 2" in output
    assert str(copied.exp) in (copied.exp / "features/test/feats.scp").read_text()

    scores, exp = copied.score_bytes(), copied.exp
    (exp / "features/test/feats.2.ark").unlink()
    write(
        exp / "frames/enroll/gselect_f.1.ark",
        (exp / "frames/enroll/gselect_f.1.ark").read_bytes()[:-9],
    )
    shutil.copy2(exp / "models/map/target.1.ark", exp / "models/map/target.2.ark")
    script = copied.folder / "steps/05_select_cohorts.py"
    write(script, script.read_text() + "EDITED = True\n")
    write(exp / "models/map/notes.txt", "mine")
    shutil.rmtree(exp / "report")
    assert made(copied.run()) == [
        "features/test",
        "frames/enroll",
        "models/map",
        "cohorts/map",
        "report",
    ]
    assert copied.score_bytes() == scores and (exp / "models/map/notes.txt").read_text() == "mine"
    assert "1 jobs to run, 7 already done" in (exp / "log/04_enroll.log").read_text()


def test_the_manuals_own_adapter_and_method(copied):
    blocks = re.findall(
        r"```python\n# (local/\w+\.py)\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S
    )
    for name, code in blocks:
        assert len(code.splitlines()) < 30
        write(copied.folder / name, code)
    command = "--stage", 6, "--adapter", "local/my_adapter.py"
    copied.run(*command)
    assert "map+my_adapter" in (copied.exp / "report.html").read_text()
    assert len(copied.results()) == 3
    script = copied.folder / "local/my_adapter.py"
    write(script, script.read_text().replace("0.5", "0.4"))
    assert made(copied.run(*command, "--stop-stage", 7)) == [
        "models/map+my_adapter",
        "scores/map+my_adapter",
    ]
    write(script, "def adapt(problem):\n    return 1 / 0\n")
    assert "my_adapter.py:2: ZeroDivisionError" in copied.refuses(*command)
    write(script, "def adapt(problem):\n    problem.ubm.means[:] += 1\n")
    assert "work on a .copy()" in copied.refuses(*command)
    output = copied.run("--stage", 4, "--enroll", "local/my_method.py")
    assert "map+my_adapter is left out" in output
    assert set(copied.results().index) == {
        "map",
        "map+lr-mvse",
        "my_method",
    }


def test_refusals(copied, corpus):
    assert "did you mean --adapter" in copied.refuses("--adaptor", "mve")
    assert "did you mean lr-mvse" in copied.refuses("--adapter", "lr-msve")
    assert "own --name" in copied.refuses("--corpus", "kaldi", "--corpus-dir", corpus)
    assert "inside the corpus" in copied.refuses("--corpus", "folders", "--corpus-dir", ".")
    assert "must be the folder" in copied.refuses(
        "--corpus=folders", f"--corpus-dir={corpus}", "--name=x"
    )
    assert "experiment tiny:" in copied.run("--stop-stage", 1)
    assert "--stage 4" in copied.refuses("--stage", 6, "--enroll", "mllr", "--adapter", "mve")
    assert "e-mvse70 needs 71 background speakers" in copied.refuses(
        "--stage", 6, "--adapter", "e-mvse70"
    )
    write(copied.exp / "models/map+mve/target.1.ark", "mine")
    assert "did not write this file" in copied.refuses("--stage", 6, "--adapter", "mve")
    write(copied.folder / "mine/dfa.conf", "\n--max-iter=3\n")
    assert "dfa.conf:2: unknown setting --max-iter; did you mean --max-iters" in copied.refuses(
        "--conf", "mine"
    )
    assert "dfa.conf:2" in copied.refuses()  # --conf is remembered


def test_bad_silent_and_changed_audio_without_labels_or_genders(fresh, corpus):
    audio = corpus / "my audio"
    for path in corpus.glob("*/spk2gender"):
        path.unlink()
    write(corpus / "trials", re.sub(r" \w*target", "", (corpus / "trials").read_text()))
    write(audio / "fb0-background0.wav", "")
    write(audio / "mt1-test1.wav", (audio / "mt1-test1.wav").read_bytes()[:9000])
    soundfile.write(audio / "ft0-test0.wav", np.zeros(8000), 8000)
    output = fresh.refuses("--corpus", "kaldi", "--corpus-dir", corpus)
    assert "background/wav.scp:1: fb0-background0" in output
    assert "test/wav.scp:17: mt1-test1" in output
    assert "scores and no metrics" in fresh.run(
        "--skip-bad-audio", "--adapter", "none", "--norm", "s"
    )
    scores = fresh.scores("map+snorm")
    assert len(scores) == 96
    assert scores["ft1", "ft0-test0"] == scores["mt1", "mt1-test1"] == min(scores.values())
    assert (fresh.exp / "ubm/all/final.dubm").exists() and fresh.results().empty
    assert "1 test utterance(s) have no speech" in (fresh.exp / "report.html").read_text()

    shutil.copy(audio / "mt1-test0.wav", audio / "mt1-test1.wav")
    assert made(fresh.run("--stop-stage", 4)) == ["data", "features/test", "frames/test"]
    for take in (0, 1):
        soundfile.write(audio / f"mt2-enroll{take}.wav", np.zeros(8000), 8000)
    assert "no speech was found for mt2" in fresh.refuses("--skip-bad-audio")


def test_segments_pipes_and_a_cross_gender_trial(fresh, corpus, finished):
    keys = [line.split()[0] for line in (corpus / "test/wav.scp").read_text().splitlines()]
    takes = [soundfile.read(corpus / f"my audio/{key}.wav", dtype="int16")[0] for key in keys]
    soundfile.write(corpus / "long.wav", np.concatenate(takes), 8000)
    write(corpus / "test/wav.scp", "long cat long.wav |\n")
    step = len(takes[0]) / 8000
    write(
        corpus / "test/segments",
        "".join(f"{key} long {i * step} {(i + 1) * step}\n" for i, key in enumerate(keys)),
    )
    write(corpus / "trials", (corpus / "trials").read_text() + "ft0 mt0-test0 nontarget\n")
    fresh.run("--corpus", "kaldi", "--corpus-dir", corpus, "--stop-stage", 7, "--adapter", "none")
    scores = fresh.scores("map")
    assert np.isfinite(scores.pop(("ft0", "mt0-test0"))) and scores == finished.scores("map")


def test_score_tools(copied):
    key, first, second = (
        copied.data / "trials",
        *(copied.exp / f"scores/{s}/scores" for s in ("map", "map+lr-mvse")),
    )
    names, values = map(
        str.split,
        copied.run(key, first, "--bootstrap", 20, script="utils/evaluate.py").splitlines(),
    )
    assert float(values[names.index("min_dcf")]) == float(f"{copied.results().min_dcf['map']:.6g}")
    itself = copied.run(key, first, first, "--bootstrap", 20, script="utils/compare.py")
    assert "difference\t0\t0\tnan" in itself  # paired resamplings never differ
    assert "cross-validation" in copied.run(key, first, second, "fused", script="utils/fuse.py")
    assert "will not be replaced" in copied.refuses(key, first, "fused", script="utils/fuse.py")
    assert "shares trials" in copied.refuses(
        key, first, "new", "--train", key, first, script="utils/fuse.py"
    )
    assert "cllr" in copied.run("--llr", key, "fused", script="utils/evaluate.py")


def test_every_script_has_help(fresh):
    for path in [
        fresh.folder / "run.sh",
        *fresh.folder.glob("*/*.py"),
        *fresh.folder.glob("local/*.sh"),
    ]:
        assert fresh.run("--help", script=str(path)).startswith(f"usage: {path.name}")


def test_new_costs_reach_the_report_without_a_bootstrap(copied):
    write(copied.folder / "conf/bootstrap.conf", "--replicates=0\n")
    copied.run("--stage", 8)
    before = copied.results().min_dcf["map"]
    write(copied.folder / "conf/cost.conf", "--c-miss=20\n--c-fa=2\n")
    copied.run("--stage", 8)
    assert copied.results().min_dcf["map"] == pytest.approx(2 * before, rel=1e-4)


def test_stage_8_misses_a_system_that_was_asked_for(copied):
    for option in ("--extractor=ivector", "--negatives=3"):
        assert "is missing or unfinished" in copied.refuses("--stage", 8, option)


def test_a_copied_importer_is_a_corpus_of_its_own(fresh, tiny):
    shutil.copy(ROOT / "local/01_prepare_kaldi.py", fresh.folder / "local/01_prepare_mine.py")
    command = "--corpus=mine", f"--corpus-dir={tiny}", "--stop-stage=1"
    assert [made(fresh.run(*command)) for _ in range(2)] == [["data"], []]


def test_finished_features_are_used_as_they_are_at_any_scale(fresh, corpus, finished):
    write(fresh.folder / "conf/mfcc.conf", "--vad=false\n--delta-order=0\n--normalization=none\n")
    for name, scale in {"loud-first": np.r_[10, np.ones(29)], "faint": 1e-5}.items():
        for part in ("background", "enroll", "test"):
            (corpus / part / "wav.scp").unlink(missing_ok=True)
            ours = Archive(finished.exp / f"features/{part}/feats.scp")
            scaled = {key: (ours[key] * scale).astype(np.float32) for key in ours}
            kaldiio.save_ark(f"{corpus}/{part}.ark", scaled, scp=f"{corpus}/{part}/feats.scp")
        fresh.run("--corpus=kaldi", f"--corpus-dir={corpus}", "--stop-stage=7")
        stored = Archive(fresh.exp / "features/test/feats.scp")
        np.testing.assert_allclose(stored["ft0-test0"], scaled["ft0-test0"], rtol=1e-6)
        for system in ("map", "map+lr-mvse"):
            assert fresh.scores(system) == pytest.approx(finished.scores(system), abs=5e-3), name
