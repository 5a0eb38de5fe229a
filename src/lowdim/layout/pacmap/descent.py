"""What PaCMAP's optimisers share on every back end: the pairs, the course, and the cost."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from lowdim.core.sampling import evenly
from lowdim.core.types import Array, Sparse
from lowdim.layout.adam import AdamRates
from lowdim.layout.pacmap.forces import FAR, NEAR, WIDTHS, PaCMAPForces
from lowdim.layout.pacmap.pairs import draw_far_partners, no_pairs, pair_graph
from lowdim.layout.pacmap.schedule import ADAM_WEIGHTS, PaCMAPSchedule

_COST_SAMPLE = 2048  # points, so that a callback's cost takes little time on any graph


class Terms(NamedTuple):
    """One iteration's constants for each kind of pair. The force is strength Δ / (width + q)²."""

    strengths: tuple[np.float32, ...]
    widths: tuple[np.float32, ...]
    half_radius: np.float32  # unless it is 0, LocalMAP multiplies the near force by this over √q


class PaCMAPDescent(ABC):
    """The base of PaCMAP's optimisers. A back end supplies the kernel that runs an iteration."""

    def __init__(
        self,
        near: Sparse,
        initial: Array,
        forces: PaCMAPForces,
        schedule: PaCMAPSchedule,
        seed: int,
    ) -> None:
        self.forces, self.schedule, self.iteration = forces, schedule, 0
        self.seed = int(np.random.default_rng(seed).integers(1 << 62))
        size, near = len(initial), near.tocsr()
        # The next point stands in where all others are near ones.
        following = np.roll(np.arange(size, dtype=np.int32), -1)
        self.far = np.repeat(following[:, None], forces.n_far, axis=1)
        draw_far_partners(near, initial, np.inf, self.seed, self.far)
        mid_near = no_pairs(size) if forces.mid_near is None else pair_graph(forces.mid_near)
        self.graphs = [near, mid_near, pair_graph(self.far)]

    @abstractmethod
    def coordinates(self) -> Array:
        """The points' current coordinates."""

    @abstractmethod
    def _move(self, terms: Terms, rates: AdamRates) -> None:
        """Move every point by one step."""

    @abstractmethod
    def _load_far(self) -> None:
        """Take up the graph of far pairs, which has changed."""

    def step(self, iteration: int) -> bool:
        """Run one iteration. PaCMAP never stops early, so return False."""
        schedule, radius, self.iteration = self.schedule, self.forces.local_radius, iteration
        rates = AdamRates.from_rate(schedule.rate(iteration), iteration, ADAM_WEIGHTS)
        self._move(self.terms(iteration), rates)
        if radius and schedule.redraws(iteration):
            seed = self.seed + (iteration << 32)
            draw_far_partners(self.graphs[NEAR], self.coordinates(), radius, seed, self.far)
            self.graphs[FAR] = pair_graph(self.far)
            self._load_far()
        return False

    def terms(self, iteration: int) -> Terms:
        """The constants of an iteration, counted from 0."""
        strengths = -2 * np.multiply(self.schedule.weights(iteration), WIDTHS)
        radius = (self.forces.local_radius or 0) * self.schedule.is_local(iteration)
        return Terms(
            tuple(map(np.float32, strengths)),
            tuple(map(np.float32, WIDTHS)),
            np.float32(radius / 2),
        )

    @property
    def choices(self) -> dict[str, Any]:
        return {}

    def cost(self) -> float:
        """PaCMAP's loss for each point, under the last iteration's weights, on a fixed sample."""
        Y, total = self.coordinates(), 0.0
        sample, weights = evenly(_COST_SAMPLE, len(Y)), self.schedule.weights(self.iteration)
        for graph, weight, width in zip(self.graphs, weights, WIDTHS, strict=True):
            pairs = graph[sample].tocoo()
            q = 1 + np.square(Y[sample[pairs.row]] - Y[pairs.col]).sum(axis=1)
            total += abs(weight) * pairs.data @ ((q if weight > 0 else width) / (width + q))
        return float(total / len(sample) / 2)  # both ends list a pair
