"""Maps of kNN graphs that may fall apart: one embedding for each sizeable connected component.

Bridging the components would bend them, and one eigenproblem for all would shrink each to a dot.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from lowdim.core.errors import InputError
from lowdim.core.fields import Count, Floats, Indices, Number, Records, Schema, State, require
from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.graph.components import (
    connected_components,
    members_of,
    pushed_apart,
    warn_of_components,
)
from lowdim.graph.edges import heads_of, lengths, with_weights
from lowdim.graph.neighborhoods import Neighborhood
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.spectral.centered_kernel import CenteredKernelEigen

POLICIES = ("keep", "largest", "error")

# Rules that switch at a number of points
# A connected component with fewer points, or under one in so many of all, is placed as new rows.
_LEAST_POINTS, _LEAST_ONE_IN = 6, 100
_OUTLIERS_ONE_IN = 20  # a group with over one in so many of all points is data, however far

_FAR = 20  # an edge this many times longer than the neighbourhood that it enters is an outlier's
_MOST_ANCHORS = 16  # for a row that no embedded point lists; more would only average it inward
# The search for a k that would connect the graph only serves a message, so its cost is capped.
_MOST_TRIED_EDGES, _MOST_TRIED_K = 2e7, 1024
_LEAST_RADIUS = 0.01  # of the largest embedding's, so that one without extent still gets room
_ROOM = 1.1  # times an embedding's radius is kept clear, which leaves a gap between two
_CENTROID_SAMPLE = 12  # points of each group, since all pairs among the samples are measured


def layout_schema(component: Schema, vertices: str = "points") -> Schema:
    """The saved state of a ComponentLayout, whose embeddings each have the schema `component`."""
    placing = {
        "members": Indices(("members",), vertices, is_ascending=True),
        "scale": Number(),
        "shift": Floats(("dimensions",)),
        "coordinates": Floats(("members", "dimensions")),
    }
    return {
        "k": Count(1),
        "labels": Indices((vertices,), vertices),
        "components": Records({**placing, **component}),
    }


class ComponentEmbedding(Protocol):
    """One method's map of one connected component."""

    @property
    def coordinates(self) -> Array: ...

    def to_state(self) -> State: ...

    def place(self, points: Points, neighbors: KNN, local: KNN) -> Array:
        """Place rows by their neighbours, numbered among all points and within the component."""


@dataclass(frozen=True)
class ComponentSplit:
    """The groups of points that get an embedding of their own.

    Tiny connected components and far outliers are in no group, and are placed afterwards.
    """

    labels: Array  # each point's connected component
    groups: Sequence[Array]
    only_largest: bool

    @classmethod
    def build(
        cls,
        nearest: NearestNeighbors,
        neighbors: KNN,
        graph: Sparse,
        policy: str,
        mutual: bool = False,
    ) -> "ComponentSplit":
        """Split a graph under one of the `POLICIES`, with a warning or error if it falls apart."""
        points = nearest.points
        labels = connected_components(graph)
        if labels.any() and policy == "error":
            raise InputError(
                f"The neighbour graph falls into {labels.max() + 1} connected components. "
                f"{_what_connects(nearest, neighbors.k, mutual)}, "
                "or disconnected='keep' embeds each alone."
            )
        warn_of_components(labels, "n_neighbors", policy == "largest")
        inner = ~_far_outliers(neighbors, graph)
        if not inner.all():
            graph = with_weights(graph, inner[heads_of(graph)] & inner[graph.indices])
        components = members_of(labels if inner.all() else connected_components(graph))
        if policy == "largest":
            return cls(
                labels, [next(members for members in components if not labels[members[0]])], True
            )
        least = max(len(points) / _LEAST_ONE_IN, _LEAST_POINTS)
        kept = {0}
        if not points.is_fully_measurable:  # no known distance may attach one that is left out
            kept = {
                *np.unique([labels[members[0]] for members in components], return_index=True)[1]
            }
        groups = [
            members for i, members in enumerate(components) if len(members) >= least or i in kept
        ]
        return cls(labels, groups, False)

    def numbering(self) -> tuple[Array, Array]:
        """Each point's group and its number within that, or -1 for both."""
        group_of, local = np.full(len(self.labels), -1), np.full(len(self.labels), -1, np.int32)
        for number, members in enumerate(self.groups):
            group_of[members], local[members] = number, np.arange(len(members))
        return group_of, local


