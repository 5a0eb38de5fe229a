"""PCA of sparse rows with far more columns than values, against LAPACK on the stored columns."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from common import assert_same_up_to_sign
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import lowdim
from lowdim.linalg.pca import WeightedPCA


def wide_rows(n_rows, n_stored, width=2**18):
    """Rows with copies and a column far from zero, as a sparse matrix and as its stored columns."""
    r = np.random.default_rng(0)
    dense = r.random((n_rows, n_stored)) * (r.random((n_rows, n_stored)) < 0.02)
    dense[:, 0] = 100 + r.random(n_rows)
    dense = np.r_[dense, dense[[0] * 5]]
    narrow, columns = sp.csr_array(dense), np.sort(r.choice(width, n_stored, replace=False))
    arrays = narrow.data, columns[narrow.indices], narrow.indptr
    return sp.csr_array(arrays, (len(dense), width)), dense


@pytest.mark.parametrize("model", [lowdim.ClassicalMDS(), lowdim.KernelPCA(kernel="linear")])
@pytest.mark.parametrize("shape", [(60, 900), (450, 900), (700, 450), (500, 60)])
def test_the_map_is_exact_and_takes_little_memory(model, shape):
    X, dense = wide_rows(*shape)
    mean = dense.mean(axis=0)
    axes = np.linalg.svd(dense - mean, full_matrices=False)[2][:2].T
    Y = model.set_params(n_jobs=2).fit_transform(X)
    assert_same_up_to_sign(Y, (dense - mean) @ axes)
    tracemalloc.start()
    model.set_params(n_jobs=1).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * X.shape[1]  # a few numbers a column, where a Lanczos basis has hundreds
    assert_array_equal(model.embedding_, Y)
    unseen = np.setdiff1d(np.arange(X.shape[1]), X.indices)[[0] * 9]
    new = X[:9] * 1.01 + sp.csr_array((np.ones(9), (np.arange(9), unseen)), (9, X.shape[1]))
    signs = np.sign((Y * ((dense - mean) @ axes)).sum(axis=0))
    assert_allclose(model.transform(new) * signs, (dense[:9] * 1.01 - mean) @ axes, atol=1e-6)


@given(st.integers(2, 12), st.integers(1, 30), st.integers(1, 14), st.integers(0, 99))
def test_any_shape_and_rank_with_weights(n_rows, width, count, seed):
    r = np.random.default_rng(seed)
    dense = r.normal(size=(n_rows, width)) * (r.random((n_rows, width)) < 0.2)
    dense *= 10.0 ** r.integers(-2, 2, width)
    weights = r.integers(1, 5, n_rows)
    pca = WeightedPCA.fit(sp.csr_array(dense), count, weights * 1.0)
    repeated = np.repeat(dense, weights, axis=0)
    squares = np.linalg.svd(repeated - repeated.mean(axis=0), compute_uv=False) ** 2
    expected = np.pad(squares, (0, count))[:count]
    placed = pca.projection.transform(sp.csr_array(repeated))
    assert_allclose(pca.eigenvalues, expected, atol=1e-11 * squares[0])
    assert_allclose(placed.T @ placed, np.diag(expected), atol=1e-11 * squares[0])
    assert_allclose(pca.total, squares.sum())
