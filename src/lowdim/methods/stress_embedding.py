"""The base of MDS and Sammon's mapping, which differ in how they weigh a pair's misfit."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from lowdim.core import parameters
from lowdim.core.fields import STATISTIC, Count, Maybe, Plain, Schema, State
from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.layout.initialization import check_init
from lowdim.layout.loop import Callback, check_callback
from lowdim.methods.base import WarmUp
from lowdim.methods.weighted import WeightedEmbedding
from lowdim.spectral.landmarks import check_landmarks, landmark_count
from lowdim.stress.fit import STRESS_INITS, STRESS_MAP, StressMap, StressSettings, minimize_stress
from lowdim.stress.weights import check_weights


class StressEmbedding(WeightedEmbedding):
    """Minimises a stress over all pairs of landmarks, and places the other rows against them."""

    init: Any
    n_init: int | str
    max_iter: int
    eps: float
    n_landmarks: int | str | None
    callback: Callback | None

    _ATTRIBUTES: ClassVar[Schema] = {
        "stress_": STATISTIC,
        "normalized_stress_": Plain(bool),
        "n_iter_": Count(),
        "n_init_": Maybe(Count(1)),
        "n_landmarks_": Maybe(Count(1)),
    }
    _STATE: ClassVar[Schema] = STRESS_MAP
    # The pairs among more rows are in float32.
    _WARM_UP: ClassVar[Sequence[WarmUp]] = [WarmUp({}), WarmUp({}, 1100)]

    @abstractmethod
    def _stress(self) -> tuple[str, bool]:
        """The kind of stress, and whether `stress_` is normalised."""

    def _check(self, n_components: int) -> StressSettings:
        kind, is_normalized = self._stress()
        check_callback(self.callback)
        check_init(self.init, n_components, STRESS_INITS)
        return StressSettings(
            kind,
            n_components,
            parameters.count_or("n_init", self.n_init, ("auto",)),
            parameters.integer("max_iter", self.max_iter, 0),
            parameters.number("eps", self.eps),
            check_landmarks(self.n_landmarks, n_components),
            is_normalized,
        )

    def _embed(
        self,
        points: Points,
        settings: StressSettings,
        seed: int,
        weights: Any = None,
        **extras: Any,
    ) -> Array:
        weights = None if weights is None else check_weights(weights, points.n_rows)
        best = minimize_stress(points, settings, self.init, self.callback, seed, weights)
        coordinates = best.model.all_coordinates(points)
        best = best.over_all(points, coordinates)
        self._map, self.n_iter_, self.n_init_ = best.model, best.n_iter, best.n_init
        self.n_landmarks_ = landmark_count(best.model.landmarks, len(points.weighed))
        self.normalized_stress_, unit = settings.is_normalized, points.space.unit
        self.stress_ = best.normalized if settings.is_normalized else best.stress * unit * unit
        return coordinates * unit

    def _place(self, batch: Batch, settings: StressSettings) -> Array:
        return self._map.place(self._points, batch) * self._points.space.unit

    def _export_state(self) -> State:
        return self._map.to_state()

    def _import_state(self, state: State) -> None:
        self._map = StressMap.from_state(state, self._settings.kind)
