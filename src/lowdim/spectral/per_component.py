"""Maps of kNN graphs that may fall apart: one embedding for each connected component.

Bridging the components would bend them, and one eigenproblem for all would shrink each to a dot.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from lowdim.affinity.given import components_of
from lowdim.core.errors import InputError
from lowdim.core.fields import Count, Floats, Indices, Number, Records, Schema, State, require
from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.graph.components import connected_components, members_of, subgraph, warn_of_components
from lowdim.graph.edges import lengths
from lowdim.graph.neighborhoods import Neighborhood
from lowdim.graph.outliers import far_outliers, loose_outliers, pieces_of
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.spectral.arrangement import Arrangement

POLICIES = ("keep", "largest", "error")

_MOST_ANCHORS = 16  # for a row that no embedded point lists; more would only average it inward
# The search for a k that would connect the graph only serves a message, so its cost is capped.
_MOST_TRIED_EDGES, _MOST_TRIED_K = 2e7, 1024


def layout_schema(component: Schema, vertices: str = "points") -> Schema:
    """The saved state of a ComponentLayout, whose embeddings each have the schema `component`."""
    placing = {
        "members": Indices(("members",), vertices, is_ascending=True),
        "scale": Number(),
        "shift": Floats(("dimensions",)),
        "reach": Number(0, math.inf),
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

    Those of the connected components come first, from the largest down, and then those of far
    outliers. Other loose outliers are in no group, and are placed afterwards.
    """

    labels: Array  # each point's connected component
    groups: Sequence[Array]
    only_largest: bool
    n_far: int = 0  # the groups of far outliers, which only a fit needs to tell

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
        labels = connected_components(graph)
        if labels.any() and policy == "error":
            raise InputError(
                f"The neighbour graph falls into {labels.max() + 1} connected components. "
                f"{_what_connects(nearest, neighbors.k, mutual)}, "
                "or disconnected='keep' embeds each alone."
            )
        warn_of_components(labels, "n_neighbors", policy == "largest")
        is_far = far_outliers(neighbors, graph, labels)
        is_loose = loose_outliers(neighbors, graph, labels) & ~is_far
        pieces = pieces_of(graph, is_far, is_loose) if (is_far | is_loose).any() else labels
        is_wanted = ~is_loose & ((labels == 0) | (policy != "largest"))
        groups = [members for members in members_of(pieces) if is_wanted[members[0]]]
        groups.sort(key=lambda members: bool(is_far[members[0]]))
        n_far = sum(bool(is_far[members[0]]) for members in groups)
        return cls(labels, groups, policy == "largest", min(n_far, len(groups) - 1))

    @classmethod
    def from_affinities(cls, graph: Sparse, policy: str) -> "ComponentSplit":
        """Split a given weighted graph. Without distances, no point counts as an outlier."""
        labels, only_largest = components_of(graph, policy), policy == "largest"
        return cls(labels, members_of(labels)[: 1 if only_largest else None], only_largest)

    def subgraphs(self, graph: Sparse) -> Iterator[Sparse]:
        """The graph within each group. Renumbering it once keeps the cost linear."""
        if len(self.groups) == 1:
            yield subgraph(graph, self.groups[0])
            return
        order, start = np.concatenate(self.groups), 0
        blocks = graph[order][:, order]
        for members in self.groups:
            block = slice(start, start := start + len(members))
            yield blocks[block, block]

    def neighbors_within(self, neighbors: KNN) -> Iterator[KNN]:
        """The kNN graph within each group, numbered among its members."""
        if len(self.groups[0]) == len(self.labels):
            yield neighbors
            return
        group_of, local = self.numbering()
        for number, members in enumerate(self.groups):
            own = neighbors.rows(members)
            kept = (own.indices >= 0) & (group_of[own.indices] == number)
            yield replace(own, indices=local[own.indices]).only(kept)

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
    reaches: Array  # how far from its embedding's centre a new row may go, short of the others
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
        points, groups, numbering = nearest.points, split.groups, split.numbering()
        maps, n_hosts = [one.coordinates for one in embeddings], len(groups) - split.n_far
        balls = Arrangement.sized(maps, keeps_distances)
        balls = balls.like_the_data(points, groups[:n_hosts], keeps_distances)
        coordinates = np.full((len(points), maps[0].shape[1]), np.nan)
        placing = balls.scales, balls.shifts, np.full(len(groups), np.inf), coordinates
        layout = cls(split, neighborhood, embeddings, *numbering, *placing)
        if split.n_far:  # the place that one would get as a new row gives its group's direction
            hosts = replace(layout, embedding_of=np.where(numbering[0] < n_hosts, numbering[0], -1))
            firsts = np.array([members[0] for members in groups[n_hosts:]])
            links = hosts._nearest_embedded(nearest, points.batch(firsts))
            owners = hosts.embedding_of[links.indices[:, 0]].clip(min=0)
            balls = balls.with_outliers(owners, hosts._place_by(points, links))
        if len(groups) > 1:
            layout = replace(layout, shifts=balls.shifts, reaches=balls.reaches)
        for members, Y, scale, shift in zip(
            groups, maps, layout.scales, layout.shifts, strict=True
        ):
            coordinates[members] = Y * scale + shift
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
        groups, scales, shifts, reaches = (
            [component[name] for component in state["components"]]
            for name in ("members", "scale", "shift", "reach")
        )
        require(np.bincount(np.concatenate(groups)).max() == 1, "components must share no member")
        split = ComponentSplit(state["labels"], groups, policy == "largest")
        placing = np.array(scales), np.array(shifts), np.array(reaches), coordinates
        return cls(split, neighborhood, embeddings, *split.numbering(), *placing)

    def to_state(self) -> State:
        components = [
            {
                "members": self.split.groups[number],
                "scale": float(self.scales[number]),
                "shift": self.shifts[number],
                "reach": float(self.reaches[number]),
                **embedding.to_state(),
            }
            for number, embedding in enumerate(self.embeddings)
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
        for number, rows in enumerate(members_of(chosen + 1)[1:]):
            if not len(rows):
                continue
            kept = owners[rows] == number
            indices = np.where(kept, found.indices[rows], -1)
            near = KNN(indices, np.where(kept, found.distances[rows], np.inf))
            local = replace(near, indices=np.where(kept, self.local[indices], -1))
            embedding = self.embeddings[number]
            placed = embedding.place(points, near, local) * self.scales[number]
            if (reach := self.reaches[number]) < np.inf:
                center = embedding.coordinates.mean(axis=0) * self.scales[number]
                lengths = np.linalg.norm(placed - center, axis=1, keepdims=True)
                drawn_in = center + (placed - center) * (reach / np.maximum(lengths, 1e-300))
                placed = np.where(lengths > reach, drawn_in, placed)
            out[rows] = placed + self.shifts[number]
        return out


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
