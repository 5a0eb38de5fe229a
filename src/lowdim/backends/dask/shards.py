"""Moving the points into shards: regions of space, each small enough for one task."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.utils import parse_bytes

from lowdim.backends.dask.blocks import Blocks
from lowdim.backends.dask.regions import Division, Regions, Voronoi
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
_SCAN_ROUNDS = 4  # of NN-descent; a shard that is scanned whole for less does without it
_EXTRACT_ONE_IN = 8  # of a shard's points at most, so that an extract takes little memory
_RECALL_SAMPLE = 512  # points that recall is measured on; each is searched for in every shard


class Shard:
    """Some points on a worker, with their search."""

    def __init__(self, space: DenseFeatures, method: str, seed: int) -> None:
        self.space, self.method, self.seed = space, method, seed
        self._search = CPUSearch(space, SearchOptions(method, 1, seed))

    def __getstate__(self) -> dict[str, Any]:
        """Unlike a search's own pickle, keep its indexes and tuning: a spill must not cost them."""
        return vars(self) | {"_search": dict(vars(self._search))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _search=CPUSearch.__new__(CPUSearch))
        vars(self._search).update(state["_search"])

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
        indexes = search.indexes
        if len(which) == size and indexes.exact_cost > _SCAN_ROUNDS * indexes.round_cost:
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
    sampled: Array | None = None  # the rows of the recall sample, if the shuffle brought them back

    @classmethod
    def build(cls, blocks: Blocks, metric: Metric, method: str, seed: int) -> "Shards":
        """Fit the working units and the regions on a sample, and move each point to its shard."""
        size, rng = len(blocks.unique.index), np.random.default_rng([seed, 2])
        max_rows = _max_rows(size, blocks.width)
        drawn = blocks.draw(sample_size(size, blocks.width))
        sample = blocks.fetch(drawn)
        sampled = DenseFeatures.fit(sample, np.arange(len(drawn)), metric)

        def divide(sampled: DenseFeatures) -> tuple[DenseFeatures, Division, _Moved]:
            encoder = replace(sampled, rows=sampled.rows[:0].copy())
            voronoi = Voronoi.fit(sampled.rows, _n_centroids(size, max_rows), rng)
            most = max_rows * len(drawn) // size
            division = Division.fit(voronoi, sampled.rows, drawn, most)
            return encoder, division, _shuffle(blocks, encoder, division, method, seed)

        encoder, division, moved = divide(sampled)
        if _needs_float64(blocks, sample, encoder, moved.norms):
            del moved
            wide = replace(encoder, rows=encoder.rows.astype(np.float64))
            rows = wide.encode(sample, np.arange(len(drawn)))
            encoder, division, moved = divide(replace(wide, rows=rows))
        regions, are_here = division.regions, not current_client()
        return cls(encoder, regions, moved.shard_of, moved.tasks, max_rows, are_here, moved.sampled)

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

    def taker(self, points: Array) -> Callable[[Array], Task]:
        """A `rows_of` for many calls, each for some of these points that share a shard.

        Where those are few, they are first cut out together, so a spilled shard is read back once.
        """
        points, sources = np.unique(points), list(zip(self.members, self.tasks, strict=True))
        for shard, positions in grouped(self.shard_of[points]):
            if len(some := points[positions]) * _EXTRACT_ONE_IN <= len(self.members[shard]):
                numbers = self.numbers(shard, some)
                sources[shard] = some, task(Shard.subset, self.tasks[shard], numbers)

        def rows_of(which: Array) -> Task:
            members, source = sources[self.shard_of[which[0]]]
            return task(Shard.take, source, np.searchsorted(members, which).astype(np.int32))

        return rows_of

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


def sample_size(n_points: int, width: int) -> int:
    """The points that the working units and the regions are fitted on."""
    count = _n_centroids(n_points, _max_rows(n_points, width))
    wanted = max(_SAMPLE_CELLS // width, _POINTS_A_CENTROID * count)
    return min(wanted, sample_limit(n_points), n_points)


def recall_sample(n_points: int, seed: int) -> Array:
    """The points on which a search across shards measures its recall."""
    return draw(_RECALL_SAMPLE, n_points, [seed, 3])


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


def _max_rows(n_points: int, width: int) -> int:
    """The rows that a shard is planned to hold at most."""
    limit = parse_bytes(dask.config.get("lowdim.shard-size", "64MiB")) // (4 * width)
    share = math.ceil(_SHARD_SLACK * n_points / _FEWEST_SHARDS)
    return int(max(min(limit, share, _MOST_SHARD_ROWS), _LEAST_SHARD_ROWS))


def _n_centroids(n_points: int, max_rows: int) -> int:
    count = min(_CENTROIDS_A_SHARD * n_points // max_rows, _CENTROID_LIMIT)
    return max(count, 2 * n_points // max_rows, _LEAST_CENTROIDS)


def _needs_float64(blocks: Blocks, sample: Input, encoder: DenseFeatures, norms: Array) -> bool:
    """Whether float32 would blur a small, far group of rows that the sample missed."""
    if encoder.rows.dtype == np.float64 or norms.max() < _FAR_FACTOR * np.median(norms):
        return False
    farthest = blocks.fetch(np.sort(np.argsort(norms, kind="stable")[-_FARTHEST_FETCHED:]))
    both = np.unique(np.r_[sample.values, farthest.values], axis=0)
    judged = DenseFeatures.fit(Input(both, None), np.arange(len(both)), encoder.metric)
    return bool(judged.rows.dtype == np.float64)


_Shared = tuple[DenseFeatures, Division, Array]  # and the points of the recall sample


class _Moved(NamedTuple):
    """The shards, and what came back of each point."""

    tasks: list[Task]
    shard_of: Array
    norms: Array  # its largest absolute working value
    sampled: Array  # the working rows of the recall sample


def _shuffle(
    blocks: Blocks, encoder: DenseFeatures, division: Division, method: str, seed: int
) -> _Moved:
    """Split every block by shard, and join the pieces into shards that stay on the workers."""
    size, count = len(blocks.unique.index), len(division.regions.starts)
    shared = constant((encoder, division, recall_sample(size, seed)))
    located, *pieces = zip(
        *(
            blocks.read(number, _split, rows, span.start, shared, outputs=count + 1)
            for number, span, rows in blocks.holding(np.arange(size))
        ),
        strict=True,
    )
    tasks = persist([*(task(_shard, inputs, shared, method, seed) for inputs in pieces), *located])
    found = [one for _, one in in_waves(tasks[count:], lambda one: one, "Dividing")]
    return _Moved(tasks[:count], *map(np.concatenate, zip(*found, strict=True)))


def _split(data: Input, which: Array, first: int, shared: _Shared) -> list[Any]:
    """What comes back of a block's points, which begin at `first`; then a piece for each shard."""
    encoder, division, sample = shared
    rows = encoder.encode(data, which.astype(np.int64))
    points = first + np.arange(len(rows))
    shard_of, sampled = division.assign(rows, points), rows[np.isin(points, sample)]
    norms = np.maximum(rows.max(axis=1), -rows.min(axis=1)).astype(np.float32)
    pieces = {shard: rows[positions] for shard, positions in grouped(shard_of)}
    none = encoder.rows
    return [
        (shard_of, norms, sampled),
        *(pieces.get(s, none) for s in range(len(division.regions.starts))),
    ]


def _shard(pieces: list[Array], shared: _Shared, method: str, seed: int) -> Shard:
    return Shard(replace(shared[0], rows=np.concatenate(pieces)), method, seed)
