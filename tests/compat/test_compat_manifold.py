"""lowdim.compat.manifold, against scikit-learn itself."""

import inspect

import numpy as np
import pytest
import scipy.sparse as sp
from common import B, S, accuracy, assert_same_up_to_sign, r_squared, recorded, y
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from sklearn import manifold as peer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestNeighbors, kneighbors_graph

import lowdim
from lowdim.compat import manifold

SHEET, NEW = S[:200], S[200:230]
SMALL = B[:40, :5]
follows_this_release = pytest.mark.skipif(
    not hasattr(peer, "ClassicalMDS"), reason="Before 1.8, scikit-learn spells MDS differently."
)
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def both(name, X, **options):
    return [getattr(module, name)(**options).fit(X) for module in (manifold, peer)]


@follows_this_release
@pytest.mark.parametrize("name", manifold.__all__)
def test_parameters_have_scikit_learns_order_and_defaults(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (manifold, peer))
    assert [(p.name, p.kind) for p in ours.values()] == [(p.name, p.kind) for p in theirs.values()]
    changing = {"init", "n_init", "dissimilarity"} if name in ("MDS", "smacof") else set()
    assert [n for n in ours if ours[n].default != theirs[n].default and n not in changing] == []


@pytest.mark.parametrize(
    "options",
    [
        {"n_neighbors": 8, "path_method": "FW", "eigen_solver": "arpack"},
        {"n_neighbors": 10, "p": 1, "n_components": 3},
        {"n_neighbors": None, "radius": 0.5},
        {"n_neighbors": None, "radius": np.inf, "metric": "chebyshev"},
    ],
)
def test_isomap_gives_scikit_learns_numbers(options):
    ours, theirs = both("Isomap", SHEET, **options)
    assert_allclose(ours.embedding_, theirs.embedding_, atol=1e-5)
    assert_allclose(ours.transform(NEW), theirs.transform(NEW), atol=1e-5)
    assert_allclose(ours.dist_matrix_, theirs.dist_matrix_, atol=1e-5)
    assert_allclose(ours.reconstruction_error(), theirs.reconstruction_error(), rtol=1e-3)
    assert_allclose(ours.kernel_pca_.eigenvalues_, theirs.kernel_pca_.eigenvalues_, rtol=1e-4)
    assert_array_equal(ours.nbrs_.kneighbors(NEW, 3)[1], theirs.nbrs_.kneighbors(NEW, 3)[1])


def test_a_second_fit_renews_the_attributes_that_are_made_when_read():
    model = manifold.Isomap(n_neighbors=8).fit(SHEET)
    assert (len(model.dist_matrix_), model.nbrs_.n_samples_fit_) == (200, 200)
    model.fit(SHEET[:100])
    assert (len(model.dist_matrix_), model.nbrs_.n_samples_fit_) == (100, 100)
    assert not hasattr(manifold.Isomap(), "dist_matrix_")


def test_isomap_says_that_it_does_not_bridge_connected_components():
    with recorded() as messages:
        model = manifold.Isomap(n_neighbors=8).fit(np.r_[SHEET, SHEET + 100])
    assert any("scikit-learn bridges them" in message for message in messages)
    assert_array_equal(model.component_labels_, np.repeat([0, 1], 200))


@pytest.mark.parametrize("method", ["standard", "modified", "ltsa"])
def test_lle_gives_scikit_learns_numbers(method):
    options = {"n_neighbors": 12, "method": method, "eigen_solver": "dense"}
    ours, theirs = both("LocallyLinearEmbedding", SHEET, **options)
    assert_same_up_to_sign(ours.embedding_, theirs.embedding_, 1e-3)
    assert_same_up_to_sign(ours.transform(NEW), theirs.transform(NEW), 1e-3)
    assert_allclose(ours.reconstruction_error_, theirs.reconstruction_error_, rtol=1e-2)
    Y, error = manifold.locally_linear_embedding(theirs.nbrs_, n_components=2, **options)
    assert_array_equal(Y, ours.embedding_)
    assert error == ours.reconstruction_error_


def test_lle_refuses_a_search_whose_metric_it_would_lose():
    search = NearestNeighbors(metric="manhattan").fit(SHEET)
    with pytest.raises(lowdim.ParameterError, match="manhattan"):
        manifold.locally_linear_embedding(search, n_neighbors=12, n_components=2)


def test_hessian_lle_spans_scikit_learns_map():
    ours, theirs = both("LocallyLinearEmbedding", SHEET, n_neighbors=12, method="hessian")
    assert r_squared(ours.embedding_, theirs.embedding_) > 0.999


@pytest.mark.parametrize(
    ("options", "X"),
    [
        ({}, SHEET),
        ({"n_neighbors": 8, "n_components": 4, "eigen_solver": "arpack"}, S),
        ({"affinity": "rbf"}, SHEET),
        ({"affinity": "rbf", "gamma": 5}, sp.csr_array(SHEET)),
        ({"affinity": rbf_kernel}, SMALL),
        ({"affinity": "precomputed"}, rbf_kernel(SMALL)),
        (
            {"affinity": "precomputed_nearest_neighbors", "n_neighbors": 9},
            kneighbors_graph(SHEET, 12, mode="distance", include_self=True),
        ),
    ],
)
def test_spectral_embedding_gives_scikit_learns_numbers(options, X):
    ours, theirs = both("SpectralEmbedding", X, **options)
    assert abs(ours.affinity_matrix_ - theirs.affinity_matrix_).max() == 0
    assert_allclose(ours.embedding_, theirs.embedding_, atol=1e-3 * abs(theirs.embedding_).max())


