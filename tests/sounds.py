"""Sounds that hold no voice."""

import numpy as np
from scipy import signal


def sounds(rate, seconds=6, seed=0):
    random, t = np.random.default_rng(seed), np.arange(round(rate * seconds)) / rate

    def wave(hertz, shape=np.sin):
        return shape(2 * np.pi * np.cumsum(hertz + np.zeros_like(t)) / rate)

    def gate(period, share=0.5):
        return np.where(t % period < share * period, 1.0, 0.0)

    pitch, beat = random.uniform(90, 260), random.uniform(0.2, 0.6)
    noise = random.normal(0, 0.3, len(t))
    notes = (2 * pitch * 2 ** (random.integers(13, size=99) / 12))[(t / beat).astype(int) % 99]
    clicks = np.zeros_like(t)
    clicks[:: round(rate / random.uniform(4, 40))] = 1
    made = {
        "tone": wave(4 * pitch),
        "beeps": wave(6 * pitch) * gate(beat),
        "busy": (wave(480) + wave(620)) * gate(2 * beat) / 2,
        "buzz": wave(pitch, signal.sawtooth) * gate(beat, 0.7),
        "hum": wave(pitch / 2, signal.square) * (0.55 + 0.45 * wave(1 / beat)),
        "clicks": clicks,
        "crackle": np.where(random.random(len(t)) < 30 / rate, noise, 0),
        "siren": wave(900 + 400 * wave(0.4 / beat)) * (0.6 + 0.4 * wave(1 / beat)),
        "sweeps": wave(200 + 3000 * (t % beat)) * gate(2 * beat),
        "hiss": noise * gate(beat),
        "rumble": signal.lfilter([0.2], [1, -0.95], noise) * gate(beat),
        "melody": sum(wave(k * notes) / k for k in range(1, 4)) * np.exp(-5 * (t % beat)) / 2,
        "organ": wave(notes / 2, signal.sawtooth) * gate(beat, 0.8),
    }
    floor = random.normal(0, 1e-4, len(t))
    return {name: (0.5 * sound + floor).astype(np.float32) for name, sound in made.items()}
