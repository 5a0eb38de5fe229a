"""The smoothest functions on a connected graph."""

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import eigsh

from lowdim.core.types import Array, Sparse
from lowdim.spectral.dense import with_fixed_signs


def laplacian_eigenvectors(graph: Sparse, count: int, rng: np.random.Generator) -> Array:
    """The solutions of (D − W) f = λ D f after the constant one, padded with zero columns."""
    size = graph.shape[0]
    scale = sp.diags_array(graph.sum(axis=1, dtype=np.float64) ** -0.5)
    laplacian = sp.eye_array(size) - scale @ graph @ scale
    if size <= max(500, 4 * count):
        vectors = scipy.linalg.eigh(laplacian.toarray())[1][:, 1 : count + 1]
    else:
        # A thin graph has tiny gaps between its eigenvalues, but factors cheaply.
        widest = np.bincount(dijkstra(graph, indices=0, unweighted=True).astype(int)).max()
        how = (
            {"sigma": -1e-9} if widest < 10 * size**0.5 else {"which": "SA", "ncv": 2 * count + 30}
        )
        values, vectors = eigsh(laplacian.tocsc(), count + 1, v0=rng.random(size), tol=1e-6, **how)
        vectors = vectors[:, np.argsort(values)[1:]]
    return np.pad(with_fixed_signs(scale @ vectors), ((0, 0), (0, count - vectors.shape[1])))
