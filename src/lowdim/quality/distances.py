"""Scores of whether pairs of rows keep their distances."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lowdim.core import parameters
from lowdim.core.types import Array
from lowdim.quality.rows import Rows, data_and_map
from lowdim.quality.score import Score
from lowdim.runtime.parallel import execution_context

_PAIRS = 500_000  # all pairs of 1,000 rows
_BATCHES = 25


class PairSample(NamedTuple):
    """All pairs of rows, or independent draws from them."""

    first: Array
    second: Array
    are_all: bool

    @classmethod
    def among(cls, n_rows: int, most: Any, seed: int) -> "PairSample":
        most = parameters.integer("n_pairs", most, 4 * _BATCHES)
        if n_rows * (n_rows - 1) // 2 <= most:
            first, second = np.triu_indices(n_rows, 1)
            return cls(first, second, True)
        rng = np.random.default_rng([seed, 2])
        first = rng.integers(n_rows, size=most)
        return cls(first, (first + rng.integers(1, n_rows, size=most)) % n_rows, False)

    def lengths(self, rows: Rows) -> Array:
        """In the caller's units."""
        return rows.between(self.first, self.second[:, None])[:, 0] * rows.points.space.unit

    def score(self, statistic: Callable[[Array, Array], float], true: Array, drawn: Array) -> Score:
        """The standard error comes from the statistic's spread over batches of the pairs."""
        if self.are_all:
            return Score(statistic(true, drawn))
        batches = [statistic(true[i::_BATCHES], drawn[i::_BATCHES]) for i in range(_BATCHES)]
        return Score(statistic(true, drawn), np.std(batches, ddof=1) / _BATCHES**0.5)


def distance_correlation(
    X: Any,
    Y: Any,
    *,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    n_pairs: int = _PAIRS,
    random_state: Any = 0,
    n_jobs: int | None = -1,
) -> Score:
    """Spearman's rank correlation of distances in the data and in the map: 1 at best.

    Parameters
    ----------
    X, Y, metric, metric_params
        As in `trustworthiness`.
    n_pairs : int
        If there are more pairs of rows than this, so many are drawn at random.

    Examples
    --------
    >>> round(distance_correlation([[0], [1], [3], [7]], [[0], [2], [5], [40]]), 6)
    1.0
    """
    pairs, true, drawn = paired(X, Y, metric, metric_params, n_pairs, random_state, n_jobs)
    return pairs.score(rank_correlation, true, drawn)


def stress(
    X: Any,
    Y: Any,
    *,
    rescale: bool = True,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    n_pairs: int = _PAIRS,
    random_state: Any = 0,
    n_jobs: int | None = -1,
) -> Score:
    """Kruskal's stress-1, √(Σ(d − δ)² ÷ Σd²) for map distances d and true ones δ: 0 at best.

    A map's units are arbitrary, so it is first scaled to fit best, unless `rescale=False`.
    The other arguments are those of `distance_correlation`.
    """
    pairs, true, drawn = paired(X, Y, metric, metric_params, n_pairs, random_state, n_jobs)
    return pairs.score(scaled_stress if rescale else _plain_stress, true, drawn)


def residual_variance(
    X: Any,
    Y: Any,
    *,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    n_pairs: int = _PAIRS,
    random_state: Any = 0,
    n_jobs: int | None = -1,
) -> Score:
    """1 − r² between distances in the data and in the map: 0 at best.

    The arguments are those of `distance_correlation`.
    """
    pairs, true, drawn = paired(X, Y, metric, metric_params, n_pairs, random_state, n_jobs)
    return pairs.score(unexplained, true, drawn)


def paired(
    X: Any, Y: Any, metric: Any, metric_params: Any, n_pairs: Any, random_state: Any, n_jobs: Any
) -> tuple[PairSample, Array, Array]:
    """Some pairs of rows, with their distances in the data and in the map."""
    with execution_context(n_jobs):
        data, map_ = data_and_map(X, Y, metric, metric_params)
        data.require_all_distances("Comparing distances")
        pairs = PairSample.among(len(data), n_pairs, parameters.seed(random_state))
        return pairs, pairs.lengths(data), pairs.lengths(map_)


def rank_correlation(true: Array, drawn: Array) -> float:
    return _correlation(_mean_ranks(true), _mean_ranks(drawn))


def unexplained(true: Array, drawn: Array) -> float:
    return 1 - _correlation(true, drawn) ** 2


def scaled_stress(true: Array, drawn: Array) -> float:
    true, drawn = _direction(true), _direction(drawn)
    if not true.any():
        return float(drawn.any())
    return float(np.linalg.norm(true - (true @ drawn) * drawn))


def _plain_stress(true: Array, drawn: Array) -> float:
    if not (size := drawn.max()):
        return np.inf if true.any() else 0.0
    return float(np.linalg.norm((drawn - true) / size) / np.linalg.norm(drawn / size))


def _mean_ranks(values: Array) -> Array:
    """Distances that differ by round-off alone are tied."""
    order = np.argsort(values)
    ordered = values[order]
    bounds = np.r_[0, np.flatnonzero(np.diff(ordered) > 1e-12 * ordered[1:]) + 1, len(values)]
    ranks = np.empty(len(values))
    ranks[order] = np.repeat((bounds[:-1] + bounds[1:]) / 2, np.diff(bounds))
    return ranks


def _correlation(a: Array, b: Array) -> float:
    """Pearson's. Constant distances agree with constant ones, and with no others."""
    constant = [np.ptp(values) <= 1e-12 * values.max() for values in (a, b)]
    if any(constant):
        return float(all(constant))
    return float(np.clip(_direction(a - a.mean()) @ _direction(b - b.mean()), -1, 1))


def _direction(values: Array) -> Array:
    values = values / (np.abs(values).max() or 1)  # first near 1, so that squares cannot overflow
    return values / (np.linalg.norm(values) or 1)
