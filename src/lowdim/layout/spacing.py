"""The spacing of a map's points, which is its natural unit of short lengths."""

import numpy as np
from scipy.spatial import KDTree

from lowdim.core.sampling import evenly
from lowdim.core.types import Array

_NEIGHBOR, _SAMPLE = 4, 256
_LEAF = 256  # points; so few queries do not repay a deeper tree


def spacing(Y: Array, quantile: float = 0.5) -> float:
    """The median distance from a point of a map to its fourth nearest, or another quantile."""
    tree = KDTree(Y, _LEAF, compact_nodes=False, balanced_tree=False)
    distances = tree.query(Y[evenly(_SAMPLE, len(Y))], [min(_NEIGHBOR + 1, len(Y))])[0]
    return float(np.quantile(distances, quantile))
