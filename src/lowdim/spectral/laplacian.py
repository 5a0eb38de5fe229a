"""The smoothest functions on a connected graph: Laplacian eigenmaps and diffusion maps."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from lowdim.affinity.diffusion import discounted, heat_kernel, heat_kernel_rows
from lowdim.core.fields import POSITIVE, Floats, Schema, State
from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.graph.edges import heads_of, with_weights
from lowdim.linalg.eigen import with_fixed_signs
from lowdim.linalg.products import weighted_mean
from lowdim.neighbors.knn import KNN
from lowdim.spectral.eigensolvers import Eigenpairs, Problem, bottom_eigenpairs

_FAINT = 1e-2  # of the median √degree; dividing by less would magnify the solver's error
_LEAST_DIVISOR = 1e-6  # where |1 − λ| is smaller, a new row's coordinate is 0 and not noise

LAPLACIAN: Schema = {
    "eigenvalues": Floats(("dimensions",)),
    "discounts": Floats(("members",), POSITIVE.least),
}


def laplacian_eigenpairs(weights: Sparse, count: int) -> Eigenpairs:
    """The solutions of (D − W) f = λ D f after the constant one, with fᵀ D f = 1."""
    weights = weights.astype(np.float64)
    roots = np.sqrt(weights.sum(axis=1))
    walk = with_weights(weights, weights.data / roots[heads_of(weights)] / roots[weights.indices])
    problem = Problem(sp.eye_array(len(roots), format="csr") - walk, roots, weights)
    values, vectors, solver = bottom_eigenpairs(problem, count)
    functions = vectors / roots[:, None]
    # A point that weighs next to nothing takes its value from its neighbours.
    faint = np.flatnonzero(roots < _FAINT * np.median(roots))
    functions[faint] = weights[faint] @ functions / roots[faint, None] ** 2 * _extension(values)
    return Eigenpairs(values, with_fixed_signs(functions), solver)


@dataclass(frozen=True)
class LaplacianEmbedding:
    """The diffusion coordinates |1 − λ|^time f of one connected component."""

    eigenvalues: Array
    coordinates: Array
    t: float | None  # the heat kernel's width in working units; infinite for weights of 1
    discounts: Array  # each point's D^−alpha
    solver: str | None = None

    @classmethod
    def fit(
        cls, graph: Sparse, n_components: int, t: float | None, alpha: float, time: float
    ) -> "LaplacianEmbedding":
        """Embed a graph of distances or, if `t` is None, one of weights."""
        if graph.shape[0] == 1:
            return cls(np.zeros(n_components), np.zeros((1, n_components)), t, np.ones(1))
        weights, discounts = discounted(graph, alpha) if t is None else heat_kernel(graph, t, alpha)
        values, functions, solver = laplacian_eigenpairs(weights, n_components)
        return cls(values, functions * np.abs(1 - values) ** time, t, discounts, solver)

    @classmethod
    def from_state(cls, state: State, t: float) -> "LaplacianEmbedding":
        return cls(state["eigenvalues"], state["coordinates"], t, state["discounts"])

    def to_state(self) -> State:
        return {
            "coordinates": self.coordinates,
            "eigenvalues": self.eigenvalues,
            "discounts": self.discounts,
        }

    def place(self, points: Points, neighbors: KNN, local: KNN) -> Array:
        assert self.t is not None, "given weights have no rule for new rows"
        weights = heat_kernel_rows(local, self.t, self.discounts)
        mean = weighted_mean(self.coordinates, local.indices, weights)
        return mean * _extension(self.eigenvalues)


def _extension(values: Array) -> Array:
    """1 / (1 − λ), which turns the neighbours' mean into the point's own value, where defined."""
    return 1 / np.where(np.abs(1 - values) > _LEAST_DIVISOR, 1 - values, np.inf)
