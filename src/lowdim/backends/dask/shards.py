"""Moving the points into shards: parts of space, each small enough for one task."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import dask
import numpy as np
from dask.utils import parse_bytes

from lowdim.backends.dask.blocks import Blocks
from lowdim.backends.dask.regions import Regions, Voronoi
from lowdim.backends.dask.tasks import Task, compute, constant, in_waves, persist, task
from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.core.validation import Input
from lowdim.data.metrics import Metric
from lowdim.data.spaces.base import Batch, points_of
from lowdim.data.spaces.features import DenseFeatures
from lowdim.neighbors.ann.search import CPUSearch
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.search import SearchOptions

_FEWEST_SHARDS = 8
_CELLS_A_SHARD = 8
_SAMPLE_CELLS = 3 << 20  # enough for DenseFeatures to consider float32


class Shard:
    """Some points on a worker. Their index is left out of a pickle, and so out of a spill."""

    def __init__(self, space: DenseFeatures, method: str, seed: int) -> None:
        self.space, self.method, self.seed = space, method, seed
        self._search = CPUSearch(space, SearchOptions(method, 1, seed))

    def __sizeof__(self) -> int:
        rows = self.space.rows
        return rows.nbytes + min(rows.nbytes, 1024 * len(rows))  # the index shortens long rows

    def take(self, which: Array) -> Array:
        return self.space.rows[which]

    def among_own(self, which: Array, k: int, recall: float) -> KNN:
        size, search = len(self.space.rows), self._searching(recall)
        if size == 1:
            return KNN(np.full((1, 1), -1, np.int32), np.full((1, 1), np.inf))
        if len(which) == size:
            return search.knn_graph(min(k, size - 1)).rows(which)
        return search.query(points_of(self.space, which), min(k, size - 1))

    def answer(self, guests: list[Array], k: int, recall: float) -> KNN:
        batch = Batch.from_rows(np.concatenate(guests))
        return self._searching(recall).query(batch, min(k, len(self.space.rows)))

    def narrowed(self, which: Array) -> "Shard":
        return Shard(replace(self.space, rows=self.take(which)), self.method, self.seed)

    def _searching(self, recall: float) -> CPUSearch:
        search = earlier = self._search
        if search.options.recall != recall:
            search = earlier.with_recall(recall)
            search.indexes = earlier.indexes  # they serve every recall
            self._search = search
        return search


@dataclass(frozen=True)
class Shards:
    """The division follows from the rows and the seed, never from the workers or the chunks."""

    encoder: DenseFeatures  # without rows
    regions: Regions
    shard_of: Array  # for each point
    tasks: list[Task]
    most: int  # rows in one task

    @classmethod
    def build(cls, blocks: Blocks, metric: Metric, method: str, seed: int) -> "Shards":
        size, rng = len(blocks.unique.index), np.random.default_rng([seed, 2])
        limit = parse_bytes(dask.config.get("lowdim.shard-size", "32MiB")) // (4 * blocks.width)
        most = max(min(limit, math.ceil(1.5 * size / _FEWEST_SHARDS), 1 << 18), 256)
        count = max(min(_CELLS_A_SHARD * size // most, 4096), 2 * size // most, 64)
        wanted = min(max(_SAMPLE_CELLS // blocks.width, 16 * count), max(size // 4, 256), size)
        sample = blocks.fetch(draw(wanted, size, rng))
        sampled = DenseFeatures.fit(sample, np.arange(wanted), metric)
        centres = Voronoi.fit(sampled.rows, count, rng)
        encoder = replace(sampled, rows=sampled.rows[:0].copy())
        cell_of, lengths = _survey(blocks, encoder, centres)
        if _needs_float64(blocks, sample, encoder, lengths):
            encoder = replace(encoder, rows=encoder.rows.astype(np.float64))
            cell_of = _survey(blocks, encoder, centres)[0]
        regions, shard_of = Regions.build(centres, cell_of, most)
        tasks = _shuffle(blocks, encoder, shard_of, method, seed)
        return cls(encoder, regions, shard_of, tasks, most)

    @cached_property
    def members(self) -> list[Array]:
        return [lines.astype(np.int32) for _, lines in grouped(self.shard_of)]

    def numbers(self, shard: int, points: Array) -> Array:
        """The places of some points in their shard."""
        return np.searchsorted(self.members[shard], points).astype(np.int32)

    def rows_of(self, shard: int, points: Array) -> Task:
        return task(Shard.take, self.tasks[shard], self.numbers(shard, points))

    def on_rows(self, shard: int, points: Array, function: Callable[..., Any], *more: Any) -> Task:
        """`function(rows, *more)` in one task, so that the rows never travel."""
        return task(_apply, self.tasks[shard], self.numbers(shard, points), function, *more)

    def fetch(self, points: Array) -> Array:
        """Bring back a few points, as working rows."""
        groups = grouped(self.shard_of[points])
        rows = compute(self.rows_of(shard, points[lines]) for shard, lines in groups)
        return np.concatenate(rows)[np.argsort(np.concatenate([lines for _, lines in groups]))]


def grouped(labels: Array) -> list[tuple[int, Array]]:
    """Each label that occurs, and its places in ascending order."""
    order = np.argsort(labels, kind="stable")
    found, starts = np.unique(labels[order], return_index=True)
    return list(zip(found.tolist(), np.split(order, starts[1:]), strict=False))


def _apply(shard: Shard, which: Array, function: Callable[..., Any], *more: Any) -> Any:
    return function(shard.take(which), *more)


def _survey(blocks: Blocks, encoder: DenseFeatures, centres: Voronoi) -> tuple[Array, Array]:
    """Each point's cell, and its largest working value."""
    size, shared = len(blocks.unique.index), constant((encoder, centres))
    cell_of, lengths = np.empty(size, np.int32), np.empty(size, np.float32)
    jobs = blocks.holding(np.arange(size))
    found = in_waves(jobs, lambda job: blocks.read(job[0], _locate, job[2], shared), "Dividing")
    for (_, span, _), located in found:
        cell_of[span], lengths[span] = located
    return cell_of, lengths


