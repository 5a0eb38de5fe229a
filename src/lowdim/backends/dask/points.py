"""Points whose features stay on the workers, in the form in which the stages expect them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lowdim.backends.dask.shards import Shards, grouped, sample_limit
from lowdim.backends.dask.tasks import Task, constant
from lowdim.core.remote import refuse_to_gather
from lowdim.core.sampling import draw
from lowdim.core.types import Array, Matrix
from lowdim.core.validation import Input
from lowdim.data.duplicates import UniqueRows
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch, measure_all
from lowdim.data.spaces.features import DenseFeatures
from lowdim.linalg.randomized_pca import principal_axes

_MOST_FETCHED = 4096  # rows that may come back at once, so that the features stay on the workers
_SPARE_AXES = 4  # beyond the map's, so that the PCA of all points can correct the sample's axes


@dataclass(frozen=True)
class RemoteFeatures(DenseFeatures):
    """The space of sharded points. `rows` holds only principal coordinates, for initialisation."""

    shards: Shards = field(repr=False)

    def encode(self, data: Input, which: Array) -> Array:
        return self.shards.encoder.encode(data, which)

    def measure(self, batch: Batch, candidates: Array) -> Array:
        """Working distances from a few queries to their candidates, whose rows are fetched."""
        rows = self.fetch(batch.which) if batch.are_points else batch.rows[batch.which]
        out, step = np.empty(candidates.shape), max(_MOST_FETCHED // candidates.shape[1], 1)
        for queries in np.split(np.arange(len(rows)), range(step, len(rows), step)):
            wanted, places = np.unique(candidates[queries].clip(min=0), return_inverse=True)
            local = np.where(candidates[queries] < 0, -1, places).astype(np.int32)
            space = replace(self.shards.encoder, rows=self.fetch(wanted))
            out[queries] = space.measure(Batch(rows, queries, False), local)
        return out

    def fetch(self, points: Array) -> Array:
        """Bring back the working rows of a few points, or refuse if they are many."""
        if len(points) > _MOST_FETCHED:
            refuse_to_gather("This setting")
        return self.shards.fetch(points)

    def for_points(self, which: Array, function: Callable[..., Array], shared: Any) -> Array:
        """Compute `function(rows, shared)` of some points, on the workers that hold them."""
        groups, shared = grouped(self.shards.shard_of[which]), constant(shared)

        def make(group: tuple[int, Array]) -> Task:
            return self.shards.on_rows(group[0], which[group[1]], function, shared)

        out = None
        for (_, positions), result in self.shards.in_waves(groups, make):
            out = np.empty((len(which), result.shape[1]), result.dtype) if out is None else out
            out[positions] = result
        assert out is not None
        return out


@dataclass(frozen=True)
class RemotePoints(Points):
    """Points on a cluster. Whatever would gather their features is refused."""

    space: RemoteFeatures

    @property
    def is_remote(self) -> bool:
        return True

    def with_principal_coordinates(self, n_components: int, seed: int) -> "RemotePoints":
        """The same points, with the principal coordinates that initialise a layout."""
        space, rng = self.space, np.random.default_rng([seed, 4])
        if not space.metric.ranks_as_euclidean:  # then the initialisation is made from distances
            return self
        sample = space.fetch(draw(min(_MOST_FETCHED, sample_limit(len(self))), len(self), rng))
        axes = principal_axes(sample, n_components + _SPARE_AXES, rng)
        rows = space.for_points(np.arange(len(self)), np.matmul, axes)
        return replace(self, space=replace(space, rows=rows))

    def distances(self, batch: Batch, points: Array) -> Array:
        space = self.space
        others = replace(space.shards.encoder, rows=space.fetch(points))
        if batch.are_points:
            return space.for_points(batch.which, _distances, others)
        return _distances(batch.rows[batch.which], others)

    def with_rows(self, rows: Matrix, unique: UniqueRows | None = None) -> Points:
        refuse_to_gather("This setting")

    def decode(self, rows: Array) -> Array:
        refuse_to_gather("inverse_transform")

    def extended(self, data: Input) -> Points:
        refuse_to_gather("partial_fit")


def _distances(rows: Array, others: DenseFeatures) -> Array:
    return measure_all(others, Batch.from_rows(rows), np.arange(len(others.rows)))
