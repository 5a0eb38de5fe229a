"""Telling a matrix of distances from one of weights."""

import numpy as np
import pytest
from common import B
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

import lowdim
from lowdim.affinity.given import check_affinities


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "chebyshev"])
@pytest.mark.parametrize("X", [B, load_digits().data[:400]], ids=["blobs", "digits"])
def test_distances_are_refused_as_affinities(X, metric):
    with pytest.raises(lowdim.InputError, match=r"holds distances.*metric='precomputed'"):
        lowdim.UMAP().fit(affinities=cdist(X, X, metric))


@given(st.integers(3, 80), st.integers(1, 200), st.floats(-4, 1), st.integers(0, 100))
def test_no_kernel_is_taken_for_distances(size, width, log_gamma, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(1 + seed % 5, (size, width))
    D = cdist(X, X)
    D *= 10**log_gamma / np.median(D)
    for W in np.exp(-D), 1 / (1 + D**2), D.max() - D, abs(X) @ abs(X).T, rng.random(D.shape):
        assert check_affinities(W).shape == W.shape


def test_a_bipartite_graph_is_not_taken_for_distances():
    sides = np.arange(60) % 2
    assert check_affinities(1.0 * (sides != sides[:, None])).nnz == 2 * 30 * 30
