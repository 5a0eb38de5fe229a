"""LLE's local problems, a whole block of neighbourhoods at a time.

Each takes the Gram matrices of the offsets to the neighbours, as (rows, k, k), and a mask of the
neighbours that are present. A patch is a (k + 1, k + 1) form over the row and its neighbours.
"""

import numpy as np

from lowdim.core.types import Array

# Shares of a neighbourhood's variance, or of its largest eigenvalue, that count as round-off
_LEAST_REG = 1e-13  # keeps the local system regular where `reg` is 0
_LEAST_FLATNESS = 1e-10  # on exactly flat data, directions with less are still free
_LEAST_TANGENT = 1e-12  # a direction with less does not span the tangent space

_TIE_MARGIN = 1e-9  # keeps round-off from deciding the neighbourhood whose flatness is the median
_LEAST_QUADRATIC = 1e-7  # a smaller singular value of the quadratic terms is round-off


def reconstruction_weights(grams: Array, present: Array, reg: float) -> Array:
    """The weights, summing to 1, that best rebuild each row from its neighbours."""
    traces = np.einsum("ijj->i", grams)[:, None, None]
    system = grams / np.where(traces > 0, traces, 1) + max(reg, _LEAST_REG) * np.eye(grams.shape[1])
    weights = np.linalg.solve(system, present[:, :, None].astype(np.float64))[:, :, 0]
    return weights / weights.sum(axis=1, keepdims=True)


def semidefinite(grams: Array) -> Array:
    """The nearest positive semidefinite Gram matrices, which Euclidean offsets could have."""
    values, vectors = np.linalg.eigh(grams)
    return vectors * values.clip(min=0)[:, None, :] @ vectors.mT


def flatness(grams: Array, dimension: int) -> Array:
    """Each neighbourhood's variance off its tangent space, over that within it."""
    values = np.linalg.eigvalsh(grams)
    return values[:, :-dimension].sum(axis=1) / np.maximum(
        values[:, -dimension:].sum(axis=1), 1e-300
    )


def modified_patches(grams: Array, present: Array, reg: float, typical: float) -> Array:
    """The patches of modified LLE (Zhang and Wang), which has several weight vectors for a row.

    There is one for each direction in which the rebuilding is nearly free. Those are the Gram
    matrix's smallest eigenvectors, as many as keep their share of the variance within the
    `typical` flatness. With the projector onto them, their sum has a closed form.
    """
    absent = np.eye(grams.shape[1]) * ~present[:, None, :]
    traces = np.einsum("ijj->i", grams)[:, None]
    values, vectors = np.linalg.eigh(grams + absent * (2 * traces[:, :, None] + 1))
    smallest = values.cumsum(axis=1)
    free = smallest <= max(typical * (1 - _TIE_MARGIN), _LEAST_FLATNESS) * (traces - smallest)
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
    """The patches of LTSA, or with `hessian` those of Hessian LLE.

    LTSA penalises whatever is not affine in the tangent coordinates, and Hessian LLE only what is
    quadratic. `members` has a first column that says whether the row belongs to its own patch.
    """
    members = members.astype(np.float64)
    identity = np.eye(members.shape[1]) * members[:, None, :]
    centering = (
        identity - members[:, :, None] * members[:, None, :] / members.sum(axis=1)[:, None, None]
    )
    values, vectors = np.linalg.eigh(
        centering @ np.pad(grams, ((0, 0), (1, 0), (1, 0))) @ centering
    )
    spanned = values[:, -dimension:] > _LEAST_TANGENT * values[:, -1:].clip(min=1e-200)
    tangent = centering @ vectors[:, :, -dimension:] * spanned[:, None, :]
    curved = centering - tangent @ tangent.mT
    if not hessian:
        return curved
    first, second = np.triu_indices(tangent.shape[2])
    basis, sizes, _ = np.linalg.svd(curved @ (tangent[:, :, first] * tangent[:, :, second]), False)
    return basis * (sizes > _LEAST_QUADRATIC)[:, None, :] @ basis.mT
