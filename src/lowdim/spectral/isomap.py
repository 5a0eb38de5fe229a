"""Isomap's stages in order: neighbourhoods, a graph, its geodesics and their scaling."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lowdim.core.types import Array, Sparse
from lowdim.graph.circuits import short_circuits
from lowdim.graph.edges import heads_of, lengths, with_weights
from lowdim.graph.neighborhoods import Neighborhood
from lowdim.graph.parts import subgraph
from lowdim.neighbors.dimension import likeliest_dimension
from lowdim.neighbors.growth import grown
from lowdim.neighbors.points import Points
from lowdim.neighbors.shortlist import Neighbors
from lowdim.spectral.atlas import Atlas, Division
from lowdim.spectral.geodesic import (
    MOST_AUTOMATIC,
    GeodesicChart,
    best_k,
    landmarks_for,
    mean_distances,
)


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
class Unrolling:
    points: Points
    nearest: Neighbors  # what the search found, before any rule narrowed it
    graph: Sparse  # before pruning
    atlas: Atlas

    @classmethod
    def of(
        cls, points: Points, settings: IsomapSettings, seed: int, earlier: "Unrolling | None" = None
    ) -> "Unrolling":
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
        division = Division.of(points, neighbors, graph, settings.disconnected, settings.mutual)
        counts, densities = points.distinct.counts, _densities(neighbors, graph, settings.conformal)

        def draw(members: Array) -> GeodesicChart:
            part, sources = subgraph(graph, members), landmarks(len(members))
            local = counts[members], None if densities is None else densities[members]
            chart = earlier and earlier._continued_by(members, len(sources) == len(members))
            if chart:
                return chart.updated(part, *local)
            return GeodesicChart.of(part, sources, settings.n_components, *local)

        charts = [draw(members) for members in division.groups]
        atlas = Atlas.of(points, division, rule, charts, keeps_distances=True)
        return cls(replace(points, given=None), nearest, whole, atlas)

    @property
    def charts(self) -> list[GeodesicChart]:
        return [chart for chart in self.atlas.charts if isinstance(chart, GeodesicChart)]

    def short_circuits(self) -> Array:
        """Pairs of points, the lower number first."""
        pairs = np.c_[heads_of(self.graph), self.graph.indices][short_circuits(self.graph)]
        return pairs[pairs[:, 0] < pairs[:, 1]]

    def _continued_by(self, members: Array, complete: bool) -> GeodesicChart | None:
        """The chart whose points these members begin with, if it is of the kind now wanted."""
        number = self.atlas.chart_of[members[0]] if members[0] < len(self.points) else -1
        if number < 0 or self.charts[number].geodesics.is_complete != complete:
            return None
        before = self.atlas.division.groups[number]
        return self.charts[number] if np.array_equal(members[: len(before)], before) else None


def _search(points: Points, settings: IsomapSettings, earlier: Unrolling | None) -> Neighbors:
    if settings.radius is not None and points.given is not None:
        return points.given
    if not settings.has_fixed_k:
        return points.neighbors(MOST_AUTOMATIC, None)
    if earlier is not None:
        return grown(earlier.nearest, points, settings.n_neighbors)
    return points.neighbors(settings.n_neighbors)


def _rule(points: Points, nearest: Neighbors, settings: IsomapSettings, seed: int) -> Neighborhood:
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


def _densities(neighbors: Neighbors, graph: Sparse, conformal: bool) -> Array | None:
    if not conformal:
        return None
    own, degrees = mean_distances(neighbors), np.diff(graph.indptr)
    # A point that lists no neighbour takes the mean of the edges that it has, or else of all.
    others = np.where(degrees > 0, graph.sum(axis=1), graph.sum() / max(graph.nnz, 1) or 1)
    return np.where(neighbors.indices[:, 0] < 0, others / degrees.clip(min=1), own)
