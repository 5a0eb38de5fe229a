"""The twins of the functions that turn distances into affinities, for distances on the card."""

import math
from collections.abc import Sequence

import numpy as np

from lowdim.affinity import density, fuzzy, perplexity
from lowdim.backends.cuda.graph import Resident
from lowdim.backends.cuda.module import Module, real_type
from lowdim.core.types import Array


def _kernels(distances: Resident) -> Module:
    return distances.device.module(
        "affinity",
        real=real_type(distances.array.dtype),
        FUZZY_STEPS=fuzzy.NEWTON_STEPS,
        SUM_TOLERANCE=fuzzy.SUM_TOLERANCE,
        NARROWEST=fuzzy.NARROWEST,
        LEAST_WEIGHT=fuzzy.LEAST_WEIGHT,
        GAUSSIAN_STEPS=perplexity.NEWTON_STEPS,
        LEAST_LOG_BETA=perplexity.LEAST_LOG_BETA,
        MOST_LOG_BETA=perplexity.MOST_LOG_BETA,
        LONGEST_STEP=perplexity.LONGEST_STEP,
        TOLERANCE=perplexity.TOLERANCE,
        LEAST_AFFINITY=perplexity.LEAST_AFFINITY,
    )


@fuzzy.smooth_knn.register
def _smooth_knn(distances: Resident, local_connectivity: float) -> Resident:
    device, rows = distances
    weights = device.empty(rows.shape, np.float32)
    _kernels(distances).smooth_knn(len(rows), rows, rows.shape[1], local_connectivity, weights)
    return Resident(device, weights)


@perplexity.conditionals.register
def _conditionals(distances: Resident, perplexities: Sequence[float]) -> Resident:
    device, rows = distances
    weights, kernels = device.full(rows.shape, 0, np.float32), _kernels(distances)
    for one in perplexities:
        entropy, share = math.log(one), 1 / len(perplexities)
        kernels.add_gaussians(len(rows), rows, rows.shape[1], entropy, share, weights)
    return Resident(device, weights)


@density.with_shares.register
def _with_shares(weights: Resident, shares: Array) -> Resident:
    device, rows = weights
    _kernels(weights).scale_rows(rows.size, rows.shape[1], device.upload(shares, np.float32), rows)
    return weights
