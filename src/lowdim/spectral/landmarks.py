"""The choice of landmarks: the points whose pairs a method uses, before it places the others."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdim.core import parameters
from lowdim.core.errors import ParameterError
from lowdim.core.sampling import draw
from lowdim.core.types import Array


def check_landmarks(value: Any, n_components: int) -> Any:
    """Check `n_landmarks`: "auto", None, or a number that can span the map."""
    value = parameters.count_or("n_landmarks", value, ("auto", None))
    if isinstance(value, int) and value <= n_components:
        raise ParameterError(f"n_landmarks={value} must exceed n_components={n_components}.")
    return value


@dataclass(frozen=True)
class LandmarkRule:
    """What `n_landmarks="auto"` means for one method."""

    exact_up_to: int  # so many points are all landmarks
    count: int  # the landmarks among more
    per_dimension: int = 2  # but at least so many for each coordinate, which they must span
    most_values: int | None = None  # fewer, if landmarks × points would exceed this
    fewest: int = 0  # but never fewer than this

    def choose(self, size: int, setting: Any, n_components: int, seed: int) -> Array:
        """The landmarks among `size` points under the `n_landmarks` in `setting`: all, or a few.

        A few are drawn at random, since spread-out ones would give outliers too much weight.
        """
        if setting != "auto":
            return draw(setting or size, size, seed)
        if size <= self.exact_up_to:
            return np.arange(size)
        count = min(self.count, self.most_values // size) if self.most_values else self.count
        return draw(max(count, self.fewest, self.per_dimension * n_components), size, seed)


def landmark_count(landmarks: Array | None, size: int) -> int | None:
    """The value of `n_landmarks` that gives these landmarks: None if they are all the points."""
    return None if landmarks is None or len(landmarks) == size else len(landmarks)
