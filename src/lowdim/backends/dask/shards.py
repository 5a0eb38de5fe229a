"""Moving the points into shards: regions of space, each small enough for one task."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import dask
import numpy as np
from dask.utils import parse_bytes

from lowdim.backends.dask.blocks import Blocks
from lowdim.backends.dask.regions import Regions, Voronoi
from lowdim.backends.dask.tasks import (
    Task,
    compute,
    constant,
    current_client,
    in_waves,
    persist,
    task,
)
from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.core.validation import Input
from lowdim.data.metrics import Metric
from lowdim.data.spaces.base import Batch, points_of
from lowdim.data.spaces.features import DenseFeatures
from lowdim.neighbors.ann.search import CPUSearch
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.search import SearchOptions

_FEWEST_SHARDS = 8  # so that small data still divide among workers
_SHARD_SLACK = 1.5  # a shard may hold this many times an even share, as cuts are uneven
_LEAST_SHARD_ROWS = 256  # of a shard's capacity; fewer rows are not worth a task
_MOST_SHARD_ROWS = 1 << 18  # keeps the tasks on narrow rows short, however few bytes they hold
# More centroids fit the regions closer to the data, but every row is compared with each. There are
# so many for each shard up to the limit, and never fewer than two a shard or the least.
_CENTROIDS_A_SHARD = 8
_CENTROID_LIMIT = 4096
_LEAST_CENTROIDS = 64
_SAMPLE_CELLS = 3 << 20  # enough for DenseFeatures to consider float32
_POINTS_A_CENTROID = 16  # in the sample at least, so that k-means can place each
# Only one point in so many is fetched as a sample, unless that leaves fewer than the least.
_SAMPLE_ONE_IN = 4
_LEAST_SAMPLE = 256
_INDEX_ROW_BYTES = 1024  # at most, since the index sketches long rows
# If any point lies this many times farther out than the median, so many of the farthest are
# fetched to test float32 again.
_FAR_FACTOR = 64
_FARTHEST_FETCHED = 128


class Shard:
    """Some points on a worker. Their index is left out of a pickle, and so out of a spill."""

    def __init__(self, space: DenseFeatures, method: str, seed: int) -> None:
        self.space, self.method, self.seed = space, method, seed
        self._search = CPUSearch(space, SearchOptions(method, 1, seed))

    def __sizeof__(self) -> int:
        rows = self.space.rows
        return rows.nbytes + min(rows.nbytes, _INDEX_ROW_BYTES * len(rows))

    def take(self, which: Array) -> Array:
        return self.space.rows[which]

    def query_own(self, which: Array, k: int, recall: float) -> KNN:
        """The k nearest others in this shard, for some of its own points."""
        size, search = len(self.space.rows), self._search_with(recall)
        if size == 1:
            return KNN(np.full((1, 1), -1, np.int32), np.full((1, 1), np.inf))
        if len(which) == size:
            return search.knn_graph(min(k, size - 1)).rows(which)
        return search.query(points_of(self.space, which), min(k, size - 1))

    def query(self, queries: list[Array], k: int, recall: float) -> KNN:
        """The k nearest points in this shard, for blocks of working rows from elsewhere."""
        batch = Batch.from_rows(np.concatenate(queries))
        return self._search_with(recall).query(batch, min(k, len(self.space.rows)))

    def subset(self, which: Array) -> "Shard":
        """A shard of only some of the points."""
        return Shard(replace(self.space, rows=self.take(which)), self.method, self.seed)

    def _search_with(self, recall: float) -> CPUSearch:
        """The shard's search at a recall. Its indexes are kept from the last one."""
        search = earlier = self._search
        if search.options.recall != recall:
            search = earlier.with_recall(recall)
            search.indexes = earlier.indexes  # they serve every recall
            self._search = search
        return search


