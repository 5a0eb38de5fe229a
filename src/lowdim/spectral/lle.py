"""LLE of one connected component: the coordinates that best keep its local linear relations."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph

from lowdim.core.fields import State
from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.graph.components import connected_components
from lowdim.graph.edges import directed, heads_of
from lowdim.graph.local import has_true_grams, local_grams, neighborhoods_per_block
from lowdim.linalg.eigen import with_fixed_signs
from lowdim.linalg.products import weighted_mean
from lowdim.neighbors.knn import KNN
from lowdim.runtime.memory import require_memory
from lowdim.runtime.parallel import parallel_for
from lowdim.spectral import patches
from lowdim.spectral.eigensolvers import Problem, bottom_eigenpairs

VARIANTS = ("standard", "modified", "hessian", "ltsa")
LESS_MEMORY = "Lower n_neighbors, or fit a sample of the rows and transform the rest."
_PATCH_BYTES = 16  # for a cell of a patch: its value, in a block and then among all
_BLOCK_CELLS = 1 << 19  # of patches, that a thread sums at a time
_MOST_OPENINGS = 100  # rounds of linking closed groups, which may join into larger closed ones


@dataclass(frozen=True)
class LLEEmbedding:
    """The LLE coordinates of one connected component, and its out-of-sample extension."""

    coordinates: Array
    reg: float
    eigenvalues: Array | None = None  # only a fit knows these two
    solver: str | None = None

    @classmethod
    def fit(
        cls,
        points: Points,
        members: Array,
        indices: Array,
        graph: Sparse,
        method: str,
        reg: float,
        n_components: int,
    ) -> "LLEEmbedding":
        """Embed the points `members` by one of the `VARIANTS`.

        `indices` lists their neighbours and `graph` links them, both numbered among the members.
        """
        if len(members) == 1:
            return cls(np.zeros((1, n_components)), reg, np.zeros(n_components))
        indices, anchor = _opened(indices, graph, method in ("standard", "modified"))
        present, size = indices >= 0, len(members)
        among_points = np.where(present, members[indices], -1).astype(np.int32)

        def solve(local_problem: Callable[[Array, slice], Array]) -> Array:
            def work(start: int, stop: int) -> Array:
                neighbors = among_points[start:stop]
                # Measured anew, since a graph from elsewhere may hold other distances.
                distances = points.space.measure(points.batch(members[start:stop]), neighbors)
                return local_problem(_grams(points, KNN(neighbors, distances)), slice(start, stop))

            block = neighborhoods_per_block(points, indices.shape[1])
            return np.concatenate(
                parallel_for(work, size, block, "Fitting patches", points.is_serial)
            )

        if method != "standard":
            work = f"LLE with method={method!r} of {size:,} rows"
            require_memory(_PATCH_BYTES * size * (indices.shape[1] + 1) ** 2, work, LESS_MEMORY)
        if method == "standard":
            weights = solve(lambda G, at: patches.reconstruction_weights(G, present[at], reg))
            matrix = sp.eye_array(size, format="csr") - directed(indices, weights)
        elif method == "modified":
            typical = float(np.median(solve(lambda G, _: patches.flatness(G, n_components))))
            matrix = _assembled(
                solve(lambda G, at: patches.modified_patches(G, present[at], reg, typical)), indices
            )
        else:
            inside, hessian = np.c_[_needs_own_patch(indices), present], method == "hessian"
            matrix = _assembled(
                solve(lambda G, at: patches.tangent_patches(G, inside[at], n_components, hessian)),
                indices,
            )
        problem = Problem(
            matrix, np.ones(size), graph, True, anchor if method == "standard" else None
        )
        values, vectors, solver = bottom_eigenpairs(problem, n_components)
        return cls(with_fixed_signs(vectors), reg, values, solver)

    def to_state(self) -> State:
        return {"coordinates": self.coordinates}

    def place(self, points: Points, neighbors: KNN, local: KNN) -> Array:
        def work(start: int, stop: int) -> Array:
            block = neighbors.rows(slice(start, stop))
            weights = patches.reconstruction_weights(
                _grams(points, block), block.indices >= 0, self.reg
            )
            return weighted_mean(self.coordinates, local.indices[start:stop], weights)

        size = neighborhoods_per_block(points, local.indices.shape[1])
        return np.concatenate(parallel_for(work, len(local.indices), size, serial=points.is_serial))


def _grams(points: Points, neighbors: KNN) -> Array:
    """Each neighbourhood's Gram matrix, made semidefinite where the metric is not Euclidean."""
    grams = local_grams(points, replace(neighbors, indices=np.ascontiguousarray(neighbors.indices)))
    return grams if has_true_grams(points) else patches.semidefinite(grams)


