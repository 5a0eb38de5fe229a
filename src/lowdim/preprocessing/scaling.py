"""How much each column weighs in a distance: the choices of --scale."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import InputError, ParameterError, warn
from lowdim.core.matrices import as_dense
from lowdim.core.text import counted, listed
from lowdim.core.types import Array, Matrix
from lowdim.preprocessing.options import (
    ABUNDANCE_METRICS,
    ABUNDANCE_SCALES,
    POSITION_METRICS,
    Choices,
    Scale,
)
from lowdim.preprocessing.statistics import (
    as_floats,
    by_columns,
    deviations,
    missing_cells,
    moments,
    quantiles,
)
from lowdim.preprocessing.tails import compressed, tail_width
from lowdim.preprocessing.units import ALIKE, ALONE, UnitGroup

# Two levels in a ratio of one to this many lie as far apart as any do. Standardising a rarer one
# would make an island of its few rows, whatever else they hold.
_RAREST_LEVEL = 0.15
# A column of levels has this standard deviation where a quantity has 1. Its steps split rows into
# islands, as the same variance in a quantity does not.
_LEVEL_WEIGHT = 0.75
# A column swamps the others if it holds more than this share of the variance, and they hold on
# average less than this share of its own. A long, thin shape in few columns is then no fault.
_SWAMPING_SHARE, _SWAMPED_SHARE = 0.9, 0.02
_SWAMPING_ROWS = 2000  # about so many are sampled, as a warning needs only rough variances
_WITHOUT_UNIT = {ALONE: "only one varies", ALIKE: "their spreads are alike, as in one unit"}


@dataclass(frozen=True)
class Scaling:
    """The fitted scale of each column. A row's result depends on that row alone, to the bit."""

    scale: Scale = "none"
    reason: str = ""  # what "auto" chose and why, as the summary gives it
    centers: Array | None = None
    widths: Array | None = None  # beyond which a heavy tail is compressed, or 0
    spreads: Array | None = None  # a category's indicators are divided by its entry

    @classmethod
    def fit(
        cls,
        X: Matrix,
        names: tuple[str, ...],
        n_categories: int,
        groups: list[UnitGroup],
        choices: Choices,
    ) -> "Scaling":
        """Fit a scale to some columns, of which the last hold the level numbers of categories."""
        scale, n_flat = choices.scale, X.shape[1] - n_categories
        if scale == "auto" and not choices.weighs_columns:
            return cls(scale, f"left as they are, since {choices.metric} has a scale of its own")
        if scale == "auto" and sp.issparse(X):
            return cls(scale, "left as they are, since a sparse matrix's columns share a unit")
        if scale == "auto":
            return _automatic(X, names, n_flat, groups)
        if scale == "wisconsin":
            maxima = as_dense(X.max(axis=0)) if sp.issparse(X) else np.fmax.reduce(X)
            maxima = np.r_[maxima.ravel()[:n_flat], np.ones(n_categories)]
            return cls(scale, spreads=np.where(maxima > 0, maxima, 1))
        if scale in ("none", "hellinger"):
            return cls(scale)
        centers, spreads = _classical(X, scale)
        if n_categories:
            spreads[n_flat:] = by_columns(_category_spread, X, np.arange(n_flat, X.shape[1]))[0]
        return cls(scale, "", centers, None, spreads)

    @property
    def changes_nothing(self) -> bool:
        return self.spreads is None and self.scale not in ABUNDANCE_SCALES

    def of_columns(self, X: Matrix) -> Matrix:
        """Centre, compress and scale the leading columns, which X holds."""
        if self.spreads is None:
            return X
        spreads = self.spreads[: X.shape[1]]
        if self.centers is not None:
            X = as_dense(X) - self.centers[: X.shape[1]]
        if self.widths is not None:
            heavy = np.flatnonzero(self.widths)
            X[:, heavy] = compressed(X[:, heavy], self.widths[heavy])
        if not sp.issparse(X):
            return X / spreads
        return sp.csr_array((X.data / spreads[X.indices], X.indices, X.indptr), X.shape)

    def of_rows(self, X: Matrix) -> Matrix:
        """Turn each row into shares of its total, if the scale is one of ecology's."""
        if self.scale not in ABUNDANCE_SCALES:
            return X
        X = as_floats(X) if sp.issparse(X) else np.ascontiguousarray(X, np.float64)
        totals = X.sum(axis=1)
        totals[totals == 0] = 1
        if sp.issparse(X):
            shares = X.data / np.repeat(totals, np.diff(X.indptr))
            X = sp.csr_array((shares, X.indices, X.indptr), X.shape)
            return X.sqrt() if self.scale == "hellinger" else X
        return np.sqrt(X / totals[:, None]) if self.scale == "hellinger" else X / totals[:, None]


def check_suits_metric(choices: Choices, is_sparse: bool) -> None:
    """Refuse a scale or a PCA after which the metric would mean nothing."""
    if choices.pca and choices.metric in (*ABUNDANCE_METRICS, *POSITION_METRICS, "hamming"):
        raise ParameterError(
            f"--metric {choices.metric} compares the table's own values, and means nothing among "
            "principal components. Leave out --pca."
        )
    if choices.metric in POSITION_METRICS and choices.scale not in ("auto", "none"):
        raise ParameterError(
            f"--metric {choices.metric} reads each row as a place, and --scale {choices.scale} "
            "would move it. Leave out --scale."
        )
    is_centred = choices.scale in ("standard", "robust") and not is_sparse
    if is_centred and choices.metric in ABUNDANCE_METRICS:
        raise ParameterError(
            f"--metric {choices.metric} compares amounts that start at zero, and --scale "
            f"{choices.scale} makes them negative. Use --scale wisconsin, hellinger or none."
        )


