"""Tables of counts, as of genes, words or species: which columns they are, and each row's total."""

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import InputError
from lowdim.core.text import listed
from lowdim.core.types import Array, Matrix
from lowdim.preprocessing.roles.codes import MANY_COUNTS
from lowdim.preprocessing.statistics import extremes, sample_of
from lowdim.runtime.parallel import parallel_for

_RELATIVE_FROM = 100  # columns; among fewer, one that differs would shift the shares of the others
_SUMMED_CELLS = 1 << 20


def count_columns(X: Matrix, names: Array, is_matrix: bool, relative: bool | None) -> Array:
    """A mask of the columns that form a table of counts: many, never negative, and mostly zero."""
    if sp.issparse(X):
        is_signed = np.bincount(X.indices[X.data < 0], minlength=X.shape[1]) > 0
        zeros = 1 - np.bincount(X.indices[X.data != 0], minlength=X.shape[1]) / X.shape[0]
    else:
        is_signed, zeros = extremes(X)[0] < 0, (sample_of(X) == 0).mean(axis=0)
    if relative:
        if is_signed.any():
            raise InputError(
                f"relative is for counts, but there are negative values in "
                f"{listed(names[is_signed].tolist())}."
            )
        return ~is_signed
    is_count, rare = ~is_signed, np.flatnonzero(~is_signed & (zeros >= 0.5))
    if len(rare) and not is_matrix:  # what describes the samples stands before or after the counts
        is_count[: rare[0]] = is_count[rare[-1] + 1 :] = False
    return is_count & (len(rare) >= MANY_COUNTS and zeros[is_count].mean() >= 0.5)


def row_totals(counts: Matrix, relative: bool | None) -> Array | None:
    """Each row's total, if counts are to be compared as shares of it.

    Otherwise every gene would mark the cells that were sequenced deepest. Numbers that are not
    whole have been normalised already, and zeros and ones say only what is present.
    """
    if relative is None:
        values = counts.data if sp.issparse(counts) else sample_of(counts)
        are_raw = not (np.floor(values) < values).any() and (values > 1).any()
        relative = bool(are_raw and counts.shape[1] >= _RELATIVE_FROM)
    if not relative:
        return None
    if sp.issparse(counts):
        return np.bincount(counts.indices, np.nan_to_num(counts.data, posinf=0), counts.shape[0])

    def add(start: int, stop: int) -> Array:
        rows = np.array(counts[start:stop], np.float64, order="C")
        return rows.sum(axis=1, where=np.isfinite(rows))

    return np.concatenate(parallel_for(add, len(counts), _SUMMED_CELLS // counts.shape[1]))
