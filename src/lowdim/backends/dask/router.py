"""The search across shards: a query visits its home shard, then any that may hold nearer points."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from lowdim.backends.dask.regions import Regions
from lowdim.backends.dask.shards import Shard, Shards, grouped, recall_sample
from lowdim.backends.dask.tasks import Task, constant, task
from lowdim.core.types import Array
from lowdim.data.spaces.base import Batch, points_of
from lowdim.data.spaces.features import DenseFeatures
from lowdim.neighbors.ann import kdtree
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.search import SearchOptions
from lowdim.neighbors.topk import TopK
from lowdim.neighbors.tuning import GroundTruth

_ATTEMPTS = 3  # approximate plans to try, after which the search is exact
_TIGHTENING = 3  # each plan allows so many times fewer misses than the one before
_TRIED_FACTORS = 1025  # evenly spaced quantiles of the sample's radius factors, to choose among
_EXACT_SLACK = 1.001  # widens an exact search's radius, so that round-off hides no shard
_BORDER_DEVIATIONS = 2  # times the usual offset in one direction, which few neighbours exceed
# A row far from the bulk has its neighbours in many shards, and is too rare for the sample to show
# that. So it skips no shard that may hold one, if its k-th distance is so many times a quantile.
_FAR_FACTOR = 2
_USUAL_QUANTILE = 0.95


Group = tuple[int, Array]  # a shard, and the positions of some queries in their batch


class Plan(NamedTuple):
    """The parameters of a search across shards."""

    recall: float  # within a shard
    radius_factor: float  # a query visits shards within this many times its k-th distance at home
    far: float = math.inf  # a query whose k-th distance at home is larger takes the next factor
    far_factor: float = math.inf


class _Trial(NamedTuple):
    """A sample's exact neighbours, and the radius factor at which a search would reach each."""

    truth: GroundTruth
    distances: Array
    factors: Array
    usual: float  # a k-th distance at home that few exceed


