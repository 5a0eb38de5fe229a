"""The centred eigenproblem that classical scaling, kernel PCA and Isomap share."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lowdim.core.errors import warn
from lowdim.core.fields import Floats, Schema, State
from lowdim.core.types import Array
from lowdim.linalg.eigen import top_eigenpairs, with_columns, with_fixed_signs
from lowdim.linalg.pca import WeightedPCA
from lowdim.linalg.products import TILE, multiply_tile, rowwise_product
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.vector import WIDTH

_CHUNK = 512


KERNEL_PROJECTION: Schema = {
    "kernel_means": Floats(("landmarks",)),
    "projector": Floats(("landmarks", "dimensions")),
    "offset": Floats(("dimensions",)),
}


@dataclass(frozen=True)
class KernelProjection:
    """The out-of-sample extension: a row's coordinates from its values against the landmarks."""

    means: Array  # of each landmark's kernel values
    projector: Array
    shift: Array
    of_distances: bool  # the values are distances δ, which stand for the kernel −δ²/2

    @classmethod
    def from_state(cls, state: State, of_distances: bool) -> "KernelProjection":
        return cls(state["kernel_means"], state["projector"], state["offset"], of_distances)

    def to_state(self) -> State:
        return {"kernel_means": self.means, "projector": self.projector, "offset": self.shift}

    def transform(self, values: Array) -> Array:
        def work(start: int, stop: int) -> Array:
            block = values[start:stop].astype(np.float64)
            block = (-0.5 * block * block if self.of_distances else block) - self.means
            # A row's own mean changes nothing in theory, but a far row's would swamp round-off.
            return rowwise_product(block - block[:, :1], self.projector) - self.shift

        return np.concatenate(parallel_for(work, len(values), (1 << 17) // values.shape[1]))


@dataclass(frozen=True)
class CenteredKernelEigen:
    """The leading eigenpairs of a doubly centred kernel matrix, as coordinates.

    A point's weight is the number of rows that it stands for.
    """

    eigenvalues: Array  # 0 where not positive
    coordinates: Array
    projection: KernelProjection
    subspace: Array  # the solver's vectors, from which a similar problem can start

    @classmethod
    def fit(
        cls,
        matrix: Array,
        n_components: int,
        weights: Array | None = None,
        of_distances: bool = True,
        start: Array | None = None,
        with_close_axes: bool = False,
    ) -> "CenteredKernelEigen":
        """Only products with the matrix are taken. Columns past its square are ignored."""
        size, is_single = len(matrix), matrix.dtype == np.float32
        weights = np.ones(size) if weights is None else weights
        roots, shares = np.sqrt(weights)[:, None], weights / weights.sum()
        means = np.empty(size)

        def multiply(vectors: Array) -> Array:
            vectors = roots * vectors
            vectors -= shares[:, None] * vectors.sum(axis=0)
            product = _kernel_product(matrix, np.c_[vectors, shares], of_distances)
            product, means[:] = product[:, :-1], product[:, -1]
            return roots * (product - shares @ product)

        if start is None:  # spare vectors speed up convergence, and fill whole lanes
            width = (n_components + 6) // WIDTH * WIDTH + WIDTH - 1
            start = np.random.default_rng(0).standard_normal((size, width))
        values, subspace = top_eigenpairs(
            multiply, start, n_components, 3e-6 if is_single else 1e-10
        )
        # Round-off in the centring is relative to the kernel's size, not to its variation.
        noise = max(values[0], np.abs(means).max() * weights.sum()) * (1e-6 if is_single else 1e-12)
        noise = max(noise, 1e-10 * values[0] * of_distances)  # neighbour lists keep ten digits
        if with_close_axes and len(values) > n_components:
            n_components = max(
                n_components, int((values > max(values[n_components - 1] / 4, noise)).sum())
            )
        values = with_columns(np.where(values > noise, values, 0), n_components)
        vectors = with_fixed_signs(with_columns(subspace / roots, n_components))
        projector = weights[:, None] * vectors / np.sqrt(np.where(values > 0, values, np.inf))
        projection = KernelProjection(means, projector, 0 * values, of_distances)
        return cls(values, vectors * np.sqrt(values), projection, subspace)

    @classmethod
    def fit_landmarks(
        cls,
        matrix: Array,
        landmarks: Array,
        n_components: int,
        counts: Array,
        place_all: Callable[[KernelProjection], Array],
        of_distances: bool = True,
        start: Array | None = None,
    ) -> "CenteredKernelEigen":
        """The scaling of all points, from the matrix among some of them (Nyström's method).

        A sample can swap or mix components with similar eigenvalues. So their rivals are placed
        too, and a PCA of all points then picks the axes.
        """
        weights, is_partial = counts[landmarks].astype(np.float64), len(landmarks) < len(counts)
        sample = cls.fit(
            matrix, n_components, weights, of_distances, start, with_close_axes=is_partial
        )
        if not is_partial:
            return sample
        placed = place_all(sample.projection)
        pca = WeightedPCA.fit(placed, n_components, counts.astype(np.float64))
        turn = pca.projection
        projector, shift = sample.projection.projector @ turn.axes, turn.mean @ turn.axes
        projection = replace(sample.projection, projector=projector, shift=shift)
        return cls(pca.eigenvalues, turn.transform(placed), projection, sample.subspace)


def _kernel_product(matrix: Array, vectors: Array, of_distances: bool) -> Array:
    size, width = vectors.shape
    if matrix.dtype == np.float32:
        panels = _in_panels(vectors)

    def work(start: int, stop: int) -> Array:
        if matrix.dtype == np.float64:
            step = max((1 << 16) // size, 8)  # the squares stay in cache
            blocks = (matrix[at : min(at + step, stop), :size] for at in range(start, stop, step))
            return np.concatenate([(np.square(b) if of_distances else b) @ vectors for b in blocks])
        out = np.zeros((stop - start, len(panels) * WIDTH))
        _add_products(matrix[start:stop], size, of_distances, panels, out)
        return out[:, :width]

    return np.concatenate(parallel_for(work, size, 80 * TILE)) * (-0.5 if of_distances else 1)


def _in_panels(vectors: Array) -> Array:
    """As (groups of 16 columns, chunks of rows, rows of a chunk, 16), padded with zeros."""
    padded = np.pad(vectors, ((0, -len(vectors) % _CHUNK), (0, -vectors.shape[1] % WIDTH)))
    panels = padded.reshape(-1, _CHUNK, padded.shape[1] // WIDTH, WIDTH).transpose(2, 0, 1, 3)
    return np.ascontiguousarray(panels, np.float32)


@jit
def _add_products(rows: Array, size: int, square: bool, panels: Array, out: Array) -> None:
    """Five times faster than BLAS on so few columns. Chunks are summed in float64."""
    tile, products = np.zeros((TILE, _CHUNK), np.float32), np.empty((TILE, WIDTH), np.float32)
    for first in range(0, len(rows), TILE):
        count = min(TILE, len(rows) - first)
        for chunk in range(panels.shape[1]):
            length = min(_CHUNK, size - chunk * _CHUNK)
            for slot in range(count):
                for column in range(length):
                    value = rows[np.uint64(first + slot), np.uint64(chunk * _CHUNK + column)]
                    tile[slot, column] = value * value if square else value
            for group in range(len(panels)):
                multiply_tile(tile, panels, group * panels.shape[1] + chunk, products)
                for slot in range(count):
                    for lane in range(WIDTH):
                        out[first + slot, group * WIDTH + lane] += products[slot, lane]


def precision_for(size: int) -> type:
    """The dtype of a matrix over so many points. Above this, halving its memory matters more."""
    return np.float64 if size <= 4096 else np.float32


def warn_of_zero_columns(coordinates: Array, cause: str = "positive eigenvalues") -> None:
    used = int(np.nan_to_num(coordinates).any(axis=0).sum())
    if used < coordinates.shape[1]:
        warn(
            f"n_components={coordinates.shape[1]}, but there are only {used} {cause}. "
            "The other columns are zero."
        )
