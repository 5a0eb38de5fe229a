"""The range of each fitted quantity, and the new values that have left it."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from lowdim.core.types import Array, Matrix
from lowdim.preprocessing.coding import Coding
from lowdim.preprocessing.notes import Notes
from lowdim.preprocessing.statistics import extremes
from lowdim.preprocessing.units import UnitGroup

# A value is far outside if it lies so many widths beyond. One ordinary row in as many as were
# fitted sets a new record, but by little.
_FAR_WIDTHS = 0.5
_MANY_COLUMNS = 10  # among so many in one unit, such as pixels, a value suits any of them


@dataclass(frozen=True)
class Ranges:
    """The least and the greatest fitted value of each column of numbers."""

    lows: Array
    highs: Array

    @classmethod
    def fit(cls, X: Matrix, groups: list[UnitGroup]) -> "Ranges":
        if sp.issparse(X):
            return cls(*(np.full(X.shape[1], float(end)) for end in (X.min(), X.max())))
        ends = np.array(extremes(X), np.float64)
        if np.isinf(ends).any():
            ends = np.array(extremes(np.where(np.isinf(X), np.nan, X)), np.float64)
        lows, highs = np.nan_to_num(ends)
        for shared in (group.columns for group in groups if len(group.columns) >= _MANY_COLUMNS):
            lows[shared], highs[shared] = lows[shared].min(), highs[shared].max()
        return cls(lows, highs)

    def note(self, X: Matrix, coding: Coding, notes: Notes) -> None:
        """Count for each column the values outside its range, and those far outside."""
        if sp.issparse(X):
            columns, values = X.indices, X.data
        else:
            rows, columns = np.nonzero((self.lows > X) | (self.highs < X))
            values = X[rows, columns]
        for name, codes in coding.sentinels.items():
            is_code = (columns == coding.numeric.index(name)) & np.isin(values, codes)
            values = np.where(is_code, np.nan, values)
        lows, highs = self.lows[columns] / 2, self.highs[columns] / 2  # halves cannot overflow
        beyond = np.where(np.isfinite(values), np.maximum(lows - values / 2, values / 2 - highs), 0)
        for counts, least in (notes.outside, 0), (notes.far_outside, _FAR_WIDTHS * (highs - lows)):
            found = zip(*np.unique(columns[beyond > least], return_counts=True), strict=True)
            counts.update({coding.numeric[j]: int(count) for j, count in found})
