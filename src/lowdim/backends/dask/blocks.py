"""A Dask array or frame as blocks of whole rows, and the pass that checks them."""

import hashlib
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from lowdim.backends.dask.tasks import Task, compute, constant, in_waves, task
from lowdim.core.errors import InputError
from lowdim.core.matrices import float_rows
from lowdim.core.types import Array
from lowdim.core.validation import Input, check_input
from lowdim.data.duplicates import UniqueRows, row_hashes
from lowdim.data.metrics import Metric
from lowdim.data.metrics.coordinates import check_domain

# A block sends more rows than its share of the sample, by so many standard deviations, so that it
# is seldom read again for them. But it sends no more than one row in so many.
_SPARE_DEVIATIONS = 4
_SPARE_ONE_IN = 3


class _Hashed(NamedTuple):
    """What comes back of a block."""

    hashes: Array
    rows: Array  # those that the sample may need
    values: Array


@dataclass(frozen=True)
class Blocks:
    """A collection's blocks of rows. Only their hashes come back, and a sample.

    The hashes merge equal rows. They also choose the sample, which is therefore the same however
    the rows are chunked, and needs no pass of its own.
    """

    tasks: list[Task]
    starts: Array  # each block's first row, and then the number of rows
    digests: list[bytes]  # of each block's hashes, to notice if it changes
    unique: UniqueRows
    columns: tuple[Any, ...] | None
    width: int
    seed: int
    spare_rows: Array  # the numbers of those that came back in case the sample needs them
    spare_values: Array

    @classmethod
    def from_collection(
        cls, X: Any, metric: Metric, seed: int, sample_size: Callable[[int, int], int]
    ) -> "Blocks":
        """Check and hash every row, on the workers. `sample_size` is of the points and columns."""
        header, tasks = header_of(X), row_blocks(X)
        check_domain(metric, header)
        hashes, starts, rows, values = [], [0], [], []
        shared = constant((metric, seed, sample_size, len(tasks)))
        for _, found in in_waves(tasks, lambda one: task(_hash_block, one, shared), "Reading rows"):
            with rows_named(lambda row: f"row {starts[-1] + row}"):
                if isinstance(found, InputError):
                    raise found
            hashes.append(found.hashes)
            rows.append(starts[-1] + found.rows)
            values.append(found.values)
            starts.append(starts[-1] + len(found.hashes))
        if not starts[-1]:
            raise InputError("X has no rows.")
        digests, unique = [*map(_digest, hashes)], UniqueRows.from_hashes(np.concatenate(hashes))
        columns, spares = (header.columns, header.values.shape[1]), (rows, values)
        return cls(
            tasks, np.array(starts), digests, unique, *columns, seed, *map(np.concatenate, spares)
        )

    def draw(self, count: int) -> Array:
        """Some random points, in ascending order."""
        return np.sort(self.unique.hash_points[_drawn(self.unique.hashes, count, self.seed)])

    def holding(self, points: Array) -> list[tuple[int, slice, Array]]:
        """Locate ascending points: each block with any, their span in `points`, and their rows."""
        rows = self.unique.index[points]
        bounds = np.searchsorted(rows, self.starts)
        spans = [(b, slice(*ends)) for b, ends in enumerate(pairwise(bounds)) if ends[0] < ends[1]]
        return [(b, span, (rows[span] - self.starts[b]).astype(np.int32)) for b, span in spans]

    def read(self, number: int, function: Callable[..., Any], *more: Any, **options: Any) -> Task:
        """The task `function(block, *more)`, where the block is an Input."""
        return task(_reread, self.tasks[number], self.digests[number], function, *more, **options)

    def fetch(self, points: Array) -> Input:
        """Bring back a few points, in the caller's units."""
        rows, values = self.unique.index[points], np.empty((len(points), self.width))
        known = np.isin(rows, self.spare_rows)
        values[known] = self.spare_values[np.searchsorted(self.spare_rows, rows[known])]
        if reads := [self.read(b, _rows_of, some) for b, _, some in self.holding(points[~known])]:
            values[~known] = np.concatenate(compute(reads))
        return Input(values, None)


def header_of(X: Any) -> Input:
    """The columns of a collection, without any row."""
    if not isinstance(X, da.Array) and not hasattr(type(X), "columns"):
        raise InputError(f"X must be a Dask array or data frame; got a {type(X).__name__}.")
    columns = None if isinstance(X, da.Array) else tuple(X.columns)
    if X.ndim != 2 or not (width := X.shape[1] if columns is None else len(columns)) > 0:
        raise InputError(f"X must be rows with a known number of features; got {X!r}.")
    return Input(np.empty((0, width)), columns)


def row_blocks(X: Any) -> list[Task]:
    """A task for each block of whole rows."""
    if isinstance(X, da.Array):
        return list(X.rechunk({1: -1}).to_delayed().ravel())
    return list(X.to_delayed())


@contextmanager
def rows_named(name: Callable[[int], str]) -> Iterator[None]:
    """Rewrite an InputError's row number with `name`, as it counts from the start of a block."""
    try:
        yield
    except InputError as error:
        text = re.sub(r"(?<=at )row (\d+)(?=, column)", lambda at: name(int(at[1])), str(error))
        raise InputError(text) from None


def _hash_block(
    block: Any, shared: tuple[Metric, int, Callable[[int, int], int], int]
) -> _Hashed | InputError:
    """A block's row hashes and its likely share of the sample, or its error.

    That is returned, not raised, so that the first in the data is told and not the first seen.
    """
    (metric, seed, sample_size, n_blocks), (size, width) = shared, block.shape
    if not size:
        return _Hashed(np.empty((0, 2), np.uint64), np.arange(0), np.empty((0, width), np.float32))
    try:
        data = check_input(block)
        check_domain(metric, data)
        hashes = row_hashes(data)
    except InputError as error:
        return error
    share = sample_size(size * n_blocks, width) / n_blocks
    count = min(math.ceil(share + _SPARE_DEVIATIONS * math.sqrt(share)), size // _SPARE_ONE_IN + 1)
    rows = np.sort(_drawn(hashes, count, seed))
    return _Hashed(hashes, rows, _rows_of(data, rows))


def _drawn(hashes: Array, count: int, seed: int) -> Array:
    """The places of the hashes that come first in a random order of all possible ones."""
    a, b, c = np.random.default_rng([seed, 5]).integers(2**64, size=3, dtype=np.uint64) | 1
    keys = hashes[:, 0] * a + hashes[:, 1] * b
    return np.argpartition((keys ^ keys >> 32) * c, count - 1)[:count]


def _digest(hashes: Array) -> bytes:
    return hashlib.sha256(hashes.tobytes()).digest()


def _reread(block: Any, digest: bytes, function: Callable[..., Any], *more: Any) -> Any:
    """Call a function with a block as an Input. It must have the rows that it first had."""
    data = check_input(block)
    if _digest(row_hashes(data)) != digest:
        raise InputError(
            "X gave other rows, or another order, when it was computed again. "
            "Call X.persist() first, or write it to files."
        )
    return function(data, *more)


def _rows_of(data: Input, rows: Array) -> Array:
    return float_rows(data.values, rows)
