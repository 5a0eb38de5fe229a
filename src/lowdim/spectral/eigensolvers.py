"""The smallest eigenpairs of a graph's sparse, positive semidefinite matrix.

A thin graph, such as a sheet's, has tiny spectral gaps but factors cheaply, so it gets
shift-invert. A wide one fills its factors in but has wider gaps, so it gets Lanczos.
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

# Rules that switch at a number of points. The dense solver also takes all up to `DENSE_UP_TO`.
_DENSE_POINTS_PER_VECTOR = 10  # with fewer, an iterative solver's basis nears the whole space
_THIN_WIDTH = 8  # times √n: a sheet's widest breadth-first level grows as √n
_THIN_SQUARE_WIDTH = 2000  # a square's other solvers are slow, so it is factored up to this width
_REGIONS, _POINTS_PER_REGION = 2000, 10  # LOBPCG's coarse solve inverts a dense matrix over them

_TOLERANCE = 1e-3  # for a residual, as a share of the largest eigenvalue sought
_EIGENVALUE_FLOOR = 1e-10  # of the matrix's norm, added to that eigenvalue in case it is round-off
_SPARE_VECTORS = 2  # in a block beyond those wanted, which speed up convergence
_FACTOR_BYTES = 12  # for an entry of a sparse factor: a float64 and its index

# Shift-invert
_SHIFT = 1e-14  # of the matrix's norm: just enough to make it regular
_ROOT_PIVOTING = 1e-3  # the root is not symmetric, so it needs some pivoting, which adds fill-in
_INVERSE_TOLERANCES = 1e-12, 1e-5  # of the inverse's largest eigenvalue, and of each one's own
_INVERSE_PASSES = 25  # at most, before the answer is checked

# BiCGSTAB, under an incomplete factor that trades memory for iterations
_ILU_SHIFT = 0.05  # keeps that factor stable
_ILU_OPTIONS = {"drop_tol": 0.03, "fill_factor": 3, "permc_spec": "NATURAL"}
_BICGSTAB_TOLERANCE = 1e-9  # far below the outer iteration's, which takes each solve as exact
_BICGSTAB_ITERATIONS = 5000  # at most, before the next solver is tried

# Lanczos and LOBPCG
_LANCZOS_SPARE_VECTORS = 24  # a longer basis takes more memory, and fewer restarts
_LANCZOS_TOLERANCE = _TOLERANCE / 100  # so that its answer passes the check with a margin
_MOST_ITERATIONS = 300  # of one call to either
_LOBPCG_ROUNDS = 8  # at most; each takes its tolerance from the eigenvalues of the last
_LOBPCG_FIRST_TOLERANCE = 1e-4  # of the matrix's norm, before any eigenvalue is known


@dataclass(frozen=True)
class Problem:
    """A sparse eigenproblem: a matrix whose one null vector is known, and is not wanted."""

    matrix: Sparse
    null: Array
    graph: Sparse  # symmetric, connected, and local to the matrix's pattern
    is_square: bool = False  # it behaves as the square of a Laplacian
    root: Sparse | None = None  # A, if the matrix is AᵀA; it factors in a quarter of the time
    anchor: int = 0  # a row of A that the others combine to give

    def deflated(self, vectors: Array) -> Array:
        """The vectors less their projections on the null vector."""
        return vectors - np.multiply.outer(self.null, self.null @ vectors / (self.null @ self.null))


Solver: TypeAlias = Callable[[Problem, int, float], Array]


class Eigenpairs(NamedTuple):
    """Eigenvalues, their vectors as columns, and the name of the solver that found them."""

    values: Array
    vectors: Array
    solver: str


def bottom_eigenpairs(problem: Problem, count: int) -> Eigenpairs:
    """The `count` smallest eigenpairs after the null vector's, ascending and padded with zeros.

    The vectors have unit length. It warns if no solver converges.
    """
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
        misfit = residual / (abs(values[-1]) + _EIGENVALUE_FLOOR * norm + 1e-300)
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
    """The solvers to try, in order, with their names for `eigen_solver_`."""
    size = len(problem.null)
    if size <= max(DENSE_UP_TO, _DENSE_POINTS_PER_VECTOR * (count + _SPARE_VECTORS)):
        yield "dense", _dense
        return
    # The widest level of a breadth-first search bounds the dense submatrix that a factor ends in.
    widest = level_sizes(problem.graph).max()
    is_thin = widest <= _THIN_WIDTH * size**0.5 or (
        problem.is_square and widest <= _THIN_SQUARE_WIDTH
    )
    if is_thin:  # a sheet's factor has about n log n entries
        needed = _FACTOR_BYTES * problem.graph.nnz * np.log2(size)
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


def _starting_vectors(size: int, width: int) -> Array:
    return np.random.default_rng(0).standard_normal((size, width))


def _dense(problem: Problem, count: int, norm: float) -> Array:
    """Solve by a full decomposition, with the null vector lifted above every eigenvalue."""
    null = problem.null / np.linalg.norm(problem.null)
    lifted = problem.matrix.toarray() + (2 * norm + 1) * np.outer(null, null)
    return np.linalg.eigh(lifted)[1][:, :count]


def _factor(matrix: Sparse, pivoting: float = 0.0) -> Any:
    """A sparse LU factor, ordered for a pattern that is about symmetric."""
    options = {"permc_spec": "MMD_AT_PLUS_A", "options": {"SymmetricMode": True}}
    return interruptibly(partial(splu, matrix.tocsc(), diag_pivot_thresh=pivoting, **options))


class _IterativeSolver:
    """Solves linear systems as an LU factor does, but by BiCGSTAB under an incomplete one."""

    def __init__(self, matrix: Sparse) -> None:
        self.order = reverse_cuthill_mckee(matrix)
        matrix = matrix[self.order][:, self.order]
        shifted = (matrix + _ILU_SHIFT * sp.eye_array(len(self.order))).tocsc()
        self.rough = interruptibly(partial(spilu, shifted, diag_pivot_thresh=0, **_ILU_OPTIONS))
        self.matrices = {"N": matrix, "T": matrix.T.tocsr()}

    def solve(self, vectors: Array, trans: str = "N") -> Array:
        if vectors.ndim == 2:
            return np.column_stack([self.solve(vector, trans) for vector in vectors.T])
        matrix, size = self.matrices[trans], np.linalg.norm(vectors)
        rough = LinearOperator(matrix.shape, partial(self.rough.solve, trans=trans), dtype=float)
        # A dense first residual, since BiCGSTAB breaks down on a sparse one.
        guess = _starting_vectors(len(vectors), 1)[:, 0] / len(vectors)
        solved, failed = bicgstab(
            matrix,
            vectors[self.order] / size,
            guess,
            rtol=_BICGSTAB_TOLERANCE,
            maxiter=_BICGSTAB_ITERATIONS,
            M=rough,
        )
        if failed > 0:
            raise RuntimeError("BiCGSTAB did not converge.")
        return solved[np.argsort(self.order)] * size


def _shifted_inverse(problem: Problem, norm: float) -> Callable[[Array], Array]:
    """Multiplication by the inverse of the matrix, once a tiny shift has made it regular."""
    return _factor(problem.matrix + _SHIFT * norm * sp.eye_array(len(problem.null))).solve


def _root_inverse(problem: Problem, norm: float, factored: bool) -> Callable[[Array], Array]:
    """(AᵀA)⁺ by two solves. Adding 1 at the anchor makes A regular and changes no solution."""
    anchor = np.zeros(len(problem.null))
    anchor[problem.anchor] = 1
    regular = (problem.root + sp.diags_array(anchor)).tocsr()
    factor = _factor(regular, pivoting=_ROOT_PIVOTING) if factored else _IterativeSolver(regular)
    left_null = interruptibly(partial(factor.solve, anchor, "T"))
    left_null /= np.linalg.norm(left_null)

    def solve(vectors: Array) -> Array:
        half = factor.solve(vectors, "T")
        return factor.solve(half - np.outer(left_null, left_null @ half))

    return solve


def _inverse_iteration(invert: Any, problem: Problem, count: int, norm: float) -> Array:
    """Solve by block Lanczos on the inverse that `invert` gives, whose largest pairs are wanted."""
    solve = invert(problem, norm)

    def multiply(vectors: Array) -> Array:
        vectors = problem.deflated(vectors)
        columns = partial(parallel_for, lambda at, _: solve(vectors[:, [at]]), vectors.shape[1], 1)
        solved = interruptibly(columns)
        return problem.deflated(np.hstack(solved))

    start = multiply(_starting_vectors(len(problem.null), count + _SPARE_VECTORS))
    vectors = top_eigenpairs(multiply, start, count, *_INVERSE_TOLERANCES, most=_INVERSE_PASSES)[1]
    # A last solve damps the rough errors, which dominate the residual.
    return multiply(vectors[:, :count])


def _lanczos(problem: Problem, count: int, norm: float) -> Array:
    """Solve by ARPACK's Lanczos, with the null vector lifted to the top of the spectrum."""
    order = reverse_cuthill_mckee(problem.matrix, symmetric_mode=True)  # keeps products in cache
    matrix, size = problem.matrix[order][:, order], len(order)
    null = problem.null[order] / np.linalg.norm(problem.null)
    operator = LinearOperator(
        (size, size), lambda x: matrix @ x + norm * (null @ x) * null, dtype=float
    )
    width = 2 * count + _LANCZOS_SPARE_VECTORS
    options = {"which": "SA", "ncv": width, "tol": _LANCZOS_TOLERANCE, "maxiter": _MOST_ITERATIONS}
    return eigsh(operator, count, v0=_starting_vectors(size, 1)[:, 0], **options)[1][
        np.argsort(order)
    ]


def _preconditioned(problem: Problem, count: int, norm: float) -> Array:
    """Solve by LOBPCG. The diagonal preconditions rough errors, and coarse regions smooth ones."""
    matrix, size = problem.matrix, len(problem.null)
    seeds = draw(min(size // _POINTS_PER_REGION, _REGIONS), size, 0)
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

    vectors, tolerance = (
        _starting_vectors(size, count + _SPARE_VECTORS),
        _LOBPCG_FIRST_TOLERANCE * norm,
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the caller judges
        for _ in range(_LOBPCG_ROUNDS):
            values, vectors = lobpcg(
                matrix,
                vectors,
                M=precondition,
                Y=problem.null[:, None],
                tol=tolerance,
                maxiter=_MOST_ITERATIONS,
                largest=False,
            )
            residuals = np.linalg.norm(matrix @ vectors - vectors * values, axis=0)[:count]
            tolerance = _TOLERANCE * (values[count - 1] + _EIGENVALUE_FLOOR * norm)
            if residuals.max() <= tolerance:
                break
    return vectors
