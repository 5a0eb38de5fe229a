"""What MDS and Sammon's mapping share: the pairs, the starts, the landmarks and new rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import shortest_path

from lowdim.core.errors import warn
from lowdim.core.fields import POSITIVE, Floats, Indices, Maybe, Schema, State
from lowdim.core.types import Array, Matrix
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch, by_blocks
from lowdim.layout.initialization import check_init, given_init
from lowdim.layout.loop import Callback, optimize
from lowdim.spectral.centered_kernel import CenteredKernelEigen
from lowdim.spectral.landmarks import LandmarkRule
from lowdim.stress.isotonic import Disparities
from lowdim.stress.pairs import Pairs, masses_of, pairs_of
from lowdim.stress.smacof import SMACOF
from lowdim.stress.transform import place_by_stress

STRESS_INITS = ("classical_mds", "random")

# Rules that switch at a number of points. A non-metric iteration also sorts all pairs.
_METRIC_LANDMARKS = LandmarkRule(exact_up_to=5000, count=2000, a_dimension=0)
_NONMETRIC_LANDMARKS = LandmarkRule(exact_up_to=2000, count=1000, a_dimension=0)
# The local minima that matter are a small non-metric problem's, where more starts cost little.
_POINTS_IN_ALL_STARTS = 2000
_MOST_STARTS = 20  # as in vegan's metaMDS

STRESS_MAP: Schema = {
    "landmarks": Indices(("landmarks",), "points"),
    "coordinates": Floats(("landmarks", "dimensions")),
    "floor": POSITIVE,
    "curve": Maybe(Floats((2, "knots"))),
}


@dataclass(frozen=True)
class StressSettings:
    kind: str  # "metric", "nonmetric" or "sammon"
    n_components: int
    n_init: Any
    max_iter: int
    eps: float
    n_landmarks: Any
    is_normalized: bool  # whether the stress is reported so


@dataclass(frozen=True)
class StressMap:
    """The landmarks' map, in working units."""

    kind: str
    landmarks: Array
    coordinates: Array
    masses: Array
    floor: float  # Sammon's weights stop growing below this distance
    curve: tuple[Array, Array] | None = None

    @classmethod
    def from_state(cls, state: State, points: Points, kind: str) -> "StressMap":
        landmarks, curve = state["landmarks"], state["curve"]
        masses, knots = (
            masses_of(points, landmarks),
            None if curve is None else (curve[0], curve[1]),
        )
        return cls(kind, landmarks, state["coordinates"], masses, state["floor"], knots)

    def to_state(self) -> State:
        return {
            "landmarks": self.landmarks,
            "coordinates": self.coordinates,
            "floor": self.floor,
            "curve": None if self.curve is None else np.array(self.curve),
        }

    def place(self, points: Points, batch: Batch) -> Array:
        def place_block(block: Batch) -> Array:
            targets = points.distances(block, self.landmarks)
            weights = (
                self.masses / np.maximum(targets, self.floor)
                if self.kind == "sammon"
                else self.masses
            )
            if self.curve:
                targets = np.where(np.isfinite(targets), np.interp(targets, *self.curve), np.inf)
            return place_by_stress(self.coordinates, None, targets, weights)

        return by_blocks(place_block, batch, len(self.landmarks))

    def of_all(self, points: Points) -> Array:
        out, others = np.empty((len(points), self.coordinates.shape[1])), np.ones(len(points), bool)
        out[self.landmarks], others[self.landmarks] = self.coordinates, False
        if others.any():
            out[others] = self.place(points, points.batch(np.flatnonzero(others)))
        return out


@dataclass(frozen=True)
class Outcome:
    model: StressMap
    n_iter: int
    stress: float  # raw, in working units, and scaled up from landmarks to all rows
    normalized: float  # Kruskal's stress-1, or Sammon's stress
    n_init: int = 1  # the starts of which this was the best


