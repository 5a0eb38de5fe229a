"""Kernel PCA's inverse transform: from a map back to features, by regression on some points."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from lowdim.core.types import Array, Matrix

_SAMPLE = 1000  # the regression solves a dense system of so many points
_RANK_TOLERANCE = 1e-10  # of the largest singular value; a dropped coordinate falls below it
_BLOCK = 2048  # places, which bounds the memory of their kernel values


def preimage_sample(rows: Matrix) -> Matrix:
    """The rows, of coordinates or of features, that the regression is fitted on."""
    return rows[:: -(-rows.shape[0] // _SAMPLE)]


@dataclass(frozen=True)
class PreImage:
    """An affine fit, plus Gaussian kernel ridge regression on what that leaves.

    Both are linear in the features, so a result is a weighted sum of the sampled rows.
    """

    anchors: Array  # the sample's coordinates, less `origin` and over `width`
    origin: Array
    width: float
    coefficients: Array  # from a query's affine and kernel terms to the weights of the rows

    @classmethod
    def fit(cls, coordinates: Array, alpha: float) -> "PreImage":
        """Fit the regression on the sample's coordinates, with the ridge `alpha`."""
        origin = coordinates.mean(axis=0)
        width = float(np.abs(coordinates - origin).mean()) or 1.0
        anchors, identity = (coordinates - origin) / width, np.eye(len(coordinates))
        terms = _terms(anchors, anchors)
        affine, smooth = np.split(terms, [anchors.shape[1] + 1], axis=1)
        fit = np.linalg.pinv(affine, _RANK_TOLERANCE)
        rest = scipy.linalg.solve(
            smooth + alpha * identity, identity - affine @ fit, assume_a="pos"
        )
        return cls(anchors, origin, width, np.r_[fit, rest])

    def features(self, Y: Array, rows: Matrix) -> Array:
        """The features of the places Y, given the sample's features in `rows`."""
        targets = self.coefficients @ rows if not sp.issparse(rows) else None
        blocks = []
        for block in np.array_split((Y - self.origin) / self.width, len(Y) // _BLOCK + 1):
            terms = _terms(block, self.anchors)
            blocks.append(terms @ self.coefficients @ rows if targets is None else terms @ targets)
        return np.concatenate(blocks)


def _terms(Y: Array, anchors: Array) -> Array:
    """The regressors of each place: 1, its coordinates, and a Gaussian around each anchor."""
    return np.c_[np.ones(len(Y)), Y, np.exp(-cdist(Y, anchors, "sqeuclidean") / Y.shape[1])]