def check_amounts(X: Matrix, names: tuple[str, ...], scale: Scale, owner: str) -> None:
    """Refuse negative values, which are no shares of a total."""
    if scale in ABUNDANCE_SCALES and len(columns := (X < 0).nonzero()[1]):
        raise InputError(
            f"{owner}: column {names[columns[0]]!r} holds a negative value, and --scale {scale} is "
            "for amounts, such as counts of species."
        )


def warn_of_swamping(X: Matrix, columns: tuple[str, ...]) -> None:
    """Warn if one wide column hides the others, since distances add up the columns' variances."""
    sample = as_floats(X[:: max(X.shape[0] // _SWAMPING_ROWS, 1)])
    sample = sample[np.setdiff1d(np.arange(sample.shape[0]), missing_cells(sample)[0])]
    if X.shape[1] < 2 or sample.shape[0] < 3:
        return
    spreads = deviations(sample)
    widest = int(spreads.argmax())
    if spreads[widest] == 0:
        return
    shares = (spreads / spreads[widest]) ** 2
    others = np.delete(shares, widest)
    if (
        1 / shares.sum() > _SWAMPING_SHARE
        and others.max() > 0
        and others[others > 0].mean() < _SWAMPED_SHARE
    ):
        warn(
            f"Column {columns[widest]!r} holds {int(100 / shares.sum() - 1e-9)}% of the variance, "
            "so the map shows little else. --scale standard weighs all columns alike."
        )


def _automatic(X: Array, names: tuple[str, ...], n_flat: int, groups: list[UnitGroup]) -> Scaling:
    """Give each column the same variance, and a group that shares a unit that on average.

    The largest such group keeps its values.
    """
    if groups and len(groups[0].columns) == len(names):
        why = _WITHOUT_UNIT.get(groups[0].kind, f"they share a unit ({groups[0].kind})")
        return Scaling("auto", f"left as they are, since {why}")
    centers, widths, spreads = np.zeros((3, len(names)))
    for group in groups:
        spreads[group.columns] = group.spread
    alone, categories = np.flatnonzero(spreads[:n_flat] == 0), np.arange(n_flat, len(names))
    if len(alone):
        centers[alone], widths[alone], spreads[alone] = by_columns(_own_scale, X, alone)
    if len(categories):
        spreads[categories] = by_columns(_category_spread, X, categories)[0]
    spreads /= groups[0].spread if groups else 1
    reason = "one scale for all columns, since their units differ"
    if groups:
        kept = [listed([names[j] for j in group.columns], 3) for group in groups]
        said = " and ".join(f"{k} ({g.kind})" for k, g in zip(kept[:3], groups, strict=False))
        reason = f"{said} share a unit and keep their proportions; each other column counts as one"
    if heavy := [names[j] for j in np.flatnonzero(widths)]:
        reason += f"; heavy tails drawn in for {counted(len(heavy), 'column')}: {listed(heavy)}"
    return Scaling("auto", reason, centers, widths if heavy else None, spreads)


def _own_scale(values: Array) -> tuple[float, float, float]:
    """A column's centre, the width of its bulk if its tails are heavy, and then its spread."""
    center, spread = moments(values)
    if not spread:
        return center, 0, 1
    if ((values == values.min()) | (values == values.max())).all():  # two levels
        floor = np.sqrt(_RAREST_LEVEL * (1 - _RAREST_LEVEL)) * np.ptp(values)
        return center, 0, max(spread, floor) / _LEVEL_WEIGHT
    if not (width := tail_width(values)):
        return center, 0, spread
    center = float(np.median(values))
    return center, width, float(compressed(values - center, width).std())


def _category_spread(codes: Array) -> list[float]:
    """What to divide a category's indicators by, so that they weigh as one column."""
    shares = np.unique(codes, return_counts=True)[1] / max(len(codes), 1)
    variance = max(1 - (shares**2).sum(), 2 * _RAREST_LEVEL * (1 - _RAREST_LEVEL))
    return [np.sqrt(variance) / _LEVEL_WEIGHT]


def _classical(X: Matrix, scale: Scale) -> tuple[Array | None, Array]:
    """Each column's centre, or None if X is sparse, and its spread."""
    X = as_floats(X) if sp.issparse(X) else X
    if sp.issparse(X) or np.isfinite(X).all():
        centers, spreads = X.mean(axis=0, dtype=np.float64), deviations(X)
    else:
        centers, spreads = by_columns(moments, X)
    if scale == "robust":
        lower, centers, upper = quantiles(X, [0.25, 0.5, 0.75])
        spreads = np.where(upper > lower, upper - lower, spreads)  # as for a column of mostly zeros
    # Centring would fill a sparse matrix, and changes no distance between rows.
    return None if sp.issparse(X) else centers, np.where(spreads > 0, spreads, 1)
