"""The directions in which points vary most, cheaply and in any metric, to start a layout from."""

import numpy as np

from lowdim.core.samples import draw
from lowdim.core.threads import in_blocks
from lowdim.core.types import Array
from lowdim.neighbors.axes import principal_axes, tamed
from lowdim.neighbors.features import DenseFeatures
from lowdim.neighbors.points import Points
from lowdim.spectral.dense import with_columns, with_fixed_signs
from lowdim.spectral.scaling import Scaling

_SAMPLE = 2048
_LANDMARKS = 64


def principal_coordinates(points: Points, n_components: int, rng: np.random.Generator) -> Array:
    """PCA of a sample where the metric is Euclidean, and otherwise landmark scaling."""
    space = points.space
    if isinstance(space, DenseFeatures) and space.metric.ranks_as_euclidean:
        return _pca(space.rows, n_components, rng)
    landmarks = draw(max(_LANDMARKS, 2 * n_components), len(points), rng)
    distances = points.distances(points.batch(), landmarks)
    return tamed(Scaling.of(distances[landmarks], n_components).place(distances))


def _pca(rows: Array, n_components: int, rng: np.random.Generator) -> Array:
    axes = with_fixed_signs(principal_axes(rows[draw(_SAMPLE, len(rows), rng)], n_components, rng))
    out = np.concatenate(in_blocks(lambda start, stop: rows[start:stop] @ axes, len(rows), 2048))
    return tamed(with_columns(out.astype(np.float64), n_components))
