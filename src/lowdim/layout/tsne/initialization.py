"""Which initialisation t-SNE and FaithfulMap take, for the graph that they have."""

from collections.abc import Callable

import numpy as np

from lowdim.core.types import Array, Sparse
from lowdim.layout.initialization import Initialization, mean_edge_length
from lowdim.layout.tsne.edges import backbone
from lowdim.layout.tsne.schedule import SHEET_EDGE
from lowdim.layout.unfold import could_be_flat

Initializer = Callable[[str, Sparse], Initialization]  # from its name and a graph

# Groups may lie so far apart that a map to scale would be empty, and its grid huge. The start's
# root-mean-square radius is therefore at most a multiple of √n, and at most a fixed one.
_RADIUS_PER_ROOT, _MOST_RADIUS = 6.0, 400.0
_NOISE = 1e-3  # of an edge's length; lets points leave a line, a plane or each other


def tsne_initialization(
    name: str, graph: Sparse, labels: Array, n_components: int, initialize: Initializer
) -> Initialization:
    """The initialisation of this name, unless it is "pca" and a projection would mislead."""
    if name not in ("auto", "pca"):
        return initialize(name, graph)
    strong = backbone(graph, labels)
    # One projection would put connected components on top of each other, and fold a sheet.
    if name == "auto" or labels.any():
        return initialize("auto", strong)
    return _unfolded(strong, n_components, initialize) or initialize("pca", graph)


def to_scale(
    projection: Array, graph: Sparse, labels: Array, initialize: Initializer, seed: int
) -> Initialization:
    """A projection at about the size that the map will have, or else an unfolded sheet.

    A map that starts tiny must push its groups apart, and they never get as far as they belong.
    """
    strong, (size, n_components) = backbone(graph, labels), projection.shape
    if not labels.any() and (unfolded := _unfolded(strong, n_components, initialize)):
        return unfolded
    Y = projection - projection.mean(axis=0)
    radius = min(_RADIUS_PER_ROOT * np.sqrt(size), _MOST_RADIUS)
    edge = max(mean_edge_length(Y, strong), SHEET_EDGE * np.sqrt(Y.var(axis=0).sum()) / radius) or 1
    noise = np.random.default_rng(seed).standard_normal(Y.shape)
    return Initialization(Y / edge + _NOISE * noise, "pca", 1.0)


def _unfolded(strong: Sparse, n_components: int, initialize: Initializer) -> Initialization | None:
    """The start of a connected graph that is a curve or a sheet, or None if it is neither."""
    size = strong.shape[0]
    if not could_be_flat(strong, np.arange(size), strong.nnz / size, n_components):
        return None
    found = initialize("auto", strong)
    return found if found.edge_length else None
