"""scanpy itself, on the 700 blood cells that it ships."""

import matplotlib
import numpy as np
import pytest
import scanpy as sc
from common import accuracy
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import lowdim

matplotlib.use("agg")


@pytest.fixture
def cells():
    adata = sc.datasets.pbmc68k_reduced()
    del adata.obsm["X_umap"]
    return adata


def purity(adata, key):
    return accuracy(adata.obsm[key], adata.obs["bulk_labels"].cat.codes.to_numpy())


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
    assert_array_equal(model.graph_.toarray() > 0, cells.obsp["near_connectivities"].toarray() > 0)
    # scanpy's weights sum to log₂ 15, as those of 14 neighbours do here.
    assert_allclose(model.graph_.toarray(), cells.obsp["near_connectivities"].toarray(), atol=1e-2)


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
        sc.tl.leiden(adata, flavor="igraph", n_iterations=2)
    scores = [adjusted_rand_score(a.obs["bulk_labels"], a.obs["leiden"]) for a in (ours, cells)]
    assert scores[0] > scores[1] - 0.05
    lowdim.embed_anndata(ours)
    assert ours.uns["umap"]["params"]["stored_neighbors"]
