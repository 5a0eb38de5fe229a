"""A Dask array or frame as blocks of whole rows, and the pass that checks them."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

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


@dataclass(frozen=True)
class Blocks:
    """A collection's blocks of rows. Only their hashes come back, and merge the equal rows."""

    tasks: list[Task]
    starts: Array  # each block's first row, and then the number of rows
    digests: list[bytes]  # of each block's hashes, to notice if it changes
    unique: UniqueRows
    columns: tuple[Any, ...] | None
    width: int

    @classmethod
    def from_collection(cls, X: Any, metric: Metric) -> "Blocks":
        """Check and hash every row, on the workers."""
        header, tasks = header_of(X), row_blocks(X)
        check_domain(metric, header)
        hashes, starts, shared = [], [0], constant(metric)
        jobs = in_waves(tasks, lambda block: task(_hash_block, block, shared), "Reading rows")
        for _, found in jobs:
            with rows_named(lambda row: f"row {starts[-1] + row}"):
                if isinstance(found, InputError):
                    raise found
            hashes.append(found)
            starts.append(starts[-1] + len(found))
        if not starts[-1]:
            raise InputError("X has no rows.")
        digests, unique = (
            [_digest(p) for p in hashes],
            UniqueRows.from_hashes(np.concatenate(hashes)),
        )
        return cls(tasks, np.array(starts), digests, unique, header.columns, header.values.shape[1])

    def holding(self, points: Array) -> list[tuple[int, slice, Array]]:
        """Locate ascending points: each block with any, their span in `points`, and their rows."""
        rows = self.unique.index[points]
        bounds = np.searchsorted(rows, self.starts)
        spans = [(b, slice(*ends)) for b, ends in enumerate(pairwise(bounds)) if ends[0] < ends[1]]
        return [(b, span, (rows[span] - self.starts[b]).astype(np.int32)) for b, span in spans]

    def read(self, number: int, function: Callable[..., Any], *more: Any, **options: Any) -> Task:
        """The task `function(block, *more)`, where the block is an Input."""
        block = task(_reread, self.tasks[number], self.digests[number])
        return task(function, block, *more, **options)

    def fetch(self, points: Array) -> Input:
        """Bring back a few points, in the caller's units."""
        reads = [self.read(b, _rows_of, rows) for b, _, rows in self.holding(points)]
        return Input(np.concatenate(compute(reads)), None)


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


def _hash_block(block: Any, metric: Metric) -> Array | InputError:
    """A block's row hashes, or its error.

    That is returned, not raised, so that the first in the data is told and not the first seen.
    """
    if not block.shape[0]:
        return np.empty((0, 2), np.uint64)
    try:
        data = check_input(block)
        check_domain(metric, data)
        return row_hashes(data)
    except InputError as error:
        return error


def _digest(hashes: Array) -> bytes:
    return hashlib.sha256(hashes.tobytes()).digest()


def _reread(block: Any, digest: bytes) -> Input:
    """A block as an Input, which must have the rows that it had when first read."""
    data = check_input(block)
    if _digest(row_hashes(data)) != digest:
        raise InputError(
            "X gave other rows, or another order, when it was computed again. "
            "Call X.persist() first, or write it to files."
        )
    return data


def _rows_of(data: Input, rows: Array) -> Array:
    return float_rows(data.values, rows)
