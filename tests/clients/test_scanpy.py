"""scanpy itself, on the 700 blood cells and the simulated myeloid lineage that it ships."""

import matplotlib
import numpy as np
import pytest
import scanpy as sc
import scipy.sparse as sp
from common import accuracy
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import lowdim

matplotlib.use("agg")


@pytest.fixture
def cells():
    adata = sc.datasets.pbmc68k_reduced()
    del adata.obsm["X_umap"]
    return adata


def purity(adata, key, column="bulk_labels"):
    return accuracy(adata.obsm[key], adata.obs[column].cat.codes.to_numpy())


def leiden(adata, **options):
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2, **options)


def test_scanpy_draws_and_stores_the_maps(cells, tmp_path):
    shipped = purity(sc.datasets.pbmc68k_reduced(), "X_umap")
    for estimator, key, draw in (None, "X_umap", sc.pl.umap), (lowdim.TSNE(), "X_tsne", sc.pl.tsne):
        lowdim.embed_anndata(cells, estimator)
        axes = draw(cells, color="bulk_labels", show=False)
        assert_allclose(axes.collections[0].get_offsets(), cells.obsm[key])
        assert purity(cells, key) > shipped - 0.02
        axes.figure.savefig(tmp_path / f"{key}.png", bbox_inches="tight")
    assert cells.uns["umap"]["params"]["stored_neighbors"]
    cells.write_h5ad(tmp_path / "cells.h5ad")
    again = sc.read_h5ad(tmp_path / "cells.h5ad")
    lowdim.embed_anndata(again)
    assert_array_equal(again.obsm["X_umap"], cells.obsm["X_umap"])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_scanpys_neighbours_are_used_with_their_components(cells, metric):
    sc.pp.neighbors(cells, n_pcs=20, metric=metric, key_added="near")
    model = lowdim.embed_anndata(cells, lowdim.UMAP(metric=metric), neighbors_key="near")
    assert model.n_features_in_ == 20
    expected = cells.obsp["near_connectivities"].toarray()
    assert_allclose(model.graph_.toarray(), expected, atol=1e-6)
    # scanpy's weights sum to log₂ 15, as those of 14 neighbours do here.
    own = lowdim.UMAP(n_neighbors=14, metric=metric).fit(cells.obsm["X_pca"][:, :20])
    assert_allclose(own.graph_.toarray(), expected, atol=1e-2)


@pytest.mark.parametrize("method", ["exact", "approximate"])
def test_the_transformer_gives_scanpy_its_own_graph(cells, method):
    ours = cells.copy()
    sc.pp.neighbors(cells)
    sc.pp.neighbors(ours, transformer=lowdim.NeighborsTransformer(method=method))
    found, expected = (a.obsp["connectivities"].toarray() for a in (ours, cells))
    if method == "exact":
        assert_allclose(found, expected, atol=1e-3)
    assert np.mean(found[expected > 0] > 0) > 0.94
    for adata in ours, cells:
        leiden(adata)
    scores = [adjusted_rand_score(a.obs["bulk_labels"], a.obs["leiden"]) for a in (ours, cells)]
    assert scores[0] > scores[1] - 0.05
    lowdim.embed_anndata(ours)
    assert ours.uns["umap"]["params"]["stored_neighbors"]


def test_the_clustering_tutorial(cells):
    adata = cells.raw.to_adata()
    del adata.obsp, adata.obsm, adata.uns
    sc.pp.highly_variable_genes(adata, n_top_genes=400)
    sc.tl.pca(adata)
    sc.pp.neighbors(adata)
    leiden(adata)
    sc.tl.umap(adata, key_added="theirs")
    lowdim.embed_anndata(adata, lowdim.UMAP(min_dist=0.5))
    assert purity(adata, "X_umap", "leiden") > purity(adata, "theirs", "leiden") - 0.02
    for name in "ab":
        expected = adata.uns["theirs"]["params"][name]
        assert adata.uns["umap"]["params"][name] == pytest.approx(expected, rel=1e-3)
    sc.tl.rank_genes_groups(adata, "leiden", method="wilcoxon")
    marker = adata.uns["rank_genes_groups"]["names"]["0"][0]
    sc.pl.umap(adata, color=["leiden", marker], edges=True, legend_loc="on data", show=False)

    subset = adata[adata.obs["bulk_labels"].isin(["Dendritic", "CD14+ Monocyte"])].copy()
    leiden(subset)
    sc.tl.umap(subset, key_added="theirs")
    model = lowdim.embed_anndata(subset)
    assert_array_equal(model.graph_.toarray() > 0, subset.obsp["connectivities"].toarray() > 0)
    assert purity(subset, "X_umap", "leiden") > purity(subset, "theirs", "leiden") - 0.02


