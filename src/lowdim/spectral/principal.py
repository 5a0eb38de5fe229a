"""The directions in which points vary most, cheaply and in any metric, to start a layout from."""

import numpy as np
import scipy.linalg

from lowdim.core.threads import in_blocks
from lowdim.core.types import Array
from lowdim.neighbors.features import DenseFeatures
from lowdim.neighbors.points import Points
from lowdim.spectral.dense import with_fixed_signs
from lowdim.spectral.scaling import Scaling

_SAMPLE = 2048
_LANDMARKS = 64


def principal_coordinates(points: Points, n_components: int, rng: np.random.Generator) -> Array:
    """PCA of a sample where the metric is Euclidean, and otherwise landmark scaling."""
    space = points.space
    if isinstance(space, DenseFeatures) and space.metric.ranks_as_euclidean:
        return _pca(space.rows, n_components, rng)
    count = min(max(_LANDMARKS, 2 * n_components), len(points))
    landmarks = rng.choice(len(points), count, replace=False)
    distances = points.distances(points.batch(), landmarks)
    return _tamed(Scaling.of(distances[landmarks], n_components).place(distances))


def _pca(rows: Array, n_components: int, rng: np.random.Generator) -> Array:
    sample = rows[np.sort(rng.permutation(len(rows))[:_SAMPLE])]
    sample = _tamed(sample)
    sample /= np.abs(sample).max() or 1
    basis = rng.standard_normal((rows.shape[1], n_components + 10)).astype(rows.dtype)
    for _ in range(4):
        basis = scipy.linalg.qr(sample.T @ (sample @ basis), mode="economic")[0]
    projected = (sample @ basis).astype(np.float64)
    turn = np.linalg.eigh(projected.T @ projected)[1][:, ::-1][:, :n_components]
    axes = with_fixed_signs(basis @ turn).astype(rows.dtype)
    out = np.concatenate(in_blocks(lambda start, stop: rows[start:stop] @ axes, len(rows), 2048))
    out = np.pad(out.astype(np.float64), ((0, 0), (0, n_components - out.shape[1])))
    return _tamed(out)


def _tamed(rows: Array) -> Array:
    """Centred rows, with far outliers drawn in, so that they set neither axes nor scale."""
    rows = rows - np.median(rows[:: len(rows) // 64 + 1], axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    limit = 4 * np.quantile(lengths, 0.9)
    far = np.flatnonzero(lengths > (limit or np.inf))
    rows[far] *= (limit / lengths[far])[:, None]
    return rows - rows.mean(axis=0)
