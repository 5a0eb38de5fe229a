"""Isomap's stages in order: neighbourhoods, a graph, its geodesics and their scaling."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.graph.components import subgraph
from lowdim.graph.edges import heads_of, lengths, with_weights
from lowdim.graph.neighborhoods import Neighborhood
from lowdim.graph.short_circuits import short_circuits
from lowdim.neighbors.dimension import likeliest_dimension
from lowdim.neighbors.incremental import extend_knn
from lowdim.neighbors.knn import KNN
from lowdim.spectral.geodesic import (
    MOST_AUTOMATIC,
    GeodesicEmbedding,
    best_k,
    landmarks_for,
    mean_distances,
)
from lowdim.spectral.per_component import ComponentLayout, ComponentSplit


@dataclass(frozen=True)
class IsomapSettings:
    n_components: int
    n_neighbors: Any
    radius: float | None
    mutual: bool
    conformal: bool
    max_angle: float | None
    prune: bool
    n_landmarks: Any
    n_prototypes: int | None
    disconnected: str

    @property
    def has_fixed_k(self) -> bool:
        return self.radius is None and isinstance(self.n_neighbors, int)


@dataclass(frozen=True)
class IsomapModel:
    points: Points
    nearest: KNN  # what the search found, before any rule narrowed it
    graph: Sparse  # before pruning
    layout: ComponentLayout

    @classmethod
    def fit(
        cls,
        points: Points,
        settings: IsomapSettings,
        seed: int,
        earlier: "IsomapModel | None" = None,
    ) -> "IsomapModel":
        """`earlier` is the fit of the first of these points, whose paths are then repaired."""

        def landmarks(size: int) -> Array:
            return landmarks_for(size, settings.n_landmarks, settings.n_components, seed)

        # Each missed edge lengthens many paths, and beside those paths the search is cheap.
        exact = settings.radius is not None or len(landmarks(len(points))) == len(points)
        points = points.with_recall(1 if exact else 0.999)
        nearest = _search(points, settings, earlier)
        rule = _rule(points, nearest, settings, seed)
        neighbors = rule.of_points(points, nearest.nearest(rule.k))
        graph = whole = lengths(neighbors, settings.mutual)
        if settings.prune or rule.adaptive:  # tangents from a few noisy points let some through
            graph = with_weights(graph, graph.data * ~short_circuits(graph))
        split = ComponentSplit.build(
            points, neighbors, graph, settings.disconnected, settings.mutual
        )
        counts, densities = points.unique.counts, _densities(neighbors, graph, settings.conformal)

        def draw(members: Array) -> GeodesicEmbedding:
            part, sources = subgraph(graph, members), landmarks(len(members))
            local = counts[members], None if densities is None else densities[members]
            embedding = earlier and earlier._continued_by(members, len(sources) == len(members))
            if embedding:
                return embedding.updated(part, *local)
            return GeodesicEmbedding.fit(part, sources, settings.n_components, *local)

        embeddings = [draw(members) for members in split.groups]
        layout = ComponentLayout.build(points, split, rule, embeddings, keeps_distances=True)
        return cls(replace(points, given=None), nearest, whole, layout)

    @property
    def embeddings(self) -> list[GeodesicEmbedding]:
        return [
            embedding
            for embedding in self.layout.embeddings
            if isinstance(embedding, GeodesicEmbedding)
        ]

    def short_circuits(self) -> Array:
        """Pairs of points, the lower number first."""
        pairs = np.c_[heads_of(self.graph), self.graph.indices][short_circuits(self.graph)]
        return pairs[pairs[:, 0] < pairs[:, 1]]

    def _continued_by(self, members: Array, complete: bool) -> GeodesicEmbedding | None:
        """The chart whose points these members begin with, if it is of the kind now wanted."""
        number = self.layout.embedding_of[members[0]] if members[0] < len(self.points) else -1
        if number < 0 or self.embeddings[number].geodesics.is_complete != complete:
            return None
        before = self.layout.split.groups[number]
        return self.embeddings[number] if np.array_equal(members[: len(before)], before) else None


def _search(points: Points, settings: IsomapSettings, earlier: IsomapModel | None) -> KNN:
    if settings.radius is not None and points.given is not None:
        return points.given
    if not settings.has_fixed_k:
        return points.neighbors(MOST_AUTOMATIC, None)
    if earlier is not None:
        return extend_knn(earlier.nearest, points, settings.n_neighbors)
    return points.neighbors(settings.n_neighbors)


def _rule(points: Points, nearest: KNN, settings: IsomapSettings, seed: int) -> Neighborhood:
    rule = Neighborhood(nearest.indices.shape[1], max_angle=settings.max_angle)
    if settings.radius is not None:
        rule = replace(rule, radius=settings.radius / points.space.unit)
    elif settings.n_neighbors == "auto":
        rule = replace(rule, k=best_k(nearest, settings.mutual, settings.n_components, seed))
    elif settings.n_neighbors == "adaptive":
        rule = replace(rule, adaptive=True)
    if rule.adaptive or rule.max_angle is not None:
        estimate = min(likeliest_dimension(points, nearest.distances), rule.k)
        rule = replace(rule, dimension=max(round(estimate), 1))
    return rule


def _densities(neighbors: KNN, graph: Sparse, conformal: bool) -> Array | None:
    if not conformal:
        return None
    own, degrees = mean_distances(neighbors), np.diff(graph.indptr)
    # A point that lists no neighbour takes the mean of the edges that it has, or else of all.
    others = np.where(degrees > 0, graph.sum(axis=1), graph.sum() / max(graph.nnz, 1) or 1)
    return np.where(neighbors.indices[:, 0] < 0, others / degrees.clip(min=1), own)
