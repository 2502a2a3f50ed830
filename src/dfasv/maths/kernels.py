"""The inner loops over frames and Gaussians. `em` and `scoring` say what they compute.

Unsigned indices spare numba its check for negative ones, which would stop vectorization.
"""

import numpy as np

from dfasv.maths.compiled import kernel

BLOCK = 128  # frames scored at a time; C to this power must fit in a float64
NEGLIGIBLE = np.float32(np.log(1e-4))  # EM drops posteriors this far below the best: 0.05% in all


@kernel("f4(f4)")
def exp(x: np.float32) -> np.float32:
    """e^x for x <= 0, to 2e-7. The compiler can vectorize this, but not the C library's exp."""
    twos = max(x, np.float32(-60)) * np.float32(1.442695041)  # the clamp avoids denormals
    whole = np.rint(twos)
    r = twos - whole
    series = np.float32(1.3276471e-3)
    for coefficient in (9.6755413e-3, 5.5507133e-2, 2.4022120e-1, 6.9314697e-1, 1.00000007):
        series = series * r + np.float32(coefficient)
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@kernel("f8(f4[:,::1], f4[:,::1], f4[:,::1])")
def add_expected(log_likelihoods: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> float:
    """sums[g] += Σ_t posterior(g | t) · rows[t]. Returns the frames' total log-likelihood."""
    count = log_likelihoods.shape[1]
    kept, shares = np.empty(count + 1, np.uint32), np.empty(count, np.float32)
    eights, busy = np.zeros(count // 8 + 1, np.uint64), np.empty(count // 8 + 2, np.uint32)
    close = eights.view(np.uint8)
    bits = log_likelihoods.view(np.int32)
    total = 0.0
    for t in range(len(rows)):
        order = np.int32(-(2**31))  # a maximum vectorizes on integers, so order the floats' bits
        for g in range(count):
            order = max(order, np.int32(bits[t, g] ^ ((bits[t, g] >> 31) & 0x7FFFFFFF)))
        best = np.int32(order ^ ((order >> 31) & 0x7FFFFFFF)).view(np.float32)
        for g in range(count):
            close[g] = log_likelihoods[t, g] >= best + NEGLIGIBLE
        hits, n = np.uint64(0), np.uint64(0)
        for eight in range(len(eights)):  # list the close Gaussians, eight at a time at first
            busy[hits] = eight
            hits += np.uint64(eights[eight] != 0)
        for i in range(hits):
            for j in range(8):
                kept[n] = 8 * busy[i] + j
                n += np.uint64(close[np.uint64(8 * busy[i] + j)])
        for i in range(n):
            shares[i] = log_likelihoods[t, kept[i]] - best
        mass = np.float32(0)
        for i in range(n):
            shares[i] = exp(shares[i])
            mass += shares[i]
        total += best + np.log(mass)
        for i in range(n):
            posterior, chosen = shares[i] / mass, kept[i]
            for k in range(rows.shape[1]):
                sums[chosen, k] += posterior * rows[t, k]
    return total


@kernel("(f4[:,::1], u4[:,::1], f4[:,::1], f4[:,::1], i8[:,::1], f8[::1], f4[::1], f4[:,::1])")
def score_segments(
    rows: np.ndarray,
    index: np.ndarray,
    log_posteriors: np.ndarray,
    model: np.ndarray,
    bounds: np.ndarray,
    totals: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """totals[s] = Σ_t log Σ_c exp(log_posteriors[t, c] + rows[t] · model[index[t, c]]).

    If `weights` is not empty, also sums[g] += weights[s] · the model's posterior of g · rows[t].
    """
    top, width = index.shape[1], rows.shape[1]
    terms = np.empty((top, BLOCK), np.float32)
    best, mass = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    for s in range(len(bounds)):
        totals[s] = 0
        for start in range(bounds[s, 0], bounds[s, 1], BLOCK):
            frames = min(BLOCK, bounds[s, 1] - start)
            for i in range(frames):
                t = np.uint64(start + i)
                for c in range(top):
                    g, term = index[t, c], log_posteriors[t, c]
                    for k in range(width):
                        term += rows[t, k] * model[g, k]
                    terms[c, i] = term
            for i in range(frames):
                best[i], mass[i] = terms[0, i], 0
            for c in range(1, top):
                for i in range(frames):
                    best[i] = terms[c, i] if terms[c, i] > best[i] else best[i]
            for c in range(top):
                for i in range(frames):
                    terms[c, i] = exp(terms[c, i] - best[i])
                    mass[i] += terms[c, i]
            total, product = 0.0, 1.0
            for i in range(frames):
                total += best[i]
                product *= mass[i]  # so that a block needs one logarithm
            totals[s] += total + np.log(product)
            for i in range(frames if len(weights) else 0):
                t = np.uint64(start + i)
                for c in range(top):
                    g, share = index[t, c], weights[s] * terms[c, i] / mass[i]
                    for k in range(width):
                        sums[g, k] += share * rows[t, k]
