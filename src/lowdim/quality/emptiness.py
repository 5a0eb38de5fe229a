"""Whether a map is mostly empty, and whether its data is as well."""

from typing import NamedTuple

import numpy as np

from lowdim.core.maps import standardized
from lowdim.core.types import Array
from lowdim.quality.rows import Rows

# The bulk is all rows within so many times the distance from the middle that holds this share.
_BULK_REACH, _BULK = 2.0, 0.9
_SQUEEZED = 0.25  # a bulk narrower than this share of the map has a sixteenth of its area
_GRID = 64  # squares along a side; about the number of dots that the eye tells apart
_FEW_SQUARES = 48  # even a straight line fills more
# Rows that fill under twice as many squares are squeezed already at twice that share of the width.
_SPARSE = 2
_ROWS_A_SQUARE = 4  # with fewer, squares are empty for want of rows
_PAIRS = 4000  # random pairs behind each quantile
_MOST_STRETCHED = 0.99  # the near pairs that a projection shrinks least give the map's scale


class Emptiness(NamedTuple):
    """Why a map is mostly empty."""

    strays: Array  # the few far rows that squeeze the rest; none if groups are drawn as dots
    filled: float  # the share of the map's width that the rest spans, or else of its squares
    exaggeration: float  # how many times more it stretches far pairs than near ones, or NaN


def emptiness(data: Rows, Y: Array, which: Array, nearest: Array, seed: int) -> Emptiness | None:
    """None unless the map is mostly empty. `nearest` holds true neighbours of the rows `which`."""
    Y, rng = standardized(Y), np.random.default_rng([seed, 3])
    if not (width := np.ptp(Y, axis=0).max()):
        return None
    own = Y[data.points.unique.index]  # so that copies of one row are not the whole bulk
    middle = np.median(own, axis=0)
    reach = _BULK_REACH * np.quantile(np.linalg.norm(own - middle, axis=1), _BULK)
    is_stray = np.linalg.norm(Y - middle, axis=1) > reach
    strays, bulk = np.flatnonzero(is_stray), np.flatnonzero(~is_stray)
    filled = np.ptp(Y[bulk], axis=0).max() / width
    squares = ((Y - Y.min(axis=0)) / width * _GRID).astype(int).clip(max=_GRID - 1)[:, :3]
    count = len(np.unique(squares @ _GRID ** np.arange(squares.shape[1])))
    could_fill = len(own) / _ROWS_A_SQUARE if Y.shape[1] > 1 else 0
    is_sparse = count < min(_SPARSE * _FEW_SQUARES, could_fill)
    if filled < _SQUEEZED * (_SPARSE if is_sparse else 1):
        offsets = np.linalg.norm(Y[strays] - middle, axis=1)
        strays = strays[offsets >= min(filled * width, offsets.max())]
        near = rng.choice(bulk, (2, _PAIRS))
        far = np.stack([rng.choice(strays, _PAIRS), near[0]])
    elif count >= min(_FEW_SQUARES, could_fill):
        return None
    else:
        strays, filled = strays[:0], count / _GRID**2
        some = rng.integers(len(which), size=_PAIRS)
        near = np.stack([which[some], nearest[some, -1]])
        far = rng.integers(len(Y), size=(2, _PAIRS))
        far = far[:, np.linalg.norm(Y[far[0]] - Y[far[1]], axis=1) > _SQUEEZED * width]
    exaggeration = np.nan
    if data.points.is_fully_measurable and far.size:
        close, distant = (_stretches(data, Y, pairs) for pairs in (near, far))
        if len(close) and len(distant):
            scale = max(np.quantile(close, _MOST_STRETCHED), 1e-300)
            exaggeration = float(np.median(distant)) / float(scale)
    return Emptiness(strays, float(filled), exaggeration)


def _stretches(data: Rows, Y: Array, pairs: Array) -> Array:
    """The ratio of the drawn distance to the true one, for those of some pairs that differ."""
    true = data.distances(pairs[0], pairs[1][:, None])[:, 0]
    return np.linalg.norm(Y[pairs[0]] - Y[pairs[1]], axis=1)[true > 0] / true[true > 0]