def _locate(
    data: Input, which: Array, shared: tuple[DenseFeatures, Voronoi]
) -> tuple[Array, Array]:
    rows = shared[0].encode(data, which.astype(np.int64))
    return shared[1].nearest(rows), np.maximum(rows.max(axis=1), -rows.min(axis=1))


def _needs_float64(blocks: Blocks, sample: Input, encoder: DenseFeatures, lengths: Array) -> bool:
    """The sample may have missed a small, far group of rows that float32 would blur."""
    if encoder.rows.dtype == np.float64 or lengths.max() < 64 * np.median(lengths):
        return False
    farthest = blocks.fetch(np.sort(np.argsort(lengths, kind="stable")[-128:]))
    both = np.unique(np.r_[sample.values, farthest.values], axis=0)
    judged = DenseFeatures.fit(Input(both, None), np.arange(len(both)), encoder.metric)
    return bool(judged.rows.dtype == np.float64)


def _shuffle(
    blocks: Blocks, encoder: DenseFeatures, shard_of: Array, method: str, seed: int
) -> list[Task]:
    shared = constant(encoder)
    pieces: list[list[Task]] = [[] for _ in range(shard_of.max() + 1)]
    for number, span, rows in blocks.holding(np.arange(len(shard_of))):
        targets = np.unique(shard_of[span])
        parts = blocks.read(number, _split, rows, shard_of[span], shared, outputs=len(targets))
        for shard, part in zip(targets, parts, strict=True):
            pieces[shard].append(part)
    return persist(task(_shard, parts, shared, method, seed) for parts in pieces)


def _split(data: Input, which: Array, shard_of: Array, encoder: DenseFeatures) -> list[Array]:
    return [encoder.encode(data, which[lines].astype(np.int64)) for _, lines in grouped(shard_of)]


def _shard(pieces: list[Array], encoder: DenseFeatures, method: str, seed: int) -> Shard:
    return Shard(replace(encoder, rows=np.concatenate(pieces)), method, seed)
