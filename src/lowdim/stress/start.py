"""Where stochastic proximity embedding starts, in working units."""

from typing import Any

import numpy as np

from lowdim.core.types import Array, Sparse
from lowdim.graph.neighborhoods import Neighborhood
from lowdim.graph.parts import subgraph
from lowdim.layout.start import check_init, given_start
from lowdim.neighbors.points import Points
from lowdim.spectral.atlas import Atlas, Division
from lowdim.spectral.geodesic import GeodesicChart
from lowdim.spectral.principal import principal_coordinates
from lowdim.spectral.scaling import choose_landmarks

PROXIMITY_STARTS = ("auto", "pca", "random")


def proximity_start(
    init: Any, points: Points, graph: Sparse, division: Division, n_components: int, seed: int
) -> Array:
    init, rng = check_init(init, n_components, PROXIMITY_STARTS), np.random.default_rng(seed)
    if not isinstance(init, str):
        return given_start(init, points.distinct, points.space.unit)
    noise = rng.standard_normal((len(points), n_components))
    if init == "random":
        return noise
    noise *= 1e-6  # parts points that would start together
    if init == "pca" and points.is_fully_measurable:
        return principal_coordinates(points, n_components, rng) + noise
    charts = []
    for members in division.groups:
        landmarks = choose_landmarks(len(members), "auto", 0, max(50, 2 * n_components), seed)
        part, counts = subgraph(graph, members), np.ones(len(members))
        charts.append(GeodesicChart.of(part, landmarks, n_components, counts))
    atlas = Atlas.of(points, division, Neighborhood(10), charts, keeps_distances=True)
    return atlas.coordinates + noise
