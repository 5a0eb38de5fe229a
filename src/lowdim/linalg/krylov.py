"""Block iterations on large operators: Lanczos, GMRES and LOBPCG.

An operator takes and returns vectors as columns. A basis holds them as rows, so that the part not
yet used takes no memory, and threads share its products by ranges of columns.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from lowdim.core.types import Array
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.progress import progress

Operator: TypeAlias = Callable[[Array], Array]

_BLOCK_ENTRIES = 8192  # of each vector, for one thread at a time
_MOST_ROUNDS = 6  # of orthogonalising a block; each gains half the digits
_ORTHOGONAL = 1e-11  # the largest error in a basis's inner products
_EPSILON = np.finfo(float).eps
_LANCZOS_BLOCKS = 12  # in the basis, before it restarts from its best vectors
_LABEL = "Finding eigenvectors"


def _inner(left: Array, right: Array) -> Array:
    """left @ right.T, summed in one order."""
    products = parallel_for(
        lambda start, stop: left[:, start:stop] @ right[:, start:stop].T,
        left.shape[1],
        _BLOCK_ENTRIES,
    )
    return np.sum(products, axis=0)


def _combine(rows: Array, shares: Array, out: Array) -> Array:
    """shares.T @ rows, in `out`, which may be among the rows."""

    def work(start: int, stop: int) -> None:
        out[:, start:stop] = shares.T @ rows[:, start:stop]

    parallel_for(work, rows.shape[1], _BLOCK_ENTRIES)
    return out


def _put(columns: Array, rows: Array) -> None:
    """Copy columns into rows, in pieces that stay in cache."""

    def work(start: int, stop: int) -> None:
        rows[:, start:stop] = columns[start:stop].T

    parallel_for(work, len(columns), _BLOCK_ENTRIES)


def _extend(basis: Array, block: Array) -> Array:
    """Make the last rows of an orthonormal basis from a block. Return the block's coordinates."""
    width = block.shape[1]
    goal = np.eye(len(basis), width, width - len(basis))
    new, coordinates = basis[-width:], goal.copy()
    _put(block, new)
    for _ in range(_MOST_ROUNDS):
        products = _inner(basis, new)
        if not np.isfinite(products).all():
            raise np.linalg.LinAlgError("The operator's result is not finite.")
        if np.abs(products - goal).max() < _ORTHOGONAL:
            break
        old, lengths = products[:-width], np.sqrt(products[-width:].diagonal()) + 1e-150
        remaining = (products[-width:] - old.T @ old) / np.outer(lengths, lengths)
        values, turn = np.linalg.eigh(remaining)
        roots = np.sqrt(values.clip(min=_EPSILON))
        _combine(basis, np.r_[-old, np.eye(width)] @ (turn / roots / lengths[:, None]), new)
        coordinates[:-width] += old @ coordinates[-width:]
        coordinates[-width:] = (turn * roots).T * lengths @ coordinates[-width:]
        if values[0] > 0.5:  # so little cancelled that round-off has not grown
            break
    return coordinates


