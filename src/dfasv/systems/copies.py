"""Degraded copies of recordings, for a test condition or to add to the speech that is learned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xxhash

from dfasv.formats.degradation import degrade, parse_degradation
from dfasv.settings import Options, setting
from dfasv.systems.recordings import WIDE_RATE, Audio
from dfasv.systems.system import Parts


@dataclass(frozen=True)
class AugmentOptions(Options):
    conf = "augment"
    background: str = setting(
        "",
        "degraded copies of each background utterance: telephone,reverb adds two, and "
        "telephone|reverb adds one of them",
    )
    enroll: str = setting("", "the same for each enrollment utterance")

    def copies(self, kind: str) -> tuple[str, ...]:
        """The degradations for a kind of set. Tests get none."""
        listed = {"background": self.background, "enroll": self.enroll}.get(kind, "")
        return tuple(name for name in listed.replace(" ", "").split(",") if name)

    def conflict(self) -> str | None:
        for copy in self.copies("background") + self.copies("enroll"):
            for name in choices(copy):
                if not parse_degradation(name):
                    known = "cut-2s, noise-10db, reverb, telephone or filter"
                    return f"'{name}' is unknown; write {known}"
        return None


def choices(copy: str) -> list[str]:
    """A copy written as A|B gets one of these degradations, drawn anew for each recording."""
    return copy.split("|")


def needs_noise(degradations: Sequence[str]) -> bool:
    return any(name.startswith("noise") for copy in degradations for name in choices(copy))


def copy_key(utterance: str, degradation: str) -> str:
    return f"{utterance}#{degradation}"


def degraded(audio: Audio, name: str, noise: Audio | None) -> Audio:
    """The seed comes from the samples, so a recording gets the same copy under any id."""
    audio = audio.at_most(WIDE_RATE)
    names = choices(name)
    seed = xxhash.xxh32_intdigest(audio.samples.data)
    degradation = parse_degradation(names[seed % len(names)])
    assert degradation
    added: np.ndarray | None = noise.at(audio.rate).samples if noise else None
    return Audio(degrade(audio.samples, audio.rate, degradation, seed, added), audio.rate)


def training_noise(parts: Parts) -> Audio | None:
    """The noise that a system adds to copies of an enrollment, if it makes such copies."""
    if not needs_noise(parts.settings(AugmentOptions).copies("enroll")):
        return None
    return Audio(parts.arrays("noise")["samples"], WIDE_RATE)
