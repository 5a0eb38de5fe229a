"""`fit(X, affinities=W)`: the map follows a given weighted graph, and nothing else."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse as sp
from common import NEW, B, S, U, accuracy, assert_same_up_to_sign, r_squared, recorded, y
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.base import clone
from sklearn.neighbors import kneighbors_graph

import lowdim
from lowdim.core.fields import SchemaError
from lowdim.persistence.schema import from_document, to_document

METHODS = [
    lowdim.UMAP(n_epochs=100),
    lowdim.TSNE(max_iter=250),
    lowdim.PaCMAP(mid_near_ratio=0, max_iter=150),
    lowdim.LaplacianEigenmap(),
    lowdim.DiffusionMap(),
    lowdim.PHATE(max_iter=30),
]
W = sp.csr_array(kneighbors_graph(B, 10, mode="distance"))
W.data = np.exp(-W.data / 2)
W = (W + W.T).sorted_indices()


@pytest.fixture(params=METHODS, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param)


def test_no_feature_reaches_the_map(model):
    Y = model.fit_transform(None, affinities=W)
    assert accuracy(Y, y) > 0.9
    assert model.search_ == {"method": "affinities"}
    misleading = np.random.default_rng(0).normal(size=(300, 3)) + 50 * (np.arange(300) % 2)[:, None]
    with_copies = B[np.arange(300) // 2]
    for X in misleading, with_copies, np.zeros((300, 1)):
        assert_array_equal(model.set_params(n_jobs=3).fit(X, affinities=W).embedding_, Y)


def test_storage_scale_loops_and_direction_do_not_matter():
    def fitted(graph):
        return lowdim.UMAP(n_epochs=5).fit(affinities=graph)

    entries = W.tocoo()
    halves = np.tile(entries.data / 2, 2), (np.tile(entries.row, 2), np.tile(entries.col, 2))
    order = np.lexsort((-W.indices, entries.row))
    unsorted = sp.csr_matrix((W.data[order], W.indices[order], W.indptr))
    wide = sp.csr_array((W.data, W.indices.astype(np.int64), W.indptr.astype(np.int64)))
    forms = [W.toarray(), pd.DataFrame(W.toarray()), W.toarray().tolist(), W.tocsc(), W.todok()]
    forms += [sp.coo_array(halves), unsorted, wide, W * 2.0**1000, W * 2.0**-900, sp.triu(W)]
    forms += [W + 7 * sp.eye_array(300)]
    expected, before = fitted(W), pickle.dumps(forms)
    assert_allclose(expected.graph_.toarray(), W.toarray() / W.max(), rtol=1e-6)
    for form in forms:
        assert_array_equal(fitted(form).embedding_, expected.embedding_)
    assert pickle.dumps(forms) == before
    assert_array_equal(fitted(W > 0).embedding_, fitted((W > 0).toarray() * 3).embedding_)
    assert fitted([[0, 4, 0], [2, 0, 1], [0, 0, 0]]).graph_[1, 2] == pytest.approx(1 / 6)


def spoiled(value):
    out = W.toarray()
    out[4, 9] = value
    return out


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (W[:, :299], r"square matrix; its shape is \(300, 299\)"),
        (W[:299, :299], "graph of 299 rows, but X has 300"),
        (spoiled(-0.5), "-0.5 at row 4, column 9"),
        (sp.csr_array(spoiled(np.nan)), r"\(NaN\) at row 4, column 9"),
        (spoiled(np.inf), "inf at row 4, column 9"),
        (np.eye(300), "links no two rows"),
        (sp.csr_array((300, 300)), "links no two rows"),
        (np.ones(300), "2D array"),
        (W * 1j, "Complex"),
        ("connectivities", "matrix of weights; got 'connectivities'"),
        (lowdim.NeighborGraph([[1], [0]], [[1.0], [1.0]]), "neighbors="),
    ],
)
def test_a_faulty_graph_is_refused_and_changes_nothing(graph, cause):
    model = lowdim.UMAP(n_epochs=0).fit(S)
    with pytest.raises((lowdim.InputError, lowdim.ParameterError), match=cause):
        model.fit(B, affinities=graph)
    assert_array_equal(model.transform(S), model.embedding_)


def test_what_a_graph_cannot_define_is_refused_by_name():
    for model, cause in [
        (lowdim.FaithfulMap(), "FaithfulMap"),
        (lowdim.PaCMAP(), "mid_near_ratio"),
        (lowdim.UMAP(densmap=True), "densmap"),
    ]:
        with pytest.raises(lowdim.ParameterError, match=f"{cause}.* needs the distances"):
            model.fit(B, affinities=W)
    with pytest.raises(lowdim.ParameterError, match="not both"):
        lowdim.UMAP().fit(B, neighbors=lowdim.neighbor_graph(B), affinities=W)
    with pytest.raises(lowdim.InputError, match="Give X, or affinities"):
        lowdim.UMAP().fit()


def test_without_rows_only_the_map_is_kept(model, tmp_path):
    lowdim.save(model.fit(B).fit(affinities=W), tmp_path / "m")
    loaded = lowdim.load(tmp_path / "m")
    assert_array_equal(loaded.embedding_, model.embedding_)
    for one in model, loaded:
        assert not hasattr(one, "n_features_in_")
        for action in {"transform", "novelty", "inverse_transform"} & set(dir(one)):
            with pytest.raises(lowdim.InputError, match=f"{action} needs the fitted rows"):
                getattr(one, action)(NEW)
    assert_array_equal(loaded.fit(B).transform(NEW), clone(model).fit(B).transform(NEW))


def test_a_saved_model_that_misstates_its_fit_is_refused():
    of_graph, of_rows = lowdim.DiffusionMap().fit(affinities=W), lowdim.ClassicalMDS().fit(B)
    for model, claim in (of_graph, False), (of_rows, True):
        with pytest.raises(SchemaError):
            from_document(to_document(model) | {"graph_fit": claim})


def test_with_rows_new_ones_are_placed(model, tmp_path):
    X = B.copy()
    X[3] = X[0]
    Y = model.fit(X, affinities=W).embedding_
    assert (Y[3] != Y[0]).any()
    assert_array_equal(model.transform(X[:5]), Y[[0, 1, 2, 0, 4]])
    placed = model.transform(NEW)
    assert accuracy(Y, y, placed, y[:45]) > 0.9
    assert_array_equal(model.transform(NEW[7:8]), placed[7:8])
    assert np.median(model.novelty(NEW)) < 1 < model.novelty(NEW + 5).min()
    lowdim.save(model, tmp_path / "m")
    loaded = lowdim.load(tmp_path / "m")
    assert_array_equal(loaded.embedding_, Y)
    assert_array_equal(loaded.transform(NEW), placed)


@pytest.mark.parametrize(("alpha", "time"), [(0, 0), (1, 2)])
def test_spectral_maps_solve_the_graphs_own_eigenproblem(alpha, time):
    dense = W.toarray() / W.max()
    kernel = dense / np.outer(dense.sum(0), dense.sum(0)) ** alpha
    degrees = np.diag(kernel.sum(0))
    values, vectors = scipy.linalg.eigh(degrees - kernel, degrees, subset_by_index=(1, 2))
    diffusion = lowdim.DiffusionMap(alpha=alpha, diffusion_time=time)
    model = (diffusion if alpha else lowdim.LaplacianEigenmap()).fit(affinities=W)
    assert_allclose(model.eigenvalues_, values)
    assert_same_up_to_sign(model.embedding_, vectors * (1 - values) ** time)


def test_tsne_takes_rows_as_conditional_probabilities():
    model = lowdim.TSNE(max_iter=100).fit(affinities=W)
    P = W.toarray() / W.sum(axis=1)[:, None]
    P = (P + P.T) / 600
    Q = squareform(1 / (1 + pdist(model.embedding_, "sqeuclidean")))
    expected = (P[P > 0] * np.log(P[P > 0] / Q[P > 0] * Q.sum())).sum()
    assert model.kl_divergence_ == pytest.approx(expected, rel=1e-3)


def test_phate_keeps_the_graphs_potential_distances():
    kernel = (W > 0).toarray() + np.eye(300)
    potentials = np.log(np.linalg.matrix_power(kernel / kernel.sum(1)[:, None], 6) + 1e-7)
    model = lowdim.PHATE(t=6).fit(affinities=W > 0)
    targets = squareform(pdist(potentials))
    targets, found = targets / np.sqrt(np.mean(targets**2)), squareform(pdist(model.embedding_))
    stress = np.linalg.norm(found - targets) / np.linalg.norm(targets)
    assert model.stress_ == pytest.approx(stress, rel=1e-3)


@pytest.mark.parametrize("index", [0, 1, 2, 5])
def test_rows_with_light_edges_stay_with_their_neighbours(index):
    scales = sp.diags_array(np.random.default_rng(0).lognormal(0, 1.5, 300))
    dominated = W.tolil()
    dominated[0, 3] = 1e9
    for graph in scales @ W @ scales, dominated:
        assert accuracy(clone(METHODS[index]).fit_transform(None, affinities=graph), y) > 0.88


def test_a_dense_kernel_with_vanishing_weights_gives_its_sheet():
    kernel = np.exp(-cdist(S, S, "sqeuclidean") / 0.03)
    assert kernel.min() < 1e-80
    assert r_squared(lowdim.UMAP().fit_transform(None, affinities=kernel), U) > 0.85


def test_rows_without_edges_lie_apart(model):
    is_linked = np.arange(300) % 30 != 7
    mask = sp.diags_array(is_linked * 1.0)
    with recorded() as messages:
        Y = model.fit_transform(None, affinities=mask @ W @ mask)
    assert "11 connected components, 10 of them rows without an edge, such as row 7" in messages[0]
    assert_array_equal(model.component_labels_ == 0, is_linked)
    spacings = np.sort(squareform(pdist(Y[is_linked])))[:, 1]
    assert cdist(Y[~is_linked], Y[is_linked]).min() > 3 * np.median(spacings)
    assert accuracy(Y[is_linked], y[is_linked]) > 0.9


def test_disconnected_is_honoured():
    graph, X = sp.block_diag([W, W[:40, :40] + 1e-3 * np.ones((40, 40))]), np.r_[B, B[:40] + 100]
    with pytest.raises(lowdim.InputError, match="2 connected components"):
        lowdim.DiffusionMap(disconnected="error").fit(affinities=graph)
    model = lowdim.DiffusionMap(disconnected="largest").fit(X, affinities=graph)
    assert_array_equal(np.isnan(model.embedding_[:, 0]), np.arange(340) >= 300)
    assert np.isnan(model.transform([NEW[0], NEW[0] + 100])[:, 0]).tolist() == [False, True]


def test_targets_and_a_given_start_apply_to_a_graph():
    other = np.arange(300) // 3 % 2
    assert accuracy(lowdim.UMAP().fit_transform(None, other, affinities=W), other) > 0.95
    model = lowdim.UMAP(init=U, n_epochs=0).fit(B[np.arange(300) // 2], affinities=W)
    assert_allclose(model.embedding_, U, atol=1e-6)


@settings(max_examples=20)
@given(data=st.data())
@pytest.mark.parametrize("method", METHODS, ids=lambda model: type(model).__name__)
def test_any_small_graph_gives_a_finite_map(method, data):
    size, width = data.draw(st.integers(2, 12)), data.draw(st.integers(1, 4))
    cells = st.sampled_from([0, 0, 0, 5e-324, 1e-20, 0.3, 1, 1e308])
    graph = data.draw(arrays(float, (size, size), elements=cells))
    graph[0, 1] = graph[0, 1] or 1
    Y = clone(method).set_params(n_components=width).fit_transform(None, affinities=graph)
    assert Y.shape == (size, width)
    assert np.isfinite(Y).all()
