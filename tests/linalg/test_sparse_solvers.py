"""Nested dissection, the complete and incomplete factors, multigrid, and the block iterations."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import laplacian

from lowdim.linalg import incomplete, krylov
from lowdim.linalg.dissection import dissect
from lowdim.linalg.multifrontal import Multifrontal
from lowdim.linalg.multigrid import Multigrid
from lowdim.linalg.sparse import product, renumbered, unsigned_csr


def path(size):
    return sp.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(size, size), format="csr")


def grid(rows, columns):
    return sp.csr_array(sp.kronsum(path(rows), path(columns)))


def scattered(size, per_row):
    return sp.random_array((size, size), density=per_row / size, format="csr", rng=0)


STAR = sp.csr_array((np.ones(199), (np.zeros(199, int), np.arange(1, 200))), (200, 200))
PATTERNS = {
    "grid": grid(20, 30),
    "path": path(300),
    "star": STAR,
    "pieces": sp.block_diag([grid(7, 9), path(3), STAR, sp.csr_array((40, 40))], format="csr"),
    "scattered": scattered(700, 8),
    "full": scattered(150, 150),
    "leaf": path(5),
}


@pytest.mark.parametrize("is_symmetric", [False, True])
@pytest.mark.parametrize("name", PATTERNS)
def test_the_factor_solves_as_lapack_does(name, is_symmetric):
    rng, matrix = np.random.default_rng(0), PATTERNS[name].copy()
    matrix.data = rng.normal(size=matrix.nnz)
    matrix = matrix + matrix.T if is_symmetric else matrix
    matrix = (matrix + sp.diags_array(abs(matrix).sum(axis=1) + 0.1)).tocsr()
    factor = Multifrontal(matrix, is_symmetric, lambda n_bytes: None)
    targets, dense = rng.normal(size=(matrix.shape[0], 5)), matrix.toarray()
    assert_allclose(factor.solve(targets), np.linalg.solve(dense, targets), atol=1e-10)
    assert_allclose(factor.solve(targets, "T"), np.linalg.solve(dense.T, targets), atol=1e-10)


def test_the_separator_is_the_narrowest_near_the_middle():
    # Two strips of width 6, whose ends meet at three edges.
    bridges = sp.csr_array(([1.0] * 3, ([894, 896, 899], [0, 3, 5])), (900, 906))
    matrix = sp.block_array([[grid(6, 150), bridges], [bridges.T, grid(6, 151)]], format="csr")
    levels, rank = dissect(matrix)
    assert levels[0].n_pivots.tolist() == [3]
    assert_array_equal(np.sort(rank), np.arange(1806))
    assert dissect(grid(20, 200))[0][0].n_pivots.tolist() == [20]


def test_products_and_renumbering_equal_scipy_s():
    rng, matrix = np.random.default_rng(0), scattered(9000, 3)
    order, (x, y) = rng.permutation(9000), rng.normal(size=(2, 9000, 6))
    assert not (renumbered(matrix, order) != matrix[order][:, order]).nnz
    assert_allclose(product(unsigned_csr(matrix), x, y), matrix @ x + y, atol=1e-12)


@pytest.mark.parametrize("room", [100, 1])
def test_the_incomplete_factor_drops_only_what_is_small(monkeypatch, room):
    monkeypatch.setattr(incomplete, "_FILL", room)
    matrix = (sp.eye_array(500) - scattered(500, 8) / 4).tocsr()
    lower, upper = incomplete.incomplete_factor(matrix)
    assert not sp.triu(lower, 1).nnz
    assert not sp.tril(upper, -1).nnz
    assert max(lower.nnz, upper.nnz) <= room * matrix.nnz + 1000
    assert abs(lower @ upper - matrix).max() < (0.03 if room > 1 else 0.15)


def test_repeated_solves_refine_each_other():
    rng = np.random.default_rng(0)
    matrix = (laplacian(grid(30, 30)) / 4 + 1e-6 * sp.eye_array(900)).tocsr()
    solver = incomplete.RefiningSolver(matrix, *incomplete.incomplete_factor(matrix))
    targets = rng.normal(size=(900, 7))
    for digits in 3, 6, 9:
        targets = targets @ np.linalg.qr(rng.normal(size=(7, 7)))[0]
        misses = np.linalg.norm(matrix @ solver.solve(targets) - targets, axis=0)
        assert (misses < 3 * 10.0**-digits * np.linalg.norm(targets, axis=0)).all()


def test_a_solve_that_stalls_says_so():
    identity = sp.eye_array(900, format="csr")
    cycle = identity[np.roll(np.arange(900), 1)]  # its eigenvalues surround 0
    with pytest.raises(np.linalg.LinAlgError, match="stalled"):
        incomplete.RefiningSolver(cycle, identity, identity).solve(np.eye(900, 1))


def test_multigrid_is_definite_and_needs_few_iterations():
    matrix, null = laplacian(grid(90, 110)).tocsr(), np.ones(9900)
    cycle, seen = Multigrid(matrix, null), []
    start = np.random.default_rng(0).normal(size=(9900, 4))
    form = start.T @ cycle.solve(start)
    assert_allclose(form, form.T, rtol=1e-8)
    assert np.linalg.eigvalsh(form).min() > 0

    def is_done(values, lengths):
        seen.append(values)
        return (lengths < 1e-3 * values)[:2].all()

    krylov.lobpcg(matrix.dot, lambda *given: cycle.solve(given[2]), null, start, is_done, 30)
    assert len(seen) < 30
    assert_allclose(seen[-1][:2], 2 - 2 * np.cos(np.pi / np.array([110, 90])), rtol=1e-6)


def test_lanczos_restarts_and_survives_a_block_of_nearly_equal_vectors():
    rng, values = np.random.default_rng(0), np.r_[1.0, 0.9, np.linspace(0.8, 0, 998)]
    start = rng.normal(size=(1000, 1)) + 1e-10 * rng.normal(size=(1000, 4))
    found = krylov.lanczos(lambda x: values[:, None] * x, start, 2, 0, 1e-8, 10)
    assert_allclose(np.abs(found[:, :2]), np.eye(1000, 2), atol=1e-6)
