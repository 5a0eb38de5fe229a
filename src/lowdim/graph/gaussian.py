"""t-SNE's affinities: a Gaussian around each point, as wide as the perplexity asks."""

import math
from collections.abc import Sequence

import numpy as np

from lowdim.core.kernels import kernel
from lowdim.core.lanes import WIDTH, exp, load, minimum, splat, store, total
from lowdim.core.threads import in_blocks
from lowdim.core.types import Array


def conditionals(distances: Array, perplexities: Sequence[float]) -> Array:
    """Rows of p(j | i), averaged over the perplexities. An infinite distance gets 0."""
    out = np.zeros(distances.shape, np.float32)

    def work(start: int, stop: int) -> None:
        block = distances[start:stop].astype(np.float64)
        for perplexity in perplexities:
            _add_gaussians(block, math.log(perplexity), 1 / len(perplexities), out[start:stop])

    in_blocks(work, len(out), (1 << 18) // distances.shape[1])
    return out


@kernel
def _add_gaussians(distances: Array, entropy: float, share: float, out: Array) -> None:
    k = distances.shape[1]
    padded = -(-k // WIDTH) * WIDTH
    gaps, known = np.zeros(padded, np.float32), np.zeros(padded, np.float32)
    weights = np.empty(padded, np.float32)
    for i in range(len(distances)):
        nearest, mean = np.inf, 1e-300
        for j in range(k):
            nearest = min(nearest, distances[i, j] ** 2)
        for j in range(k):
            known[j] = distances[i, j] < np.inf
            mean += (distances[i, j] ** 2 - nearest) / k if known[j] else 0.0
        for j in range(k):
            gaps[j] = (distances[i, j] ** 2 - nearest) / mean if known[j] else 0.0

        # Newton's method on log β, within a bracket. The entropy's slope is −variance(β δ²).
        at, low, high, mass = 1.0, -20.0, 70.0, np.float32(1)
        for _ in range(64):
            sums = firsts = seconds = splat(0)
            beta = math.exp(at)
            for j in range(0, padded, WIDTH):
                energy = load(gaps, j) * beta
                weight = exp(0 - energy) * load(known, j)
                store(weights, j, weight)
                energy = minimum(energy, 80)
                sums, firsts = sums + weight, firsts + weight * energy
                seconds += weight * energy * energy
            mass = max(total(sums), np.float32(1e-30))
            average = total(firsts) / mass
            excess = math.log(mass) + average - entropy
            if abs(excess) < 1e-5 or high - low < 1e-5:
                break
            low, high = (at, high) if excess > 0 else (low, at)
            at += max(min(excess / max(total(seconds) / mass - average**2, 1e-9), 3.0), -3.0)
            at = at if low < at < high else (low + high) / 2
        for j in range(k):  # the floor keeps products of these clear of slow subnormal floats
            out[i, j] += max(share * weights[j] / mass, 1e-12 * known[j])
