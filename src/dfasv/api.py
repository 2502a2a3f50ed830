"""Enroll speakers, and judge new recordings.

verifier = Verifier("voices")
verifier.enroll("ada", ["ada1.wav", "ada2.wav"])
verifier.verify("ada", "unknown.wav").accepted
"""

import os
import unicodedata
import warnings
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dfasv.errors import Problems, UserError, near, suggest
from dfasv.formats.sources import CHANNELS
from dfasv.formats.tables import parse_gender
from dfasv.pipeline.jobs import one_blas_thread
from dfasv.systems.front_end import speech_seconds
from dfasv.verifying.engine import Voiceprint
from dfasv.verifying.hearing import LEAST_SECONDS, Given, Heard, clips_of, hear
from dfasv.verifying.roster import Roster
from dfasv.verifying.voices import Voices

__all__ = ["EnrollmentWarning", "UserError", "Verdict", "Verifier"]
SHORT_SECONDS = 10  # of enrollment speech; with less, the true speaker is often missed
type Place = str | os.PathLike[str]


class EnrollmentWarning(UserWarning):
    """The speaker was enrolled, but better recordings would serve them better."""


class Verdict(NamedTuple):
    speaker: str
    system: str
    accepted: bool
    llr: float  # the calibrated log-likelihood ratio, in natural logarithms
    threshold: float  # which the ratio must exceed
    score: float  # as in exp/NAME/scores/SYSTEM/scores
    speech_seconds: float

    def __bool__(self) -> bool:
        """Without this, a tuple is true, and `if verifier.verify(...)` would admit everyone."""
        return self.accepted


def _public[**P, R](method: Callable[P, R]) -> Callable[P, R]:
    """One BLAS thread gives the recipe's own scores, and a file's fault becomes a UserError."""

    @wraps(method)
    def guarded(*arguments: P.args, **named: P.kwargs) -> R:
        try:
            with one_blas_thread():
                return method(*arguments, **named)
        except OSError as error:
            reason = f"{error.filename or 'a file'}: {error.strerror or error}"
            raise UserError(
                f"{reason}; check the path, its permissions and the free space"
            ) from None

    return guarded


def _open(place: Place | None, system: str | None, model: Place | None) -> Roster:
    folder = Path(os.path.abspath(os.path.expanduser(place))) if place is not None else None
    if folder and not (folder / "voices.json").exists():
        is_experiment = any((folder / name).exists() for name in ("experiment.json", "scores"))
        if is_experiment or (folder.parent.name == "exp" and not model):
            from dfasv.verifying.experiment_roster import ExperimentRoster

            if model:
                raise UserError(f"{place} is an experiment; choose among its systems with --system")
            return ExperimentRoster(folder, system)
    if system:
        raise UserError(f"{place} is no experiment, so it has no systems; choose a --model")
    return Voices(folder, os.fspath(model) if model else None)


def _checked_name(speaker: str) -> str:
    if not isinstance(speaker, str):
        raise UserError(f"a speaker's name is text; write '{speaker}' in quotes")
    if not speaker.strip():
        raise UserError("the speaker's name is empty; give one")
    return speaker


def _length_and_content(heard: Heard) -> tuple[float, list[float]]:
    """A key to sort by. Of two equally long recordings, the same one always comes first."""
    return heard.seconds, heard.floor.tolist()