@dataclass(frozen=True)
class Shards:
    """All shards of the points, as tasks, with the regions that they cover.

    The division follows from the rows and the seed, never from the workers or the chunks.
    """

    encoder: DenseFeatures  # without rows
    regions: Regions
    shard_of: Array  # for each point
    tasks: list[Task]
    max_rows: int  # rows in one task
    are_here: bool  # in this process, since there was no cluster when they were made

    @classmethod
    def build(cls, blocks: Blocks, metric: Metric, method: str, seed: int) -> "Shards":
        """Fit the working units and the regions on a sample, and move each point to its shard."""
        size, rng = len(blocks.unique.index), np.random.default_rng([seed, 2])
        limit = parse_bytes(dask.config.get("lowdim.shard-size", "32MiB")) // (4 * blocks.width)
        share = math.ceil(_SHARD_SLACK * size / _FEWEST_SHARDS)
        max_rows = max(min(limit, share, _MOST_SHARD_ROWS), _LEAST_SHARD_ROWS)
        count = min(_CENTROIDS_A_SHARD * size // max_rows, _CENTROID_LIMIT)
        count = max(count, 2 * size // max_rows, _LEAST_CENTROIDS)
        wanted = max(_SAMPLE_CELLS // blocks.width, _POINTS_A_CENTROID * count)
        wanted = min(wanted, sample_limit(size), size)
        sample = blocks.fetch(draw(wanted, size, rng))
        sampled = DenseFeatures.fit(sample, np.arange(wanted), metric)
        voronoi = Voronoi.fit(sampled.rows, count, rng)
        encoder = replace(sampled, rows=sampled.rows[:0].copy())
        labels, max_norms = _assign_points(blocks, encoder, voronoi)
        if _needs_float64(blocks, sample, encoder, max_norms):
            encoder = replace(encoder, rows=encoder.rows.astype(np.float64))
            labels = _assign_points(blocks, encoder, voronoi)[0]
        regions, shard_of = Regions.build(voronoi, labels, max_rows)
        tasks = _shuffle(blocks, encoder, shard_of, method, seed)
        return cls(encoder, regions, shard_of, tasks, max_rows, not current_client())

    @cached_property
    def members(self) -> list[Array]:
        """Each shard's points, in ascending order."""
        return [positions.astype(np.int32) for _, positions in grouped(self.shard_of)]

    @property
    def in_waves(self) -> Callable[..., Iterator[tuple[Any, Any]]]:
        """`in_waves` for tasks on these shards, which run where the shards are."""
        return partial(in_waves, here=self.are_here)

    def numbers(self, shard: int, points: Array) -> Array:
        """The places of some points in their shard."""
        return np.searchsorted(self.members[shard], points).astype(np.int32)

    def rows_of(self, shard: int, points: Array) -> Task:
        """The task that gives the working rows of some of a shard's points."""
        return task(Shard.take, self.tasks[shard], self.numbers(shard, points))

    def on_rows(self, shard: int, points: Array, function: Callable[..., Any], *more: Any) -> Task:
        """The task `function(rows, *more)` on some of a shard's points, so no rows travel."""
        return task(_apply, self.tasks[shard], self.numbers(shard, points), function, *more)

    def fetch(self, points: Array) -> Array:
        """Bring back a few points, as working rows."""
        groups = grouped(self.shard_of[points])
        rows = compute((self.rows_of(shard, points[at]) for shard, at in groups), self.are_here)
        return np.concatenate(rows)[
            np.argsort(np.concatenate([positions for _, positions in groups]))
        ]


def sample_limit(n_points: int) -> int:
    """The most points that may be fetched from the workers as a sample."""
    return max(n_points // _SAMPLE_ONE_IN, _LEAST_SAMPLE)


def grouped(labels: Array) -> list[tuple[int, Array]]:
    """Each label that occurs, and its places in ascending order."""
    order = np.argsort(labels, kind="stable")
    found, starts = np.unique(labels[order], return_index=True)
    return list(zip(found.tolist(), np.split(order, starts[1:]), strict=False))


def _apply(shard: Shard, which: Array, function: Callable[..., Any], *more: Any) -> Any:
    return function(shard.take(which), *more)


def _assign_points(blocks: Blocks, encoder: DenseFeatures, voronoi: Voronoi) -> tuple[Array, Array]:
    """Each point's Voronoi cell, and its largest absolute working value."""
    size, shared = len(blocks.unique.index), constant((encoder, voronoi))
    labels, max_norms = np.empty(size, np.int32), np.empty(size, np.float32)
    jobs = blocks.holding(np.arange(size))
    found = in_waves(
        jobs, lambda job: blocks.read(job[0], _assign_block, job[2], shared), "Dividing"
    )
    for (_, span, _), located in found:
        labels[span], max_norms[span] = located
    return labels, max_norms


def _assign_block(
    data: Input, which: Array, shared: tuple[DenseFeatures, Voronoi]
) -> tuple[Array, Array]:
    encoder, voronoi = shared
    rows = encoder.encode(data, which.astype(np.int64))
    return voronoi.nearest(rows), np.maximum(rows.max(axis=1), -rows.min(axis=1))


def _needs_float64(blocks: Blocks, sample: Input, encoder: DenseFeatures, max_norms: Array) -> bool:
    """Whether float32 would blur a small, far group of rows that the sample missed."""
    if encoder.rows.dtype == np.float64 or max_norms.max() < _FAR_FACTOR * np.median(max_norms):
        return False
    farthest = blocks.fetch(np.sort(np.argsort(max_norms, kind="stable")[-_FARTHEST_FETCHED:]))
    both = np.unique(np.r_[sample.values, farthest.values], axis=0)
    judged = DenseFeatures.fit(Input(both, None), np.arange(len(both)), encoder.metric)
    return bool(judged.rows.dtype == np.float64)


def _shuffle(
    blocks: Blocks, encoder: DenseFeatures, shard_of: Array, method: str, seed: int
) -> list[Task]:
    """Split every block by shard, and join the pieces into shards that stay on the workers."""
    shared = constant(encoder)
    pieces: list[list[Task]] = [[] for _ in range(shard_of.max() + 1)]
    for number, span, rows in blocks.holding(np.arange(len(shard_of))):
        targets = np.unique(shard_of[span])
        inputs = blocks.read(number, _split, rows, shard_of[span], shared, outputs=len(targets))
        for shard, piece in zip(targets, inputs, strict=True):
            pieces[shard].append(piece)
    return persist(task(_shard, inputs, shared, method, seed) for inputs in pieces)


def _split(data: Input, which: Array, shard_of: Array, encoder: DenseFeatures) -> list[Array]:
    return [
        encoder.encode(data, which[positions].astype(np.int64))
        for _, positions in grouped(shard_of)
    ]


def _shard(pieces: list[Array], encoder: DenseFeatures, method: str, seed: int) -> Shard:
    return Shard(replace(encoder, rows=np.concatenate(pieces)), method, seed)
