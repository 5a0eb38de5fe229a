"""A grown map, brought back towards the one that it grew from.

A layout that goes on never rests: clusters drift apart, and a lineage stretches until it tears.
Those moves are smooth, while the ones that fit the new points in are local. So part of the smooth
field is taken back, which hardly changes a neighbourhood.
"""

import numpy as np
from scipy.linalg import orthogonal_procrustes

from lowdim.core.sampling import evenly
from lowdim.core.types import Array
from lowdim.runtime.parallel import parallel_for

# The median old point's move, in radii of the map. It may be the most once a tenth more points are
# added, and beyond that only if they outnumber the old ones, which must then make way.
_LEAST_MOVE, _MOST_MOVE, _FULL_SHARE = 0.01, 0.045, 0.1
_TAKEN_BACK = 0.5  # of the field. All of it squeezes branches, and costs a tenth of the neighbours
_POINTS_A_KNOT, _MOST_KNOTS = 30, 96  # of that field
_SAMPLE = 4096  # old points that it is fitted to
_RIDGE = 0.1  # points' worth of a pull towards no shift, for a knot that few are near
_BLOCK = 2048  # points, whose weights stay in cache


def laid_on(old: Array, start: Array, grown: Array) -> Array:
    """The layout that went from `start` to `grown`, with its first points kept near `old`."""
    n_old, radius = len(old), float(np.sqrt(old.var(axis=0).sum()))
    if not radius:
        return grown
    Y, share = _bent(grown, start[:n_old], radius), len(grown) / n_old - 1
    most = np.clip(_MOST_MOVE * np.sqrt(share / _FULL_SHARE), _LEAST_MOVE, _MOST_MOVE)
    allowed = radius * most * max(share, 1)
    moves = np.linalg.norm(Y[:n_old] - start[:n_old], axis=1)
    moves[(start[:n_old] != old).any(axis=1)] = np.inf  # these hopped before the layout began
    median = np.median(moves)
    return start + (Y - start) * (allowed / median) if median > allowed else Y


def _bent(grown: Array, target: Array, radius: float) -> Array:
    """`grown`, laid on the `target` of its first points by Procrustes, and bent towards it."""
    sample = evenly(_SAMPLE, len(target))
    knot_count = int(np.clip(len(target) // _POINTS_A_KNOT, 1, _MOST_KNOTS))
    middle = target[sample].mean(axis=0)
    target, Y = (target[sample] - middle) / radius, grown - grown[sample].mean(axis=0)
    Y *= np.linalg.norm(target) / (np.linalg.norm(Y[sample]) or 1)
    Y = Y @ orthogonal_procrustes(Y[sample], target)[0]

    knots = _spread_out(Y[sample], knot_count)
    width = 2 * float(np.quantile(_squares(Y[sample], knots).min(axis=0), 0.9)) or 1.0
    weights = _weights(Y[sample], knots, width).astype(np.float64)
    normal = weights @ weights.T + _RIDGE * np.eye(len(knots))
    shifts = _TAKEN_BACK * np.linalg.solve(normal, weights @ (target - Y[sample]))

    def bend(start: int, stop: int) -> None:
        Y[start:stop] += _weights(Y[start:stop], knots, width).T @ shifts.astype(np.float32)

    parallel_for(bend, len(Y), _BLOCK)
    return middle + radius * Y


def _spread_out(Y: Array, count: int) -> Array:
    """Some rows of Y, each drawn in proportion to its squared distance from those before."""
    chances = 1 / np.random.default_rng(0).exponential(size=len(Y))
    chosen, squares = [0], np.full(len(Y), np.inf)
    while len(chosen) < count:
        squares = np.minimum(squares, _squares(Y, Y[chosen[-1:]])[0])
        chosen.append(int(np.argmax(squares * chances)))
    return Y[chosen]


def _squares(Y: Array, knots: Array) -> Array:
    """The squared distances from each knot to each row."""
    out = np.zeros((len(knots), len(Y)), np.float32)
    for column, own in zip(Y.T, knots.T, strict=True):
        out += np.square(own.astype(np.float32)[:, None] - column.astype(np.float32))
    return out


def _weights(Y: Array, knots: Array, width: float) -> Array:
    """Each knot's share of each row, which falls as the eighth power of their distance."""
    squares = _squares(Y, knots) + np.float32(width)
    weights = np.square(np.square(squares.min(axis=0) / squares))
    return weights / weights.sum(axis=0)
