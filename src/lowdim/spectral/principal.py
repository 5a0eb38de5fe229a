"""The directions in which points vary most, cheaply and in any metric, to initialise a layout."""

import numpy as np

from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.data.spaces.features import DenseFeatures
from lowdim.linalg.eigen import with_columns, with_fixed_signs
from lowdim.linalg.randomized_pca import clip_outliers, principal_axes
from lowdim.runtime.parallel import parallel_for
from lowdim.spectral.centered_kernel import CenteredKernelEigen

# An initialisation needs only rough axes, so small samples give them.
_SAMPLE = 2048  # points, for PCA
_LANDMARKS = 64  # for landmark MDS, which measures every point against each

_BLOCK = 2048  # rows; fixed, since BLAS rounds a row differently in a different block


def principal_coordinates(points: Points, n_components: int, rng: np.random.Generator) -> Array:
    """Coordinates by PCA of a sample where the metric is Euclidean, or else by landmark MDS."""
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
    out = np.concatenate(
        parallel_for(lambda start, stop: rows[start:stop] @ axes, len(rows), _BLOCK)
    )
    return clip_outliers(with_columns(out.astype(np.float64), n_components))