@dataclass(frozen=True)
class ComponentLayout:
    """The groups' embeddings, each scaled and shifted into one map."""

    split: ComponentSplit
    neighborhood: Neighborhood
    embeddings: Sequence[ComponentEmbedding]
    embedding_of: Array  # for each point, or -1
    local: Array  # each point's number within its embedding
    scales: Array
    shifts: Array
    coordinates: Array

    @classmethod
    def build(
        cls,
        nearest: NearestNeighbors,
        split: ComponentSplit,
        neighborhood: Neighborhood,
        embeddings: Sequence[ComponentEmbedding],
        keeps_distances: bool = False,
    ) -> "ComponentLayout":
        """Arrange the embeddings, unscaled if they keep distances, and place the other points."""
        points = nearest.points
        scales, shifts = _arrange(points, split.groups, embeddings, keeps_distances)
        coordinates = np.full((len(points), shifts.shape[1]), np.nan)
        for number, members in enumerate(split.groups):
            coordinates[members] = embeddings[number].coordinates * scales[number] + shifts[number]
        layout = cls(
            split, neighborhood, embeddings, *split.numbering(), scales, shifts, coordinates
        )
        is_wanted = ~(split.only_largest & (split.labels > 0))
        if len(loose := np.flatnonzero((layout.embedding_of < 0) & is_wanted)):
            links = layout._nearest_embedded(nearest, points.batch(loose))
            coordinates[loose] = layout._place_by(points, links)
        return layout

    @classmethod
    def from_state(
        cls,
        state: State,
        neighborhood: Neighborhood,
        embeddings: Sequence[ComponentEmbedding],
        policy: str,
        coordinates: Array,
    ) -> "ComponentLayout":
        """A saved layout. `embeddings` are those of the state's components, in order."""
        groups, scales, shifts = (
            [component[name] for component in state["components"]]
            for name in ("members", "scale", "shift")
        )
        require(np.bincount(np.concatenate(groups)).max() == 1, "components must share no member")
        split = ComponentSplit(state["labels"], groups, policy == "largest")
        placing = np.array(scales), np.array(shifts), coordinates
        return cls(split, neighborhood, embeddings, *split.numbering(), *placing)

    def to_state(self) -> State:
        each = zip(self.split.groups, self.scales, self.shifts, self.embeddings, strict=True)
        components = [
            {"members": members, "scale": float(scale), "shift": shift, **embedding.to_state()}
            for members, scale, shift, embedding in each
        ]
        return {"k": self.neighborhood.k, "labels": self.split.labels, "components": components}

    def place(self, nearest: NearestNeighbors, batch: Batch) -> Array:
        """Place each row in the embedding of its nearest neighbour that is in one."""
        found = self.neighborhood.query(nearest, batch)
        closest = found.indices[:, 0]
        outside = self.split.only_largest & (self.split.labels[closest] > 0)
        is_useless = (self.embedding_of[found.indices] < 0) | (found.indices < 0)
        if len(unanchored := np.flatnonzero(is_useless.all(axis=1))):
            anchors = self._nearest_embedded(nearest, batch.take(unanchored))
            found = found.overwritten(unanchored, anchors)
        out = self._place_by(nearest.points, found)
        unlinked = found.indices[:, 0] < 0
        out[unlinked] = self.coordinates[closest[unlinked]]
        out[outside] = np.nan
        return out

    def _nearest_embedded(self, nearest: NearestNeighbors, batch: Batch) -> KNN:
        """Each row's neighbours among only the points that are in an embedding."""
        embedded = np.flatnonzero(self.embedding_of >= 0)
        return nearest.query_among(embedded, batch, min(self.neighborhood.k, _MOST_ANCHORS))

    def _place_by(self, points: Points, found: KNN) -> Array:
        """Place each row by its neighbours in one embedding: that of the nearest that has one."""
        owners = np.where(found.indices < 0, -1, self.embedding_of[found.indices])
        chosen = owners[np.arange(len(owners)), (owners >= 0).argmax(axis=1)]
        out = np.zeros((len(owners), self.shifts.shape[1]))
        for number in np.unique(chosen[chosen >= 0]):
            rows = np.flatnonzero(chosen == number)
            kept = owners[rows] == number
            indices = np.where(kept, found.indices[rows], -1)
            near = KNN(indices, np.where(kept, found.distances[rows], np.inf))
            local = replace(near, indices=np.where(kept, self.local[indices], -1))
            out[rows] = (
                self.embeddings[number].place(points, near, local) * self.scales[number]
                + self.shifts[number]
            )
        return out


