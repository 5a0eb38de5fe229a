"""The input stage's product: checked, distinct, privately held points that know their metric."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import InputError, ParameterError, warn
from lowdim.core.matrices import as_dense, stacked
from lowdim.core.types import Array, Matrix
from lowdim.core.validation import Input, check_same_columns
from lowdim.data.duplicates import UniqueRows, row_hashes
from lowdim.data.metrics import EUCLIDEAN, Metric, check_metric
from lowdim.data.spaces.base import Batch, Space, measure_all, points_of
from lowdim.data.spaces.custom import CustomFeatures
from lowdim.data.spaces.features import DenseFeatures, SparseFeatures, fit_features
from lowdim.data.spaces.precomputed import Distances
from lowdim.data.spaces.raw import RawFeatures, raw_rows
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.search import CPUSearch
from lowdim.runtime.memory import require_memory
from lowdim.runtime.parallel import parallel_for

RAW = ("raw",)  # in place of a metric: keep the rows as they are
MOST_ROWS = 2**31 - 1  # points are numbered in 32 bits
NARROW_EDGES = 2**30  # 32-bit offsets, which SciPy's graph routines need, also hold their reverses
_SMALLER = "Fit a sample of the rows and transform the rest, or use fewer columns or neighbours."


@dataclass(frozen=True)
class Points:
    unique: UniqueRows
    search: CPUSearch
    metric: tuple[Any, dict[str, Any]]
    columns: tuple[Any, ...] | None
    n_columns: int
    given: KNN | None = None  # the caller's graph, which then replaces the search

    @classmethod
    def from_input(cls, data: Input, metric: Any, metric_params: Any, **search: Any) -> "Points":
        kind, arguments = (RAW, {}) if metric is RAW else check_metric(metric, metric_params)
        _check_size(data)
        hashes = row_hashes(data)
        space: Space
        if kind == "precomputed":
            space = Distances.fit(data, hashes)
            unique = space.unique
        else:
            unique = UniqueRows.from_hashes(hashes)
            if kind is RAW:
                space = RawFeatures(raw_rows(data, unique.index, sp.issparse(data.values)))
            elif callable(kind):
                space = CustomFeatures.fit(data, unique.index, kind, arguments)
            else:
                space = fit_features(data, unique.index, kind)
        n_columns = data.values.shape[1]
        return cls(unique, CPUSearch(space, **search), (kind, arguments), data.columns, n_columns)

    def __len__(self) -> int:
        return len(self.unique.index)

    @property
    def space(self) -> Space:
        return self.search.space

    def neighbors(
        self, k: int, name: str | None = "n_neighbors", edge_bytes: int = 50, is_wide: bool = False
    ) -> KNN:
        """Each point's k nearest. With too few points, warn if k is the parameter `name`.

        `edge_bytes` is the memory that the rest of the fit takes for each neighbour, and
        `is_wide` says that it works with 64-bit offsets throughout.
        """
        if k >= len(self) and name:
            warn(f"{name}={k} was lowered to {len(self) - 1}: X has {len(self)} distinct rows.")
        if not (k := min(k, len(self) - 1)):
            return KNN(np.empty((1, 0), np.int32), np.empty((1, 0)))
        work = f"A map of {len(self):,} rows with {k} neighbours each"
        if len(self) * k >= NARROW_EDGES and not is_wide:
            limit = f"{len(self) * k:,} edges, and this method takes {NARROW_EDGES:,}"
            raise InputError(f"{work} has {limit}. {_SMALLER}")
        require_memory(len(self) * (k * edge_bytes + 150), work, _SMALLER)
        if self.given is None:
            found = self.search.among_points(k)
        elif self.given.indices.shape[1] >= k or not name:
            found = self.given.nearest(k)
        else:
            raise ParameterError(
                f"{name}={k}, but the graph holds {self.given.indices.shape[1]} neighbours a row, "
                f"not counting the row itself. Lower {name}, or make a larger graph."
            )
        if name and self.given is None and (found.indices[:, -1] < 0).mean() > 0.5:
            warn(f"{name}={k} was lowered: most rows of X hold fewer distances than that.")
        return found

    def query(self, batch: Batch, k: int) -> KNN:
        return self.search.query(batch, min(k, len(self)))

    def query_among(self, members: Array, batch: Batch, k: int) -> KNN:
        """The nearest of only some of the points. It copies them, so it is for rare rows."""
        asked = batch.rows[batch.which]
        asked = asked[:, members] if self.is_precomputed else asked
        found = self.subset(members).query(Batch.from_rows(asked), k)
        indices = np.where(found.indices < 0, -1, members[found.indices]).astype(np.int32)
        return KNN(indices, found.distances)

    def subset(self, members: Array, unique: UniqueRows | None = None) -> "Points":
        rows = self.space.rows[members]
        return self.with_rows(rows[:, members] if self.is_precomputed else rows, unique)

    def with_rows(self, rows: Matrix, unique: UniqueRows | None = None) -> "Points":
        """Other points in the same working units."""
        numbers = np.arange(rows.shape[0])
        unique = unique or UniqueRows(numbers, numbers, np.empty((0, 2), np.uint64), numbers[:0])
        space: Any = self.space
        search = CPUSearch(
            replace(space, rows=rows), self.search.method, self.search.recall, self.search.seed
        )
        return replace(self, unique=unique, search=search, given=None)

    def extended(self, data: Input) -> "Points":
        """These points, followed by the new ones among some rows of features."""
        unique = self.unique.extended(row_hashes(data))
        fresh = unique.index[len(self) :] - len(self.unique.inverse)
        rows = self.space.rows
        if len(fresh):
            rows = stacked([rows, self.space.encode(data, fresh)])
        return self.with_rows(rows, unique)

    def with_recall(self, recall: float) -> "Points":
        """The same points under a search that finds at least this share of true neighbours."""
        if self.search.recall >= recall:
            return self
        return replace(
            self, search=CPUSearch(self.space, self.search.method, recall, self.search.seed)
        )

    @property
    def is_serial(self) -> bool:
        return self.search.is_serial

    @property
    def is_euclidean(self) -> bool:
        return self.metric[0] == Metric(EUCLIDEAN)

    @property
    def is_angular(self) -> bool:
        """Whether a working distance is a squared chord between directions."""
        return isinstance(self.metric[0], Metric) and self.metric[0].is_angular

    @property
    def is_remote(self) -> bool:
        """Whether the features stay on a cluster, so that only searches can reach them."""
        return False

    @property
    def is_precomputed(self) -> bool:
        return isinstance(self.space, Distances)

    @property
    def is_fully_measurable(self) -> bool:
        """Whether any pair's distance can be had. Sparse precomputed distances have gaps."""
        return not (self.is_precomputed and sp.issparse(self.space.rows))

    def batch(self, which: Array | None = None) -> Batch:
        return points_of(self.space, which)

    def distances(self, batch: Batch, points: Array) -> Array:
        """Working distances from each row of a batch to each of some points."""

        def work(start: int, stop: int) -> Array:
            return measure_all(self.space, batch.take(slice(start, stop)), points)

        size = min((1 << 24) // (len(points) * self.space.rows.shape[1]) + 8, 4096)
        return np.concatenate(parallel_for(work, len(batch.which), size, serial=self.is_serial))

    def check_new(self, data: Input, owner: str) -> None:
        check_same_columns(self.columns, data.columns)
        if data.values.shape[1] != self.n_columns:
            hint = ": a distance to each fitted row" if self.is_precomputed else ""
            raise InputError(
                f"X has {data.values.shape[1]} features, but {owner} is expecting "
                f"{self.n_columns} features as input{hint}."
            )

    def encode(self, data: Input, which: Array) -> Batch:
        return Batch.from_rows(self.space.encode(data, which))

    def decode(self, rows: Array) -> Array:
        """Dense working rows in the caller's units. Under cosine they keep their unit length."""
        if not isinstance(self.space, DenseFeatures | SparseFeatures):
            return rows
        return (rows / self.space.scale + as_dense(self.space.centre))[:, : self.n_columns]

    def coincident(self, batch: Batch) -> Array:
        """The point that each new row is, going by its precomputed distances, or -1."""
        if isinstance(self.space, Distances):
            return self.space.coincident(batch.rows)
        return np.full(len(batch.which), -1)


def _check_size(data: Input) -> None:
    n_rows, n_columns = data.values.shape
    if n_rows > MOST_ROWS:
        raise InputError(f"X has {n_rows:,} rows, and one fit takes {MOST_ROWS:,}. {_SMALLER}")
    cells = 4 * data.values.nnz if sp.issparse(data.values) else n_rows * n_columns
    work = f"A working copy of {n_rows:,} × {n_columns:,} cells"
    require_memory(4 * cells + 80 * n_rows, work, _SMALLER)
