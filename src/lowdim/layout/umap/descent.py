"""What UMAP's optimisers share on every back end: each epoch's numbers, and the cost."""

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from lowdim.core.types import Array, Sparse
from lowdim.layout.adam import AdamRates
from lowdim.layout.umap.density import Correlation, RadiusSums
from lowdim.layout.umap.forces import DRAWS, PUSH, SOFTENING, UMAPForces
from lowdim.layout.umap.schedule import UMAPSchedule

POOL = 2048  # negatives come from a fresh sample each epoch, small enough to stay in cache
SEED_STEP = 1 << 32  # from one epoch to the next
_LARGEST_A = 1e12  # products with it then fit in float32
_COST_SAMPLE = 8192  # edges, so that a callback's cost takes little time on any graph


class Terms(NamedTuple):
    """One epoch's constants of the forces, for lengths in units of the spread."""

    a: np.float32
    b: np.float32
    push: np.float32
    spring: np.float32


class Epoch(NamedTuple):
    """All that changes from one epoch to the next."""

    terms: Terms
    rates: AdamRates
    negatives: int  # for each point
    seed: int


@lru_cache(8)  # every `transform` asks for the same
def epoch_numbers(a: float, b: float, schedule: UMAPSchedule, first: int, stop: int) -> Array:
    """A row of `Terms` and then `AdamRates` for each of some epochs."""
    rows = [
        (
            a,
            b,
            schedule.push(epoch),
            schedule.spring(epoch),
            *AdamRates.from_rate(schedule.rate(epoch), epoch),
        )
        for epoch in range(first, stop)
    ]
    return np.array(rows, np.float32)


class DensityKernels(Protocol):
    """A back end's two passes over the edges for densMAP. `table` has a row for each point."""

    def measure(self, table: Any, terms: Terms) -> RadiusSums:
        """Find the radii in the map."""

    def compute(self, table: Any, terms: Terms, correlation: Correlation) -> Any:
        """The forces that raise the correlation, in the form that the epoch's kernel takes."""


class UMAPDescent(ABC):
    """The base of UMAP's optimisers. A back end supplies the kernel that runs an epoch."""

    density: DensityKernels  # set if the forces have that term

    def __init__(
        self, graph: Sparse, forces: UMAPForces, schedule: UMAPSchedule, seed: int
    ) -> None:
        self.graph, self.forces, self.schedule = graph, forces, schedule
        self.seed = int(np.random.default_rng(seed).integers(1 << 62))
        self.total_weight = float(graph.tocsr().data.sum(dtype=np.float64)) if forces.density else 0
        self.shape = min(forces.a * forces.spread ** (2 * forces.b), _LARGEST_A), forces.b
        self.density_cost = 0.0  # before the last epoch's move

    @abstractmethod
    def run(self, first: int, stop: int) -> int:
        """Run one or more epochs from `first`, up to `stop`. Return the next one's number."""

    def step(self, iteration: int) -> bool:
        """Run one epoch. UMAP never stops early, so return False."""
        self.run(iteration, iteration + 1)
        return False

    @abstractmethod
    def coordinates(self) -> Array:
        """The points' current coordinates."""

    def epoch(self, iteration: int) -> Epoch:
        """The numbers of an epoch, counted from 0."""
        numbers = epoch_numbers(*self.shape, self.schedule, iteration, iteration + 1)[0]
        negatives = DRAWS * self.forces.negative_sample_rate
        terms, rates = Terms(*numbers[:4]), AdamRates(*numbers[4:])
        return Epoch(terms, rates, negatives, self.seed + iteration * SEED_STEP)

    def density_forces(self, iteration: int, table: Any, terms: Terms) -> Any:
        """densMAP's forces on the points at `table`, or None in an epoch that has none."""
        term = self.forces.density
        if term is None or not term.acts_in(iteration, self.schedule.n_iter):
            return None
        found = Correlation.from_sums(self.density.measure(table, terms), term.variance_shift)
        self.density_cost = -term.weight * found.value
        gain = found.gain * term.weight * self.total_weight
        return self.density.compute(table, terms, found._replace(gain=gain))

    @property
    def choices(self) -> dict[str, Any]:
        return {}

    def cost(self) -> float:
        """What the forces descend, per unit of edge weight. The cross-entropy is a sample's."""
        graph, forces, Y = self.graph.tocsr(), self.forces, self.coordinates()
        if not graph.nnz:
            return 0.0
        rng = np.random.default_rng(self.seed)
        entries = rng.integers(graph.nnz, size=_COST_SAMPLE)
        heads = Y[np.searchsorted(graph.indptr, entries, "right") - 1]

        def odds(tails: Array) -> Array:
            squared = np.square(heads - Y[tails]).sum(axis=1) + SOFTENING * forces.spread**2
            return forces.a * squared**forces.b

        push = forces.repulsion_strength * forces.negative_sample_rate * PUSH / 2
        costs = np.log1p(odds(graph.indices[entries]))
        costs += push * np.log1p(1 / odds(rng.integers(len(Y), size=len(entries))))
        return float(np.average(costs, weights=graph.data[entries])) + self.density_cost
