"""The papers' forms of the methods, and the degraded copies that `best` learns from."""

import numpy as np
import pytest
from scipy import signal

from dfasv.formats.degradation import Degradation, degrade
from dfasv.systems.copies import AugmentOptions, degraded, needs_noise
from dfasv.systems.recordings import Audio


def test_the_dfa_study_has_the_papers_form_and_leaves_the_default_alone(copied):
    default = copied.score_bytes()["map+lr-mvse"]
    copied.run("--stage", 6, "--stop-stage", 7, script="local/reproduce_dfa.sh")
    study = copied.scores("map+lr-mvse")
    assert copied.score_bytes()["map+lr-mvse"] != default
    copied.run("--stage", 6, "--stop-stage", 7)
    assert copied.score_bytes()["map+lr-mvse"] == default
    copied.run("--stage", 2, "--stop-stage", 7, "--conf", "conf/published")
    assert copied.scores("map+lr-mvse") == pytest.approx(study, abs=1e-6)
    assert "--set dfa.bee" in copied.refuses("--set", "dfa.bee=1")


def test_the_cohort_adapter_takes_every_eigenvoice_that_there_is(copied):
    copied.run("--stage", 6, "--stop-stage", 7, "--adapter", "cohort-mvse,cohort-mvse5")
    scores = copied.score_bytes()
    assert scores["map+cohort-mvse"] == scores["map+cohort-mvse5"] != scores["map"]


def test_a_copy_with_choices_gets_each_of_them_for_some_recording(random):
    assert needs_noise(AugmentOptions(background="filter | noise-5db").copies("background"))
    assert "'filer' is unknown" in AugmentOptions(background="reverb|filer").conflict()
    drawn = set()
    for _ in range(12):
        audio = Audio(random.normal(0, 0.1, 4000).astype(np.float32), 8000)
        copy = degraded(audio, "filter|noise-5db", None).samples
        [name] = [
            name
            for name in ("filter", "noise-5db")
            if (degraded(audio, name, None).samples == copy).all()
        ]
        drawn.add(name)
    assert len(drawn) == 2


def test_random_filters_keep_the_middle_of_the_band_and_differ_at_its_edges(random):
    white, edges = random.normal(0, 0.1, 32000), set()
    for seed in range(5):
        hertz, power = signal.welch(degrade(white, 16000, Degradation("filter"), seed), 16000)
        level = 10 * np.log10(power / signal.welch(white, 16000)[1])
        assert (abs(level[(hertz > 900) & (hertz < 1800)]) < 1).all()
        assert (level[hertz > 6000] < -12).all()
        edges.add(hertz[level > -3].max())
    assert len(edges) > 2
