"""What a run makes again, and what it must never lose."""

import shutil
import sys

import pytest

from dfasv.api import Verifier
from dfasv.formats.archives import read_gmm
from dfasv.formats.fingerprints import fingerprint
from helpers import ROOT, made, write

PROGRAM = '''
"""{}"""
def halve(x: {}):  # {}
    if x < 0:
        raise UserError("{}")
    say(f"{} {{x}}")
    return x / 2
'''


def test_a_fingerprint_changes_with_the_computation_alone(tmp_path):
    first, second = (PROGRAM.format(*[word] * 5) for word in ("one", "two"))
    prints = [
        fingerprint(write(tmp_path / "a.py", text))
        for text in (first, second, first.replace("/ 2", "/ 3"), first.replace("< 0", "< 1"))
    ]
    assert prints[0] == prints[1] and len(set(prints)) == 3


def test_editing_dfa_retrains_no_ubm_and_a_comment_nothing(copied):
    library = shutil.copytree(ROOT / "src", copied.folder / "src") / "dfasv"
    for file in [
        *library.glob("[!m]*/*.py"),
        *library.glob("maths/*.py"),
        *copied.folder.glob("steps/**/*.py"),
    ]:
        write(file, file.read_text() + "\n# a comment\n")
    for name in ("pipeline/jobs.py", "pipeline/output.py", "commands.py"):
        write(library / name, (library / name).read_text() + "EDITED = True\n")
    assert made(copied.run("--stop-stage=7")) == []
    write(library / "maths/dfa.py", (library / "maths/dfa.py").read_text() + "EDITED = True\n")
    assert made(copied.run("--stop-stage=7")) == ["models/map+lr-mvse"]


def test_a_failed_run_leaves_the_last_good_system(copied, tiny):
    test = tiny / "my audio/ft0-test0.wav"
    Verifier(copied.exp).enroll("ada", tiny / "my audio/ft0-enroll0.wav")
    before = [Verifier(copied.exp).verify(speaker, test) for speaker in ("ada", "ft0")]
    write(copied.folder / "conf/ubm.conf", "--num-gauss=8\n--num-iters=2\n")
    write(copied.folder / "local/broken.py", "def adapt(problem):\n    return 1 / 0\n")
    assert "ubm" in made(copied.refuses("--adapter=local/broken.py"))
    verifier = Verifier(copied.exp)
    verifier.enroll("bob", tiny / "my audio/ft0-enroll0.wav")
    assert [verifier.verify(speaker, test) for speaker in ("ada", "ft0")] == before
    assert verifier.score("bob", test) == before[0].score

    copied.run()
    assert verifier.score("ft0", test) == pytest.approx(
        copied.scores("map+lr-mvse")["ft0", "ft0-test0"], abs=1e-4
    )
    assert verifier.score("ft0", test) != before[1].score and not (copied.exp / ".kept").exists()


def test_a_corpus_that_is_gone_or_has_moved(fresh, corpus, tiny, tmp_path):
    fresh.run("--corpus=kaldi", f"--corpus-dir={corpus}", "--calibrate-on=none", "--stop-stage=2")
    assert '"calibrate_on": "none"' in (fresh.exp / "experiment.json").read_text()
    fresh.run("--adapter=none")
    test = tiny / "my audio/ft0-test0.wav"
    verdict, moved = Verifier(fresh.exp).verify("ft0", test), corpus.rename(tmp_path / "moved")
    assert made(fresh.run("--adapter=none")) == []

    edited = (fresh.data / "trials").read_text() + "ft0 mt0-test0 nontarget\n"
    write(fresh.data / "trials", edited)
    assert "give its new place with --corpus-dir" in fresh.refuses("--adapter=none")
    assert Verifier(fresh.exp).verify("ft0", test) == verdict

    other = shutil.copytree(moved, tmp_path / "other")
    for name in ("utt2spk", "wav.scp"):
        lines = (other / "enroll" / name).read_text().splitlines(keepends=True)
        write(other / "enroll" / name, "".join(f"x{line}" for line in lines))
    assert "holds another corpus" in fresh.refuses("--name=tiny", f"--corpus-dir={other}")
    output = fresh.run("--name=tiny", f"--corpus-dir={moved}", "--adapter=none", "--stop-stage=7")
    assert made(output) == ["data", "features/background", "features/enroll", "features/test"]
    assert [path.read_text() for path in fresh.data.glob(".backup/*/trials")] == [edited]


def test_a_command_that_failed_is_tried_again(fresh, corpus):
    listed = (corpus / "test/wav.scp").read_text()
    entry = "my audio/ft0-test0.wav"
    write(corpus / "test/wav.scp", listed.replace(entry, f"test -d ready && cat '{entry}' |"))
    fresh.run("--corpus=kaldi", f"--corpus-dir={corpus}", "--skip-bad-audio", "--stop-stage=2")
    counts = fresh.exp / "features/test/utt2num_frames"
    assert "ft0-test0 0\n" in counts.read_text()
    (corpus / "ready").mkdir()
    assert "features/test" in made(fresh.run("--stop-stage=2"))
    assert "ft0-test0 0\n" not in counts.read_text()


def test_em_resumes_and_does_not_restart(copied, finished):
    shutil.rmtree(copied.exp / "ubm")
    stop_early = """
import sys
from dfasv.cli.start import status_of
from dfasv.pipeline.ubm_training import Checkpoints
save = Checkpoints.save
def save_five(self, gmms):
    save(self, gmms)
    if self.done == 5:
        raise KeyboardInterrupt
Checkpoints.save = save_five
sys.exit(status_of(["steps/03_train_ubm.py", "--nj=1", "data/tiny", "exp/tiny"]))
"""
    copied.run("-c", stop_early, script=sys.executable, status=130)
    copied.run("--stage=3", "--stop-stage=3")
    assert " 5 of " in (copied.exp / "log/03_train_ubm.log").read_text().split("\n# ")[-1]
    ours, theirs = (read_gmm(recipe.exp / "ubm/f/final.dubm") for recipe in (copied, finished))
    assert (ours.means == theirs.means).all()


def test_the_shortlist_finds_the_exact_cohorts(copied):
    cohorts = []
    for shortlist in (0, 2):
        settings = "--cohort-size=2", f"--shortlist={shortlist}"
        copied.run(*settings, "data/tiny", "exp/tiny", script="steps/05_select_cohorts.py")
        cohorts.append((copied.exp / "cohorts/map/cohorts").read_text())
    assert cohorts[0] == cohorts[1] and len(cohorts[0].splitlines()) == 16


def test_a_size_that_the_user_wrote_is_used_or_refused(fresh):
    write(fresh.folder / "conf/ubm.conf", "--num-gauss=4096\n")
    assert "not 4096; add speech" in fresh.refuses("--corpus=demo", "--stop-stage=3")


def test_an_importer_takes_options_of_its_own_through_run_sh(fresh, tiny):
    script = (ROOT / "local/01_prepare_kaldi.py").read_text()
    script = script.replace(
        "    return parser", '    parser.add_argument("--note")\n    return parser'
    )
    script = script.replace("    places =", '    print("noted", given.note)\n    places =')
    write(fresh.folder / "local/01_prepare_mine.py", script)
    corpus = "--corpus=mine", f"--corpus-dir={tiny}", "--stop-stage=1"
    assert "--note NOTE" in fresh.run(*corpus, "--help")
    assert "noted a b" in fresh.run(*corpus, "--note", "a b")
    assert made(fresh.run("--stop-stage=1")) == []  # it is remembered
    assert "did you mean --note" in fresh.refuses("--notes=x")
