"""The choice of landmarks: the points whose pairs a method uses, before it places the others."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from lowdim.core import parameters
from lowdim.core.errors import ParameterError
from lowdim.core.types import Array
from lowdim.data.points import FIT_A_SAMPLE, Points
from lowdim.data.spaces.base import FARTHEST
from lowdim.runtime import memory

# Every point's distances to some of the points, as (points, those)
Measure: TypeAlias = Callable[[Array], Array]
# The bytes that a fit takes with so many landmarks
Cost: TypeAlias = Callable[[int], float]

_PIVOTS = 7  # enough that their median distance ignores an outlier among them, and cheap
_SETTLING_BYTES = 5e8  # the most that "auto" spends on an exact fit, about what Isomap's takes
_ADVISED_SHARE = 0.25  # of the memory left, since the rest of a fit needs some too


def check_landmarks(value: Any, n_components: int) -> Any:
    """Check `n_landmarks`: "auto", None, or a number that can span the map."""
    value = parameters.count_or("n_landmarks", value, ("auto", None))
    if isinstance(value, int) and value <= n_components:
        raise ParameterError(f"n_landmarks={value} must exceed n_components={n_components}.")
    return value


@dataclass(frozen=True)
class Landmarks:
    """A sample of the points, with the chance that each had of being drawn."""

    indices: Array  # ascending
    chances: Array

    def __len__(self) -> int:
        return len(self.indices)

    @classmethod
    def draw(cls, count: int, counts: Array, measure: Measure, seed: int) -> "Landmarks":
        """`count` landmarks, or all, among points that have `counts` copies each.

        Half of a point's chance follows its copies, and half its share of the sum of squares,
        as in a coreset. So what could move an axis alone is certain to be drawn. The sample is
        stratified by the nearest of a few random pivots, and by the distance to that.
        """
        size, rng = len(counts), np.random.default_rng(seed)
        if count >= size:
            return cls(np.arange(size), np.ones(size))
        shares = counts / counts.sum()
        pivots = np.unique(rng.choice(size, _PIVOTS, p=shares))
        distances = np.fmin(measure(pivots), FARTHEST, dtype=np.float64)
        squares = np.median(distances, axis=1) ** 2
        squares += 1e-9 * np.median(squares) + 1e-100  # so that no point is without a chance
        chances = _capped(_capped(shares, count / 2) + _capped(shares * squares, count / 2), count)
        certain, others = np.flatnonzero(chances == 1), rng.permutation(np.flatnonzero(chances < 1))
        others = others[np.lexsort((distances.min(1)[others], distances.argmin(1)[others]))]
        ticks = rng.random() + np.arange(count - len(certain))
        drawn = others[np.searchsorted(np.cumsum(chances[others])[:-1], ticks)]
        indices = np.union1d(certain, drawn)
        return cls(indices, chances[indices])

    @classmethod
    def among(cls, points: Points, count: int, seed: int) -> "Landmarks":
        """`count` landmarks, or all, among the points that have a mass, by their distances."""
        weighed = points.weighed

        def measure(pivots: Array) -> Array:
            return points.distances(points.batch(weighed), weighed[pivots])

        drawn = cls.draw(count, points.masses[weighed], measure, seed)
        return cls(weighed[drawn.indices], drawn.chances)

    def weights(self, counts: Array) -> Array:
        """The rows that each stands for: its own, and a share of those that were not drawn."""
        own = counts[self.indices].astype(np.float64)
        others = own * (1 / self.chances - 1)
        return own + others * ((counts.sum() - own.sum()) / (others.sum() or 1))


@dataclass(frozen=True)
class LandmarkRule:
    """What `n_landmarks="auto"` means for one method."""

    exact_up_to: int  # so many points are all landmarks
    count: int  # the landmarks among more
    per_dimension: int = 2  # but at least so many for each coordinate, which they must span
    most_values: int | None = None  # fewer, if landmarks × points would exceed this
    fewest: int = 0  # but never fewer than this

    def number(self, size: int, setting: Any, n_components: int) -> int:
        """How many of `size` points are landmarks, under the `n_landmarks` in `setting`."""
        if setting != "auto":
            return min(setting or size, size)
        if size <= self.exact_up_to:
            return size
        count = min(self.count, self.most_values // size) if self.most_values else self.count
        return min(max(count, self.fewest, self.per_dimension * n_components), size)

    def affordable(self, size: int, setting: Any, n_components: int, cost: Cost) -> int:
        """That number, or an error that names one whose `cost` fits in memory."""
        return next(self.attempts(size, setting, n_components, cost))

    def attempts(self, size: int, setting: Any, n_components: int, cost: Cost) -> Iterator[int]:
        """That number, and then all points if "auto" may spend so much on an unsettled fit."""
        automatic = {self.number(size, "auto", n_components)}
        if cost(size) <= _SETTLING_BYTES:
            automatic.add(size)
        is_automatic = setting == "auto"
        for count in (
            sorted(automatic) if is_automatic else [self.number(size, setting, n_components)]
        ):
            if cost(count) > (left := memory.memory_left()):
                most = bisect_right(range(count), _ADVISED_SHARE * left, key=cost) - 1
                remedy = f"Use n_landmarks={most}, or fewer."
                if most <= n_components:
                    remedy = FIT_A_SAMPLE
                elif max(automatic) <= most:
                    remedy = "Use n_landmarks='auto'."
                work = f"A map of {size:,} rows with {count:,} of them as landmarks"
                memory.require_memory(cost(count), work, remedy)
            yield count


def landmark_count(landmarks: Array | None, size: int) -> int | None:
    """The value of `n_landmarks` that gives these landmarks: None if they are all the points."""
    return None if landmarks is None or len(landmarks) == size else len(landmarks)


def _capped(sizes: Array, total: float) -> Array:
    """Chances that sum to `total`, and follow the positive `sizes` up to a cap of 1."""
    ranked = np.sort(sizes)
    rest = np.cumsum(ranked)[::-1]  # the sum of all but the 0, 1, 2, … largest
    factors = (total - np.arange(len(sizes))) / rest
    return np.minimum(sizes * factors[np.argmax(factors * ranked[::-1] <= 1)], 1)
