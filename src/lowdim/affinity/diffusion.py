"""The affinities of Laplacian eigenmaps and diffusion maps: a heat kernel, divided by degrees."""

import numpy as np

from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import heads_of, with_weights
from lowdim.neighbors.knn import KNN

_LARGEST_EXPONENT = 25.0  # weights stop at e^−25, so that round-off cuts no edge


def heat_width(t: float | str | None, neighbors: KNN, unit: float) -> float:
    """The heat kernel's width t in working units. The floors keep δ²/t from dividing by zero."""
    if t == "auto":  # a typical neighbourhood's farthest member then weighs 1/e
        return max(float(np.median(neighbors.kth_distance)) ** 2, 1e-60)
    return np.inf if t is None else max(float(t) / unit / unit, 1e-200)


def heat_kernel(graph: Sparse, t: float, alpha: float) -> tuple[Sparse, Array]:
    """The weights exp(−δ²/t) / (DᵢDⱼ)^alpha of a graph of distances, and each point's D^−alpha."""
    weights = with_weights(graph, np.exp(-np.minimum(graph.data**2 / t, _LARGEST_EXPONENT)))
    return discounted(weights, alpha)


def discounted(weights: Sparse, alpha: float) -> tuple[Sparse, Array]:
    """Weights over (DᵢDⱼ)^alpha, where D sums a row's weights, and each point's D^−alpha."""
    discounts = weights.sum(axis=1) ** -alpha
    factors = discounts[heads_of(weights)] * discounts[weights.indices]
    return with_weights(weights, weights.data * factors), discounts


def heat_kernel_rows(neighbors: KNN, t: float, discounts: Array) -> Array:
    """The heat kernel's weights from new rows to their neighbours, up to a factor for each row."""
    present = neighbors.indices >= 0
    squares = np.square(np.where(present, neighbors.distances, 0), dtype=np.float64)
    # Measured from the nearest, a far row's weights keep their ratios and do not all vanish.
    nearest = np.min(squares, axis=1, where=present, initial=np.inf, keepdims=True)
    return np.exp(-(squares - nearest).clip(min=0) / t) * discounts[neighbors.indices]