class Router:
    """Finds neighbours among sharded points. Only numbers and distances come back."""

    def __init__(self, shards: Shards, method: str, seed: int) -> None:
        self.shards, self.method, self.seed = shards, method, seed
        self.size, self.metric = len(shards.shard_of), shards.encoder.metric
        self._trials: dict[int, _Trial] = {}
        self._plans: dict[tuple[int, float], Plan] = {}

    def knn_graph(self, k: int, recall: float) -> KNN:
        """The kNN graph under the first plan that reaches the recall on the sample."""
        all_points, label = _points(np.arange(self.size)), "Finding neighbours"
        sharding = {"index": "shards", "n_shards": len(self.shards.tasks)}
        for plan in self._approximate_plans(k, recall):
            found, truth = self._run(all_points, k, plan, label), self._trial(k).truth
            sampled = found.distances[truth.points]
            if truth.recall_lower_bound(sampled) >= recall:
                found = replace(found, recall=float(truth.recalls(sampled).mean()))
                return found.noting(method="approximate", **sharding, shard_recall=plan.recall)
        return self._run(all_points, k, self._exact_plan, label).noting(method="exact", **sharding)

    def query(self, batch: Batch, k: int, recall: float) -> KNN:
        """Each row's k nearest points. The plan is chosen on the points, never on the batch."""
        if (k, recall) not in self._plans:
            self._plans[k, recall] = self._plan_for_queries(k, recall)
        return self._run(batch, k, self._plans[k, recall])

    def query_among(self, members: Array, batch: Batch, k: int) -> KNN:
        """The exact nearest of only some points. Every row visits every shard that has any."""
        shards, found, rows_of = self.shards, self._empty(batch, k), self._taker(batch)
        sources = [positions for _, positions in grouped(self._homes(batch))]
        by_shard = {
            shard: members[positions] for shard, positions in grouped(shards.shard_of[members])
        }

        def make(job: tuple[int, list[Array]]) -> Task:
            shard, queries = job[0], [rows_of(batch.which[positions]) for positions in job[1]]
            subset = task(Shard.subset, shards.tasks[shard], shards.numbers(shard, by_shard[shard]))
            return task(Shard.query, subset, queries, k, 1)

        jobs = [(shard, bundle) for shard in by_shard for bundle in self._bundles(sources)]
        for (shard, bundle), answer in self.shards.in_waves(jobs, make):
            self._merge(found, batch, np.concatenate(bundle), by_shard[shard], answer)
        return found

    # Choosing a plan

    def _plan_for_queries(self, k: int, recall: float) -> Plan:
        """The first plan that reaches the recall when the sample is searched as queries."""
        for plan in self._approximate_plans(k, recall):
            truth = self._trial(k).truth
            if (
                truth.recall_lower_bound(self._run(_points(truth.points), k, plan).distances)
                >= recall
            ):
                return plan
        return self._exact_plan

    def _approximate_plans(self, k: int, recall: float) -> Iterator[Plan]:
        """Yield ever wider plans. Half of the misses allowed are left to the search in a shard."""
        narrow = self.shards.encoder.rows.shape[1] <= kdtree.MOST_COLUMNS
        bounded = math.isfinite(self._exact_plan.radius_factor)
        if SearchOptions(self.method, recall).is_exact(self.size, k, narrow and bounded):
            return
        truth, distances, factors, usual = self._trial(k)
        far = _FAR_FACTOR * usual, self._exact_plan.radius_factor
        quantiles = np.linspace(0, 1, _TRIED_FACTORS)
        options = np.unique(np.quantile(factors, quantiles, method="higher"))
        for attempt in range(_ATTEMPTS):
            target = 1 - (1 - recall) / 2 / _TIGHTENING**attempt
            reaches = (
                float(radius_factor)
                for radius_factor in options
                if truth.recall_lower_bound(np.where(factors <= radius_factor, distances, np.inf))
                >= target
            )
            radius_factor = next(reaches, self._exact_plan.radius_factor)
            yield Plan(target, max(radius_factor, self._least_radius_factor), *far)

    @property
    def _least_radius_factor(self) -> float:
        """The factor that a small group across a border needs, though the sample holds none.

        In d columns, a neighbour's offset towards the border is about its distance over d^(1/p).
        """
        if not self.metric.ranks_as_norm:
            return 0.0
        usual = self.shards.encoder.rows.shape[1] ** (-1 / self.metric.p)
        return min(_BORDER_DEVIATIONS * usual, self._exact_plan.radius_factor)

    @property
    def _exact_plan(self) -> Plan:
        """The plan that misses nothing. The regions' Euclidean bounds also bound every norm."""
        if not self.metric.ranks_as_norm:
            return Plan(1, math.inf)
        width = self.shards.encoder.rows.shape[1]
        return Plan(1, _EXACT_SLACK * width ** max(0.5 - 1 / self.metric.p, 0))

    def _trial(self, k: int) -> _Trial:
        """Search every shard exactly for a sample of the points, once for each k."""
        if k not in self._trials:
            shards, sample = self.shards, _points(recall_sample(self.size, self.seed))
            rows = shards.fetch(sample.which) if shards.sampled is None else shards.sampled
            positions = np.arange(len(rows))
            queries, homes = constant([rows]), self._homes(sample)
            exact, kth_distance = self._empty(sample, k), np.full(len(positions), np.inf)
            for shard, answer in self.shards.in_waves(
                range(len(shards.tasks)),
                lambda shard: task(Shard.query, shards.tasks[shard], queries, k + 1, 1),
            ):
                self._merge(exact, sample, positions, shards.members[shard], answer)
                if answer.indices.shape[1] > k:
                    kth_distance[homes == shard] = answer.distances[homes == shard, k]
            lower_bounds = np.take_along_axis(
                shards.regions.lower_bounds(Batch.from_rows(rows)),
                shards.shard_of[exact.indices],
                1,
            )
            truth = GroundTruth(sample.which, exact.distances[:, -1].astype(np.float64), k)
            radii = _euclidean(shards.encoder, kth_distance)
            usual = float(np.quantile(radii, _USUAL_QUANTILE, method="lower"))
            self._trials[k] = _Trial(truth, exact.distances, lower_bounds / radii[:, None], usual)
        return self._trials[k]

    # Searching by a plan

    def _run(self, batch: Batch, k: int, plan: Plan, label: str | None = None) -> KNN:
        """Search each query's home shard, and then the other shards within its radius."""
        shards, found = self.shards, self._empty(batch, k)
        shared = constant((shards.regions, k, plan))
        visitors: list[list[Array]] = [[] for _ in shards.tasks]

        def at_home(home: Group) -> Task:
            shard, which = home[0], batch.which[home[1]]
            queries = shards.numbers(shard, which) if batch.are_points else batch.rows[which]
            return task(_search_home, shards.tasks[shard], queries, batch.are_points, shared)

        homes = grouped(self._homes(batch))
        for (home, positions), (answer, reached) in shards.in_waves(
            homes, at_home, label, self._weight
        ):
            self._merge(found, batch, positions, shards.members[home], answer)
            for shard, chosen in enumerate(reached):
                if shard != home and len(chosen):
                    visitors[shard].append(positions[chosen].astype(np.int32))
        self._visit(found, batch, visitors, plan, label and "Searching other shards")
        return found

    def _visit(
        self, found: KNN, batch: Batch, visitors: list[list[Array]], plan: Plan, label: str | None
    ) -> None:
        """Merge in each shard's answers to its visitors, who come in arrays with one home each."""
        shards, travels = self.shards, np.zeros(len(batch.which), bool)
        for positions in chain.from_iterable(visitors):
            travels[positions] = True
        rows_of = self._taker(batch.take(travels))

        def visit(job: tuple[int, list[Array]]) -> Task:
            queries = [rows_of(batch.which[positions]) for positions in job[1]]
            return task(Shard.query, shards.tasks[job[0]], queries, found.k, plan.recall)

        jobs = [(s, bundle) for s, some in enumerate(visitors) for bundle in self._bundles(some)]
        for (shard, bundle), answer in shards.in_waves(
            jobs, visit, label, lambda job: sum(map(len, job[1])) / shards.max_rows
        ):
            self._merge(found, batch, np.concatenate(bundle), shards.members[shard], answer)

    def _bundles(self, sources: list[Array]) -> list[list[Array]]:
        """Group arrays of queries into tasks of about a shard's size."""
        bundle_of = (
            np.cumsum([len(positions) for positions in sources], dtype=int) // self.shards.max_rows
        )
        return [[sources[i] for i in chosen] for _, chosen in grouped(bundle_of)]

    def _weight(self, group: Group) -> float:
        """A group's queries, as a share of a full shard."""
        return len(group[1]) / self.shards.max_rows

    def _homes(self, batch: Batch) -> Array:
        """Each query's home: the shard that holds it, or in whose region it lies."""
        if batch.are_points:
            return self.shards.shard_of[batch.which]
        return self.shards.regions.assign(batch.rows[batch.which])

    def _taker(self, batch: Batch) -> Callable[[Array], Any]:
        """What gives the rows of queries with one home. Points come as a task, between workers."""
        return self.shards.taker(batch.which) if batch.are_points else batch.rows.__getitem__

    def _empty(self, batch: Batch, k: int) -> KNN:
        """A result that holds only padding."""
        shape, precision = (len(batch.which), k), self.shards.encoder.rows.dtype
        return KNN(np.full(shape, -1, np.int32), np.full(shape, np.inf, precision))

    def _merge(
        self, found: KNN, batch: Batch, positions: Array, members: Array, answer: KNN
    ) -> None:
        """Merge a shard's answer into `found`. As `TopK` breaks ties, any order gives the same."""
        best = TopK.empty(batch.take(positions).query_ids, found.indices.shape[1], self.size)
        best.push_many(found.indices[positions], found.distances[positions].astype(np.float64))
        best.push_many(members[answer.indices], answer.distances.astype(np.float64))
        merged = best.neighbors()
        found.indices[positions], found.distances[positions] = merged.indices, merged.distances


def _search_home(
    shard: Shard, queries: Array, are_points: bool, shared: tuple[Regions, int, Plan]
) -> tuple[KNN, list[Array]]:
    """Search a shard for rows, or for its points by number. Also say who must visit each shard."""
    regions, k, plan = shared
    if are_points:
        answer, batch = shard.query_own(queries, k, plan.recall), points_of(shard.space, queries)
    else:
        answer, batch = shard.query([queries], k, plan.recall), Batch.from_rows(queries)
    radii = np.full(len(queries), np.inf)
    if answer.k == k:
        kth_distance = _euclidean(shard.space, answer.distances[:, -1])
        factors = np.where(kth_distance > plan.far, plan.far_factor, plan.radius_factor)
        np.multiply(kth_distance, factors, out=radii, where=np.isfinite(kth_distance))
    return answer, regions.within(batch, radii)


def _euclidean(space: DenseFeatures, distances: Array) -> Array:
    """Working distances on the scale of the regions' bounds."""
    return space.as_norms(distances.astype(np.float64).clip(min=1e-100))


def _points(which: Array) -> Batch:
    return Batch(None, which, True)
