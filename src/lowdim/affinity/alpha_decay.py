"""PHATE's affinities: exp(−(δ/ε)^decay), where a row's bandwidth ε is its k-th distance."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from lowdim.core.types import Array, Sparse
from lowdim.data.spaces.base import Batch
from lowdim.graph.edges import directed
from lowdim.graph.neighborhoods import Neighborhood
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NearestNeighbors

_LEAST_WEIGHT = 1e-4  # a lighter edge is dropped, as in the phate package
_LEAST_LENGTH = 1e-30  # distinct points can be at distance 0, and a bandwidth divides
# Lengths of neighbour lists, in multiples of k. The first holds all the edges of most rows.
_FIRST_SEARCH = 6
_WIDEST_SEARCH = 30  # without a cap, ties or one far row could link all points
_BLOCK_EDGES = 1 << 22  # the wider lists are made for so many edges at a time, which bounds memory


class DecayGraph(NamedTuple):
    """The symmetric graph of the points, without loops."""

    weights: Sparse
    lengths: Sparse
    neighbors: KNN  # the k nearest, which set the bandwidths


@dataclass(frozen=True)
class AlphaDecay(Neighborhood):
    """The rule that links a row to all points whose weight is not negligible."""

    decay: float | None = None  # None gives the k nearest a weight of 1

    @property
    def n_searched(self) -> int:
        """The number of neighbours that every row is searched for."""
        return self.k if self.decay is None else _FIRST_SEARCH * self.k

    def graph(self, nearest: NearestNeighbors) -> DecayGraph:
        """Link the points. Another library's kNN graph is used only as far as it goes.

        It need not hold the points' own distances, so no search can lengthen its lists.
        """
        size, given = len(nearest.points), nearest.given
        if given is not None or self.k >= size or not nearest.points.is_fully_measurable:
            nearest.knn_graph(self.k)  # refuses, or warns of, too few neighbours
        is_foreign = given is not None and given.search.get("method") == "given"
        found = nearest.knn_graph(_WIDEST_SEARCH * self.k if is_foreign else self.n_searched, None)
        is_cut = self._is_cut(found, size - 1) & (not is_foreign)
        whole, cut = np.flatnonzero(~is_cut), np.flatnonzero(is_cut)
        blocks = [self._edges(found.rows(whole), size)] if len(whole) else []
        step = max(_BLOCK_EDGES // (_WIDEST_SEARCH * self.k), 1)
        for start in range(0, len(cut), step):
            batch = nearest.points.batch(cut[start : start + step])
            blocks.append(self._edges(self._widest(nearest, batch), size))
        order = np.argsort(np.r_[whole, cut])
        weights, lengths = (sp.vstack(kind, "csr")[order] for kind in zip(*blocks, strict=True))
        return DecayGraph(
            (weights + weights.T) / 2, lengths.maximum(lengths.T), found.nearest(self.k)
        )

    def query(self, nearest: NearestNeighbors, batch: Batch) -> KNN:
        found = nearest.query(batch, self.n_searched)
        if len(cut := np.flatnonzero(self._is_cut(found, len(nearest.points)))):
            found = found.overwritten(cut, self._widest(nearest, batch.take(cut)))
        return found.only(self.weights(found) > 0)

    def weights(self, found: KNN) -> Array:
        """Each row's weights for its neighbours, among which may be padding anywhere."""
        present = found.indices >= 0
        is_near = present & (present.cumsum(axis=1) <= self.k)
        if self.decay is None:
            return is_near.astype(np.float64)
        logs = np.log(np.maximum(found.distances, _LEAST_LENGTH, dtype=np.float64))
        logs -= np.max(logs, axis=1, where=is_near, initial=math.log(_LEAST_LENGTH), keepdims=True)
        kept = present & (logs <= math.log(-math.log(_LEAST_WEIGHT)) / self.decay)
        out = np.zeros(logs.shape)
        out[kept] = np.exp(-(np.exp(logs[kept]) ** self.decay))
        return out

    def _is_cut(self, found: KNN, n_candidates: int) -> Array:
        """A mask of the lists that may leave out a point with a weight."""
        if self.decay is None or found.k >= n_candidates:
            return np.zeros(len(found.indices), bool)
        ends = np.r_[: min(self.k, found.k), -1]  # the last weight needs only the bandwidth
        return self.weights(KNN(found.indices[:, ends], found.distances[:, ends]))[:, -1] > 0

    def _widest(self, nearest: NearestNeighbors, batch: Batch) -> KNN:
        most = len(nearest.points) - batch.are_points
        return nearest.query(batch, min(_WIDEST_SEARCH * self.k, most))

    def _edges(self, found: KNN, n_points: int) -> tuple[Sparse, Sparse]:
        """The weights and the lengths of some rows' edges."""
        weights = self.weights(found)
        indices = np.where(weights > 0, found.indices, -1)
        lengths = np.maximum(found.distances, _LEAST_LENGTH, dtype=np.float64)
        return directed(indices, weights, n_points), directed(indices, lengths, n_points)
