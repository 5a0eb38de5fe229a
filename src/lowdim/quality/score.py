"""A score with its standard error, and the samples that scores are taken on."""

from typing import Any, Self

import numpy as np

from lowdim.core import parameters
from lowdim.core.types import Array


class Score(float):
    """A float that knows its standard error.

    Parameters
    ----------
    value : float
        The score.
    standard_error : float, default=0.0
        Its sampling error, which is kept as an attribute. It is 0 unless a sample was scored.

    Examples
    --------
    >>> score = Score(0.9, 0.01)
    >>> score > 0.5, score.standard_error
    (True, 0.01)
    """

    standard_error: float

    def __new__(cls, value: float, standard_error: float = 0.0) -> Self:
        score = super().__new__(cls, value)
        score.standard_error = float(standard_error)
        return score


def mean_of(values: Array, population: int) -> Score:
    """The mean of values that were drawn without replacement. NaN marks a row without one."""
    unseen = 1 - len(values) / population
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return Score(values[0] if len(values) else np.nan, np.nan if unseen else 0)
    return Score(values.mean(), np.sqrt(values.var(ddof=1) / len(values) * unseen))


def sample_size(sample: Any, auto: int, n_rows: int) -> int:
    """The number of rows that the argument `sample` asks for."""
    if sample is None:
        return n_rows
    if isinstance(sample, str) and sample == "auto":
        return min(auto, n_rows)
    if not parameters.is_integer(sample) or sample < 2:
        parameters.refuse("sample", sample, "'auto', None for all rows, or at least 2 rows")
    return min(int(sample), n_rows)
