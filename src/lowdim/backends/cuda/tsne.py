"""t-SNE's optimiser on the card.

The host plans each iteration's grid and decides when to stop, by the CPU's rules. For that it reads
one row of numbers an iteration: the map's corners, and the length of the gradient.
"""

import math

import numpy as np

from lowdim.backends.cuda.barnes_hut import DeviceTree, constants_of
from lowdim.backends.cuda.device import Device, DeviceArray
from lowdim.backends.cuda.distances import DeviceDistanceTerm, DeviceStitches
from lowdim.backends.cuda.fold import folded
from lowdim.backends.cuda.graph import DeviceGraph
from lowdim.backends.cuda.grid import DeviceGrid
from lowdim.core.types import Array, Sparse
from lowdim.layout.tsne.descent import Rates, TSNEDescent
from lowdim.layout.tsne.forces import TSNEForces
from lowdim.layout.tsne.repulsion import LEAST_NORMALIZER, RepulsionChoice
from lowdim.layout.tsne.schedule import GAIN_FALL, GAIN_RISE, LONGEST_STEP, TSNESchedule
from lowdim.layout.tsne.student import Student

LANES = 8  # threads that share a row's edges, and so read 32 adjacent bytes at a time


class DeviceRepulsion(RepulsionChoice):
    """The repulsion among the points in `table`. `push` and `total`, the Σ w, stay on the card."""

    def __init__(self, device: Device, table: DeviceArray, method: str, student: Student) -> None:
        super().__init__(table.shape, method, student)
        self.device, self.table = device, table
        self.push = device.empty(table.shape, np.float32)
        self.grid: DeviceGrid | None = None
        self.tree: DeviceTree | None = None

    def compute(self, low: Array, high: Array, precise: bool = False) -> None:
        """Run a round for points that lie between the corners `low` and `high`."""
        self._begin(high - low, precise)
        if self.uses_fft:
            self.grid = self.grid or DeviceGrid(self.device, self.table, self.student)
            sums = self.grid.repel(low, high, self.push)
        else:
            if self.tree is None:
                self.tree = DeviceTree(self.device, self.table, self.student)
            else:
                if self._regroups(high - low):
                    self.tree.split()
                self.tree.refit()
            sums = self.tree.repel(self._angle(precise), self.push)
        self.total = folded(self.device, sums)

    @property
    def normalizer(self) -> float:
        return max(self.device.download(self.total).item() - self.size, LEAST_NORMALIZER)


class CUDATSNEOptimizer(TSNEDescent):
    """Minimises KL(P ‖ Q) for a symmetric P that sums to 1. Every edge pulls in every iteration."""

    repulsion: DeviceRepulsion

    def __init__(
        self, P: Sparse, initial: Array, forces: TSNEForces, schedule: TSNESchedule
    ) -> None:
        super().__init__(initial.shape, forces, schedule)
        self.graph, width = DeviceGraph.from_graph(P), initial.shape[1]
        self.device = device = self.graph.device
        self.kernels = device.module(
            "tsne",
            DIM=width,
            **constants_of(self.student),
            LANES=LANES,
            GAIN_RISE=GAIN_RISE,
            GAIN_FALL=GAIN_FALL,
            LONGEST_STEP=LONGEST_STEP,
            LEAST_NORMALIZER=LEAST_NORMALIZER,
        )
        self.table = device.upload(initial, np.float32)
        self.velocity, self.gains = (device.empty(initial.shape, np.float32) for _ in range(2))
        self.pulls = device.empty((self.size * LANES, width), np.float32)
        self.summaries = device.full((self.size, 2 * width + 1), 0, np.float64)
        self.repulsion = DeviceRepulsion(device, self.table, forces.repulsion, self.student)
        held = device, self.table, self.pulls
        self.term = forces.pairs and DeviceDistanceTerm(forces.pairs, *held)
        self.stitches = forces.seams and DeviceStitches(forces.seams, *held)
        self._restart()
        self._magnify(np.zeros(width), 1)  # moves nothing, and finds the corners

    def coordinates(self) -> Array:
        return self.device.download(self.table).astype(np.float64)

    def cost(self) -> float:
        """The objective. A repulsion of its own keeps a callback from changing the fit."""
        repulsion = DeviceRepulsion(self.device, self.table, self.repulsion.method, self.student)
        repulsion.compute(*self._corners(), precise=True)
        return self._objective(repulsion.normalizer)

    def _forces(self, low: Array, high: Array, iteration: int | None) -> None:
        # The longest kernel goes first, and the others are queued while it runs.
        self.kernels.pull(len(self.pulls), *self.graph.arrays, self.table, self.pulls)
        self.repulsion.compute(low, high)

    def _move(self, rates: Rates) -> None:
        forces = self.pulls, self.repulsion.push, self.repulsion.total
        state = self.velocity, self.gains, self.table, self.summaries
        self.kernels.move(self.size, *forces, *rates, *state)
        self._summarize()

    def _restart(self) -> None:
        self.velocity.fill(0)
        self.gains.fill(1)

    def _magnify(self, center: Array, factor: float) -> None:
        state = self.velocity, self.table, self.summaries
        self.kernels.magnify(self.size, self.device.upload(center, np.float32), factor, *state)
        self._summarize()

    def _summarize(self) -> None:
        self.summary = self.device.download(folded(self.device, self.summaries))[0]

    def _corners(self) -> tuple[Array, Array]:
        high, negated_low = self.summary[:-1].astype(np.float32).reshape(2, -1)
        return -negated_low, high

    def _squared_gradient(self) -> float:
        return float(self.summary[-1])

    def _divergence(self, normalizer: float) -> float:
        costs = self.device.empty((len(self.pulls), 1), np.float64)
        self.kernels.edge_costs(len(costs), *self.graph.arrays, self.table, costs)
        return self.device.download(folded(self.device, costs)).item() + math.log(normalizer)
