"""Any number of connected components, and far outliers, are drawn apart."""

import numpy as np
import pytest
import scipy.sparse as sp
from common import S, U, accuracy, r_squared
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

import lowdim
from lowdim import PHATE, SPE, DiffusionMap, Isomap, LaplacianEigenmap, LocallyLinearEmbedding

methods = pytest.mark.parametrize(
    "method", [Isomap, LocallyLinearEmbedding, LaplacianEigenmap, DiffusionMap, SPE, PHATE]
)


def clusters(count, size, seed):
    labels = np.arange(count * size) % count
    centers = 30 * np.random.default_rng(0).normal(size=(count, 6))[labels]
    return centers + 0.1 * np.random.default_rng(seed).normal(size=centers.shape), labels


def is_outside(Y, bulk):
    center = bulk.mean(axis=0, keepdims=True)
    return cdist(Y, center).min() > cdist(bulk, center).max()


@methods
@pytest.mark.parametrize("n_components", [1, 2, 3])
def test_many_small_components_are_apart_and_new_rows_join_them(method, n_components):
    (X, labels), (new, _) = clusters(130, 12, 1), clusters(130, 12, 2)
    model = method(n_components=n_components).fit(X)
    assert accuracy(model.embedding_, labels) > 0.97
    assert accuracy(model.embedding_, labels, model.transform(new), labels) > 0.97


@pytest.mark.parametrize("init", ["pca", "random"])
def test_spe_parts_components_from_any_start(init):
    X, labels = clusters(60, 12, 1)
    assert accuracy(SPE(init=init).fit_transform(X), labels) > 0.97


@methods
@pytest.mark.parametrize(("count", "width"), [(12, 5), (4, 5), (1, 5), (3, 60)])
def test_an_island_is_outside_the_bulk(method, count, width, tmp_path):
    X, new = np.random.default_rng(count).normal(size=(2, 1400, width))
    X[:count, 0] += 100
    new[:count, 0] += 100
    model = method().fit(X)
    placed = model.transform(new[:count])
    assert is_outside(np.r_[model.embedding_[:count], placed], model.embedding_[count:])
    lowdim.save(model, tmp_path / "model")
    assert_array_equal(lowdim.load(tmp_path / "model").transform(new[:count]), placed)


@methods
def test_strays_are_outside_a_sheet_and_do_not_bend_it(method):
    strays = np.random.default_rng(0).normal(size=(8, 6))
    Y = method().fit_transform(np.r_[np.pad(S, ((0, 0), (0, 3))), 20 * strays])
    assert is_outside(Y[300:], Y[:300])
    assert r_squared(Y[:300], U) > r_squared(method().fit_transform(S), U) - 0.03


@methods
def test_points_without_edges_are_outside_and_apart(method):
    D = cdist(S, S)
    D = sp.block_diag([sp.csr_array(D * (D < 0.6)), sp.csr_array((20, 20))], format="csr")
    Y = method(metric="precomputed").fit_transform(D)
    assert is_outside(Y[300:], Y[:300])
    assert np.sort(cdist(Y[300:], Y[300:]))[:, 1].min() > 0.05 * Y[:300].std()
