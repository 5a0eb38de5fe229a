"""From the `y` of a supervised fit to a target for each distinct point."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.affinity.supervised import ON_A_LINE, Targets, on_a_line
from lowdim.core.errors import InputError, warn
from lowdim.core.maps import check_coordinates
from lowdim.core.types import Array
from lowdim.data.duplicates import UniqueRows
from lowdim.quality.labels import Classes, as_classes, classes_or_values, one_a_row

_NORMS = {"euclidean": "euclidean", "l2": "euclidean", "manhattan": "manhattan", "l1": "manhattan"}
TARGET_METRICS = ("auto", "categorical", *ON_A_LINE, *_NORMS)
_MOST_COUNT = 1e12  # beyond, round-off swamps the logarithm of a count's probability


def targets_from_y(y: Any, metric: str, weight: float, unique: UniqueRows) -> Targets | None:
    """Each point's target, or None if `y` is not to be used or tells no two points apart."""
    if y is None:
        return None
    n_rows = len(unique.inverse)
    y = y if hasattr(y, "__len__") or sp.issparse(y) else np.asarray(y)
    shape = np.shape(y if hasattr(y, "shape") else np.array(y, object))
    if shape[:1] != (n_rows,):
        raise InputError(
            f"y must hold a target for each of the {n_rows} rows; its shape is {shape}."
        )
    if weight == 0:  # a Pipeline's y is for a later step, and may hold anything
        return None
    if metric == "categorical":
        y = as_classes(one_a_row(y, n_rows, "y"))
    elif metric in ON_A_LINE:
        y = _places(y, n_rows, metric)
    elif len(shape) != 2 or shape[1] == 1:
        is_known = metric != "auto"
        y = one_a_row(y, n_rows, "y") if is_known else classes_or_values(y, n_rows, "y", n_rows)
    if isinstance(y, Classes):
        targets = Targets(_shared_classes(y, unique), "categorical")
    else:
        values = check_coordinates(y[:, None] if np.ndim(y) == 1 else y, n_rows, "y", with_nan=True)
        if metric not in ON_A_LINE:  # rescaled, so that no square overflows
            whole = values[~np.isnan(values).any(axis=1)]
            values = values / (np.abs(whole).max(initial=0) or 1)
            metric = _NORMS.get(metric, "euclidean")
        targets = Targets(_mean_values(values, unique), metric)
    known = targets.values[~np.isnan(targets.values[:, 0])]
    if (known != known[:1]).any():
        return targets
    if len(known):
        warn("y was not used, since all its known values are equal. Among classes, -1 is unknown.")
    return None


def _places(y: Any, n_rows: int, metric: str) -> Array:
    """Each row's rank or count as a place on a line, or NaN if it is not known."""
    categories = getattr(y, "cat", y)
    if metric == "ordinal" and getattr(categories, "ordered", False):  # pandas's
        y = np.where(categories.codes < 0, np.nan, categories.codes)
    values = one_a_row(y, n_rows, "y")
    if values.dtype.kind not in "biuf":
        also = ", or an ordered pandas Categorical" * (metric == "ordinal")
        raise InputError(f"With target_metric={metric!r}, y must hold numbers{also}.")
    values = check_coordinates(values[:, None], n_rows, "y", with_nan=True)[:, 0].copy()
    known = ~np.isnan(values)
    is_count = (values >= 0) & (values <= _MOST_COUNT) & (values == np.round(values))
    if metric == "count" and (faulty := np.flatnonzero(known & ~is_count)).size:
        raise InputError(
            f"With target_metric='count', y must hold whole numbers from 0 to {_MOST_COUNT:.0e}, "
            f"or NaN where it is not known; got {values[faulty[0]]:g} at row {faulty[0]}."
        )
    values[known] = on_a_line(values[known], metric)
    return values


def _shared_classes(classes: Classes, unique: UniqueRows) -> Array:
    """Each point's class. It is NaN if its copies disagree, since they share one position."""
    is_unknown = np.array([name == "-1" for name in classes.names] + [True])
    codes = np.where(is_unknown[classes.codes], np.nan, classes.codes)
    least, most = np.full((2, len(unique.index)), np.nan)
    np.fmin.at(least, unique.inverse, codes)
    np.fmax.at(most, unique.inverse, codes)
    return np.where(least == most, least, np.nan)[:, None]


def _mean_values(values: Array, unique: UniqueRows) -> Array:
    """Each point's quantities, averaged over its copies, or NaN if none is known."""
    known = ~np.isnan(values).any(axis=1)
    values, points = values[known], unique.inverse[known]
    counts = np.bincount(points, minlength=len(unique.index))
    sums = np.stack([np.bincount(points, column, len(counts)) for column in values.T], axis=1)
    return sums / np.where(counts > 0, counts, np.nan)[:, None]
