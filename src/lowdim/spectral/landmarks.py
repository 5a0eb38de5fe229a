"""The choice of landmarks."""

from typing import Any

from lowdim.core import parameters
from lowdim.core.errors import ParameterError
from lowdim.core.sampling import draw
from lowdim.core.types import Array


def check_landmarks(value: Any, n_components: int) -> Any:
    value = parameters.count_or("n_landmarks", value, ("auto", None))
    if isinstance(value, int) and value <= n_components:
        raise ParameterError(f"n_landmarks={value} must exceed n_components={n_components}.")
    return value


def choose_landmarks(size: int, setting: Any, exact_up_to: int, automatic: int, seed: int) -> Array:
    """All the points, or a random few. Spread-out ones would give outliers too much weight."""
    count = (size if size <= exact_up_to else automatic) if setting == "auto" else setting or size
    return draw(count, size, seed)