class Verifier:
    """`place` is a folder of voices, which the first enrollment makes, or a finished exp/NAME.

    A folder of voices takes a `model`: a bundle, a network or "gmm". An experiment takes a
    `system`. `channel` names the speaker's side, "left" or "right", in recordings that have two.
    Audio is a path, (samples, rate), or a list of these. Every fault in the input raises UserError.
    """

    @_public
    def __init__(
        self,
        place: Place | None = None,
        system: str | None = None,
        model: Place | None = None,
        channel: str | int | None = None,
        *,
        experiment: Place | None = None,  # another name for `place`
    ) -> None:
        if channel is not None and str(channel).lower() not in CHANNELS:
            raise UserError(f"unknown channel {channel}; {suggest(str(channel), CHANNELS)}")
        self._channel = CHANNELS.get(str(channel).lower())
        self._roster = _open(place if experiment is None else experiment, system, model)

    @property
    def system(self) -> str:
        """The name of the system or model."""
        return self._roster.engine().name

    def _hear(self, audio: Given) -> Heard:
        return hear(clips_of(audio, self._channel))

    def _voiceprint(self, speaker: str) -> Voiceprint:
        if voiceprint := self._roster.find(_checked_name(speaker)):
            return voiceprint
        guess = near(speaker, self._roster.names())
        raise UserError(f"{speaker} is not enrolled{guess}; add them with dfasv enroll")

    @_public
    def enroll(
        self,
        speaker: str,
        files: Given,
        gender: str | None = None,
        replace: bool = False,
        add: bool = False,
    ) -> str:
        """Remember a speaker, and return the name of their UBM: f, m or all.

        A speaker who exists needs `add`, for more recordings, or `replace`.
        """
        roster = self._roster
        problems = Problems()
        gender = parse_gender(str(gender), "gender", problems) if gender else None
        if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in _checked_name(speaker)):
            problems.append(f"the name {speaker!a} has a control character; choose a plain one")
        problems.raise_any()
        roster.engine()  # A model that cannot be loaded is reported before any audio is read.
        roster.check_free(speaker)
        heard = self._hear(files)
        with roster.writing():
            exists = roster.has_added(speaker)
            if exists and not (replace or add):
                raise UserError(
                    f"{speaker} is enrolled already; use --add for more recordings, or --replace "
                    "to enroll them anew"
                )
            earlier = roster.find(speaker) if exists and not replace else None
            voiceprint = roster.store(speaker, heard, gender, add=earlier is not None)
        for doubt in self._doubts(speaker, heard, voiceprint, earlier):
            warnings.warn(doubt, EnrollmentWarning, stacklevel=3)
        if add and not exists:
            guess = near(speaker, set(roster.names()) - {speaker})
            doubt = f"{speaker} was not enrolled before, and is now a new person{guess}"
            warnings.warn(doubt, EnrollmentWarning, stacklevel=3)
        return voiceprint.gender

    def _doubts(
        self, speaker: str, heard: Heard, voiceprint: Voiceprint, earlier: Voiceprint | None
    ) -> list[str]:
        doubts = [f"{name} holds no speech, and was left out" for name in heard.passed_over]
        seconds = round(voiceprint.seconds, 1)  # as it is shown
        if seconds < SHORT_SECONDS:
            doubts.append(
                f"the enrollment is short: {speaker} has {seconds:.1f} s of speech, and "
                f"with under {SHORT_SECONDS} s will be missed more often; give more with --add"
            )
        engine = self._roster.engine()
        parts = []
        for clip, audio in zip(heard.clips, heard.recordings, strict=True):
            spoken = speech_seconds([audio])
            if spoken >= LEAST_SECONDS:
                parts.append(Heard([clip], [audio], spoken, heard.band, []))
        if not (engine.decides and parts):
            return doubts
        odd = engine.odd_ones(parts, earlier, voiceprint.gender)
        if odd:
            names = ", ".join(parts[number].clips[0].name for number in odd)
            doubts.append(
                f"{speaker}'s recordings do not sound like one person: {names} differ(s) from the "
                "rest. If someone else speaks there, enroll again with --replace"
            )
        return doubts

    @_public
    def speakers(self) -> list[str]:
        """The names of all who are enrolled."""
        return self._roster.names()

    @_public
    def speech_seconds(self, speaker: str) -> float:
        """How much speech a speaker is enrolled on."""
        return self._voiceprint(speaker).seconds

    @_public
    def forget(self, speaker: str) -> None:
        """Remove all that is stored about a speaker."""
        if not self._roster.has_added(_checked_name(speaker)):
            if self._roster.find(speaker):
                raise UserError(f"{speaker} is in the experiment's corpus; take them out of that")
            guess = near(speaker, self._roster.names())
            raise UserError(f"{speaker} is not enrolled{guess}; dfasv list shows who is")
        with self._roster.writing():
            self._roster.forget(speaker)

    @_public
    def score(self, speaker: str, files: Given) -> float:
        """The raw score. It needs no calibration."""
        voiceprint = self._voiceprint(speaker)
        return float(self._roster.engine().scores([voiceprint], self._hear(files))[0])

    @_public
    def verify(self, speaker: str, files: Given, false_accepts: float | None = None) -> Verdict:
        """Is this the speaker? All the audio together is one attempt.

        `false_accepts` is the share of impostors to accept. By default the costs decide.
        """
        claimed = {speaker: self._voiceprint(speaker)}
        return self._judge(claimed, self._roster.colleagues(), self._hear(files), false_accepts)[0]

    @_public
    def identify(self, audio: Given, false_accepts: float | None = None) -> list[Verdict]:
        """A verdict for everyone who is enrolled, the best first. It may be that none is accepted.

        A stranger has a chance with each of them, so the threshold rises with their number.
        """
        everyone = self._roster.everyone()
        if not everyone:
            raise UserError("nobody is enrolled; add someone with dfasv enroll")
        verdicts = self._judge(
            everyone, self._roster.colleagues(), self._hear(audio), false_accepts
        )
        return sorted(verdicts, key=lambda v: (not v.accepted, -v.llr, -v.score, v.speaker))

    @_public
    def same(self, a: Given, b: Given, false_accepts: float | None = None) -> Verdict:
        """Is it one person in both? The longer is enrolled, so their order does not matter."""
        shorter, longer = sorted([self._hear(a), self._hear(b)], key=_length_and_content)
        claimed = {longer.clips[0].name: self._roster.engine().voiceprint(longer)}
        return self._judge(claimed, {}, shorter, false_accepts)[0]

    def _judge(
        self,
        claimed: dict[str, Voiceprint],
        colleagues: dict[str, Voiceprint],
        heard: Heard,
        false_accepts: float | None,
    ) -> list[Verdict]:
        engine = self._roster.engine()
        scored = claimed | colleagues
        voiceprints = list(scored.values())
        calibration = engine.require_calibration()
        qualities = engine.qualities(voiceprints, heard)
        # A stranger has a chance with each claimed speaker, so their number raises the threshold.
        if false_accepts is None:
            thresholds = np.array(self._roster.costs().threshold + np.log(len(claimed)))
        elif isinstance(false_accepts, float | np.floating) and 0 < false_accepts < 1:
            thresholds = calibration.thresholds(false_accepts / len(claimed), qualities)
        else:
            raise UserError(
                f"--false-accepts cannot be {false_accepts!r}; write a number between 0 and 1, as "
                "in 0.01 for 1%"
            )
        scores = engine.scores(voiceprints, heard)
        rows = [row for row, name in enumerate(scored) if name in colleagues]
        ratios = calibration.ratios(scores, qualities, rows)
        thresholds = np.broadcast_to(thresholds, len(scored))
        verdicts = []
        for row, name in enumerate(claimed):  # Theirs are the first rows.
            ratio, threshold, score = float(ratios[row]), float(thresholds[row]), float(scores[row])
            accepted = ratio > threshold
            verdicts.append(
                Verdict(name, engine.name, accepted, ratio, threshold, score, heard.seconds)
            )
        return verdicts
