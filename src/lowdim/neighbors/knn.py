"""The result of a kNN search."""

from dataclasses import dataclass

import numpy as np

from lowdim.core.types import Array


@dataclass(frozen=True)
class KNN:
    """Points and working distances, nearest first. A short line ends in -1 and infinity."""

    indices: Array
    distances: Array
    recall: float = 1.0

    def nearest(self, k: int) -> "KNN":
        indices, distances = (
            np.ascontiguousarray(a[:, :k]) for a in (self.indices, self.distances)
        )
        return KNN(indices, distances, self.recall)

    def only(self, kept: Array) -> "KNN":
        """Without the other entries, which become padding at the end of their lines."""
        order = np.argsort(~kept, axis=1, kind="stable")[:, : max(kept.sum(axis=1).max(), 1)]
        indices = np.where(kept, self.indices, -1)
        distances = np.where(kept, self.distances, np.inf)
        indices, distances = (np.take_along_axis(a, order, axis=1) for a in (indices, distances))
        return KNN(indices, distances, self.recall)

    def within(self, members: Array) -> "KNN":
        """Some points' lines, with only those points in them, numbered among themselves."""
        if len(members) == len(self.indices):
            return self
        numbers = np.full(len(self.indices) + 1, -1, np.int32)  # the last one is padding's
        numbers[members] = np.arange(len(members))
        local = numbers[self.indices[members]]
        return KNN(local, self.distances[members], self.recall).only(local >= 0)

    def rows(self, chosen: Array | slice) -> "KNN":
        return KNN(self.indices[chosen], self.distances[chosen], self.recall)

    def overwritten(self, chosen: Array, lines: "KNN") -> "KNN":
        """With other lines in some places, and wider if they are."""
        width = max(self.indices.shape[1], lines.indices.shape[1])
        indices = np.full((len(self.indices), width), -1, np.int32)
        distances = np.full(indices.shape, np.inf, self.distances.dtype)
        for rows, source in (slice(None), self), (chosen, lines):
            indices[rows], distances[rows] = -1, np.inf
            indices[rows, : source.indices.shape[1]] = source.indices
            distances[rows, : source.indices.shape[1]] = source.distances
        return KNN(indices, distances, self.recall)

    @property
    def kth_distance(self) -> Array:
        """The distance to each line's last neighbour, or 0 if it has none."""
        return np.max(self.distances, axis=1, where=self.indices >= 0, initial=0)
