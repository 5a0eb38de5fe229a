"""The smallest eigenpairs of a graph's sparse, positive semidefinite matrix.

A thin graph, such as a sheet's, has tiny gaps between its eigenvalues but factors cheaply, so
it gets shift-invert. A wide one fills its factors in but has wider gaps, so it gets Lanczos.
Where the matrix is a square its gaps are squared too, and it gets iterative solves with the
root, or a preconditioned block method. Each answer is checked, and a failure tries the next.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra, reverse_cuthill_mckee
from scipy.sparse.linalg import ArpackError, LinearOperator, bicgstab, eigsh, lobpcg, spilu, splu

from lowdim.core.sampling import draw
from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import with_weights
from lowdim.graph.traversal import level_sizes
from lowdim.linalg.eigen import DENSE_UP_TO, top_eigenpairs, warn_unconverged, with_columns
from lowdim.runtime.memory import require_memory
from lowdim.runtime.parallel import interruptibly, parallel_for

_REGIONS = 2000
_TOLERANCE = 1e-3  # for a residual, as a share of the largest eigenvalue sought


@dataclass(frozen=True)
class Problem:
    """A matrix whose one null vector is known, and is not wanted."""

    matrix: Sparse
    null: Array
    graph: Sparse  # symmetric, connected, and local to the matrix's pattern
    is_square: bool = False  # it behaves as the square of a Laplacian
    root: Sparse | None = None  # A, if the matrix is AᵀA; it factors in a quarter of the time
    anchor: int = 0  # a row of A that the others combine to give

    def deflated(self, vectors: Array) -> Array:
        return vectors - np.multiply.outer(self.null, self.null @ vectors / (self.null @ self.null))


Solver: TypeAlias = Callable[[Problem, int, float], Array]


class Eigenpairs(NamedTuple):
    """Eigenvalues, their vectors as columns, and the name of the solver that found them."""

    values: Array
    vectors: Array
    solver: str


def bottom_eigenpairs(problem: Problem, count: int) -> Eigenpairs:
    """Ascending eigenvalues and unit vectors, padded with zeros. Warns if no solver converges."""
    matrix, wanted = problem.matrix, min(count, len(problem.null) - 1)
    norm = float(abs(matrix).sum(axis=1).max()) or 1.0
    best: tuple[float, Array, Array, str] | None = None
    for name, solver in _solvers(problem, wanted):
        try:
            found = solver(problem, wanted, norm)
        except (RuntimeError, ArpackError, np.linalg.LinAlgError):  # a singular factor, or no end
            continue
        basis = np.linalg.qr(problem.deflated(found))[0]
        values, turn = np.linalg.eigh(basis.T @ (matrix @ basis))
        values, vectors = values[:wanted], basis @ turn[:, :wanted]
        residual = np.linalg.norm(matrix @ vectors - vectors * values, axis=0).max()
        misfit = residual / (abs(values[-1]) + 1e-10 * norm + 1e-300)
        if best is None or misfit < best[0]:
            best = misfit, values, vectors, name
        if misfit <= 2 * _TOLERANCE:
            break
    assert best is not None, "the last solver always answers"
    if not best[0] <= 2 * _TOLERANCE:
        warn_unconverged(best[0])
    misfit, values, vectors, name = best
    return Eigenpairs(with_columns(values.clip(min=0), count), with_columns(vectors, count), name)


def _solvers(problem: Problem, count: int) -> Iterator[tuple[str, Solver]]:
    size = len(problem.null)
    if size <= max(DENSE_UP_TO, 10 * (count + 2)):
        yield "dense", _dense
        return
    # The widest level of a breadth-first search bounds the dense block that a factor ends in.
    widest = level_sizes(problem.graph).max()
    is_thin = widest <= 8 * size**0.5 or (problem.is_square and widest <= 2000)
    if is_thin:  # a sheet's factor has about n log n entries
        needed = 12 * problem.graph.nnz * np.log2(size)
        work = f"Finding the eigenvectors of {size:,} rows"
        require_memory(needed, work, "Fit a sample of the rows, and transform the rest.")
    if problem.root is not None:
        name = "shift_invert" if is_thin else "inverse_bicgstab"
        yield name, partial(_inverse_iteration, partial(_root_inverse, factored=is_thin))
    if is_thin:
        yield "shift_invert", partial(_inverse_iteration, _shifted_inverse)
    elif not problem.is_square:
        yield "lanczos", _lanczos
    yield "lobpcg", _preconditioned


def _start(size: int, width: int) -> Array:
    return np.random.default_rng(0).standard_normal((size, width))


def _dense(problem: Problem, count: int, norm: float) -> Array:
    null = problem.null / np.linalg.norm(problem.null)
    lifted = problem.matrix.toarray() + (2 * norm + 1) * np.outer(null, null)
    return np.linalg.eigh(lifted)[1][:, :count]


def _factor(matrix: Sparse, pivoting: float = 0.0) -> Any:
    options = {"permc_spec": "MMD_AT_PLUS_A", "options": {"SymmetricMode": True}}
    return interruptibly(partial(splu, matrix.tocsc(), diag_pivot_thresh=pivoting, **options))


class _Iterative:
    """Solves as a factor does, by BiCGSTAB with an incomplete one. A shift keeps that stable."""

    def __init__(self, matrix: Sparse) -> None:
        self.order = reverse_cuthill_mckee(matrix)
        matrix = matrix[self.order][:, self.order]
        shifted = (matrix + 0.05 * sp.eye_array(len(self.order))).tocsc()
        options = {"drop_tol": 0.03, "fill_factor": 3, "permc_spec": "NATURAL"}
        self.rough = interruptibly(partial(spilu, shifted, diag_pivot_thresh=0, **options))
        self.matrices = {"N": matrix, "T": matrix.T.tocsr()}

    def solve(self, vectors: Array, trans: str = "N") -> Array:
        if vectors.ndim == 2:
            return np.column_stack([self.solve(vector, trans) for vector in vectors.T])
        matrix, size = self.matrices[trans], np.linalg.norm(vectors)
        rough = LinearOperator(matrix.shape, partial(self.rough.solve, trans=trans), dtype=float)
        # A dense first residual, since BiCGSTAB breaks down on a sparse one.
        guess = _start(len(vectors), 1)[:, 0] / len(vectors)
        solved, failed = bicgstab(
            matrix, vectors[self.order] / size, guess, rtol=1e-9, maxiter=5000, M=rough
        )
        if failed > 0:
            raise RuntimeError("BiCGSTAB did not converge.")
        return solved[np.argsort(self.order)] * size


def _shifted_inverse(problem: Problem, norm: float) -> Callable[[Array], Array]:
    return _factor(problem.matrix + 1e-14 * norm * sp.eye_array(len(problem.null))).solve


def _root_inverse(problem: Problem, norm: float, factored: bool) -> Callable[[Array], Array]:
    """(AᵀA)⁺ by two solves. Adding 1 at the anchor makes A regular and changes no solution."""
    anchor = np.zeros(len(problem.null))
    anchor[problem.anchor] = 1
    regular = (problem.root + sp.diags_array(anchor)).tocsr()
    factor = _factor(regular, pivoting=1e-3) if factored else _Iterative(regular)
    left_null = interruptibly(partial(factor.solve, anchor, "T"))
    left_null /= np.linalg.norm(left_null)

    def solve(vectors: Array) -> Array:
        half = factor.solve(vectors, "T")
        return factor.solve(half - np.outer(left_null, left_null @ half))

    return solve


def _inverse_iteration(invert: Any, problem: Problem, count: int, norm: float) -> Array:
    solve = invert(problem, norm)

    def multiply(vectors: Array) -> Array:
        vectors = problem.deflated(vectors)
        columns = partial(parallel_for, lambda at, _: solve(vectors[:, [at]]), vectors.shape[1], 1)
        solved = interruptibly(columns)
        return problem.deflated(np.hstack(solved))

    start = multiply(_start(len(problem.null), count + 2))
    # A last solve damps the rough components, which dominate the residual.
    return multiply(top_eigenpairs(multiply, start, count, 1e-12, 1e-5, most=25)[1][:, :count])


def _lanczos(problem: Problem, count: int, norm: float) -> Array:
    order = reverse_cuthill_mckee(problem.matrix, symmetric_mode=True)  # keeps products in cache
    matrix, size = problem.matrix[order][:, order], len(order)
    null = problem.null[order] / np.linalg.norm(problem.null)
    operator = LinearOperator(
        (size, size), lambda x: matrix @ x + norm * (null @ x) * null, dtype=float
    )
    options = {"which": "SA", "ncv": 2 * count + 24, "tol": _TOLERANCE / 100, "maxiter": 300}
    return eigsh(operator, count, v0=_start(size, 1)[:, 0], **options)[1][np.argsort(order)]


def _preconditioned(problem: Problem, count: int, norm: float) -> Array:
    """LOBPCG, with the diagonal for rough errors and a solve on coarse regions for smooth ones."""
    matrix, size = problem.matrix, len(problem.null)
    seeds = draw(min(size // 10, _REGIONS), size, 0)
    hops = with_weights(problem.graph, np.ones(problem.graph.nnz))
    nearest = dijkstra(hops, indices=seeds, min_only=True, return_predecessors=True)[2]
    spread = sp.csr_array(
        (problem.null, (np.arange(size), np.unique(nearest, return_inverse=True)[1]))
    )
    coarse = (spread.T @ matrix @ spread).toarray()
    coarse = np.linalg.inv(coarse + np.diag(coarse.diagonal() * 1e-9 + 1e-14 * norm))
    diagonal = (matrix.diagonal() + 1e-12 * norm)[:, None]

    def precondition(residuals: Array) -> Array:
        return residuals / diagonal + spread @ (coarse @ (spread.T @ residuals))

    vectors, tolerance = _start(size, count + 2), 1e-4 * norm
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the caller judges
        for _ in range(8):
            values, vectors = lobpcg(
                matrix,
                vectors,
                M=precondition,
                Y=problem.null[:, None],
                tol=tolerance,
                maxiter=300,
                largest=False,
            )
            residuals = np.linalg.norm(matrix @ vectors - vectors * values, axis=0)[:count]
            tolerance = _TOLERANCE * (values[count - 1] + 1e-10 * norm)
            if residuals.max() <= tolerance:
                break
    return vectors
