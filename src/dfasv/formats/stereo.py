"""Mix a recording's channels into one, and tell one person's stereo from two people's call."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

INVERTED = -0.5  # Below this correlation, two channels are one sound with opposite signs.
TURN = 5  # tenths of a second, over which a talker's place between the channels is measured
TWO_PLACES_DB = 10  # Crosstalk that is 5 dB down, or more, puts two talkers this far apart.


class Mixer:
    """Takes the blocks of one recording, in order."""

    def __init__(self, channels: int, rate: int) -> None:
        self.covariance = np.zeros((channels, channels))
        self.tenth = rate // 10
        # Each tenth of a second has the energies of the first two channels, and their product.
        self.energies, self.products = [np.empty((0, 2))], [np.empty(0)]

    def mix(self, block: np.ndarray) -> np.ndarray:
        """The channels' mean. One that was wired the wrong way round would cancel, so is turned."""
        if not len(block):
            return block[:, 0]
        tenths = block[: len(block) // self.tenth * self.tenth, :2].reshape(-1, self.tenth, 2)
        self.energies.append(np.einsum("tsc,tsc->tc", tenths, tenths))
        self.products.append(np.einsum("ts,ts->t", tenths[..., 0], tenths[..., 1]))
        centred = block - block.mean(axis=0, dtype=float)
        self.covariance += centred.T @ centred
        spread = np.sqrt(np.diag(self.covariance))
        leader = np.flatnonzero(spread >= spread.max() / 2)[0]
        inverted = self.covariance[leader] < INVERTED * spread[leader] * spread
        return block @ (np.where(inverted, -1, 1) / len(spread)).astype(np.float32)

    def heard_two_people(self) -> bool:
        energy = np.concatenate(self.energies)
        if len(energy) < 10 or not energy.max(axis=0).min() > 1e-4 * energy.max():
            return False  # One dead channel is still one speaker.
        level = energy / energy.max(axis=0)
        alike = np.concatenate(self.products) ** 2 > 0.5 * energy.prod(axis=1)
        return _take_turns(level) or _talk_from_two_places(level, alike)


def _take_turns(level: np.ndarray) -> bool:
    """Whether each of two channels is often loud while the other is 15 dB weaker or more."""
    loud = level > 0.01
    alone = loud & (level > 30 * level[:, ::-1])
    return bool((alone.sum(axis=0) > 0.25 * loud.sum(axis=0)).all())


def _talk_from_two_places(level: np.ndarray, alike: np.ndarray) -> bool:
    """Whether the balance between the channels takes two values that are far apart.

    With crosstalk both channels hear both people, but each hears its own much better. One person
    keeps one balance, whatever the gains. Noise would upset the balance, so it is taken only while
    the two waveforms are `alike`, or both channels are 10 dB above their noise.
    """
    above_noise = level > np.maximum(10 * np.quantile(level, 0.05, axis=0), 1e-5)
    speech = level[(alike | above_noise.all(axis=1)) & (level.max(axis=1) > 0.003)]
    if len(speech) < 4 * TURN:
        return False
    turns = sliding_window_view(speech, TURN, axis=0).sum(axis=2)
    balance = 10 * np.log10(turns[:, 0] / turns[:, 1])
    low, high = np.quantile(balance, [0.1, 0.9])
    in_middle_third = np.abs(balance - (low + high) / 2) < (high - low) / 6
    return bool(high - low > TWO_PLACES_DB and in_middle_third.mean() < 0.15)
