"""The kNN search on the card, for dense rows that rank as Euclidean ones do.

Every distance is the true one, and no product of matrices proposes candidates. So a row's result
does not depend on its batch, or on how much of the card's memory is free.
"""

import math
import threading
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np

from lowdim.backends.cuda.device import Device, current_device
from lowdim.backends.cuda.ivf import EXACT_MARGIN, DeviceIVF, Probed, list_count
from lowdim.backends.cuda.memory import Budget
from lowdim.backends.cuda.rows import Rows
from lowdim.core.types import Array
from lowdim.data.spaces.base import Batch, Space
from lowdim.data.spaces.features import DenseFeatures
from lowdim.neighbors.ann.kdtree import MOST_COLUMNS
from lowdim.neighbors.ann.search import CPUSearch
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.search import SearchOptions
from lowdim.neighbors.tuning import GroundTruth, recall_sample

_LABEL = "Finding neighbours"
# A neighbour in a random direction changes the distance to a centroid by about r / √width. A sample
# of well-separated clusters would need no margin, but small groups between them need this much.
_LEAST_MARGIN = 1.0
_TRIED_MARGINS = 64  # evenly spaced in their logarithm, up to the exact one


def can_search(space: Space) -> TypeGuard[DenseFeatures]:
    """Whether the card can search these points."""
    return type(space) is DenseFeatures and space.metric.ranks_as_euclidean


class _Tuned:
    """An index on one card, with the margin that reaches the recall for k neighbours."""

    def __init__(
        self, device: Device, rows: Array, k: int, options: SearchOptions, reserved: int
    ) -> None:
        n_lists = list_count(len(rows), k)
        budget = Budget.plan(device, rows, k, n_lists, reserved)
        self.device, self.k, self.workspace = device, k, budget.workspace
        self.points: Rows | None = Rows(device, rows, budget.workspace, budget.keeps_rows)
        self.index = DeviceIVF(self.points, n_lists, options.seed, budget.room)
        self.margin, self.truth = EXACT_MARGIN, None
        if not options.is_exact(len(rows), k, rows.shape[1] <= MOST_COLUMNS):
            self.margin, self.truth = self._tune(rows, options)

    def _tune(self, rows: Array, options: SearchOptions) -> tuple[float, GroundTruth]:
        """About the least margin that reaches the recall on a sample, from one exact search."""
        device, index, sample = self.device, self.index, recall_sample(len(rows), options.seed)
        queries = Rows(device, rows[sample], self.workspace)
        near = index.near(queries)
        exact = index.search(queries, sample, near, self.k, EXACT_MARGIN)
        points, distances = map(device.download, exact.best.unpacked(rows.dtype, takes_root=True))
        truth = GroundTruth(sample, distances[:, -1].astype(np.float64), self.k)
        needed = index.margins_needed(queries.values, near, exact.reach, points)
        least = _LEAST_MARGIN / math.sqrt(rows.shape[1])
        for margin in np.geomspace(least, EXACT_MARGIN, _TRIED_MARGINS):
            found = np.where(needed <= margin, distances, np.inf)
            if truth.recall_lower_bound(found) >= options.recall:
                break
        return float(margin), truth


class CUDASearch:
    """Finds neighbours among a space's points, for those points and for new rows.

    What it holds on the card follows from the points and the seed, so a pickle leaves that out.
    """

    def __init__(self, space: DenseFeatures, options: SearchOptions, reserved: int = 0) -> None:
        """`reserved` is what the layout of a fit will need of the card's memory."""
        self.space, self.options, self.reserved = space, options, reserved
        self.rows: Rows | None = None  # the points, which a fit's search leaves for its PCA
        self._tuned: _Tuned | None = None
        self._lock = threading.Lock()  # streamed lists have one buffer

    def __reduce__(self) -> tuple[Any, ...]:
        return CUDASearch, (self.space, self.options)

    def knn_graph(self, k: int) -> KNN:
        """Each point's k nearest others. The index is then dropped, to make room."""
        rows = self.space.rows
        tuned = _Tuned(current_device(), rows, k, self.options, self.reserved)
        index, points, truth = tuned.index, tuned.points, tuned.truth
        assert points is not None
        probed = index.search(
            points, np.arange(len(rows)), index.point_near, k, tuned.margin, _LABEL
        )
        found, self.rows = self._neighbors(tuned, probed), points if self.reserved else None
        if truth is None:
            return found.noting(method="exact")
        distances = found.distances[truth.points]
        recalls = truth.recalls(self.space.as_norms(distances))
        effort = {"n_probes": round(probed.n_probes), "margin": tuned.margin}
        return replace(found, recall=float(recalls.mean())).noting(method="approximate", **effort)

    def query(self, batch: Batch, k: int) -> KNN:
        """Each row's k nearest points. The margin is tuned on the points, not the batch."""
        device, rows = current_device(), self.space.rows
        with self._lock:
            if self._tuned is None or (self._tuned.device, self._tuned.k) != (device, k):
                self._tuned = None  # so that its memory is free for the next
                self._tuned = _Tuned(device, rows, k, self.options, self.reserved)
                self._tuned.points = None
            tuned, parts = self._tuned, []
            # The budget has room for the neighbours of as many queries as there are points.
            for start in range(0, len(batch.which), len(rows)):
                part = batch.take(slice(start, start + len(rows)))
                queries = Rows(device, part.rows[part.which], tuned.workspace)
                near = tuned.index.near(queries)
                probed = tuned.index.search(queries, part.query_ids, near, k, tuned.margin)
                parts.append(self._neighbors(tuned, probed))
        return KNN(np.vstack([p.indices for p in parts]), np.vstack([p.distances for p in parts]))

    def query_among(self, members: Array, batch: Batch, k: int) -> KNN:
        """Each row's k nearest among the points `members`. So few rows are left to the CPU."""
        return CPUSearch(self.space, self.options).query_among(members, batch, k)

    def with_recall(self, recall: float) -> "CUDASearch":
        return CUDASearch(self.space, self.options._replace(recall=recall), self.reserved)

    def _neighbors(self, tuned: _Tuned, probed: Probed) -> KNN:
        """A search's result on the host, in working distances."""
        takes_root = self.space.metric.is_norm
        found = probed.best.unpacked(self.space.rows.dtype, takes_root)
        indices, distances = map(tuned.device.download, found)
        distances = distances if takes_root else self.space.from_squares(distances)
        return KNN(indices, distances).noting(index="ivf", device="cuda")
