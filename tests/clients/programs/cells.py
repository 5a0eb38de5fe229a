"""The steps of scanpy's clustering, trajectory and ingest tutorials. It never names lowdim."""

import matplotlib.pyplot as plt
import numpy as np
import scanpy as sc
from scipy.spatial import KDTree
from scipy.stats import spearmanr
from sklearn.datasets import make_blobs
from sklearn.manifold import trustworthiness
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

LEIDEN = {"flavor": "igraph", "n_iterations": 2}


def purity(reference, key, query=None):
    """How often a cell's label is that of the reference cells around it in the map."""
    cells = reference if query is None else query
    tree = KDTree(reference.obsm["X_umap"])
    nearest = tree.query(cells.obsm["X_umap"], range(1 + (query is None), 11))[1]
    return np.mean(reference.obs[key].to_numpy()[nearest] == cells.obs[key].to_numpy()[:, None])


def clustering(folder):
    adata = sc.datasets.pbmc68k_reduced().raw.to_adata()
    sc.pp.scale(adata, max_value=10)
    sc.tl.pca(adata)
    sc.pp.neighbors(adata, n_neighbors=10, n_pcs=40)
    sc.tl.umap(adata)
    sc.tl.leiden(adata, resolution=0.9, **LEIDEN)
    sc.pl.umap(adata, color=["bulk_labels", "leiden"], legend_loc="on data", show=False)
    plt.savefig(f"{folder}/clustering.png", bbox_inches="tight")
    adata.write_h5ad(f"{folder}/cells.h5ad")
    adata = sc.read_h5ad(f"{folder}/cells.h5ad")
    return {
        "edge weights": adata.obsp["connectivities"].sum(axis=1).A1.tolist(),
        "clusters": adjusted_rand_score(adata.obs["bulk_labels"], adata.obs["leiden"]),
        "purity": purity(adata, "bulk_labels"),
        "trust": trustworthiness(adata.obsm["X_pca"][:, :40], adata.obsm["X_umap"], n_neighbors=15),
        "map": adata.obsm["X_umap"].tolist(),
    }


def trajectory(folder):
    adata = sc.datasets.krumsiek11()
    adata.obs_names_make_unique()
    sc.pp.neighbors(adata, n_neighbors=30)
    sc.tl.diffmap(adata)
    sc.pp.neighbors(adata, n_neighbors=30, use_rep="X_diffmap")
    sc.tl.leiden(adata, **LEIDEN)
    sc.tl.paga(adata, groups="leiden")
    sc.pl.paga(adata, threshold=0.03, show=False)
    sc.tl.umap(adata, init_pos="paga")
    adata.uns["iroot"] = 0
    sc.tl.dpt(adata)
    sc.pl.umap(adata, color=["cell_type", "dpt_pseudotime"], show=False)
    plt.savefig(f"{folder}/trajectory.png", bbox_inches="tight")
    steps = np.arange(adata.n_obs) % 160  # four simulated lineages, each in order of time
    return {
        "time": spearmanr(adata.obs["dpt_pseudotime"], steps).statistic,
        "trust": trustworthiness(adata.X, adata.obsm["X_umap"], n_neighbors=15),
    }


def mapped(adata):
    sc.pp.pca(adata)
    sc.pp.neighbors(adata)
    sc.tl.umap(adata)
    return adata


def many_cells():
    """Enough for scanpy to search with pynndescent, which it does from 8,192."""
    X, kinds = make_blobs(9000, 60, centers=12, cluster_std=12, random_state=0)
    return sc.AnnData(X.astype(np.float32), {"kind": kinds.astype(str)})


def tutorials(folder):
    plt.switch_backend("agg")
    results = {"clustering": clustering(folder), "trajectory": trajectory(folder)}
    many = mapped(many_cells())
    sc.tl.leiden(many, **LEIDEN)
    clusters = adjusted_rand_score(many.obs["kind"], many.obs["leiden"])
    weight = float(many.obsp["connectivities"].sum())
    large = {"clusters": clusters, "purity": purity(many, "kind"), "edge weights": weight}
    return results | {"large": large}


def ingest(folder):
    results = {}
    for cells, key in (sc.datasets.pbmc68k_reduced(), "bulk_labels"), (many_cells(), "kind"):
        reference, query = mapped(cells[200:].copy()), cells[:200].copy()
        placed = sc.tl.ingest(query, reference, obs=key, inplace=False)
        voter = KNeighborsClassifier(15).fit(reference.obsm["X_pca"], reference.obs[key])
        agreement = voter.score(placed.obsm["X_pca"], placed.obs[key])
        placed.obs[key] = query.obs[key]
        results[key] = {
            "labels": agreement,
            "placed": purity(reference, key, placed),
            "fitted": purity(reference, key),
        }
    return results
