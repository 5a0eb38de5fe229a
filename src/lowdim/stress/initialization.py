"""The initialisations of stochastic proximity embedding (SPE)."""

from typing import Any

import numpy as np

from lowdim.core.types import Sparse
from lowdim.graph.neighborhoods import Neighborhood
from lowdim.layout.initialization import Initialization, check_init, given_init
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.runtime.memory import require_memory
from lowdim.spectral.geodesic import GeodesicEmbedding, geodesic_bytes, geodesic_landmarks
from lowdim.spectral.landmarks import LandmarkRule
from lowdim.spectral.per_component import ComponentLayout, ComponentSplit
from lowdim.spectral.principal import principal_coordinates

SPE_INITS = ("auto", "pca", "random")
_LANDMARKS = LandmarkRule(exact_up_to=0, count=50)  # a coarse Isomap is enough to unroll a sheet
_NEIGHBORS = 10  # that place a point which that Isomap leaves out, as Isomap's default does
_NOISE = 1e-6  # separates points that would start together


def initialize_spe(
    init: Any,
    nearest: NearestNeighbors,
    graph: Sparse,
    split: ComponentSplit,
    n_components: int,
    seed: int,
) -> Initialization:
    """The initialisation that `init` asks for, in working units. By default it is an Isomap."""
    points = nearest.points
    init, rng = check_init(init, n_components, SPE_INITS), np.random.default_rng(seed)
    if not isinstance(init, str):
        return Initialization(given_init(init, points.unique, points.space.unit), "given")
    noise = rng.standard_normal((len(points), n_components))
    if init == "random":
        return Initialization(noise, "random")
    noise *= _NOISE
    if init == "pca" and points.is_fully_measurable:
        return Initialization(principal_coordinates(points, n_components, rng) + noise, "pca")
    embeddings = []
    for members, edges in zip(split.groups, split.subgraphs(graph), strict=True):
        size = len(members)
        count, counts = _LANDMARKS.number(size, "auto", n_components), np.ones(size)
        work = f"Initialising {size:,} rows by Isomap"
        require_memory(geodesic_bytes(size, count), work, "Use init='random'.")
        landmarks = geodesic_landmarks(edges, count, counts, seed)
        embeddings.append(GeodesicEmbedding.fit(edges, landmarks, n_components, counts))
    layout = ComponentLayout.build(
        nearest, split, Neighborhood(_NEIGHBORS), embeddings, keeps_distances=True
    )
    return Initialization(layout.coordinates + noise, "isomap")
