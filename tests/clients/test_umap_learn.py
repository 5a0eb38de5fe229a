"""lowdim.compat.umap beside umap-learn itself."""

import inspect
import operator

import numpy as np
import pytest
import scipy.sparse as sp
import umap
from common import NEW, B, accuracy
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness
from sklearn.metrics import pairwise_distances

from lowdim.compat import umap as compat
from lowdim.compat.pynndescent import PyNNDescentTransformer

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")
X, POSITIVE = B.astype(np.float32), np.abs(B).astype(np.float32)
STILL = {"n_epochs": 0, "init": "random", "random_state": 0}


def signatures(name):
    if name == "PyNNDescentTransformer":
        import pynndescent

        found = PyNNDescentTransformer, pynndescent.PyNNDescentTransformer
    else:
        found = getattr(compat.umap_, name), getattr(umap.umap_, name)
    return [inspect.signature(one).parameters for one in found]


@pytest.mark.parametrize(
    "name", ["PyNNDescentTransformer", *(n for n in compat.umap_.__all__ if "INT32" not in n)]
)
def test_parameters_have_the_peers_order_and_defaults(name):
    ours, theirs = signatures(name)
    assert list(ours) == list(theirs)
    # Where umap-learn's default is a function or a shared dict, ours is a name or None.
    plain = [n for n in ours if not (callable(theirs[n].default) or theirs[n].default == {})]
    assert {n: ours[n].default for n in plain} == {n: theirs[n].default for n in plain}


@pytest.mark.parametrize(
    ("options", "rows", "labels"),
    [
        ({}, X, None),
        ({"n_neighbors": 40, "set_op_mix_ratio": 0.3, "local_connectivity": 2.5}, X, None),
        ({"metric": "cosine"}, sp.csr_matrix(X), None),
        ({"metric": "hellinger"}, POSITIVE, None),
        ({"metric": "haversine"}, X[:, 3:5] / 3, None),
        ({"metric": "seuclidean", "metric_kwds": {"sigma": POSITIVE[0] + 1}}, X, None),
        ({"metric": "wminkowski", "metric_kwds": {"w": POSITIVE[0], "p": 3}}, X, None),
        ({"metric": "precomputed"}, pairwise_distances(X, metric="manhattan"), None),
        ({"n_neighbors": 30}, X[:20], None),
        ({"target_weight": 0.2}, X, np.arange(300) % 4),
        ({"target_metric": "ordinal"}, X, np.arange(300) % 4),
    ],
    ids=lambda value: str(list(value.items())[:1])[:30] if isinstance(value, dict) else "",
)
def test_the_graph_is_umap_learns(options, rows, labels):
    ours, theirs = (m.UMAP(**options, **STILL).fit(rows, labels) for m in (compat, umap))
    assert_allclose(ours.graph_.toarray(), theirs.graph_.toarray(), atol=2e-3)
    assert (ours._n_neighbors, type(ours.graph_)) == (theirs._n_neighbors, type(theirs.graph_))
    assert_allclose([ours._a, ours._b], [theirs._a, theirs._b], rtol=1e-4)


@pytest.mark.parametrize("combine", [operator.mul, operator.add, operator.sub])
def test_combined_graphs_are_umap_learns(combine):
    ours, theirs = (
        combine(*(m.UMAP(transform_mode="graph").fit(view) for view in (X[:, :9], X[:, 1:10])))
        for m in (compat, umap)
    )
    # Where a row's ties alone exceed its sum, round-off decides which of them are exactly 1.
    assert (abs(ours.graph_ - theirs.graph_).data > 5e-3).sum() < theirs.graph_.nnz / 500


def test_links_of_new_rows_are_umap_learns():
    ours, theirs = (m.UMAP(transform_mode="graph").fit(X).transform(NEW) for m in (compat, umap))
    assert_allclose(ours.toarray(), theirs.toarray(), atol=1e-3)


@pytest.mark.parametrize("has_the_row", [True, False])
def test_the_fuzzy_set_of_given_neighbours_is_umap_learns(has_the_row):
    D = pairwise_distances(X)
    indices = np.argsort(D)[:, 1 - has_the_row : 20]
    distances = np.take_along_axis(D, indices, axis=1)
    indices[::7, 12:], distances[::7, 12:] = -1, np.inf
    given = {"knn_indices": indices, "knn_dists": distances, "local_connectivity": 1.5}
    ours, theirs = (
        m.umap_.fuzzy_simplicial_set(sp.coo_matrix((300, 1)), 15, None, None, **given)
        for m in (compat, umap)
    )
    assert_allclose(ours[0].toarray(), theirs[0].toarray(), atol=1e-3)
    assert_allclose(ours[1:], theirs[1:], rtol=1e-3)


def test_maps_and_placed_rows_are_as_good_as_umap_learns():
    digits, labels = load_digits(return_X_y=True)
    scores = []
    for module in compat, umap:
        model = module.UMAP(random_state=0).fit(digits[:1400])
        Y, placed = model.embedding_, model.transform(digits[1400:])
        trust = trustworthiness(digits[:1400], Y, n_neighbors=15)
        scores.append([trust, accuracy(Y, labels[:1400], placed, labels[1400:])])
    assert (np.subtract(*scores) > [-0.002, -0.015]).all(), scores
