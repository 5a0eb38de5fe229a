"""A large t-SNE samples its light edges, and gets the same map."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import connected_components
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness

import lowdim
from lowdim.affinity.perplexity import conditionals
from lowdim.affinity.thinning import thinned


def test_each_edge_keeps_its_weight_on_average():
    weights = conditionals(np.sqrt(np.arange(1.0, 91))[None], [20])
    indices = np.tile(np.arange(90, dtype=np.int32), (20_000, 1))
    graph = thinned(indices, weights.repeat(len(indices), axis=0))
    assert np.diff(graph.indptr).max() < 45
    assert_allclose(graph.sum(axis=1), 1, rtol=1e-5)
    assert_allclose(graph.mean(axis=0)[:90], weights[0], atol=1e-4)


def test_padding_gets_no_edge():
    distances = np.where(np.arange(40) < np.arange(41)[:, None], np.arange(1.0, 41), np.inf)
    indices = np.where(np.isinf(distances), -1, np.arange(40)).astype(np.int32)
    graph = thinned(indices, conditionals(distances, [5])).toarray()
    assert not np.triu(graph).any()
    assert_allclose(graph.sum(axis=1), np.arange(41) > 0, rtol=1e-5)


def test_a_tight_group_keeps_its_faint_links():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(size=(300, 4)), 50 + rng.normal(size=(70, 4))]
    found = lowdim.neighbor_graph(X, 90)
    graph = thinned(found.indices, conditionals(found.distances, [30]))
    assert connected_components(graph)[0] == 1


@pytest.mark.parametrize("method", [lowdim.TSNE, lowdim.FaithfulMap])
def test_sampled_and_lazy_forces_keep_the_neighbours(monkeypatch, method):
    X = load_digits().data
    plain = method().fit_transform(X)
    monkeypatch.setattr("lowdim.affinity.perplexity.THINNED_ABOVE", 0)
    monkeypatch.setattr("lowdim.layout.tsne.optimizer.LAZY_ABOVE", 0)
    quick = method().fit_transform(X)
    assert not np.array_equal(quick, plain)
    assert trustworthiness(X, quick) > trustworthiness(X, plain) - 0.002
