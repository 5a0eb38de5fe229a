"""Each feature's ranks, summed over the parts of a contrast. Zeros are counted, never stored."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from lowdim.core.types import Array
from lowdim.evaluation.explain.features import Features
from lowdim.runtime.parallel import parallel_for

_BLOCK_ENTRIES = 1 << 16  # are sorted within a core's own cache, and fit 16-bit column numbers


class RankSums(NamedTuple):
    """Sums of centred midranks. Each field has a row for each feature."""

    sums: Array  # in each part
    sizes: Array  # the rows of each part that have a value
    squares: Array  # the sum of all squared ranks
    cubes: Array
    n_known: Array  # the rows of all parts that have a value
    n_nonzero: Array
    counts: Array  # in each part, the sum of the values if they are shares of a total, or else 0
    total_counts: Array


def rank_sums(features: Features, parts: Array, n_parts: int, folded: bool) -> list[RankSums]:
    """The sums of the values' ranks, and if `folded` also those of their nearness to the median.

    Rows whose part is −1 are left out.
    """
    X = features.values
    if features.known is not None:
        parts = np.where(features.known, parts, -1)
    sizes = np.bincount(parts + 1, minlength=n_parts + 1)[1:]
    stored = np.diff(X.indptr) if sp.issparse(X) else np.full(X.shape[1], X.shape[0])
    blocks = np.cumsum(stored + n_parts) // _BLOCK_ENTRIES
    bounds = [0, *np.flatnonzero(np.diff(blocks)) + 1, X.shape[1]]

    def one_block(block: int, _: int) -> list[RankSums]:
        first, last = bounds[block : block + 2]
        columns, rows, values = _nonzero(features, first, last)
        if sizes.sum() < len(parts):
            is_used = parts[rows] >= 0
            columns, rows, values = columns[is_used], rows[is_used], values[is_used]
        own, shape = parts[rows], (last - first, n_parts)
        counts = np.zeros(shape, np.float32)
        if features.totals is not None:
            is_known = np.isfinite(values)
            counts.ravel()[:] = np.bincount(
                columns * n_parts + own, np.where(is_known, values, 0), counts.size
            )
            values = values / np.where(is_known, features.totals[rows], 1)
        found = _of_entries(columns, own, values, sizes, last - first, folded)
        return [RankSums(*sums, counts, counts.sum(axis=1, dtype=float)) for sums in found]

    found = parallel_for(one_block, len(bounds) - 1, 1)
    return [joined(list(blocks)) for blocks in zip(*found, strict=True)]


def joined(blocks: list[RankSums]) -> RankSums:
    """The sums of consecutive features as one."""
    return RankSums(*map(np.concatenate, zip(*blocks, strict=True)))


def _nonzero(features: Features, first: int, last: int) -> tuple[Array, Array, Array]:
    """The column, row and value of some columns' entries other than 0, column by column."""
    X = features.values
    if sp.issparse(X):
        own = slice(X.indptr[first], X.indptr[last])
        columns = np.repeat(np.arange(last - first), np.diff(X.indptr[first : last + 1]))
        rows, values = X.indices[own], X.data[own].astype(np.float64)
        return columns[values != 0], rows[values != 0], values[values != 0]
    block = np.array(X[:, first:last].T, np.float64, order="C")
    columns, rows = np.nonzero(is_stored := block != 0)
    return columns, rows, block[is_stored]


def _of_entries(
    columns: Array, parts: Array, values: Array, sizes: Array, width: int, folded: bool
) -> list[tuple[Array, Array, Array, Array, Array, Array]]:
    """The rank sums of columns that hold these entries, and 0 in all other rows."""

    def by_part(cells: Array, weights: Array | None = None) -> Array:
        return np.bincount(cells, weights, width * len(sizes)).reshape(width, len(sizes))

    cells, is_known = columns * len(sizes) + parts, np.isfinite(values)
    known = sizes - by_part(cells[~is_known])
    if not is_known.all():
        columns, cells, values = columns[is_known], cells[is_known], values[is_known]
    zeros = known - by_part(cells)
    n_known, n_zeros = known.sum(axis=1), zeros.sum(axis=1)
    # All zeros of a column are one more entry, which weighs as much as they are many.
    columns, values = np.r_[columns, np.arange(width)], np.r_[values, np.zeros(width)]
    weights, found = np.r_[np.ones(len(cells)), n_zeros], []
    order = np.argsort(values)
    if width > 1:
        order = order[np.argsort(columns[order].astype(np.uint16), kind="stable")]
    columns, values, weights = columns[order], values[order], weights[order]
    plain = _midranks(columns, values, weights, n_known)
    for ranks in [plain, _folded(columns, plain, weights, n_known)] if folded else [plain]:
        own = np.empty(len(ranks))
        own[order] = ranks
        sums = by_part(cells, own[: len(cells)]) + zeros * own[len(cells) :, None]
        squares = weights * ranks * ranks
        squares, cubes = (np.bincount(columns, x, width) for x in (squares, squares * ranks))
        found.append((sums, known.astype(np.int32), squares, cubes, n_known, n_known - n_zeros))
    return found


def _folded(columns: Array, ranks: Array, weights: Array, n_known: Array) -> Array:
    """The ranks of the entries' nearness to their column's middle rank."""
    nearness = columns * float(n_known.max() + 1) - abs(ranks)
    order = np.argsort(nearness, kind="stable")  # which merges a rising and a falling run
    folded = np.empty(len(ranks))
    folded[order] = _midranks(columns, nearness[order], weights[order], n_known)
    return folded


def _midranks(columns: Array, values: Array, weights: Array, n_known: Array) -> Array:
    """The ranks of sorted entries less their column's mean rank. Ties share their mean."""
    is_new = (values[1:] != values[:-1]) | (columns[1:] != columns[:-1])
    bounds = np.r_[0, np.flatnonzero(is_new) + 1, len(values)]
    below = np.r_[0, np.cumsum(weights)][bounds]
    middles = np.cumsum(n_known) - n_known / 2
    return np.repeat((below[:-1] + below[1:]) / 2, np.diff(bounds)) - middles[columns]
