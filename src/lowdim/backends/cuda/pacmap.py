"""PaCMAP's optimiser on the card: one launch an iteration. The host draws the pairs."""

import numpy as np

from lowdim.backends.cuda.device import Pacer
from lowdim.backends.cuda.graph import DeviceGraph
from lowdim.core.types import Array, Sparse
from lowdim.layout.adam import AdamRates
from lowdim.layout.pacmap.descent import PaCMAPDescent, Terms
from lowdim.layout.pacmap.forces import FAR, PaCMAPForces
from lowdim.layout.pacmap.schedule import ADAM_WEIGHTS, PaCMAPSchedule


class CUDAPaCMAPOptimizer(PaCMAPDescent):
    """Moves the rows of a graph: among themselves, or against a fixed map of its columns."""

    def __init__(
        self,
        near: Sparse,
        initial: Array,
        forces: PaCMAPForces,
        schedule: PaCMAPSchedule,
        seed: int,
        fixed: Array | None = None,
    ) -> None:
        super().__init__(near, initial, forces, schedule, seed)
        self.edges = [DeviceGraph.from_graph(graph) for graph in (near, *self.graphs[1:])]
        self.device = device = self.edges[0].device
        mean, variance = ADAM_WEIGHTS
        self.kernels = device.module(
            "pacmap", DIM=initial.shape[1], MEAN_WEIGHT=mean, VARIANCE_WEIGHT=variance
        )
        self.heads = device.upload(initial, np.float32)
        self.fixed = None if fixed is None else device.upload(fixed, np.float32)
        self.next_heads = device.empty(initial.shape, np.float32)
        self.moments = [
            device.full(shape, 0, np.float32) for shape in (initial.shape, len(initial))
        ]
        self.pacer = Pacer(device)

    def coordinates(self) -> Array:
        return self.device.download(self.heads).astype(np.float64)

    def _move(self, terms: Terms, rates: AdamRates) -> None:
        kinds = zip(self.edges, terms.strengths, terms.widths, strict=True)
        pairs = [value for graph, *numbers in kinds for value in (*graph.arrays, *numbers)]
        points = self.heads, self.heads if self.fixed is None else self.fixed
        outputs = *self.moments, self.next_heads
        self.kernels.move_by_pairs(
            len(self.heads), *pairs, terms.half_radius, *points, *rates, *outputs
        )
        self.heads, self.next_heads = self.next_heads, self.heads
        self.pacer.step()

    def _load_far(self) -> None:
        del self.edges[FAR]  # first, so that the card never holds two
        self.edges.append(DeviceGraph.from_graph(self.graphs[FAR]))
