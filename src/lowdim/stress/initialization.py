"""Where stochastic proximity embedding starts, in working units."""

from typing import Any

import numpy as np

from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.graph.components import subgraph
from lowdim.graph.neighborhoods import Neighborhood
from lowdim.layout.initialization import check_init, given_init
from lowdim.spectral.geodesic import GeodesicEmbedding
from lowdim.spectral.landmarks import choose_landmarks
from lowdim.spectral.per_component import ComponentLayout, ComponentSplit
from lowdim.spectral.principal import principal_coordinates

SPE_INITS = ("auto", "pca", "random")


def initialize_spe(
    init: Any, points: Points, graph: Sparse, split: ComponentSplit, n_components: int, seed: int
) -> Array:
    init, rng = check_init(init, n_components, SPE_INITS), np.random.default_rng(seed)
    if not isinstance(init, str):
        return given_init(init, points.unique, points.space.unit)
    noise = rng.standard_normal((len(points), n_components))
    if init == "random":
        return noise
    noise *= 1e-6  # parts points that would start together
    if init == "pca" and points.is_fully_measurable:
        return principal_coordinates(points, n_components, rng) + noise
    embeddings = []
    for members in split.groups:
        landmarks = choose_landmarks(len(members), "auto", 0, max(50, 2 * n_components), seed)
        part, counts = subgraph(graph, members), np.ones(len(members))
        embeddings.append(GeodesicEmbedding.fit(part, landmarks, n_components, counts))
    layout = ComponentLayout.build(
        points, split, Neighborhood(10), embeddings, keeps_distances=True
    )
    return layout.coordinates + noise
