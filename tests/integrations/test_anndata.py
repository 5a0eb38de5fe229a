"""AnnData objects with the slots that scanpy writes. tests/clients has scanpy itself."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from common import NEW, B, S, accuracy, assert_same_up_to_sign, recorded, y
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsTransformer

import lowdim

ORDER = np.random.default_rng(2).permutation(300)


def cells(graph_of=None, key=None):
    """X tells nothing, so a good map shows that something else was used."""
    X = np.random.default_rng(1).normal(size=(300, 60))
    adata = anndata.AnnData(X, obsm={"X_pca": B.copy()})
    if graph_of is not None:  # as scanpy stores it, with the cell counted but left out
        distances = KNeighborsTransformer(n_neighbors=14).fit_transform(graph_of)
        distances.eliminate_zeros()
        weights = lowdim.UMAP(n_neighbors=14, n_epochs=0).fit(graph_of).graph_
        entry = {"params": {"n_neighbors": 15, "metric": "euclidean"}}
        for kind, matrix in ("distances", distances), ("connectivities", sp.csr_matrix(weights)):
            entry[f"{kind}_key"] = slot = f"{key}_{kind}" if key else kind
            adata.obsp[slot] = matrix
        adata.uns[key or "neighbors"] = entry
    return adata


def test_cells_are_mapped_from_their_components():
    adata = cells()
    model = lowdim.embed_anndata(adata, lowdim.TSNE(max_iter=50))
    assert_array_equal(adata.obsm["X_tsne"], lowdim.TSNE(max_iter=50).fit_transform(B))
    assert_array_equal(model.transform(B), adata.obsm["X_tsne"])
    assert adata.uns["tsne"]["params"]["use_rep"] == "X_pca"
    adata.X = sp.csr_matrix(adata.X)
    lowdim.embed_anndata(adata, lowdim.ClassicalMDS(), use_rep="X", key_added="plain")
    assert_array_equal(adata.obsm["plain"], lowdim.ClassicalMDS().fit_transform(adata.X))
    for wrong, cause in ({"use_rep": "X_x"}, "X_pca"), ({"neighbors_key": "n"}, "no neighbours"):
        with pytest.raises(lowdim.InputError, match=cause):
            lowdim.embed_anndata(adata, **wrong)


@pytest.mark.parametrize("key", [None, "joint"])
def test_connectivities_are_laid_out_whatever_the_features_and_distances_say(key):
    adata = cells(B[ORDER], key)
    adata.obsp[f"{key}_distances" if key else "distances"] = cells(B).obsp["distances"]
    for model in None, lowdim.TSNE(max_iter=250), lowdim.PHATE(), lowdim.LaplacianEigenmap():
        with recorded() as messages:
            model = lowdim.embed_anndata(adata, model, neighbors_key=key, key_added="map")
        assert messages == []
        assert accuracy(adata.obsm["map"], y[ORDER]) > 0.9
        assert adata.uns["map"]["params"]["stored_neighbors"]
        assert model.n_features_in_ == 20


def test_only_use_rep_searches_anew():
    adata = cells(B[ORDER])
    for model, name in (
        (lowdim.UMAP(n_neighbors=30), "n_neighbors=30"),
        (lowdim.UMAP(metric="cosine"), "metric='cosine'"),
    ):
        with recorded() as messages:
            lowdim.embed_anndata(adata, model)
        assert f"{name} did not shape" in messages[0]
        assert accuracy(adata.obsm["X_umap"], y[ORDER]) > 0.9
    lowdim.embed_anndata(adata, use_rep="X_pca")
    assert_array_equal(adata.obsm["X_umap"], lowdim.UMAP().fit_transform(B))
    assert not adata.uns["umap"]["params"]["stored_neighbors"]


def test_a_subset_keeps_its_edges_and_needs_no_features():
    whole = cells(B[ORDER]).obsp["connectivities"]
    adata = anndata.AnnData(shape=(300, 0), obsp={"connectivities": whole})[::2].copy()
    model = lowdim.embed_anndata(adata)
    assert_allclose(model.graph_.toarray(), whole[::2, ::2].toarray(), rtol=1e-6)
    assert accuracy(adata.obsm["X_umap"], y[ORDER][::2]) > 0.9
    params = adata.uns["umap"]["params"]
    assert_allclose([params["a"], params["b"]], [1.577, 0.895], atol=1e-3)  # umap-learn's


@pytest.mark.parametrize(
    "model", [lowdim.FaithfulMap(max_iter=20), lowdim.Isomap(), lowdim.ClassicalMDS()]
)
def test_a_method_that_needs_distances_cannot_undo_a_correction(model):
    adata = cells(B[ORDER])
    with pytest.raises(lowdim.InputError, match=f"{type(model).__name__}.* would undo"):
        lowdim.embed_anndata(adata, model)
    assert list(adata.obsm) == ["X_pca"]
    expected = lowdim.embed_anndata(adata, model, use_rep="X_pca").embedding_
    assert_allclose(lowdim.embed_anndata(cells(B), model).embedding_, expected, atol=1e-4)
    assert len(lowdim.embed_anndata(cells(B)[::3].copy(), model).embedding_) == 100


def test_distances_alone_are_followed_where_they_serve():
    adata = cells(B[ORDER])
    del adata.obsp["connectivities"]
    for model in None, lowdim.UMAP():
        model = lowdim.embed_anndata(adata, model)
        assert accuracy(adata.obsm["X_umap"], y[ORDER]) > 0.9
    assert model.n_neighbors == 15
    with recorded() as messages:
        lowdim.embed_anndata(adata, lowdim.UMAP(n_neighbors=30))
    assert "stored neighbours (14 a cell, euclidean) were not used" in messages[0]
    assert accuracy(adata.obsm["X_umap"], y) > 0.9


@pytest.mark.parametrize("use_rep", [None, "X_pca"])
def test_a_diffusion_map_leaves_the_components_for_pseudotime(use_rep):
    adata = cells(B)
    model = lowdim.embed_anndata(adata, lowdim.DiffusionMap(alpha=1), use_rep=use_rep)
    values, vectors = adata.uns["diffmap_evals"], adata.obsm["X_diffmap"]
    assert_allclose(vectors.T @ vectors, np.eye(15), atol=1e-6)
    assert_allclose(values[:3], np.r_[1, 1 - model.eigenvalues_])
    ratios = vectors[:, 1:3] / vectors[:, :1] / adata.obsm["X_diffusion"]
    assert_allclose(ratios / ratios[0], 1, rtol=1e-3)


def test_diffusion_components_of_a_graph_in_pieces_are_its_eigenvectors():
    W = cells(B).obsp["connectivities"].astype(float)
    other = lowdim.UMAP(n_epochs=0).fit(S[:100]).graph_
    W = sp.block_diag([W, other, sp.csr_array((2, 2))], "csr")
    adata = anndata.AnnData(shape=(402, 0), obsp={"connectivities": W})
    lowdim.embed_anndata(adata, lowdim.DiffusionMap(alpha=0))
    dense = W.toarray()[:400, :400]
    values, vectors = np.linalg.eigh(dense / np.sqrt(np.outer(dense.sum(0), dense.sum(0))))
    assert_allclose(adata.uns["diffmap_evals"], values[-2:-17:-1], atol=1e-6)
    assert_same_up_to_sign(adata.obsm["X_diffmap"][:400, 1:], vectors[:, -3:-17:-1], 1e-4)


@pytest.mark.parametrize(
    "model",
    [
        lowdim.UMAP(),
        lowdim.TSNE(max_iter=300),
        lowdim.FaithfulMap(max_iter=300),
        lowdim.PaCMAP(mid_near_ratio=0),
    ],
)
def test_a_start_sets_where_the_clusters_lie(model, tmp_path):
    adata = cells(B)
    adata.obs["leiden"] = pd.Categorical(y)
    with pytest.raises(lowdim.InputError, match=r"scanpy\.pl\.paga"):
        lowdim.embed_anndata(adata, model, init="paga")
    corners = np.array([[0, 1], [0.87, -0.5], [-0.87, -0.5]])
    for name, positions in ("paga", corners), ("paga", -corners), ("old", corners[::-1]):
        adata.uns["paga"] = {"groups": "leiden", "pos": positions * 1e3 + 7}
        adata.obsm["old"] = positions[y] * 1e-6
        Y = lowdim.embed_anndata(adata, model, init=name).embedding_
        centers = np.array([Y[y == group].mean(axis=0) for group in range(3)]) - Y.mean(axis=0)
        assert np.corrcoef(centers.ravel(), positions.ravel())[0, 1] > 0.85
    assert model.init == type(model)().init
    lowdim.save(model, tmp_path / "m")
    adata.obs["leiden"] = pd.Categorical(y % 2)
    with pytest.raises(lowdim.InputError, match="3 clusters"):
        lowdim.embed_anndata(adata, model, init="paga")


def reference_and_query(form=np.asarray):
    """The reference is part of what its PCA saw, and the query has a kind that the PCA lacks."""
    genes = pd.DataFrame(index=[f"g{j}" for j in range(20)])
    pca, kinds = PCA(3).fit(B + 10), pd.Categorical.from_codes(y, ["T", "B", "NK"])
    obs = pd.DataFrame({"kind": kinds, "time": y * 1.0}, [f"c{i}" for i in range(300)])
    slots = {"obsm": {"X_pca": pca.transform(B + 10)}, "varm": {"PCs": pca.components_.T}}
    reference = anndata.AnnData(form(B + 10), obs, genes, **slots)[np.argsort(y)[50:]].copy()
    X = np.r_[NEW, NEW[:10] + 12 * np.eye(20)[19]] + 10
    query = anndata.AnnData(form(X), var=genes, obsm={"X_pca": np.zeros((55, 3))})
    return reference, query[:, ::-1].copy(), pca.transform(X)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_query_cells_get_places_labels_and_novelty(form):
    reference, query, scores = reference_and_query(form)
    reference.obs.loc[reference.obs_names[::4], ["kind", "time"]] = np.nan
    model = lowdim.embed_anndata(reference, lowdim.ClassicalMDS())
    alone = query[3:4].copy()
    for cells_ in query, alone:
        lowdim.place_anndata(cells_, reference, model, labels=["kind", "time"])
    assert_allclose(query.obsm["X_cmds"], model.transform(scores), atol=1e-8)
    assert_array_equal(alone.obsm["X_cmds"], query.obsm["X_cmds"][3:4])
    assert alone.obs.iloc[0].tolist() == query.obs.iloc[3].tolist()
    known, novel = query.obs[:45], query.obs[45:]
    assert known["kind_predicted"].dtype == reference.obs["kind"].dtype
    assert np.mean(known["kind_predicted"].cat.codes == y[:45]) > 0.95
    assert known["kind_confidence"].between(1 / 3, 1).all()
    assert np.abs(known["time_predicted"] - y[:45]).mean() < 0.1
    assert np.mean(known["novelty"] > 1) < 0.2
    assert novel["novelty"].min() > 1.5


def test_a_query_in_the_references_space_is_taken_as_it_is():
    reference, query, scores = reference_and_query()
    query.obsm["joint"] = scores
    model = lowdim.embed_anndata(reference, key_added="map")
    lowdim.place_anndata(query, reference, model, use_rep="joint", key_added="map")
    assert_array_equal(query.obsm["map"], model.transform(scores))
    assert_array_equal(query.obs["novelty"], model.novelty(scores))
    model = lowdim.embed_anndata(reference, use_rep="X")
    lowdim.place_anndata(query, reference, model)
    assert_array_equal(query.obsm["X_umap"], model.transform(query.X[:, ::-1]))


def test_labels_are_carried_under_a_kernel_that_is_no_distance():
    reference, query, _ = reference_and_query()
    model = lowdim.embed_anndata(reference, lowdim.KernelPCA(kernel="poly"))
    lowdim.place_anndata(query, reference, model, labels="kind")
    assert np.mean(query.obs["kind_predicted"].cat.codes[:45] == y[:45]) > 0.95


def test_a_query_that_does_not_match_is_refused_untouched():
    reference, query, _ = reference_and_query()
    model = lowdim.embed_anndata(reference, lowdim.ClassicalMDS())
    rescaled = reference.copy()
    rescaled.X *= 2
    for cells_, known, options, cause in [
        (query[:, 1:].copy(), reference, {}, "lacks 1 of the 20 genes.*'g19'"),
        (query, reference[::-1], {}, "not this estimator's map"),
        (query, rescaled, {}, "do not give its X_pca"),
        (query, reference, {"labels": "type"}, "no 'type'"),
        (query, reference, {"use_rep": "X_scVI"}, "no 'X_scVI'"),
    ]:
        with pytest.raises(lowdim.InputError, match=cause):
            lowdim.place_anndata(cells_, known, model, **options)
        assert (list(cells_.obsm), list(cells_.obs)) == (["X_pca"], [])
