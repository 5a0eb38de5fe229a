"""UMAP's inverse transform: features for places in a map, blended from the points around them."""

import numpy as np
from scipy.spatial import KDTree

from lowdim.core.matrices import as_dense
from lowdim.core.types import Array, Matrix
from lowdim.graph.edges import directed
from lowdim.runtime.parallel import parallel_for

# Where held-out rows come back best: more of either blurs a curved sheet, and less follows noise.
_AROUND = 10  # points in a blend, besides two for each coordinate
_STIFFNESS = 0.1  # the λ of `_weights`

_BLOCK = 512  # places, which bounds the features that a thread converts


def blended_rows(Y: Array, coordinates: Array, rows: Matrix) -> Array:
    """A blend of `rows` for each place in Y. At a point's own position, it is that point's row."""
    tree, k = KDTree(coordinates), min(_AROUND + 2 * Y.shape[1], len(coordinates))
    Y = Y.clip(-1e100, 1e100)  # so that distances stay finite
    out = np.empty((len(Y), rows.shape[1]))

    def work(start: int, stop: int) -> None:
        indices = tree.query(Y[start:stop], range(1, k + 1))[1]
        weights = _weights(coordinates[indices] - Y[start:stop, None])
        used, local = np.unique(indices, return_inverse=True)  # converts only these to float64
        blend = directed(local.reshape(indices.shape), weights, len(used)) @ rows[used]
        out[start:stop] = as_dense(blend)

    parallel_for(work, len(Y), _BLOCK)
    # Clipped to the data's range, so that counts, say, never come back negative.
    low, high = (as_dense(end).ravel() for end in (rows.min(axis=0), rows.max(axis=0)))
    return out.clip(low, high, out=out)


def _weights(offsets: Array) -> Array:
    """The w, summing to 1, that minimise ‖Σ wⱼ oⱼ‖² + λ Σ wⱼ² ‖oⱼ‖ for the offsets oⱼ.

    The first term follows the slope of the data, up to the map's edge. The second favours near
    points, and keeps the weights small where no blend reaches the place.
    """
    lengths = np.linalg.norm(offsets, axis=2)
    reach = np.where(lengths[:, -1:] > 0, lengths[:, -1:], 1)
    offsets, costs = offsets / reach[:, :, None], _STIFFNESS * lengths / reach + 1e-12
    system = offsets @ offsets.mT + costs[:, :, None] * np.eye(costs.shape[1])
    weights = np.linalg.solve(system, np.ones((*costs.shape, 1)))[:, :, 0]
    return weights / weights.sum(axis=1, keepdims=True)
