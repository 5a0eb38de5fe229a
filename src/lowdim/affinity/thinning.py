"""Fewer edges for nearly the same affinities: a sample of each row's light ones stands for all.

Two thirds of a Gaussian's neighbours have a tenth of its weight, and would take most of a large
map's memory. The sample keeps each row's sum, and each edge's weight on average.
"""

from functools import partial

import numpy as np

from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import directed, with_weights
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.bits import mix

_LIGHT = 0.8  # of the row's mean weight; no sampled edge weighs more
_BLOCK = 4096  # rows


def thinned(indices: Array, weights: Array) -> Sparse:
    """The directed graph of neighbour lists, with their light edges sampled.

    It overwrites `weights`, in which padding is 0.
    """
    parallel_for(partial(_sample, weights), len(indices), _BLOCK)
    lists = directed(indices, weights)
    return with_weights(lists, lists.data)


@jit
def _sample(weights: Array, start: int, stop: int) -> None:
    """Sample some rows systematically: at even steps through their light weight, from a random one.

    The farthest neighbour stays as it is, so that a tight group keeps its links to the rest.
    """
    for row in range(start, stop):
        own, last, limit, light = weights[row], 0, 0.0, 0.0
        for j in range(len(own)):
            last, limit = j if own[j] > 0 else last, limit + own[j]
        limit *= _LIGHT / (last + 1)
        for j in range(last):
            light += own[j] if own[j] < limit else 0.0
        left = int(np.ceil(light / limit)) if light else 0
        step = light / max(left, 1)
        ahead = step * (mix(row) >> np.uint64(40)) * 2.0**-24
        for j in range(last):
            if own[j] < limit:
                ahead, own[j] = ahead - own[j], 0
                while ahead < 0 < left:
                    own[j], ahead, left = own[j] + step, ahead + step, left - 1