def _far_outliers(neighbors: KNN, graph: Sparse) -> Array:
    """A mask of small groups that hang on by very long edges. One would claim a whole axis."""
    reach, size = neighbors.kth_distance, graph.shape[0]
    reach = np.maximum(reach, np.median(reach))
    long = graph.data > _FAR * np.minimum(reach[heads_of(graph)], reach[graph.indices])
    if not long.any() or not reach.all():
        return np.zeros(size, bool)
    pieces = connected_components(with_weights(graph, ~long))
    hanging = np.bincount(pieces[graph.indices[long]], minlength=pieces.max() + 1) > 0
    most = min(neighbors.indices.shape[1], size // _OUTLIERS_ONE_IN)
    return (hanging & (np.bincount(pieces) <= most))[pieces]


def _what_connects(nearest: NearestNeighbors, k: int, mutual: bool) -> str:
    """A clause for an error, which names an `n_neighbors` that would connect the graph."""
    points = nearest.points
    if not points.is_fully_measurable:
        return "More distances in X would connect them"
    nearest, enough = nearest.without_graph(), len(points) - 1 if mutual else len(points) // 2

    def connects(neighbors: KNN) -> bool:
        return not connected_components(lengths(neighbors, mutual)).any()

    low = 0
    while k < enough and k * len(points) < _MOST_TRIED_EDGES and k < _MOST_TRIED_K:
        k = min(2 * k, enough)
        neighbors = nearest.knn_graph(k, None)
        if connects(neighbors):
            while k - low > 1:
                middle = (low + k) // 2
                low, k = (low, middle) if connects(neighbors.nearest(middle)) else (middle, k)
            return f"n_neighbors={k} would connect them"
        low = k
    return f"n_neighbors={enough} would connect them"


def _arrange(
    points: Points,
    groups: Sequence[Array],
    embeddings: Sequence[ComponentEmbedding],
    keeps_distances: bool,
) -> tuple[Array, Array]:
    """Each embedding's scale and shift. Gaps follow the data's, but never dwarf the embeddings."""
    width, rng = embeddings[0].coordinates.shape[1], np.random.default_rng(0)
    scales = np.ones(len(embeddings))
    if len(embeddings) == 1:
        return scales, np.zeros((1, width))
    means = np.array([embedding.coordinates.mean(axis=0) for embedding in embeddings])
    offsets = [
        np.linalg.norm(embedding.coordinates - mean, axis=1)
        for embedding, mean in zip(embeddings, means, strict=True)
    ]
    radii = np.array([offset.max() for offset in offsets])
    if not keeps_distances:
        spreads = np.array([np.sqrt(np.mean(offset**2)) for offset in offsets])
        wanted = spreads[0] * np.sqrt([len(members) / len(groups[0]) for members in groups])
        scales = wanted / np.where(spreads > 0, spreads, np.inf)
    radii = np.maximum(radii * scales, _LEAST_RADIUS * (radii[0] or 1))
    centroids = (
        _centroids(points, groups, width)
        if points.is_fully_measurable
        else rng.standard_normal(means.shape)
    )
    extent, widest = np.linalg.norm(centroids, axis=1).max() or 1, 2 * np.linalg.norm(radii)
    if extent > widest or not (keeps_distances and points.is_fully_measurable):
        centroids *= widest / extent
    return scales, pushed_apart(centroids, _ROOM * radii, rng) - means * scales[:, None]


def _centroids(points: Points, groups: Sequence[Array], width: int) -> Array:
    """Classical MDS of the distances between the groups' centroids, from a few points of each."""
    sample = np.concatenate(
        [
            members[np.linspace(0, len(members) - 1, _CENTROID_SAMPLE).astype(int)]
            for members in groups
        ]
    )
    squares = np.square(points.distances(points.batch(sample), sample))
    shape = len(groups), _CENTROID_SAMPLE, len(groups), _CENTROID_SAMPLE
    means = squares.reshape(shape).mean(axis=(1, 3))
    between = means - (means.diagonal() + means.diagonal()[:, None]) / 2
    return CenteredKernelEigen.fit(np.sqrt(between.clip(min=0)), width).coordinates
