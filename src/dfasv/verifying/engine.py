"""A system with its calibration: it turns heard speech into voiceprints, scores and ratios."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.datadir import POOLED
from dfasv.maths.bandwidth import Band
from dfasv.maths.decisions import Qualities
from dfasv.maths.surroundings import sharing
from dfasv.systems.calibration import FEWEST_SPEAKERS, Calibration
from dfasv.systems.recordings import NARROW_RATE, Audio
from dfasv.systems.system import Arrays, Model, System
from dfasv.verifying.hearing import Heard

MOST_COMPARED = 12  # recordings of one enrollment that are compared with each other
UNLIKE = -1.0  # a log-likelihood ratio under which two groups of them count as two people


class Voiceprint(NamedTuple):
    model: Model
    gender: str
    seconds: float  # of speech
    band: int
    floor: list[float] | None = None  # the noise floor of the enrollment, if it is known


class Engine(NamedTuple):
    name: str
    system: System
    calibration: Calibration | None
    corpus_band: Band = Band.WIDE  # of the speech that it was trained on

    def band(self, heard: Heard) -> Band:
        """The band to judge this speech in: its own, or else the nearest calibrated one."""
        known = self.calibration.bands if self.calibration else (self.corpus_band,)
        if self.system.wide_band and heard.band != Band.WIDE and set(known) == {Band.WIDE}:
            raise UserError(
                f"{heard.clips[0].name}: this is telephone-band audio, with nothing above 4 kHz, "
                f"and {self.name} is a wide-band system that was not calibrated for it; record at "
                "16 kHz or more, or use another system"
            )
        no_wider = [band for band in known if band >= heard.band]  # A higher number is narrower.
        return Band(min(no_wider) if no_wider else max(known))

    def recordings(self, heard: Heard) -> list[Audio]:
        """A system that was calibrated only on narrow speech must not hear more than that."""
        loses_width = self.band(heard) != Band.WIDE and heard.band == Band.WIDE
        if self.system.wide_band and loses_width:
            return [audio.at_most(NARROW_RATE) for audio in heard.recordings]
        return heard.recordings

    def gender(self, heard: Heard, given: str | None) -> str:
        genders = self.system.genders
        if given and given in genders:
            return given
        if given and POOLED not in genders:
            raise UserError(
                f"{self.name} has no UBM for the gender {given}; train one on such speakers"
            )
        if len(genders) == 1:
            return genders[0]
        return self.system.likeliest_gender(self.recordings(heard))

    def packed_enrollment(self, heard: Heard, gender: str) -> Arrays:
        """An enrollment as the system represents it, which is enough to enroll it again."""
        return self.system.pack(self.system.represent_enrollment(self.recordings(heard), gender))

    def enroll(self, speech: Arrays, gender: str) -> Model:
        return self.system.enroll(self.system.unpack(speech), gender)

    def voiceprint(self, heard: Heard, gender: str | None = None) -> Voiceprint:
        gender = self.gender(heard, gender)
        model = self.enroll(self.packed_enrollment(heard, gender), gender)
        return Voiceprint(model, gender, heard.seconds, self.band(heard), heard.floor.tolist())

    def scores(self, voiceprints: Sequence[Voiceprint], heard: Heard) -> np.ndarray:
        recordings = self.recordings(heard)
        scores = np.empty(len(voiceprints))
        rows_of = defaultdict(list)
        for row, voiceprint in enumerate(voiceprints):
            rows_of[voiceprint.gender].append(row)
        for gender, rows in rows_of.items():
            speech = self.system.represent(recordings, gender)
            models = [voiceprints[row].model for row in rows]
            scores[rows] = self.system.score(models, speech, gender)[:, 0]
        return scores

    def qualities(self, voiceprints: Sequence[Voiceprint], heard: Heard) -> Qualities:
        seconds = np.array([voiceprint.seconds for voiceprint in voiceprints])
        bands = np.array([voiceprint.band for voiceprint in voiceprints])
        band, shared = self.band(heard), np.zeros(len(voiceprints))
        known = [row for row, voiceprint in enumerate(voiceprints) if voiceprint.floor]
        if known:
            floors = np.array([voiceprints[row].floor for row in known])
            shared[known] = sharing(floors, bands[known], heard.floor, band)
        return Qualities(seconds, heard.seconds, bands, band, shared)

    @property
    def decides(self) -> bool:
        return self.calibration is not None and self.calibration.speakers >= FEWEST_SPEAKERS

    def require_calibration(self) -> Calibration:
        if not self.calibration:
            raise UserError(
                f"{self.name} has no calibration; run stage 8 on labelled trials, or with "
                "--calibrate-on"
            )
        if not self.decides:
            raise UserError(
                f"{self.name} is calibrated on only {self.calibration.speakers} speakers, and "
                f"decisions need {FEWEST_SPEAKERS}; use a ready-made model (dfasv enroll, or "
                "./run.sh --model gmm), or --calibrate-on a larger experiment"
            )
        return self.calibration

    def odd_ones(
        self, parts: Sequence[Heard], earlier: Voiceprint | None, gender: str
    ) -> list[int]:
        """Which parts of an enrollment do not sound like the others, or like the earlier speech.

        Only the first MOST_COMPARED parts are looked at.
        """
        calibration = self.require_calibration()
        parts = parts[:MOST_COMPARED]

        def ratios(voiceprints: list[Voiceprint]) -> np.ndarray:
            """(parts, voiceprints) log-likelihood ratios."""
            rows = []
            for part in parts:
                scores = self.scores(voiceprints, part)
                # One person's recordings usually share a room, which is no reason for doubt.
                qualities = self.qualities(voiceprints, part)._replace(sharing=0.0)
                rows.append(calibration.ratios(scores, qualities))
            return np.array(rows)

        if earlier:
            return np.flatnonzero(ratios([earlier])[:, 0] < UNLIKE).tolist()
        if len(parts) < 2:
            return []
        from scipy.cluster.hierarchy import fcluster, linkage

        pairs = ratios([self.voiceprint(part, gender) for part in parts])
        likeness = (pairs + pairs.T)[np.triu_indices(len(parts), 1)] / 2
        # Clustering takes distances, so each likeness is counted down from the highest.
        top = max(likeness.max(), 0)
        groups = fcluster(linkage(top - likeness, "average"), top - UNLIKE, "distance")
        largest = np.bincount(groups).argmax()
        return np.flatnonzero(groups != largest).tolist()
