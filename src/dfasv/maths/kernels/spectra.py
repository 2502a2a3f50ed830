"""The loops before and after the Fourier transform."""

import numpy as np
from numba import float32, int64

from dfasv.maths.kernels.compiler import Loop, kernel, reads, writes


@kernel(
    reads(float32, 1), int64, float32, reads(float32, 1), writes(float32, 2), writes(float32, 1)
)
def frame() -> Loop:
    """Remove each frame's offset, take its energy, then pre-emphasize and taper it."""

    def loop(
        samples: np.ndarray,
        shift: int,
        preemphasis: np.float32,
        taper: np.ndarray,
        frames: np.ndarray,
        energy: np.ndarray,
    ) -> None:
        size = len(taper)
        for t in range(len(frames)):
            x = samples[t * shift : t * shift + size]
            offset, power = np.float32(0), np.float32(0)
            for i in range(size):
                offset += x[i]
            offset /= np.float32(size)
            for i in range(size):
                power += (x[i] - offset) * (x[i] - offset)
            energy[t] = power
            leak = (np.float32(1) - preemphasis) * offset
            frames[t, 0] = (x[0] - preemphasis * x[0] - leak) * taper[0]
            for i in range(size - 1):
                frames[t, i + 1] = (x[i + 1] - preemphasis * x[i] - leak) * taper[i + 1]
            for i in range(size, frames.shape[1]):
                frames[t, i] = 0

    return loop


@kernel(reads(float32, 1), float32, writes(float32, 1))
def power() -> Loop:
    """The squared magnitudes of gain × spectra, from real and imaginary parts side by side."""

    def loop(spectra: np.ndarray, gain: np.float32, powers: np.ndarray) -> None:
        for k in range(len(powers)):
            real, imaginary = gain * spectra[2 * k], gain * spectra[2 * k + 1]
            powers[k] = real * real + imaginary * imaginary

    return loop
