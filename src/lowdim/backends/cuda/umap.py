"""UMAP's optimiser on the card: one launch an epoch, and nothing copied between them."""

import numpy as np

from lowdim.backends.cuda.device import Pacer
from lowdim.backends.cuda.graph import DeviceGraph
from lowdim.core.types import Array, Sparse
from lowdim.layout.adam import MEAN_WEIGHT, VARIANCE_WEIGHT
from lowdim.layout.umap.descent import POOL, UMAPDescent
from lowdim.layout.umap.forces import LEAST_SQUARE, PUSH_CAP, SOFTENING, UMAPForces
from lowdim.layout.umap.schedule import UMAPSchedule
from lowdim.runtime.simd.vector import WIDTH


class CUDAUMAPOptimizer(UMAPDescent):
    """Moves the rows of a graph: among themselves, or against a fixed map of its columns."""

    def __init__(
        self,
        graph: Sparse,
        initial: Array,
        forces: UMAPForces,
        schedule: UMAPSchedule,
        seed: int,
        fixed: Array | None = None,
    ) -> None:
        super().__init__(DeviceGraph.from_graph(graph), forces, schedule, seed)
        self.device = device = self.graph.device
        self.kernels = device.module(
            "umap",
            DIM=initial.shape[1],
            WIDTH=WIDTH,
            POOL=POOL,
            SOFTENING=SOFTENING,
            PUSH_CAP=PUSH_CAP,
            LEAST_SQUARE=LEAST_SQUARE,
            MEAN_WEIGHT=MEAN_WEIGHT,
            VARIANCE_WEIGHT=VARIANCE_WEIGHT,
        )
        # The kernel works in units of the spread, so that its constants suit any.
        self.heads = device.upload(initial / forces.spread, np.float32)
        self.fixed = None if fixed is None else device.upload(fixed / forces.spread, np.float32)
        self.next_heads = device.empty(initial.shape, np.float32)
        self.moments = [
            device.full(shape, 0, np.float32) for shape in (initial.shape, len(initial))
        ]
        self.pacer = Pacer(device)

    def step(self, iteration: int) -> bool:
        terms, rates, negatives, seed = self.epoch(iteration)
        table = self.heads if self.fixed is None else self.fixed
        numbers = self.forces.push_per_weight, *terms, *rates, negatives, seed
        points = self.heads, table, len(table)
        self.kernels.epoch(
            len(self.heads), *self.graph.arrays, *points, *numbers, *self.moments, self.next_heads
        )
        self.heads, self.next_heads = self.next_heads, self.heads
        self.pacer.step()
        return False

    def coordinates(self) -> Array:
        return self.device.download(self.heads).astype(np.float64) * self.forces.spread
