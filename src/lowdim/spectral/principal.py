"""The directions in which points vary most, cheaply and in any metric, to start a layout from."""

import numpy as np

from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.data.spaces.features import DenseFeatures
from lowdim.linalg.eigen import with_columns, with_fixed_signs
from lowdim.linalg.randomized_pca import clip_outliers, principal_axes
from lowdim.runtime.parallel import parallel_for
from lowdim.spectral.centered_kernel import CenteredKernelEigen

_SAMPLE = 2048
_LANDMARKS = 64


def principal_coordinates(points: Points, n_components: int, rng: np.random.Generator) -> Array:
    """PCA of a sample where the metric is Euclidean, and otherwise landmark scaling."""
    space = points.space
    if isinstance(space, DenseFeatures) and space.metric.ranks_as_euclidean:
        return _pca(space.rows, n_components, rng)
    landmarks = draw(max(_LANDMARKS, 2 * n_components), len(points), rng)
    distances = points.distances(points.batch(), landmarks)
    return clip_outliers(
        CenteredKernelEigen.fit(distances[landmarks], n_components).projection.transform(distances)
    )


def _pca(rows: Array, n_components: int, rng: np.random.Generator) -> Array:
    axes = with_fixed_signs(principal_axes(rows[draw(_SAMPLE, len(rows), rng)], n_components, rng))
    out = np.concatenate(parallel_for(lambda start, stop: rows[start:stop] @ axes, len(rows), 2048))
    return clip_outliers(with_columns(out.astype(np.float64), n_components))