def _arnoldi(multiply: Operator, start: Array, most: int) -> Iterator[tuple[Array, Array, Array]]:
    """Grow a Krylov basis by up to `most` blocks, and yield it before the last of them.

    With it come the coordinates of its images, which need that last block, and those of `start`.
    """
    size, width = start.shape
    most = min(most, size // width - 2)  # so that the basis never fills the space
    basis = np.empty(((most + 1) * width, size))
    images = np.zeros((len(basis), most * width))
    first = _extend(basis[:width], start)
    for used in range(width, len(basis), width):
        block = multiply(basis[used - width : used].T)
        images[: used + width, used - width : used] = _extend(basis[: used + width], block)
        yield basis[:used], images[: used + width, :used], first


def lanczos(
    multiply: Operator, start: Array, count: int, tolerance: float, relative: float, restarts: int
) -> Array:
    """The eigenvectors of a symmetric operator's eigenvalues of largest size, as many as `start`.

    It stops once the first `count` have residuals below `tolerance` times the largest eigenvalue,
    plus `relative` times their own. Unlike `top_eigenpairs`, it keeps no images of its basis.
    """
    width = start.shape[1]
    with progress(_LABEL, restarts * _LANCZOS_BLOCKS) as report:
        for restart in range(restarts):
            for basis, images, _ in _arnoldi(multiply, start, _LANCZOS_BLOCKS):
                values, turn = np.linalg.eigh(images[:-width], "U")
                best = np.argsort(-np.abs(values))[:width]
                values, turn = np.abs(values[best]), turn[:, best]
                residuals = np.linalg.norm(images[-width:] @ turn, axis=0)
                is_close = residuals <= tolerance * values[0] + relative * values
                if is_close[:count].all():
                    break
                report(restart * _LANCZOS_BLOCKS + len(basis) // width)
            start = _combine(basis, turn, np.empty(start.shape[::-1])).T
            if is_close[:count].all():
                break
    return start


def gmres(multiply: Operator, targets: Array, tolerance: float, most: int) -> tuple[Array, float]:
    """The solutions for a block of targets by GMRES, and their largest relative residual.

    All columns share one basis, so together they get past small eigenvalues several times sooner.
    """
    width = targets.shape[1]
    unreached = np.eye(width)  # spans what is orthogonal to all the images
    for basis, images, first in _arnoldi(multiply, targets, most):  # noqa: B007
        last = np.r_[unreached.T @ images[:-width, -width:], images[-width:, -width:]]
        turn = np.linalg.qr(last, "complete")[0][:, width:]
        unreached = np.r_[unreached @ turn[:width], turn[width:]]
        misses = np.linalg.norm(unreached[:width].T @ first, axis=0)
        if (residual := (misses / (np.linalg.norm(first, axis=0) + 1e-300)).max()) <= tolerance:
            break
    q, r = np.linalg.qr(images)
    shares = np.linalg.solve(r, q[:width].T @ first)
    return _combine(basis, shares, np.empty(targets.shape[::-1])).T, residual


def lobpcg(
    multiply: Operator,
    improve: Callable[[Array, Array, Array], Array],
    null: Array,
    start: Array,
    is_done: Callable[[Array, Array], bool],
    most: int,
) -> Array:
    """The eigenvectors of a symmetric operator's smallest eigenvalues, orthogonal to `null`.

    This is Knyazev's LOBPCG, with an orthonormal basis of the vectors, their last steps and the new
    directions `improve(values, vectors, residuals)`. It stops once `is_done(values, lengths)`, for
    the residuals' lengths.
    """
    size, width = start.shape
    basis, images = np.empty((1 + 3 * width, size)), np.empty((3 * width, size))
    basis[0], kept = null / np.linalg.norm(null), 0
    values, residuals = np.full(width, np.inf), np.empty((width, size))

    def subtract(first: int, last: int) -> Array:
        part = images[:width, first:last] - values[:, None] * basis[1 : 1 + width, first:last]
        residuals[:, first:last] = part
        return np.einsum("ij,ij->i", part, part)

    with progress(_LABEL, most) as report:
        for done in range(most):
            used = kept + width
            given = (basis[1 : 1 + width].T, residuals.T) if done else (start, start)
            _extend(basis[: 1 + used], improve(values, *given))
            _put(multiply(basis[1 + kept : 1 + used].T), images[kept:used])
            values, turn = np.linalg.eigh(_inner(basis[1 : 1 + used], images[:used]), "U")
            values, best, others = values[:width], turn[:, :width], turn[:, width:]
            # With the new vectors, these steps span the old ones.
            turn = np.c_[best, others @ np.linalg.qr(others[:width].T)[0]] if done else best
            kept = turn.shape[1]
            _combine(basis[1 : 1 + used], turn, basis[1 : 1 + kept])
            _combine(images[:used], turn, images[:kept])
            squares = np.sum(parallel_for(subtract, size, _BLOCK_ENTRIES), axis=0)
            if is_done(values, np.sqrt(squares)):
                break
            report(done)
    return basis[1 : 1 + width].T.copy()
