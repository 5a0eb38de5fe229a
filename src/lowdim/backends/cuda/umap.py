"""UMAP's optimiser on the card: one launch an epoch, and more in those of densMAP."""

import numpy as np

from lowdim.affinity.radii import WEAKEST_EDGE
from lowdim.backends.cuda.device import DeviceArray, Pacer
from lowdim.backends.cuda.fold import folded
from lowdim.backends.cuda.graph import DeviceGraph
from lowdim.backends.cuda.module import Module
from lowdim.core.types import Array, Sparse
from lowdim.layout.adam import MEAN_WEIGHT, VARIANCE_WEIGHT
from lowdim.layout.umap.density import LEAST_MEAN_SQUARE, MOST_FORCE, Correlation, RadiusSums
from lowdim.layout.umap.descent import POOL, Terms, UMAPDescent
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
            WEAKEST_EDGE=WEAKEST_EDGE,
            LEAST_MEAN_SQUARE=LEAST_MEAN_SQUARE,
            MOST_FORCE=MOST_FORCE,
        )
        # The kernel works in units of the spread, so that its constants suit any.
        self.heads = device.upload(initial / forces.spread, np.float32)
        self.fixed = None if fixed is None else device.upload(fixed / forces.spread, np.float32)
        self.next_heads = device.empty(initial.shape, np.float32)
        self.moments = [
            device.full(shape, 0, np.float32) for shape in (initial.shape, len(initial))
        ]
        self.pacer = Pacer(device)
        if forces.density:
            targets = forces.density.standardized()
            self.density = DeviceDensityForces(self.kernels, self.graph, initial.shape, targets)

    def run(self, first: int, stop: int) -> int:
        terms, rates, negatives, seed = self.epoch(first)
        table = self.heads if self.fixed is None else self.fixed
        numbers = self.forces.push_per_weight, *terms, *rates, negatives, seed
        points = self.heads, table, len(table)
        forces = self.density_forces(first, table, terms)
        extra = (table, 0) if forces is None else (forces, 1)  # a launch takes no null pointer
        results = *self.moments, self.next_heads
        self.kernels.epoch(len(self.heads), *self.graph.arrays, *points, *numbers, *extra, *results)
        self.heads, self.next_heads = self.next_heads, self.heads
        self.pacer.step()
        return first + 1

    def coordinates(self) -> Array:
        return self.device.download(self.heads).astype(np.float64) * self.forces.spread


class DeviceDensityForces:
    """The twin of `DensityForces`. Only the four sums of an epoch are copied to the host."""

    def __init__(
        self, kernels: Module, graph: DeviceGraph, shape: tuple[int, ...], targets: Array
    ) -> None:
        device, size = graph.device, len(targets)
        self.kernels, self.graph, self.targets = kernels, graph, device.upload(targets)
        self.totals, self.means = (device.empty(size, np.float32) for _ in range(2))
        self.shares = device.empty((len(RadiusSums._fields) * size, 1), np.float64)
        self.factors, self.forces = (device.empty(s, np.float32) for s in ((size, 2), shape))

    def measure(self, table: DeviceArray, terms: Terms) -> RadiusSums:
        device, size = self.graph.device, len(table)
        results = self.totals, self.means, self.shares
        self.kernels.map_radii(
            size, *self.graph.arrays, table, terms.a, terms.b, self.targets, *results
        )
        starts = range(0, len(self.shares), size)
        sums = [folded(device, self.shares[start : start + size]) for start in starts]
        return RadiusSums(*(device.download(total).item() for total in sums))

    def compute(self, table: DeviceArray, terms: Terms, correlation: Correlation) -> DeviceArray:
        size, (_, *derivative) = len(table), correlation
        self.kernels.density_factors(
            size, self.totals, self.means, self.targets, *derivative, self.factors
        )
        self.kernels.density_forces(
            size, *self.graph.arrays, table, terms.a, terms.b, self.factors, self.forces
        )
        return self.forces
