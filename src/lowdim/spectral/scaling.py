"""Classical scaling: coordinates whose inner products best match a set of distances."""

from dataclasses import dataclass

import numpy as np

from lowdim.core.types import Array


@dataclass(frozen=True)
class Scaling:
    """The scaling of some landmarks, which also places any row by its distances to them."""

    eigenvalues: Array
    vectors: Array
    means: Array  # of each landmark's squared distances

    @classmethod
    def of(cls, distances: Array, n_components: int) -> "Scaling":
        squared = np.square(distances, dtype=np.float64)
        means, size = squared.mean(axis=0), len(squared)
        gram = (means + means[:, None] - means.mean() - squared) / 2
        kept = min(n_components, size)
        values, vectors = np.linalg.eigh(gram)
        values, vectors = values[-kept:], vectors[:, -kept:]
        values = np.pad(values[::-1], (0, n_components - kept))
        vectors = np.pad(with_fixed_signs(vectors[:, ::-1]), ((0, 0), (0, n_components - kept)))
        return cls(np.where(values > 1e-10 * values[0], values, 0), vectors, means)

    @property
    def coordinates(self) -> Array:
        return self.vectors * np.sqrt(self.eigenvalues)

    def place(self, distances: Array) -> Array:
        roots = np.sqrt(np.where(self.eigenvalues > 0, self.eigenvalues, np.inf))
        return (self.means - np.square(distances)) @ (self.vectors / (2 * roots))


def with_fixed_signs(vectors: Array) -> Array:
    """Flip each column so that its largest entry is positive."""
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=0)[None], axis=0)
    return vectors * np.where(largest < 0, -1, 1).astype(vectors.dtype)
