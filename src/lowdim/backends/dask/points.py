"""Points whose features stay on the workers, in the form in which the stages expect them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lowdim.backends.dask.router import Router
from lowdim.backends.dask.shards import Shards, grouped
from lowdim.backends.dask.tasks import Task, constant, in_waves
from lowdim.core.errors import InputError
from lowdim.core.remote import ON_A_SAMPLE, refuse_to_gather
from lowdim.core.sampling import draw
from lowdim.core.types import Array, Matrix
from lowdim.core.validation import Input
from lowdim.data.duplicates import UniqueRows
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch, measure_all
from lowdim.data.spaces.features import DenseFeatures
from lowdim.linalg.randomized_pca import principal_axes
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.search import CPUSearch

_MOST_FETCHED = 4096
_SPARE_AXES = 4

_shipping: ContextVar[bool] = ContextVar("shipping", default=False)


@contextmanager
def shipping() -> Iterator[None]:
    """Allow pickles of remote points, which mean something only within their cluster."""
    token = _shipping.set(True)
    try:
        yield
    finally:
        _shipping.reset(token)


@dataclass(frozen=True)
class RemoteFeatures(DenseFeatures):
    """`rows` holds only a few principal coordinates, for a layout to start from."""

    shards: Shards = field(repr=False)

    def encode(self, data: Input, which: Array) -> Array:
        return self.shards.encoder.encode(data, which)

    def measure(self, batch: Batch, candidates: Array) -> Array:
        """For a few lines, whose rows are fetched."""
        rows = self.fetch(batch.which) if batch.are_points else batch.rows[batch.which]
        out, step = np.empty(candidates.shape), max(_MOST_FETCHED // candidates.shape[1], 1)
        for lines in np.split(np.arange(len(rows)), range(step, len(rows), step)):
            wanted, places = np.unique(candidates[lines].clip(min=0), return_inverse=True)
            local = np.where(candidates[lines] < 0, -1, places).astype(np.int32)
            space = replace(self.shards.encoder, rows=self.fetch(wanted))
            out[lines] = space.measure(Batch(rows, lines, False), local)
        return out

    def fetch(self, points: Array) -> Array:
        if len(points) > _MOST_FETCHED:
            refuse_to_gather("This setting")
        return self.shards.fetch(points)

    def for_points(self, which: Array, function: Callable[..., Array], shared: Any) -> Array:
        """`function(rows, shared)` of some points, computed where they are."""
        groups, shared = grouped(self.shards.shard_of[which]), constant(shared)

        def make(group: tuple[int, Array]) -> Task:
            return self.shards.on_rows(group[0], which[group[1]], function, shared)

        out = None
        for (_, lines), part in in_waves(groups, make):
            out = np.empty((len(which), part.shape[1]), part.dtype) if out is None else out
            out[lines] = part
        assert out is not None
        return out


class RemoteSearch(CPUSearch):
    space: RemoteFeatures

    def __init__(
        self, space: RemoteFeatures, router: Router, recall: float, client: Any = None
    ) -> None:
        super().__init__(space, router.method, recall, router.seed)
        self.router, self._client = router, client

    def __reduce__(self) -> tuple[Any, ...]:
        if not _shipping.get():
            refuse_to_gather("Saving or copying a fitted model")
        return RemoteSearch, (self.space, self.router, self.recall)

    def changed(self, space: RemoteFeatures, recall: float) -> "RemoteSearch":
        return RemoteSearch(space, self.router, recall, self._client)

    def among_points(self, k: int) -> KNN:
        self.check_cluster()
        return self.router.among_points(k, self.recall)

    def query(self, batch: Batch, k: int, label: str | None = None) -> KNN:
        self.check_cluster()
        return self.router.query(batch, k, self.recall, label)

    def check_cluster(self) -> None:
        if self._client is not None and self._client.status != "running":
            raise InputError(
                "The fitted rows were on a Dask cluster, and its client is closed. "
                f"For a model that outlives the cluster: {ON_A_SAMPLE}"
            )


@dataclass(frozen=True)
class RemotePoints(Points):
    search: RemoteSearch

    @property
    def is_remote(self) -> bool:
        return True

    def outlined(self, n_components: int, seed: int) -> "RemotePoints":
        """With the principal coordinates from which a layout starts."""
        space, rng = self.search.space, np.random.default_rng([seed, 4])
        if not space.metric.ranks_as_euclidean:  # that start is made from distances
            return self
        sample = space.fetch(draw(min(_MOST_FETCHED, max(len(self) // 4, 256)), len(self), rng))
        axes = principal_axes(sample, n_components + _SPARE_AXES, rng)
        rows = space.for_points(np.arange(len(self)), np.matmul, axes)
        search = self.search.changed(replace(space, rows=rows), self.search.recall)
        return replace(self, search=search)

    def distances(self, batch: Batch, points: Array) -> Array:
        space = self.search.space
        others = replace(space.shards.encoder, rows=space.fetch(points))
        if batch.are_points:
            return space.for_points(batch.which, _distances, others)
        return _distances(batch.rows[batch.which], others)

    def query_among(self, members: Array, batch: Batch, k: int) -> KNN:
        return self.search.router.query_among(members, batch, min(k, len(members)))

    def with_recall(self, recall: float) -> "RemotePoints":
        search = self.search
        return replace(self, search=search.changed(search.space, max(recall, search.recall)))

    def with_rows(self, rows: Matrix, unique: UniqueRows | None = None) -> Points:
        refuse_to_gather("This setting")

    def decode(self, rows: Array) -> Array:
        refuse_to_gather("inverse_transform")

    def extended(self, data: Input) -> Points:
        refuse_to_gather("partial_fit")


def _distances(rows: Array, others: DenseFeatures) -> Array:
    return measure_all(others, Batch.from_rows(rows), np.arange(len(others.rows)))
