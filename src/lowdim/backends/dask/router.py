"""The search across shards: a row asks its own, and then those that may hold nearer points."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lowdim.backends.dask.regions import Regions
from lowdim.backends.dask.shards import Shard, Shards, grouped
from lowdim.backends.dask.tasks import Task, constant, in_waves, task
from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.data.spaces.base import Batch
from lowdim.neighbors.ann import kdtree
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.search import SearchOptions
from lowdim.neighbors.topk import TopK
from lowdim.neighbors.tuning import GroundTruth

_SAMPLE = 512
_ATTEMPTS = 3  # each allows a third of the misses of the one before, and then the search is exact

Group = tuple[int, Array]  # a shard, and some lines of a batch


class Plan(NamedTuple):
    recall: float  # within a shard
    breadth: float  # a row visits the shards within this many times its k-th distance at home


class _Trial(NamedTuple):
    """A sample's exact neighbours, and the breadth at which a search would reach each."""

    truth: GroundTruth
    distances: Array
    breadths: Array


class Router:
    """Finds neighbours among sharded points. Only numbers and distances come back."""

    def __init__(self, shards: Shards, method: str, seed: int) -> None:
        self.shards, self.method, self.seed = shards, method, seed
        self.size, self.metric = len(shards.shard_of), shards.encoder.metric
        self._trials: dict[int, _Trial] = {}
        self._plans: dict[tuple[int, float], Plan] = {}

    def knn_graph(self, k: int, recall: float) -> KNN:
        everyone, label = _points(np.arange(self.size)), "Finding neighbours"
        sharding = {"index": "shards", "n_shards": len(self.shards.tasks)}
        for plan in self._approximate_plans(k, recall):
            found, truth = self._run(everyone, k, plan, label), self._trial(k).truth
            sampled = found.distances[truth.points]
            if truth.recall_lower_bound(sampled) >= recall:
                found = replace(found, recall=float(truth.recalls(sampled).mean()))
                return found.noting(method="approximate", **sharding, shard_recall=plan.recall)
        return self._run(everyone, k, self._exact_plan, label).noting(method="exact", **sharding)

    def query(self, batch: Batch, k: int, recall: float) -> KNN:
        """The plan is fixed by the points, never by the batch."""
        if (k, recall) not in self._plans:
            self._plans[k, recall] = self._plan_for_queries(k, recall)
        return self._run(batch, k, self._plans[k, recall])

    def query_among(self, members: Array, batch: Batch, k: int) -> KNN:
        """The exact nearest of only some points. Every row visits every shard that has any."""
        shards, found = self.shards, self._empty(batch, k)
        sources = [lines for _, lines in grouped(self._homes(batch))]
        parts = {shard: members[lines] for shard, lines in grouped(shards.shard_of[members])}

        def make(job: tuple[int, list[Array]]) -> Task:
            shard, guests = job[0], [self._rows(batch, lines) for lines in job[1]]
            part = task(Shard.narrowed, shards.tasks[shard], shards.numbers(shard, parts[shard]))
            return task(Shard.answer, part, guests, k, 1)

        jobs = [(shard, bundle) for shard in parts for bundle in self._bundles(sources)]
        for (shard, bundle), answer in in_waves(jobs, make):
            self._merge(found, batch, np.concatenate(bundle), parts[shard], answer)
        return found

    # Choosing a plan

    def _plan_for_queries(self, k: int, recall: float) -> Plan:
        for plan in self._approximate_plans(k, recall):
            truth = self._trial(k).truth
            if (
                truth.recall_lower_bound(self._run(_points(truth.points), k, plan).distances)
                >= recall
            ):
                return plan
        return self._exact_plan

    def _approximate_plans(self, k: int, recall: float) -> Iterator[Plan]:
        """Ever wider plans. Half of the misses allowed are left to the search within a shard."""
        narrow = self.shards.encoder.rows.shape[1] <= kdtree.MOST_COLUMNS
        bounded = math.isfinite(self._exact_plan.breadth)
        if SearchOptions(self.method, recall).is_exact(self.size, k, narrow and bounded):
            return
        truth, distances, breadths = self._trial(k)
        options = np.unique(np.quantile(breadths, np.linspace(0, 1, 1025), method="higher"))
        for attempt in range(_ATTEMPTS):
            target = 1 - (1 - recall) / 2 / 3**attempt
            reaches = (
                float(breadth)
                for breadth in options
                if truth.recall_lower_bound(np.where(breadths <= breadth, distances, np.inf))
                >= target
            )
            yield Plan(target, next(reaches, self._exact_plan.breadth))

    @property
    def _exact_plan(self) -> Plan:
        """The gaps are Euclidean, and bound every norm."""
        if not (self.metric.is_norm or self.metric.is_angular):
            return Plan(1, math.inf)
        width = self.shards.encoder.rows.shape[1]
        return Plan(1, 1.001 * width ** max(0.5 - 1 / self.metric.p, 0))

    def _trial(self, k: int) -> _Trial:
        if k not in self._trials:
            shards, sample = self.shards, _points(draw(_SAMPLE, self.size, [self.seed, 3]))
            rows, lines = shards.fetch(sample.which), np.arange(len(sample.which))
            guests, homes = constant([rows]), self._homes(sample)
            exact, reach = self._empty(sample, k), np.full(len(lines), np.inf)
            for shard, answer in in_waves(
                range(len(shards.tasks)),
                lambda shard: task(Shard.answer, shards.tasks[shard], guests, k + 1, 1),
            ):
                self._merge(exact, sample, lines, shards.members[shard], answer)
                if answer.indices.shape[1] > k:
                    reach[homes == shard] = answer.distances[homes == shard, k]
            gaps = np.take_along_axis(shards.regions.gaps(rows), shards.shard_of[exact.indices], 1)
            truth = GroundTruth(sample.which, exact.distances[:, -1].astype(np.float64), k)
            self._trials[k] = _Trial(truth, exact.distances, gaps / self._lengths(reach)[:, None])
        return self._trials[k]

    # Searching by a plan

    def _run(self, batch: Batch, k: int, plan: Plan, label: str | None = None) -> KNN:
        shards, found, homes = self.shards, self._empty(batch, k), grouped(self._homes(batch))

        def at_home(home: Group) -> Task:
            shard, lines = home
            if not batch.are_points:
                return visit((shard, [lines]))
            numbers = shards.numbers(shard, batch.which[lines])
            return task(Shard.among_own, shards.tasks[shard], numbers, k, plan.recall)

        def visit(job: tuple[int, list[Array]]) -> Task:
            guests = [self._rows(batch, lines) for lines in job[1]]
            return task(Shard.answer, shards.tasks[job[0]], guests, k, plan.recall)

        for (shard, lines), answer in in_waves(homes, at_home, label, self._weight):
            self._merge(found, batch, lines, shards.members[shard], answer)
        reach = self._lengths(found.distances[:, -1])
        radii = np.multiply(reach, plan.breadth, out=reach, where=np.isfinite(reach))
        jobs = list(self._visits(batch, homes, radii))
        label = label and "Crossing borders"
        for (shard, bundle), answer in in_waves(
            jobs, visit, label, lambda job: sum(map(len, job[1])) / shards.most
        ):
            self._merge(found, batch, np.concatenate(bundle), shards.members[shard], answer)
        return found

    def _visits(
        self, batch: Batch, homes: list[Group], radii: Array
    ) -> Iterator[tuple[int, list[Array]]]:
        """Each shard with the lines that visit it, in lists that each come from one shard."""
        regions = constant(self.shards.regions)
        guests: list[list[Array]] = [[] for _ in self.shards.tasks]

        def route(home: Group) -> Task:
            shard, lines = home
            if batch.are_points:
                return self.shards.on_rows(shard, batch.which[lines], _route, regions, radii[lines])
            return task(_route, self._rows(batch, lines), regions, radii[lines])

        for (home, lines), reached in in_waves(homes, route, None, self._weight):
            for shard, chosen in enumerate(reached):
                if shard != home and len(chosen):
                    guests[shard].append(lines[chosen].astype(np.int32))
        for shard, sources in enumerate(guests):
            yield from ((shard, bundle) for bundle in self._bundles(sources))

    def _bundles(self, sources: list[Array]) -> list[list[Array]]:
        """Lists of lines, put together into tasks of about a shard's size."""
        turns = np.cumsum([len(lines) for lines in sources], dtype=int) // self.shards.most
        return [[sources[i] for i in chosen] for _, chosen in grouped(turns)]

    def _weight(self, group: Group) -> float:
        return len(group[1]) / self.shards.most

    def _homes(self, batch: Batch) -> Array:
        if batch.are_points:
            return self.shards.shard_of[batch.which]
        return self.shards.regions.homes(batch.rows[batch.which])

    def _rows(self, batch: Batch, lines: Array) -> Any:
        """Some lines that share a home. Points go from worker to worker."""
        which = batch.which[lines]
        if batch.are_points:
            return self.shards.rows_of(self.shards.shard_of[which[0]], which)
        return batch.rows[which]

    def _lengths(self, distances: Array) -> Array:
        """Working distances on the scale of the gaps. Angular ones are squared chords."""
        lengths = distances.astype(np.float64).clip(min=1e-100)
        return np.sqrt(lengths) if self.metric.is_angular else lengths

    def _empty(self, batch: Batch, k: int) -> KNN:
        shape, precision = (len(batch.which), k), self.shards.encoder.rows.dtype
        return KNN(np.full(shape, -1, np.int32), np.full(shape, np.inf, precision))

    def _merge(self, found: KNN, batch: Batch, lines: Array, members: Array, answer: KNN) -> None:
        """A shortlist orders ties too, so the order in which answers arrive changes nothing."""
        best = TopK.empty(batch.take(lines).query_ids, found.indices.shape[1], self.size)
        best.push_many(found.indices[lines], found.distances[lines].astype(np.float64))
        best.push_many(members[answer.indices], answer.distances.astype(np.float64))
        merged = best.neighbors()
        found.indices[lines], found.distances[lines] = merged.indices, merged.distances


def _route(rows: Array, regions: Regions, radii: Array) -> list[Array]:
    return regions.within(rows, radii)


def _points(which: Array) -> Batch:
    return Batch(None, which, True)
