"""The public function of `umap.utils`."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from lowdim.core.types import Array

__all__ = ["disconnected_vertices"]


def disconnected_vertices(model: Any) -> Array:
    """A mask of the rows that have no edge in a fitted UMAP's `graph_`."""
    check_is_fitted(model, "graph_")
    return (np.ravel(model.graph_.sum(axis=1)) == 0)[getattr(model, "_unique_inverse_", ...)]
