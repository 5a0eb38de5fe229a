"""The course of t-SNE's gradient descent, which the optimisers of all back ends share."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from lowdim.core.types import Array
from lowdim.layout.tsne.distances import DistanceTerm
from lowdim.layout.tsne.forces import TSNEForces
from lowdim.layout.tsne.repulsion import RepulsionChoice
from lowdim.layout.tsne.schedule import CHECK_EVERY, CHECKS, TSNESchedule
from lowdim.layout.tsne.stitches import Stitches

# Exaggeration can shrink a map until float32 merges its points, so a tiny one is magnified.
_COLLAPSED_EXTENT, _MAGNIFIED_EXTENT = 1e-4, 1e-3
_CONVERGES_FROM_EXTENT = 1  # a smaller map has a tiny gradient, however far it is from a minimum


class Rates(NamedTuple):
    """The numbers that one iteration's step depends on."""

    exaggeration: np.float32
    learning_rate: np.float32
    momentum: np.float32
    min_gain: np.float32
    slope: np.float32  # the gradient's constant factor


class TSNEDescent(ABC):
    """The base of t-SNE's optimisers: the phases, and when to stop. A back end moves the points."""

    repulsion: RepulsionChoice
    term: DistanceTerm | None = None
    stitches: Stitches | None = None

    def __init__(self, shape: tuple[int, ...], forces: TSNEForces, schedule: TSNESchedule) -> None:
        self.schedule, self.size = schedule, shape[0]
        self.student = forces.student(shape[1])
        self.best, self.best_at = math.inf, 0

    def step(self, iteration: int) -> bool:
        schedule = self.schedule
        since = iteration - schedule.momentum_switch_iter
        if since == 0:
            self._restart()
        exaggeration, rate = schedule.exaggeration(iteration), schedule.rate(self.size, iteration)
        momentum = schedule.momentum if since < 0 else schedule.final_momentum
        low, high, rescaled = self._box()
        turn = None if rescaled or not iteration else iteration
        self._forces(low, high, turn)
        if self.term:  # it joins the attraction, but is not exaggerated
            self.term.pull(turn, 1 / (exaggeration * self.student.slope))
        if self.stitches:
            self.stitches.pull(since)
        values = exaggeration, rate, momentum, schedule.min_gain, self.student.slope
        self._move(Rates(*map(np.float32, values)))
        is_open = (high - low).max() > _CONVERGES_FROM_EXTENT
        return since >= 0 and is_open and self._has_converged(iteration, since)

    @property
    def choices(self) -> dict[str, Any]:
        return {"repulsion": self.repulsion.last_method}

    @abstractmethod
    def _forces(self, low: Array, high: Array, iteration: int | None) -> None:
        """Compute both forces. Given an iteration, some may be kept from earlier ones."""

    @abstractmethod
    def _move(self, rates: Rates) -> None:
        """Take one step along those forces."""

    @abstractmethod
    def _restart(self) -> None:
        """Set every velocity to 0, and every gain to 1."""

    @abstractmethod
    def _corners(self) -> tuple[Array, Array]:
        """The map's lowest and highest corner, in float32."""

    @abstractmethod
    def _magnify(self, center: Array, factor: float) -> None:
        """Move `center` to the origin, and scale the positions and velocities."""

    @abstractmethod
    def _squared_gradient(self) -> float:
        """The squared length of the last step's gradient."""

    @abstractmethod
    def _divergence(self, normalizer: float) -> float:
        """KL(P ‖ Q) = Σ p ln(p / w) + ln Z, given the normaliser Z."""

    def _objective(self, normalizer: float) -> float:
        """The divergence, with the distances' term if there is one."""
        return self._divergence(normalizer) + (self.term.cost() if self.term else 0)

    def _box(self) -> tuple[Array, Array, bool]:
        """The map's corners, after magnifying it if exaggeration has nearly collapsed it.

        So small a map moves the same at any scale, until float32 merges its points for good.
        """
        low, high = self._corners()
        extent = (high - low).max()
        if not 0 < extent < _COLLAPSED_EXTENT:
            return low, high, False
        self._magnify((low + high) / 2, _MAGNIFIED_EXTENT / extent)
        return *self._corners(), True

    def _has_converged(self, iteration: int, since: int) -> bool:
        """Whether the gradient has vanished, or the divergence has long stopped falling."""
        if math.sqrt(self._squared_gradient()) <= self.schedule.min_grad_norm:
            return True
        patience = self.schedule.n_iter_without_progress
        if since % (CHECK_EVERY * max(patience // (CHECKS * CHECK_EVERY), 1)):
            return False
        divergence = self._objective(self.repulsion.normalizer)
        if divergence < self.best:
            self.best, self.best_at = divergence, iteration
        return iteration - self.best_at >= patience
