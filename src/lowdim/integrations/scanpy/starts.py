"""Initialisations from an AnnData object: PAGA's picture of the clusters, or an earlier map."""

from typing import Any

import numpy as np

from lowdim.affinity.given import check_affinities
from lowdim.core.errors import InputError
from lowdim.core.maps import check_coordinates
from lowdim.core.types import Array
from lowdim.graph.traversal import smoothed
from lowdim.layout.initialization import Initialization, from_sketch
from lowdim.layout.tsne.forces import TSNEForces
from lowdim.layout.tsne.schedule import SHEET_EDGE
from lowdim.methods.neighbor_embedding import Recipe

_SMOOTHINGS = 5  # turn each cluster's dot into a patch whose cells face the clusters they link to
_WIDEST_TSNE_START = 50.0  # about a large map's spread; more would only enlarge the FFT's grid


def start_from(adata: Any, name: str, connectivities: Any, recipe: Recipe) -> Initialization:
    """The initialisation that `embed_anndata`'s `init` names."""
    start = _sketch(adata, name, connectivities, recipe.n_components)
    if not isinstance(recipe.forces, TSNEForces):
        return start
    # From its usual tiny start, t-SNE's exaggeration would arrange the clusters anew.
    spread = min(np.sqrt(adata.n_obs) / 2, _WIDEST_TSNE_START)
    return start._replace(edge_length=SHEET_EDGE / spread)


def _sketch(adata: Any, name: str, connectivities: Any, n_components: int) -> Initialization:
    if name in adata.obsm:
        Y = check_coordinates(adata.obsm[name], name=f"obsm[{name!r}]")
        return from_sketch(Y, n_components, "obsm")
    if name != "paga":
        raise InputError(f"init must be 'paga' or a key of obsm, {list(adata.obsm)}; got {name!r}.")
    Y = _cluster_positions(adata)
    if connectivities is not None:
        Y = smoothed(check_affinities(connectivities), Y - Y.mean(axis=0), _SMOOTHINGS)
    return from_sketch(Y, n_components, "paga")


def _cluster_positions(adata: Any) -> Array:
    """For each cell, where `scanpy.pl.paga` drew its cluster."""
    paga = adata.uns.get("paga", {})
    if "pos" not in paga:
        raise InputError(
            "init='paga' needs the clusters' positions. Run scanpy.tl.paga(adata), and then "
            "scanpy.pl.paga(adata, plot=False)."
        )
    positions, key = check_coordinates(paga["pos"], name="uns['paga']['pos']"), str(paga["groups"])
    groups = adata.obs[key].astype("category").cat if key in adata.obs else None
    if groups is None or len(groups.categories) != len(positions) or groups.codes.min() < 0:
        raise InputError(
            f"uns['paga'] has {len(positions)} clusters, and obs[{key!r}] no longer puts each cell "
            "in one of them. Run scanpy.tl.paga and scanpy.pl.paga again."
        )
    return positions[groups.codes.to_numpy()]