def test_methods_that_need_distances_take_an_uncorrected_graph(cells):
    for estimator in lowdim.FaithfulMap(), lowdim.PaCMAP():
        lowdim.embed_anndata(cells, estimator, key_added="map")
        assert purity(cells, "map") > 0.75
    sc.pp.neighbors(cells, knn=False, method="gauss")
    lowdim.embed_anndata(cells, lowdim.FaithfulMap(), key_added="map")
    assert purity(cells, "map") > 0.75


@pytest.mark.parametrize(("method", "n_branchings"), [("umap", 1), ("gauss", 0)])
def test_the_trajectory_tutorial(method, n_branchings):
    adata = sc.datasets.krumsiek11()
    adata.obs_names_make_unique()
    sc.pp.neighbors(adata, method=method)
    leiden(adata)
    sc.tl.paga(adata, groups="leiden")
    sc.pl.paga(adata, plot=False)
    sc.tl.umap(adata, init_pos="paga", key_added="theirs")
    lowdim.embed_anndata(adata, init="paga")

    def likeness(key):
        Y, positions = adata.obsm[key], adata.uns["paga"]["pos"]
        centers = np.array(
            [Y[adata.obs["leiden"] == c].mean(0) for c in adata.obs["leiden"].cat.categories]
        )
        return np.corrcoef(
            (centers - centers.mean(0)).ravel(), (positions - positions.mean(0)).ravel()
        )[0, 1]

    assert likeness("X_umap") > max(0.9, likeness("theirs") - 0.05)
    sc.pl.paga_compare(adata, basis="umap", show=False)

    theirs = adata.copy()
    sc.tl.diffmap(theirs)
    lowdim.embed_anndata(adata, lowdim.DiffusionMap(alpha=1))
    assert_allclose(adata.uns["diffmap_evals"], theirs.uns["diffmap_evals"], atol=1e-5)
    for one in adata, theirs:
        sc.tl.dpt(one, n_branchings=n_branchings)
    assert_allclose(adata.obs["dpt_pseudotime"], theirs.obs["dpt_pseudotime"], atol=1e-3)
    if n_branchings:
        assert adjusted_rand_score(adata.obs["dpt_groups"], theirs.obs["dpt_groups"]) > 0.95
    sc.pl.diffmap(adata, color="dpt_pseudotime", show=False)
    sc.pp.neighbors(adata, use_rep="X_diffmap")
    assert lowdim.embed_anndata(adata).n_features_in_ == 15


def balanced(adata, batch):
    """Store a graph as BBKNN does: UMAP's weights for a cell's three nearest in each batch."""
    from umap.umap_ import fuzzy_simplicial_set

    D, groups = cdist(*[adata.obsm["X_pca"]] * 2), [np.flatnonzero(batch == b) for b in (0, 1)]
    indices = np.hstack([members[D[:, members].argsort()[:, :3]] for members in groups])
    indices = np.take_along_axis(indices, np.take_along_axis(D, indices, 1).argsort(), 1)
    distances = np.take_along_axis(D, indices, 1).astype(np.float32)
    lists = {"knn_indices": indices, "knn_dists": distances}
    adata.obsp["connectivities"] = fuzzy_simplicial_set(D, 6, None, None, **lists)[0].tocsr()
    offsets = np.arange(0, indices.size + 1, 6)
    adata.obsp["distances"] = sp.csr_matrix((distances.ravel(), indices.ravel(), offsets))
    params = {"n_neighbors": 6, "method": "umap", "metric": "euclidean", "use_rep": "X_pca"}
    adata.uns["neighbors"] = {"params": params}