class _Fit:
    """The solver, with its stress and map as the caller sees them."""

    def __init__(self, points: Points, landmarks: Array, pairs: Pairs, settings: StressSettings):
        self.points, self.landmarks, self.pairs, self.kind = points, landmarks, pairs, settings.kind
        is_ranked = self.kind == "nonmetric"
        self.ranking = (
            Disparities(pairs.distances, pairs.masses, pairs.weights) if is_ranked else None
        )
        self.solver = SMACOF(pairs, settings.eps, self.ranking)
        self.growth = float(len(points.unique.inverse) / pairs.masses.sum()) ** 2

    def step(self, iteration: int) -> bool:
        return self.solver.step(iteration)

    def cost(self) -> float:
        if self.kind != "metric":
            return self._normalized()
        return self.solver.stress * self.growth * self.points.space.unit * self.points.space.unit

    def coordinates(self) -> Array:
        return self._map().of_all(self.points) * self.points.space.unit

    def outcome(self, n_iter: int) -> Outcome:
        return Outcome(self._map(), n_iter, self.solver.stress * self.growth, self._normalized())

    def _map(self) -> StressMap:
        Y, pairs = self.solver.Y, self.pairs
        curve = self.ranking.curve(Y) if self.ranking else None
        return StressMap(self.kind, self.landmarks, Y, pairs.masses, pairs.floor, curve)

    def _normalized(self) -> float:
        solver, masses = self.solver, self.pairs.masses
        if self.ranking:
            return self.ranking.stress_1(solver.Y)
        if self.kind == "sammon":
            return solver.stress / (float(masses @ (self.pairs.distances @ masses)) / 2 or 1)
        return (solver.stress / (solver.size or 1)) ** 0.5


def minimize_stress(
    points: Points,
    settings: StressSettings,
    init: Any,
    callback: Callback | None,
    seed: int,
    weights: Matrix | None = None,
) -> Outcome:
    """The best of the starts. `weights` has an entry for each pair of rows."""
    # A sample of an incomplete matrix might not hang together.
    setting = settings.n_landmarks if weights is None and points.is_fully_measurable else None
    rule = _NONMETRIC_LANDMARKS if settings.kind == "nonmetric" else _METRIC_LANDMARKS
    landmarks = rule.choose(len(points), setting, settings.n_components, seed)
    pairs = pairs_of(points, landmarks, settings.kind, weights)
    fit, outcomes = _Fit(points, landmarks, pairs, settings), []
    for start in _starts(points, pairs, landmarks, settings, init, seed):
        fit.solver.restart(start)
        run = optimize(fit, settings.max_iter, callback, points.unique)
        outcomes.append(fit.outcome(run.n_iter))
        if run.was_stopped:
            break
    # Among equal minima the first start's wins, since it faces as classical scaling does.
    least = min(outcome.stress for outcome in outcomes)
    best = next(outcome for outcome in outcomes if outcome.stress <= least * (1 + 1e-6))
    too_few = best.normalized < 1e-3 and len(points) <= 4 * settings.n_components + 1
    if fit.ranking and (too_few or fit.ranking.is_degenerate(best.model.coordinates)):
        warn(
            f"The non-metric solution is degenerate (stress {best.normalized:.2g}): the order of "
            "the distances does not fix the map. There may be too few rows, or groups that share "
            "nothing. Try metric_mds=True, or embed each group alone."
        )
    return replace(best, n_init=len(outcomes))


def _starts(
    points: Points, pairs: Pairs, landmarks: Array, settings: StressSettings, init: Any, seed: int
) -> list[Array]:
    init, rng = check_init(init, settings.n_components, STRESS_INITS), np.random.default_rng(seed)
    if not isinstance(init, str):
        return [given_init(init, points.unique, points.space.unit)[landmarks]]
    count = settings.n_init
    if count == "auto":
        most = _MOST_STARTS if settings.kind == "nonmetric" else 1
        count = int(np.clip(_POINTS_IN_ALL_STARTS // len(landmarks), 1, most))
    shape = len(landmarks), settings.n_components
    starts = [rng.standard_normal(shape) * pairs.distances.mean() / 2 for _ in range(count)]
    if init == "classical_mds":
        distances = pairs.distances
        if (
            pairs.weights is not None
            and (missing := pairs.weights + np.eye(len(distances)) == 0).any()
        ):
            known = sp.csr_array(np.maximum(distances, 1e-30) * ~missing)
            distances = np.where(missing, shortest_path(known), distances)
        # A little noise parts points that the projection puts together, and fills empty axes.
        starts[0] = (
            CenteredKernelEigen.fit(distances, shape[1], pairs.masses).coordinates
            + 1e-6 * starts[0]
        )
    return starts
