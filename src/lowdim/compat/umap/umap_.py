"""The names that other libraries import from `umap.umap_`."""

import numpy as np

from lowdim.compat.umap.estimator import UMAP
from lowdim.compat.umap.graphs import fuzzy_simplicial_set, nearest_neighbors, smooth_knn_dist
from lowdim.compat.umap.layout import find_ab_params, simplicial_set_embedding

__all__ = [
    "INT32_MAX",
    "INT32_MIN",
    "UMAP",
    "find_ab_params",
    "fuzzy_simplicial_set",
    "nearest_neighbors",
    "simplicial_set_embedding",
    "smooth_knn_dist",
]

INT32_MIN, INT32_MAX = np.iinfo(np.int32).min + 1, np.iinfo(np.int32).max - 1