def test_a_batch_balanced_graph_stays_balanced(cells):
    rng = np.random.default_rng(0)
    batch = rng.integers(2, size=cells.n_obs)
    cells.X = (cells.X + np.outer(batch, rng.normal(0, 0.8, cells.n_vars))).astype(np.float32)
    sc.pp.pca(cells, mask_var=None)
    balanced(cells, batch)
    leiden(cells)
    sc.tl.umap(cells, min_dist=0.1, key_added="theirs")

    def mixing(key):
        """The share of neighbours in the map that come from the other batch: a half at best."""
        Y = cells.obsm[key]
        return np.mean(batch[KDTree(Y).query(Y, 16)[1][:, 1:]] != batch[:, None])

    lowdim.embed_anndata(cells, use_rep="X_pca", key_added="uncorrected")
    assert mixing("uncorrected") < 0.01
    for estimator, slack in (None, 0.05), (lowdim.TSNE(), 0.1), (lowdim.PHATE(), 0.1):
        lowdim.embed_anndata(cells, estimator, key_added="ours")
        assert mixing("ours") > mixing("theirs") - slack > 0.2
        assert purity(cells, "ours", "leiden") > purity(cells, "theirs", "leiden") - slack
    with pytest.raises(lowdim.InputError, match="batch correction"):
        lowdim.embed_anndata(cells, lowdim.FaithfulMap())


def split(cells, is_query):
    """A reference with its own PCA and neighbours, and a query."""
    reference, query = cells[~is_query].copy(), cells[is_query].copy()
    sc.pp.pca(reference)
    sc.pp.neighbors(reference)
    return reference, query


def test_query_cells_are_placed_and_a_new_kind_is_novel(cells):
    is_new = (cells.obs["bulk_labels"] == "CD34+").to_numpy()
    reference, query = split(cells, is_new | (np.arange(cells.n_obs) % 3 == 0))
    lowdim.place_anndata(query, reference, lowdim.embed_anndata(reference), labels="bulk_labels")
    is_new = query.obs["bulk_labels"] == "CD34+"
    assert (query.obs["novelty"][is_new] > 1).all()
    assert (query.obs["novelty"][~is_new] > 1).mean() < 0.1
    known = query[~is_new]
    truth, predicted = (known.obs[c].astype(str) for c in ("bulk_labels", "bulk_labels_predicted"))
    assert (truth == predicted).mean() > 0.75
    matches = []
    for seed in range(8):  # one map's share varies by about 0.025
        model = lowdim.embed_anndata(reference, lowdim.UMAP(random_state=seed))
        lowdim.place_anndata(query, reference, model, labels="bulk_labels")
        nearest = KDTree(reference.obsm["X_umap"]).query(query[~is_new].obsm["X_umap"])[1]
        matches.append(reference.obs["bulk_labels"].to_numpy()[nearest] == truth.to_numpy())
    assert np.mean(matches) > 0.7
    sc.pl.umap(query, color=["bulk_labels_predicted", "novelty"], show=False)


def test_ingest_reads_the_map(cells):
    reference, query = split(cells, np.arange(cells.n_obs) % 3 == 0)
    sc.tl.umap(reference)
    try:
        theirs = sc.tl.ingest(query, reference, obs="bulk_labels", inplace=False)
    except (TypeError, AttributeError) as error:
        pytest.skip(f"With this umap-learn, scanpy cannot ingest into its own map: {error}")
    model = lowdim.embed_anndata(reference)
    ingested = sc.tl.ingest(query, reference, embedding_method="umap", inplace=False)
    codes = [adata.obs["bulk_labels"].cat.codes.to_numpy() for adata in (reference, query)]
    assert accuracy(model.embedding_, codes[0], ingested.obsm["X_umap"], codes[1]) > 0.7
    lowdim.place_anndata(query, reference, model, labels="bulk_labels")
    ours, truth = query.obs["bulk_labels_predicted"], query.obs["bulk_labels"]
    assert (ours == truth).mean() > (theirs.obs["bulk_labels"] == truth).mean() - 0.03
