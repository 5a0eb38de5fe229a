"""The rows that scores speak of. Unlike a fit, a score counts every copy of a row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import InputError
from lowdim.core.inputs import Input, check_input
from lowdim.core.threads import in_blocks
from lowdim.core.types import Array
from lowdim.neighbors import copies
from lowdim.neighbors.custom import CustomFeatures
from lowdim.neighbors.points import Points
from lowdim.neighbors.precomputed import Distances
from lowdim.neighbors.search import Search
from lowdim.neighbors.shortlist import Neighbors


@dataclass(frozen=True)
class Rows:
    points: Points

    @classmethod
    def of(cls, X: Any, metric: Any = "euclidean", metric_params: Any = None) -> "Rows":
        rows = cls(Points.of(check_input(X), metric, metric_params))
        if len(rows) < 2:
            raise InputError("There is 1 row, and a score needs at least 2.")
        return rows

    def __len__(self) -> int:
        return len(self.point_of)

    @property
    def point_of(self) -> Array:
        return self.points.distinct.point_of

    @property
    def is_serial(self) -> bool:
        """A callable holds the GIL, and may not be safe to call from two threads."""
        return isinstance(self.points.space, CustomFeatures)

    @property
    def fewest_known(self) -> int:
        """The least number of other rows that any row has a distance to."""
        if self.points.is_fully_measurable:
            return len(self) - 1
        counts = self.points.distinct.counts
        return int(((self.points.space.rows > 0) @ counts + counts - 1).min())

    def require_all_distances(self, purpose: str) -> None:
        if self.fewest_known < len(self) - 1:
            raise InputError(
                f"{purpose} needs the distances between far rows, which this sparse X lacks. "
                "Pass the features, or a full matrix of distances."
            )

    def between(self, first: Array, second: Array) -> Array:
        """Working distances from each row in `first` to its own line of rows in `second`."""

        def work(start: int, stop: int) -> Array:
            batch = self.points.batch(self.point_of[first[start:stop]])
            return self.points.space.measure(
                batch, self.point_of[second[start:stop]].astype(np.int32)
            )

        size = (1 << 13) // second.shape[1]
        return np.concatenate(in_blocks(work, len(first), size, serial=self.is_serial))

    def neighbors(self, k: int) -> Array:
        """Every row's k nearest others, from the neighbour search, and -1 where unknown."""
        points = self.points
        if points.given is not None and points.given.indices.shape[1] < k:
            points = replace(points, given=None)
        alone = Neighbors(np.empty((1, 0), np.int32), np.empty((1, 0)))
        found = points.neighbors(k, None) if len(points) > 1 else alone
        return copies.among_rows(found, points.distinct, k, for_points=True).indices

    def subset(self, which: Array) -> "Rows":
        old = self.point_of[which]
        first = np.sort(np.unique(old, return_index=True)[1])  # points are numbered as they appear
        kept, numbers = old[first], np.empty(len(self.points), np.int64)
        numbers[kept] = np.arange(len(kept))
        space: Any = self.points.space
        rows = space.rows[kept]
        space = replace(space, rows=rows[:, kept] if isinstance(space, Distances) else rows)
        distinct = replace(self.points.distinct, first=first, point_of=numbers[old])
        return Rows(replace(self.points, distinct=distinct, search=Search(space), given=None))


def check_map(Y: Any, n_rows: int | None = None, name: str = "Y", gaps: bool = False) -> Array:
    """A private float64 copy of a map. With `gaps`, rows that were left out may hold NaN."""
    try:
        flat = not hasattr(Y, "columns") and not sp.issparse(Y) and np.ndim(Y) == 1
        data: Input = check_input(np.asarray(Y)[:, None] if flat else Y)
    except ValueError as error:
        raise InputError(f"{name} is not a map: {str(error).replace('X ', 'it ', 1)}") from None
    values = data.values.toarray() if sp.issparse(data.values) else data.values
    values = np.array(values, np.float64, order="C")
    if n_rows is not None and len(values) != n_rows:
        raise InputError(f"{name} has {len(values)} rows, but there are {n_rows} to match.")
    faulty = np.isinf(values) if gaps else ~np.isfinite(values)
    if faulty.any():
        row, column = np.argwhere(faulty)[0]
        raise InputError(
            f"{name} holds {values[row, column]} at {data.cell(row, column)}. "
            "Leave out the rows that have no position."
        )
    return values


def data_and_map(X: Any, Y: Any, metric: Any, metric_params: Any) -> tuple[Rows, Rows]:
    data = Rows.of(X, metric, metric_params)
    return data, Rows.of(check_map(Y, len(data)))


def standardized(Y: Array) -> Array:
    """A map centred and shrunk to lie within ±1, so that float32 and squares are safe."""
    Y = Y - np.median(Y[:: len(Y) // 1024 + 1], axis=0)
    return Y / (np.abs(Y).max() or 1)
