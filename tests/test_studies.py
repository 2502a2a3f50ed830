"""The whole-study scripts, their report, and the use of a finished system."""

import json
import re
import shutil

import numpy as np
import pytest
import soundfile

from dfasv.api import UserError, Verifier
from helpers import Recipe, made, needs, record, write


@needs("chromium")
def test_both_papers_studies_in_a_browser(copied):
    from playwright.sync_api import sync_playwright

    copied.run("--stage", 6, "--stop-stage", 7, script="local/reproduce_dfa.sh")
    copied.run("--stage", 4, "--enroll-seconds", "2,4", script="local/compare_enrollment.sh")
    assert len(copied.results()) == 6 + 9 + 12
    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=flags
        ).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.set_viewport_size({"width": 500, "height": 800})
        page.goto((copied.exp / "report.html").as_uri())
        assert re.match(
            r"(\S+ has|\d+ systems tie for) the lowest minDCF", page.inner_text("#answer")
        )
        assert (
            page.evaluate("[...document.images].filter(image => image.naturalWidth > 500).length")
            == 11
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 500
        assert all(
            part in page.inner_text("body")
            for part in ("Z = 140 is capped at 5", "mllr ran with a prior", "McNemar")
        )
        assert re.search(r"without restraint, as published: .*map\+mve", page.inner_text("body"))
        assert len([url for url in requests if not url.startswith("data:")]) == 1
    for name in ("fig3-negatives.pdf", "centres.png", "table1.tex", "table2.md", "times.tsv"):
        assert (copied.exp / "report" / name).stat().st_size > 50


def test_new_speakers_score_as_in_the_recipe_and_outlive_reruns(copied, tiny, tmp_path):
    write(copied.folder / "conf/channel.conf", "--rank=3\n--piece-seconds=1\n")
    options = "--enroll=map,kemllr", "--enroll-seconds=4", "--adapter=sim-e-mvse3", "--norm=z,t,as"
    copied.run(*options, "--stop-stage", 7)
    mine = [shutil.copy(tiny / f"my audio/mt1-enroll{n}.wav", tmp_path) for n in (0, 1)]
    test = tiny / "my audio/mt1-test0.wav"
    names = ["kemllr-4s+sim-e-mvse3+asnorm", "map-4s+znorm", "map-4s+tnorm"]
    verifiers = [Verifier(copied.exp, name) for name in names]
    assert verifiers[0].enroll("../new", mine) == "m"
    for path in mine:
        (tmp_path / path).unlink()
    for again in (False, True):
        if again:
            write(copied.folder / "conf/map.conf", "--relevance=5\n")
            copied.run("--stage", 4, "--stop-stage", 7, *options)
        for verifier in verifiers:
            expected = copied.scores(verifier.system)["mt1", "mt1-test0"]
            assert [verifier.score(s, test) for s in ("../new", "mt1")] == pytest.approx(
                [expected] * 2, abs=1e-4
            )
    with pytest.raises(UserError, match="no calibration"):
        verifiers[1].verify("mt1", test)


def test_verify_tells_accept_reject_and_error_apart(copied, tmp_path):
    own, noise = record(tmp_path / "own.wav", "f9", 8), tmp_path / "noise.wav"
    soundfile.write(noise, np.random.default_rng(0).normal(0, 0.1, 80000), 8000)
    assert "'f'" in copied.run("exp/tiny", "ada", own, script="utils/enroll.py")
    assert "--replace" in copied.refuses("exp/tiny", "ada", own, script="utils/enroll.py")
    verdict = json.loads(copied.run("--json", "exp/tiny", "ada", own, script="utils/verify.py"))
    assert verdict["decision"] == "accept"
    assert verdict["llr"] > verdict["threshold"] == pytest.approx(np.log(9.9))
    assert copied.run(
        "exp/tiny", "ada", record(tmp_path / "b.wav", "m8"), script="utils/verify.py", status=1
    ).startswith("reject")
    assert "too little" in copied.refuses("exp/tiny", "ada", noise, script="utils/verify.py")
    with pytest.raises(UserError, match="not enrolled"):
        Verifier(copied.exp).verify("bob", own)


def test_best_needs_no_labels_and_can_borrow_a_calibration(fresh, corpus, tiny):
    script = fresh.folder / "local/best.sh"
    fewer = script.read_text().replace("wide,linear,fast,plain", "linear,plain")
    write(script, fewer.replace("(2 2 2 1)", "(2 1)"))
    write(fresh.folder / "small/ubm.conf", "--num-gauss=8\n")
    fresh.run(
        "--corpus", "kaldi", "--corpus-dir", corpus, "--conf", "small", script="local/best.sh"
    )
    labelled = fresh.score_bytes()["best"]
    members = [fresh.scores(f"{v}+map+asnorm") for v in ("linear", "plain")]
    trial, audio = ("ft0", "ft0-test0"), corpus / "my audio/ft0-test0.wav"
    assert fresh.scores("best")[trial] == pytest.approx(
        np.average([member[trial] for member in members], weights=[2, 1])
    )
    assert Verifier(fresh.exp).verify("ft0", audio).score == pytest.approx(
        fresh.scores("best")[trial], abs=1e-4
    )

    for top in (fresh.exp, fresh.data):
        shutil.copytree(top, top.with_name("labelled"))
    write(corpus / "trials", re.sub(r" \w*target", "", (corpus / "trials").read_text()))
    output = fresh.run("--calibrate-on", "labelled", script="local/best.sh")
    assert "scores/best" in made(output) and fresh.score_bytes()["best"] == labelled
    assert "the experiment labelled" in (fresh.exp / "report.html").read_text()
    other = Recipe(fresh.folder, "labelled")
    assert Verifier(fresh.exp).verify("ft0", audio) == Verifier(other.exp).verify("ft0", audio)
