"""What an experiment keeps on disk, what it leaves out, and files that are late or do not fit."""

import shutil
import threading

import numpy as np
import pytest

from dfasv.api import Verifier
from dfasv.errors import UserError
from dfasv.formats.archives import write_ark
from dfasv.formats.tables import read_pairs, write_rows
from dfasv.pipeline.jobs import Runner
from dfasv.pipeline.store import Folder
from helpers import ENVIRONMENT, made, write

MAP_SCORES = "--corpus", "kaldi", "--adapter", "none", "--stop-stage", 7, "--nj", 1


def archives(recipe, *kinds):
    return [path for kind in kinds for path in (recipe.exp / kind).rglob("*.ark")]


def test_a_test_that_also_enrolls_is_stored_once_and_scores_as_in_the_verifier(fresh, corpus):
    audio = shutil.copy(corpus / "my audio/ft1-enroll0.wav", corpus / "copy.wav")
    for name, line in {
        "test/wav.scp": f"twin {audio}",
        "test/utt2spk": "twin ft1",
        "trials": "ft0 twin nontarget",
    }.items():
        write(corpus / name, f"{(corpus / name).read_text()}{line}\n")
    write(fresh.folder / "conf/channel.conf", "--rank=3\n")
    fresh.run(*MAP_SCORES, "--corpus-dir", corpus)

    def record(scp, key):
        path, _, offset = read_pairs(fresh.exp / scp)[key].rpartition(":")
        return (fresh.exp / path).stat().st_ino, offset

    for scp in ("features/{}/feats.scp", "frames/{}/chosen_f.scp", "frames/{}/factors_f.scp"):
        assert record(scp.format("test"), "twin") == record(scp.format("enroll"), "ft1-enroll0")
    assert record("models/map/anti.scp", "ft0") == record("models/map/anti.scp", "ft1")
    score = Verifier(fresh.exp, "map").score("ft0", audio)
    assert score == pytest.approx(fresh.scores("map")["ft0", "twin"], abs=1e-5)
    assert made(fresh.run(*MAP_SCORES)) == []


def test_very_many_short_models_are_made_on_demand(fresh, corpus):
    """The first ten models have twins among the last, which are not stored."""
    pieces = {f"m{n:04}": n % 1000 % 10 for n in range(1010)}
    rows = ((name, "ft0-enroll0", 0.3 * n, 0.3 * n + 0.4) for name, n in pieces.items())
    write_rows(corpus / "enroll/segments", rows)
    write_rows(corpus / "enroll/utt2spk", ((name, name) for name in pieces))
    write_rows(corpus / "enroll/spk2gender", ((name, "f") for name in pieces))
    write_rows(corpus / "trials", ((name, "ft1-test0") for name in pieces))
    write(corpus / "enroll/wav.scp", "ft0-enroll0 my audio/ft0-enroll0.wav\n")
    write(fresh.folder / "conf/ubm.conf", "--num-gauss=32\n--num-iters=2\n")
    write(fresh.folder / "conf/cohort.conf", "--cohort-size=1\n")
    write(fresh.folder / "conf/mfcc.conf", "--vad=false\n")
    fresh.run(*MAP_SCORES, "--corpus-dir", corpus, "--adapter", "lr-mvse")
    fresh.run(fresh.exp, script="utils/clean.py")
    for system in ("map", "map+lr-mvse"):
        assert len(read_pairs(fresh.exp / "models" / system / "target.scp")) == 50
        scores = [score for _, score in sorted(fresh.scores(system).items())]
        assert scores[:10] == scores[1000:] and len(set(scores)) == 10
        score = Verifier(fresh.exp, system).score("m1009", corpus / "my audio/ft1-test0.wav")
        assert score == pytest.approx(scores[-1], abs=1e-5)


def test_cleaning_keeps_the_system_and_the_next_run_trains_nothing(copied, tiny, tmp_path):
    audio, scores = tiny / "my audio/ft0-test0.wav", copied.score_bytes()
    assert "freed" in copied.run(copied.exp, script="utils/clean.py")
    assert {path.parent.name for path in archives(copied, "features", "frames")} == {"background"}
    verifier = Verifier(copied.exp)
    expected = copied.scores("map+lr-mvse")["ft0", "ft0-test0"]
    assert verifier.score("ft0", audio) == pytest.approx(expected, abs=1e-5)
    verifier.enroll("new", sorted(tiny.glob("my audio/ft1-*.wav")), gender="f")
    copied.run(copied.exp, tmp_path / "a.dfasv", script="utils/export.py")
    assert set(made(copied.run("--stage", 8))) <= {"report"}
    assert "--stage 2" in copied.refuses("--stage", 4, "--enroll", "mllr")
    remade = [f"{kind}/{name}" for kind in ("features", "frames") for name in ("enroll", "test")]
    assert [name for name in made(copied.run()) if name != "report"] == remade
    assert copied.score_bytes() == scores


def test_cleaning_is_refused_when_the_corpus_is_gone(fresh, corpus):
    fresh.run(*MAP_SCORES, "--corpus-dir", corpus)
    before = archives(fresh, "features", "frames")
    shutil.rmtree(corpus)
    assert "Nothing was deleted" in fresh.refuses(fresh.exp, script="utils/clean.py")
    assert archives(fresh, "features", "frames") == before


def test_a_stage_that_would_not_fit_does_not_start(fresh, tiny, tmp_path, monkeypatch):
    nearly_full = "import shutil\nreal = shutil.disk_usage\n"
    nearly_full += "shutil.disk_usage = lambda path: real(path)._replace(free=1000)\n"
    write(tmp_path / "site/sitecustomize.py", nearly_full)
    monkeypatch.setitem(ENVIRONMENT, "PYTHONPATH", f"{ENVIRONMENT['PYTHONPATH']}:{tmp_path}/site")
    output = fresh.refuses(*MAP_SCORES, "--corpus-dir", tiny)
    assert "features/background needs about 1 MB more" in output
    assert not archives(fresh, "features")


def first_value(folder):
    return float(folder.archive("feats")["a"][0])


def test_two_workers_wait_for_files_that_appear_late(tmp_path):
    distributed = pytest.importorskip("distributed")
    folder = Folder(tmp_path, "an identity", frozenset(["feats.scp"]))
    with pytest.raises((UserError, FileNotFoundError)):
        Runner(1, None).map(first_value, [[folder]])
    late = [
        threading.Timer(0.5, write, [tmp_path / "feats.scp", "a feats.ark:2\n"]),
        threading.Timer(1.5, write_ark, [tmp_path / "feats.ark", {"a": np.array([7.0])}]),
    ]
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, processes=False, **loopback) as cluster:
        runner = Runner(2, cluster.scheduler_address)
        runner.map(int, [[]])
        for timer in late:
            timer.start()
        assert runner.map(first_value, [[folder]] * 2) == [7, 7]
        distributed.default_client().close()
