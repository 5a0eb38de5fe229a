"""The division of space among the shards: k-means cells, of which each shard has a few."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.linalg.products import rowwise_product
from lowdim.linalg.randomized_pca import principal_axes
from lowdim.neighbors.ann.quantizer import k_means
from lowdim.runtime.parallel import parallel_for

_BLOCK_CELLS = 1 << 19
_AXES = 64


@dataclass(frozen=True)
class Voronoi:
    """Cells around centres. Long rows go by their principal axes, which only shorten distances."""

    positions: Array
    axes: Array | None

    @classmethod
    def fit(cls, sample: Array, count: int, rng: np.random.Generator) -> "Voronoi":
        axes = None
        if (
            sample.shape[1] > 2 * _AXES
        ):  # in float64, so that they are orthonormal to the last digits
            axes = principal_axes(sample[draw(4096, len(sample), rng)].astype(float), _AXES, rng)
        sample = cls(sample, axes).shortened(sample)
        return cls(k_means(sample, min(count, len(sample)), rng), axes)

    def shortened(self, rows: Array) -> Array:
        return rows.astype(np.float64) if self.axes is None else rowwise_product(rows, self.axes)

    def nearest(self, rows: Array) -> Array:
        def work(start: int, stop: int) -> Array:
            return self._scores(self.shortened(rows[start:stop])).argmin(axis=1).astype(np.int32)

        return np.concatenate(parallel_for(work, len(rows), _BLOCK_CELLS // len(self.positions)))

    def gaps(self, rows: Array) -> Array:
        """A cell lies wholly beyond the plane halfway between its centre and the row's own."""
        rows = self.shortened(rows)
        scores = self._scores(rows)
        own, line = np.unique(scores.argmin(axis=1), return_inverse=True)
        scores -= scores.min(axis=1, keepdims=True)
        scores -= 1e-13 * np.square(rows).sum(axis=1, keepdims=True)  # for round-off
        spans = cdist(self.positions[own], self.positions).clip(min=1e-100)
        return scores.clip(min=0) / spans[line]

    def _scores(self, rows: Array) -> Array:
        """Half the squared distances, less a term that is the same for all centres."""
        return np.square(self.positions).sum(axis=1) / 2 - rowwise_product(rows, self.positions.T)


@dataclass(frozen=True)
class Regions:
    """Each row's results depend on that row alone, and so not on how the data are chunked."""

    centres: Voronoi
    cells: Array  # the first shard's cells, then the second's, and so on
    starts: Array  # where each shard's cells begin in that list

    @classmethod
    def build(cls, centres: Voronoi, cell_of: Array, most: int) -> tuple["Regions", Array]:
        """Group the cells into shards of at most so many points. Also return each point's shard."""
        used, cell_of, counts = np.unique(cell_of, return_inverse=True, return_counts=True)
        by_cell = np.split(np.argsort(cell_of, kind="stable"), np.cumsum(counts)[:-1])
        centres = replace(centres, positions=centres.positions[used])
        shard_of = np.empty(len(cell_of), np.int32)
        lists: list[Array] = []
        for group in _groups(centres.positions, counts, np.arange(len(used)), most):
            members = np.concatenate([by_cell[cell] for cell in group])
            for part in np.array_split(members, -(-len(members) // most)):  # one crowded cell
                shard_of[part] = len(lists)
                lists.append(group)
        starts = np.cumsum([0, *map(len, lists[:-1])])
        return cls(centres, np.concatenate(lists), starts), shard_of

    def homes(self, rows: Array) -> Array:
        """The shard in whose region each row lies."""
        place = np.unique(self.cells, return_index=True)[1][self.centres.nearest(rows)]
        return np.searchsorted(self.starts, place, "right") - 1

    def gaps(self, rows: Array) -> Array:
        """For each row and shard, a Euclidean distance within which the shard has no point."""
        return np.minimum.reduceat(self.centres.gaps(rows)[:, self.cells], self.starts, axis=1)

    def within(self, rows: Array, radii: Array) -> list[Array]:
        """For each shard, the rows whose ball reaches into its region."""

        def work(start: int, stop: int) -> Array:
            return sp.csr_array(self.gaps(rows[start:stop]) <= radii[start:stop, None])

        size = _BLOCK_CELLS // len(self.cells)
        reached = sp.vstack(parallel_for(work, len(rows), size), format="csc")
        return np.split(reached.indices, reached.indptr[1:-1])


def _groups(centres: Array, counts: Array, cells: Array, most: int) -> Iterator[Array]:
    """Cut the cells in two along their main axis, where the halves differ most, and so on."""
    total = counts[cells].sum()
    if total <= most or len(cells) == 1:
        yield cells
        return
    offsets = centres[cells] - counts[cells] @ centres[cells] / total
    weighted = offsets * np.sqrt(counts[cells])[:, None]
    along = offsets @ np.linalg.svd(weighted, full_matrices=False)[2][0]
    order = np.argsort(along, kind="stable")
    share = np.cumsum(counts[cells[order]])[:-1] / total
    parting = np.cumsum((counts[cells] * along)[order])[:-1] ** 2 / (share * (1 - share))
    lopsidedness = np.abs(share - 0.5)
    fair = lopsidedness <= max(0.2, lopsidedness.min())
    for half in np.split(cells[order], [np.argmax(np.where(fair, parting, -1)) + 1]):
        yield from _groups(centres, counts, half, most)