def _opened(indices: Array, graph: Sparse, needs_one_core: bool) -> tuple[Array, int]:
    """Extend the neighbours until every point depends on one core. Return them and a core point.

    A group that lists only its own members can be moved at no cost. It adds a null vector,
    which turns the map into a few dots. So one member also lists a point that links to it.
    """
    heads, indices = heads_of(graph), indices.copy()
    for _ in range(_MOST_OPENINGS):
        listed = directed(indices, np.ones(indices.shape))
        count, groups = csgraph.connected_components(listed, connection="strong")
        leaving = groups[((groups[indices] != groups[:, None]) & (indices >= 0)).any(axis=1)]
        closed = np.setdiff1d(np.arange(count), leaving)
        core = closed[np.bincount(groups)[closed].argmax()]
        # A point that lists nothing is such a group too, and has no patch.
        closed = closed[(closed != core) & (needs_one_core | (np.bincount(groups)[closed] == 1))]
        if not len(closed):
            break
        exits = np.flatnonzero(
            np.isin(groups[heads], closed) & (groups[heads] != groups[graph.indices])
        )
        exits = exits[np.argsort(graph.data[exits], kind="stable")]
        exits = exits[np.unique(groups[heads[exits]], return_index=True)[1]]
        if (indices[heads[exits], -1] >= 0).any():
            indices = np.pad(indices, ((0, 0), (0, 1)), constant_values=-1)
        indices[heads[exits], -1] = graph.indices[exits]
        indices = np.take_along_axis(indices, np.argsort(indices < 0, axis=1, kind="stable"), 1)
    members = np.flatnonzero(groups == core)
    return indices, int(members[np.diff(graph.indptr)[members].argmax()])


def _needs_own_patch(indices: Array) -> Array:
    """A mask of the points that belong to their own patch.

    A patch holds only a point's neighbours, unless that leaves it or the patches unlinked.
    """
    unlisted = np.bincount(indices[indices >= 0], minlength=len(indices)) == 0
    own = np.where(unlisted, np.arange(len(indices)), -1)
    holds = directed(np.c_[indices, own], np.ones((len(indices), indices.shape[1] + 1), np.float32))
    links = sp.block_array([[None, holds], [holds.T, None]], format="csr")
    return unlisted | connected_components(links).any()


def _assembled(forms: Array, indices: Array) -> Sparse:
    """The sum of the patches. Each point's row sums its rows in the patches that hold it."""
    size, width = forms.shape[:2]
    members, rows = np.c_[np.arange(size), indices].astype(np.int32), forms.reshape(-1, width)
    holders = directed(members.reshape(-1, 1), np.ones((size * width, 1), bool), size).tocsc()

    def work(start: int, stop: int) -> Sparse:
        starts = holders.indptr[start : stop + 1]
        held = holders.indices[starts[0] : starts[-1]]
        columns = members[held // width].clip(min=0).ravel()
        block = sp.csr_array(
            (rows[held].ravel(), columns, (starts - starts[0]) * width), (stop - start, size)
        )
        block.sum_duplicates()
        block.eliminate_zeros()
        return block.copy()  # without the room of the duplicates

    return sp.vstack(parallel_for(work, size, _BLOCK_CELLS // width**2), format="csr")
