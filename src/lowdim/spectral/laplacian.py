"""The smoothest functions on a connected graph: Laplacian eigenmaps and diffusion maps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core import parameters
from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.graph.components import subgraph
from lowdim.graph.edges import heads_of, lengths, with_weights
from lowdim.graph.neighborhoods import Neighborhood
from lowdim.linalg.eigen import with_fixed_signs
from lowdim.linalg.products import weighted_mean
from lowdim.neighbors.knn import KNN
from lowdim.spectral.centered_kernel import warn_of_zero_columns
from lowdim.spectral.eigensolvers import Problem, bottom_eigenpairs
from lowdim.spectral.per_component import POLICIES, ComponentLayout, ComponentSplit

_FAINTEST = 25.0  # weights stop at e^−25, so that round-off cuts no edge


def laplacian_eigenpairs(weights: Sparse, count: int) -> tuple[Array, Array]:
    """The solutions of (D − W) f = λ D f after the constant one, with fᵀ D f = 1."""
    weights = weights.astype(np.float64)
    roots = np.sqrt(weights.sum(axis=1))
    walk = with_weights(weights, weights.data / roots[heads_of(weights)] / roots[weights.indices])
    problem = Problem(sp.eye_array(len(roots), format="csr") - walk, roots, weights)
    values, vectors = bottom_eigenpairs(problem, count)
    functions = vectors / roots[:, None]
    # Where a point weighs next to nothing, dividing magnifies the solver's error, but its
    # neighbours still tell its value.
    faint = np.flatnonzero(roots < 1e-2 * np.median(roots))
    functions[faint] = weights[faint] @ functions / roots[faint, None] ** 2 * _extension(values)
    return values, with_fixed_signs(functions)


@dataclass(frozen=True)
class Diffusion:
    """Edges weigh 1 or exp(−δ²/t), divided by (DᵢDⱼ)^alpha. Coordinates are (1 − λ)^time f."""

    n_components: int
    n_neighbors: int
    t: float | str | None  # in the caller's units
    alpha: float
    time: float
    disconnected: str

    @classmethod
    def from_estimator(
        cls, model: Any, n_components: int, alpha: float, time: float
    ) -> "Diffusion":
        is_word = model.t is None or (isinstance(model.t, str) and model.t == "auto")
        t = model.t if is_word else parameters.positive("t", model.t)
        policy = parameters.choice("disconnected", model.disconnected, POLICIES)
        return cls(
            n_components,
            parameters.integer("n_neighbors", model.n_neighbors),
            t,
            alpha,
            time,
            policy,
        )


@dataclass(frozen=True)
class LaplacianEmbedding:
    eigenvalues: Array
    coordinates: Array
    t: float  # in working units; infinite for weights of 1
    discounts: Array  # each point's D^−alpha

    @classmethod
    def fit(cls, graph: Sparse, t: float, diffusion: Diffusion) -> "LaplacianEmbedding":
        n_components = diffusion.n_components
        if graph.shape[0] == 1:
            return cls(np.zeros(n_components), np.zeros((1, n_components)), t, np.ones(1))
        weights = with_weights(graph, np.exp(-np.minimum(graph.data**2 / t, _FAINTEST)))
        discounts = weights.sum(axis=1) ** -diffusion.alpha
        weights.data *= discounts[heads_of(weights)] * discounts[weights.indices]
        values, functions = laplacian_eigenpairs(weights, n_components)
        return cls(values, functions * np.abs(1 - values) ** diffusion.time, t, discounts)

    def place(self, points: Points, neighbors: KNN, local: KNN) -> Array:
        squares = np.square(np.where(local.indices < 0, 0, local.distances), dtype=np.float64)
        # Measured from the nearest, a far row's weights keep their ratios and do not all vanish.
        nearest = np.min(squares, axis=1, where=local.indices >= 0, initial=np.inf, keepdims=True)
        weights = np.exp(-(squares - nearest).clip(min=0) / self.t) * self.discounts[local.indices]
        return weighted_mean(self.coordinates, local.indices, weights) * _extension(
            self.eigenvalues
        )


def embed_by_diffusion(
    points: Points, diffusion: Diffusion
) -> tuple[ComponentLayout, Array, float]:
    """Return the atlas, its largest part's eigenvalues, and t in the caller's units."""
    neighbors = points.neighbors(diffusion.n_neighbors)
    graph, unit = lengths(neighbors), points.space.unit
    if diffusion.t == "auto":  # a typical neighbourhood's farthest member then weighs 1/e
        t = max(float(np.median(neighbors.kth_distance)) ** 2, 1e-60)
    else:
        t = np.inf if diffusion.t is None else max(float(diffusion.t) / unit / unit, 1e-200)
    split = ComponentSplit.build(points, neighbors, graph, diffusion.disconnected)
    embeddings = [
        LaplacianEmbedding.fit(subgraph(graph, members), t, diffusion) for members in split.groups
    ]
    warn_of_zero_columns(embeddings[0].coordinates, "eigenvectors")
    layout = ComponentLayout.build(
        points, split, Neighborhood(neighbors.indices.shape[1]), embeddings
    )
    return layout, embeddings[0].eigenvalues, t * unit * unit


def _extension(values: Array) -> Array:
    """1 / (1 − λ), which turns the neighbours' mean into the point's own value, where defined."""
    return 1 / np.where(np.abs(1 - values) > 1e-6, 1 - values, np.inf)
