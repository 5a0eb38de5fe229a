"""What MDS and Sammon's mapping share: the pairs, the starts, the landmarks and new rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, shortest_path

from lowdim.core import parameters
from lowdim.core.errors import InputError, warn
from lowdim.core.memory import require_memory
from lowdim.core.types import Array, Matrix
from lowdim.layout.loop import Callback, check_callback, optimize
from lowdim.layout.start import check_init, given_start
from lowdim.neighbors.points import Points
from lowdim.neighbors.space import Batch
from lowdim.spectral.classical import by_blocks
from lowdim.spectral.scaling import Scaling, check_landmarks, choose_landmarks
from lowdim.stress.majorize import Majorizer, Pairs
from lowdim.stress.monotone import Ranking
from lowdim.stress.rows import place_by_stress

STARTS = ("classical_mds", "random")


@dataclass(frozen=True)
class StressSettings:
    kind: str  # "metric", "nonmetric" or "sammon"
    n_components: int
    n_init: Any
    max_iter: int
    eps: float
    n_landmarks: Any

    @classmethod
    def of(cls, model: Any, kind: str, n_components: int) -> "StressSettings":
        check_callback(model.callback)
        check_init(model.init, n_components, STARTS)
        return cls(
            kind,
            n_components,
            parameters.count_or("n_init", model.n_init, ("auto",)),
            parameters.integer("max_iter", model.max_iter, 0),
            parameters.number("eps", model.eps),
            check_landmarks(model.n_landmarks, n_components),
        )


@dataclass(frozen=True)
class StressMap:
    """The landmarks' map, in working units."""

    kind: str
    landmarks: Array
    coordinates: Array
    masses: Array
    floor: float  # Sammon's weights stop growing below this distance
    curve: tuple[Array, Array] | None = None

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


def minimize_stress(
    points: Points,
    settings: StressSettings,
    init: Any,
    callback: Callback | None,
    seed: int,
    weights: Matrix | None = None,
) -> Outcome:
    """`weights` has an entry for each pair of rows."""
    kind, unit, counts = settings.kind, points.space.unit, points.distinct.counts
    # A sample of an incomplete matrix might not hang together.
    setting = settings.n_landmarks if weights is None and points.is_fully_measurable else None
    sizes = (2000, 1000) if kind == "nonmetric" else (5000, 2000)
    landmarks = choose_landmarks(len(points), setting, *sizes, seed)
    pairs, floor = _pairs(points, landmarks, kind, weights)
    ranking = Ranking(pairs.distances, pairs.masses, pairs.weights) if kind == "nonmetric" else None
    solver = Majorizer(pairs, settings.eps, ranking)
    # Masses are counts over their common factor, so that repeating all rows changes nothing.
    growth = (counts.sum() / pairs.masses.sum()) ** 2

    def outcome(n_iter: int) -> Outcome:
        curve = ranking.curve(solver.Y) if ranking else None
        model = StressMap(kind, landmarks, solver.Y, pairs.masses, floor, curve)
        if kind == "sammon":
            normalized = solver.stress / (pairs.masses @ (pairs.distances @ pairs.masses) / 2 or 1)
        else:
            normalized = (
                ranking.stress_1(solver.Y)
                if ranking
                else (solver.stress / (solver.size or 1)) ** 0.5
            )
        return Outcome(model, n_iter, float(solver.stress * growth), float(normalized))

    class Watched:
        step = solver.step

        def cost(self) -> float:
            return (
                solver.stress * growth * unit * unit if kind == "metric" else outcome(0).normalized
            )

        def coordinates(self) -> Array:
            return outcome(0).model.of_all(points) * unit

    best: Outcome | None = None
    for start in _starts(points, pairs, landmarks, settings, init, seed):
        solver.restart(start)
        n_iter, stopped = optimize(Watched(), settings.max_iter, callback, points.distinct)
        if best is None or solver.stress * growth < best.stress * (1 - 1e-6):
            best = outcome(n_iter)
        if stopped:
            break
    assert best is not None
    if ranking and (
        ranking.is_degenerate(best.model.coordinates)
        or (best.normalized < 1e-3 and len(points) <= 4 * settings.n_components + 1)
    ):
        warn(
            f"The non-metric solution is degenerate (stress {best.normalized:.2g}): the order of "
            "the distances does not fix the map. There may be too few rows, or groups that share "
            "nothing. Try metric_mds=True, or embed each group alone."
        )
    return best


def _pairs(
    points: Points, landmarks: Array, kind: str, row_weights: Matrix | None
) -> tuple[Pairs, float]:
    size, counts = len(landmarks), points.distinct.counts[landmarks]
    plain = kind == "metric" and row_weights is None and points.is_fully_measurable
    remedy = "Use n_landmarks='auto', which needs all distances and no weights."
    require_memory(
        (5 if plain else 60) * size**2, f"Stress over all pairs of {size:,} rows", remedy
    )
    distances: Array = np.empty((size, size), np.float64 if size <= 1000 else np.float32)
    for start in range(0, size, 512):
        block = points.batch(landmarks[start : start + 512])
        distances[start : start + 512] = points.distances(block, landmarks)
    np.fill_diagonal(distances, 0)
    masses, weights = counts / np.gcd.reduce(counts), None
    if row_weights is not None:  # the mean weight between two points' rows
        point_of = points.distinct.point_of
        means = sp.csr_array((1 / counts[point_of], (point_of, np.arange(len(point_of)))))
        weights = means @ row_weights @ means.T
    if not points.is_fully_measurable:
        weights = np.isfinite(distances) * (1.0 if weights is None else weights)
    if weights is not None:
        np.fill_diagonal(weights, 0)
        if connected_components(sp.csr_array(weights))[0] > 1:
            raise InputError(
                "The known distances split the rows into groups with none between them."
            )
        distances[weights == 0] = 0
    floor = 1e-6 * float(distances.mean()) or 1.0
    if kind == "sammon":
        weights = (1 - np.eye(size) if weights is None else weights) / np.maximum(distances, floor)
    return Pairs(
        distances, masses, None if weights is None else weights.astype(distances.dtype)
    ), floor


def _starts(
    points: Points, pairs: Pairs, landmarks: Array, settings: StressSettings, init: Any, seed: int
) -> list[Array]:
    init, rng = check_init(init, settings.n_components, STARTS), np.random.default_rng(seed)
    if not isinstance(init, str):
        return [given_start(init, points.distinct)[landmarks] / points.space.unit]
    count = settings.n_init
    if count == "auto":  # the local minima that matter are a small non-metric problem's
        count = int(np.clip(2000 // len(landmarks), 1, 20)) if settings.kind == "nonmetric" else 1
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
        starts[0] = Scaling.of(distances, shape[1], pairs.masses).coordinates + 1e-6 * starts[0]
    return starts
