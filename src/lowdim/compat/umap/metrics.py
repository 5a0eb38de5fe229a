"""umap-learn's callable metrics in lowdim's terms. Its named ones need no translation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core import parameters
from lowdim.core.errors import InputError
from lowdim.core.matrices import as_dense
from lowdim.core.types import Array, Matrix

_GAPS = np.array([0, np.nan, np.inf, -np.inf])  # by their codes


@dataclass(frozen=True)
class _Distance:
    """A function of two dense rows, from a metric that may take sparse ones and give a gradient."""

    metric: Callable[..., Any]
    is_sparse: bool
    is_coded: bool

    def __call__(self, x: Array, y: Array, **kwds: Any) -> float:
        result = self.metric(*self._arguments(x), *self._arguments(y), **kwds)
        return result[0] if isinstance(result, tuple) else result

    def _arguments(self, row: Array) -> tuple[Array, ...]:
        if self.is_coded:
            values, codes = row.reshape(2, -1)
            row = values + _GAPS[codes.astype(int)]
        if not self.is_sparse:
            return (row,)
        columns = np.flatnonzero(row).astype(np.int32)
        return columns, row[columns]


def native_metric(metric: Any, kwds: Any, X: Any, is_coded: bool = False) -> dict[str, Any]:
    """The `metric` and `metric_params` for the rows of X, or for their `with_coded_gaps`."""
    if kwds is not None and not isinstance(kwds, Mapping):
        parameters.refuse("metric_kwds", kwds, "a dict or None")
    metric = _Distance(metric, sp.issparse(X), is_coded) if callable(metric) else metric
    return {"metric": metric, "metric_params": dict(kwds or {})}


def with_coded_gaps(rows: Matrix, ensure_all_finite: Any) -> Array:
    """Finite rows, twice as wide, in which NaN and infinity reach a callable metric."""
    rows = as_dense(rows)
    codes = np.isnan(rows) + 2 * np.isinf(rows) + np.isneginf(rows)
    most = 1 if ensure_all_finite == "allow-nan" else 0 if ensure_all_finite else len(_GAPS)
    if (codes > most).any():
        row, column = np.argwhere(codes > most)[0]
        raise InputError(
            f"X holds {rows[row, column]} at row {row}, column {column}, and {ensure_all_finite=}."
        )
    return np.hstack([np.where(codes, 0.0, rows), codes])
