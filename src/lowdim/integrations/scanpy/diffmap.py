"""The diffusion components that `scanpy.tl.dpt` reads."""

import numpy as np

from lowdim.affinity.diffusion import discounted
from lowdim.core.types import Array, Sparse
from lowdim.graph.components import connected_components, members_of
from lowdim.spectral.laplacian import laplacian_eigenpairs
from lowdim.spectral.per_component import ComponentSplit

LEAST_COMPONENTS = 15  # as `scanpy.tl.diffmap` stores, of which `dpt` reads 10


def diffusion_components(weights: Sparse, alpha: float, count: int) -> tuple[Array, Array]:
    """A walk's largest eigenvalues, from its stationary 1 down, and their unit eigenvectors.

    Those are the eigenvectors of the walk's symmetric form. Each connected component has a
    stationary one, and these share the first column, so that they cannot crowd out the rest.
    """
    labels = connected_components(weights)
    split = ComponentSplit(labels, [m for m in members_of(labels) if len(m) > 1], False)
    stationary, found = np.zeros(len(labels)), []
    for members, graph in zip(split.groups, split.subgraphs(weights), strict=True):
        kernel = discounted(graph, alpha)[0]
        stationary[members] = roots = np.sqrt(kernel.sum(axis=1))
        values, functions, _ = laplacian_eigenpairs(kernel, min(count, len(members)) - 1)
        found += [(1 - v, members, f * roots) for v, f in zip(values, functions.T, strict=True)]
    found = sorted(found, key=lambda pair: -pair[0])[: count - 1]
    vectors = np.zeros((len(labels), 1 + len(found)))
    vectors[:, 0] = stationary / (np.linalg.norm(stationary) or 1)
    for column, (_, members, vector) in enumerate(found, 1):
        vectors[members, column] = vector
    return np.array([1.0, *(pair[0] for pair in found)]), vectors
