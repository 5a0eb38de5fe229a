"""LLE's local problems, a whole block of neighbourhoods at a time.

Each takes the inner products of the offsets to the neighbours, as (rows, k, k), and a mask of
the neighbours that are present. A patch is a (k + 1, k + 1) form over the row and its neighbours.
"""

import numpy as np

from lowdim.core.types import Array


def reconstruction_weights(grams: Array, present: Array, reg: float) -> Array:
    """The weights, summing to 1, that best rebuild each row from its neighbours."""
    traces = np.einsum("ijj->i", grams)[:, None, None]
    system = grams / np.where(traces > 0, traces, 1) + max(reg, 1e-13) * np.eye(grams.shape[1])
    weights = np.linalg.solve(system, present[:, :, None].astype(np.float64))[:, :, 0]
    return weights / weights.sum(axis=1, keepdims=True)


def semidefinite(grams: Array) -> Array:
    """The nearest products that Euclidean offsets could have."""
    values, vectors = np.linalg.eigh(grams)
    return vectors * values.clip(min=0)[:, None, :] @ vectors.mT


def flatness(grams: Array, dimension: int) -> Array:
    """Each neighbourhood's variance off its tangent space, over that within it."""
    values = np.linalg.eigvalsh(grams)
    return values[:, :-dimension].sum(axis=1) / np.maximum(
        values[:, -dimension:].sum(axis=1), 1e-300
    )


def modified_patches(grams: Array, present: Array, reg: float, typical: float) -> Array:
    """Zhang and Wang: one weight vector for each direction in which the rebuilding is nearly free.

    Those are the Gram matrix's smallest eigenvectors, as many as keep their share of the variance
    within the `typical` flatness. With P the projector onto them, their sum has a closed form.
    """
    absent = np.eye(grams.shape[1]) * ~present[:, None, :]
    traces = np.einsum("ijj->i", grams)[:, None]
    values, vectors = np.linalg.eigh(grams + absent * (2 * traces[:, :, None] + 1))
    smallest = values.cumsum(axis=1)
    free = smallest <= max(typical * (1 - 1e-9), 1e-10) * (traces - smallest)
    free[:, 0] = True
    count = free.sum(axis=1)[:, None]
    projector = vectors * free[:, None, :] @ vectors.mT
    sums = projector.sum(axis=2)
    alpha = np.sqrt(np.maximum(sums.sum(axis=1, keepdims=True), 1e-24) / count)
    weights = (1 - alpha) * reconstruction_weights(grams, present, reg)
    across = sums[:, :, None] / alpha[:, :, None] * weights[:, None, :]
    inner = (
        projector
        + across
        + across.mT
        + count[:, :, None] * weights[:, :, None] * weights[:, None, :]
    )
    patches = np.pad(inner, ((0, 0), (1, 0), (1, 0)))
    patches[:, 0, 1:] = patches[:, 1:, 0] = -inner.sum(axis=2)
    patches[:, 0, 0] = inner.sum(axis=(1, 2))
    return patches


def tangent_patches(grams: Array, members: Array, dimension: int, hessian: bool) -> Array:
    """Penalise whatever is not affine in the tangent coordinates, or only what is quadratic.

    `members` has a first column that says whether the row belongs to its own patch.
    """
    members = members.astype(np.float64)
    identity = np.eye(members.shape[1]) * members[:, None, :]
    centring = (
        identity - members[:, :, None] * members[:, None, :] / members.sum(axis=1)[:, None, None]
    )
    values, vectors = np.linalg.eigh(centring @ np.pad(grams, ((0, 0), (1, 0), (1, 0))) @ centring)
    spanned = values[:, -dimension:] > 1e-12 * values[:, -1:].clip(min=1e-200)
    tangent = centring @ vectors[:, :, -dimension:] * spanned[:, None, :]
    curved = centring - tangent @ tangent.mT
    if not hessian:
        return curved
    first, second = np.triu_indices(tangent.shape[2])
    basis, sizes, _ = np.linalg.svd(curved @ (tangent[:, :, first] * tangent[:, :, second]), False)
    return basis * (sizes > 1e-7)[:, None, :] @ basis.mT