@pytest.mark.parametrize("normalized", [True, False])
def test_the_spectrum_of_a_graph_in_pieces_solves_its_eigenproblem(normalized):
    W = sp.block_diag([rbf_kernel(SMALL), 3 * rbf_kernel(SMALL[:25]), rbf_kernel(NEW)]).toarray()
    np.fill_diagonal(W, 0)
    L, M = np.diag(W.sum(axis=1)) - W, np.diag(W.sum(axis=1) if normalized else np.ones(len(W)))
    F = manifold.spectral_embedding(W, norm_laplacian=normalized, drop_first=False)
    values = np.sort(np.linalg.eigvals(np.linalg.solve(M, L)).real)[:8]
    assert_allclose(L @ F, M @ F * values, atol=1e-8)
    assert_allclose(F.T @ M @ F, np.eye(8), atol=1e-8)
    assert np.ptp(F[:, 0]) < 1e-12


@follows_this_release
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_classical_mds_gives_scikit_learns_numbers(metric):
    ours, theirs = both("ClassicalMDS", SMALL, n_components=3, metric=metric)
    for name in "embedding_", "eigenvalues_", "dissimilarity_matrix_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-6)


@pytest.mark.parametrize("normalized", [True, False])
@pytest.mark.parametrize("is_metric", [True, False])
def test_smacof_reaches_scikit_learns_minimum_on_its_scale(is_metric, normalized):
    D, start = squareform(pdist(SMALL)), SMALL[:, :2]
    if not is_metric:  # a missing distance
        D[0, 1] = D[1, 0] = 0
    options = {"metric": is_metric, "n_init": 1, "eps": 1e-12, "normalized_stress": normalized}
    Y, stress = manifold.smacof(D, init=start, **options)
    assert pdist(Y)[0] > 0.1
    if not is_metric:  # scikit-learn pulls such a pair together, although it calls it missing
        D = squareform(pdist(SMALL))
        Y, stress = manifold.smacof(D, init=start, **options)
    theirs, their_stress = peer.smacof(D, init=Y, max_iter=1000, **options)
    assert_allclose(stress, their_stress, rtol=1e-3)
    assert_allclose(pdist(Y), pdist(theirs), atol=0.02)


@pytest.mark.parametrize("name", ["ClassicalMDS", "MDS"])
def test_the_dissimilarities_are_those_of_the_rows_as_they_were_fitted(name):
    rows = SMALL.copy()
    model = getattr(manifold, name)().fit(rows)
    rows *= 2
    assert_allclose(model.dissimilarity_matrix_, squareform(pdist(SMALL)), atol=1e-6)


def test_the_older_spelling_of_mds_gives_the_same_map():
    D = squareform(pdist(SMALL))
    older = manifold.MDS(3, metric=False, dissimilarity="precomputed", random_state=0).fit(D)
    newer = manifold.MDS(3, metric_mds=False, metric="precomputed", random_state=0).fit(D)
    assert_array_equal(older.embedding_, newer.embedding_)
    assert_array_equal(older.dissimilarity_matrix_, D)


def test_tsne_reaches_scikit_learns_divergence():
    X = B[:120]
    ours, theirs = both("TSNE", X, max_iter=500, method="exact", perplexity=10, random_state=0)
    assert ours.kl_divergence_ < 1.05 * theirs.kl_divergence_
    assert (ours.n_iter_, ours.learning_rate_) == (theirs.n_iter_, theirs.learning_rate_)
    assert ours.embedding_.dtype == theirs.embedding_.dtype
    assert accuracy(ours.embedding_, y[:120]) > 0.9
    expected = peer.trustworthiness(X, ours.embedding_, n_neighbors=7, metric="cosine")
    found = manifold.trustworthiness(X, ours.embedding_, n_neighbors=7, metric="cosine")
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (manifold.TSNE(perplexity=40), "perplexity"),
        (manifold.TSNE(method="fft"), "method"),
        (manifold.TSNE(max_iter=100), "max_iter"),
        (manifold.Isomap(n_neighbors=40), "n_neighbors"),
        (manifold.Isomap(path_method="A*"), "path_method"),
        (manifold.LocallyLinearEmbedding(method="hessian", hessian_tol=0.1), "hessian_tol"),
        (manifold.LocallyLinearEmbedding(method="modified", modified_tol=0.1), "modified_tol"),
        (manifold.SpectralEmbedding(n_neighbors=41), "n_neighbors"),
        (manifold.SpectralEmbedding(40), "n_components"),
        (manifold.MDS(metric="cosine", dissimilarity="precomputed"), "dissimilarity"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(model, named):
    with pytest.raises(lowdim.ParameterError, match=named):
        model.fit(SMALL)
