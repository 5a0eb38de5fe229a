"""Coordinates that a caller gives: a map to score, draw, invert or start from."""

from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import InputError
from lowdim.core.matrices import as_dense
from lowdim.core.sampling import evenly
from lowdim.core.types import Array
from lowdim.core.validation import check_input

_CENTER_SAMPLE = 1024  # rows whose median centres a map; any point amid the rows will do


def check_map(Y: Any, n_rows: int | None = None, name: str = "Y", with_nan: bool = False) -> Array:
    """A float64 copy of any library's map, which may be sparse or a one-dimensional array."""
    Y = as_dense(Y)
    with suppress(ValueError):  # rows of unequal length are named below
        if not hasattr(Y, "columns") and np.ndim(Y) == 1:
            Y = np.asarray(Y)[:, None]
    return check_coordinates(Y, n_rows, name, with_nan)


def check_coordinates(
    Y: Any, n_rows: int | None = None, name: str = "Y", with_nan: bool = False
) -> Array:
    """A private float64 copy of a dense table. `with_nan` lets NaN mark what is unknown."""
    if sp.issparse(Y):
        raise InputError(f"{name} must be dense, not a sparse matrix.")
    try:
        data = check_input(Y, "it")
    except ValueError as error:
        raise InputError(f"{name} is not a table of numbers: {error}") from None
    values = np.array(as_dense(data.values), np.float64, order="C")
    if n_rows is not None and len(values) != n_rows:
        raise InputError(f"{name} has {len(values)} rows, but there are {n_rows} to match.")
    faulty = np.isinf(values) if with_nan else ~np.isfinite(values)
    if faulty.any():
        row, column = np.argwhere(faulty)[0]
        remedy = (
            "Mark what is unknown with NaN" if with_nan else "Leave out the rows that have none"
        )
        raise InputError(
            f"{name} holds {values[row, column]} at {data.cell(row, column)}, "
            f"where a finite number is needed. {remedy}."
        )
    return values


def standardized(Y: Array) -> Array:
    """A map centred and shrunk to lie within ±1, so that float32 and squares are safe."""
    Y = Y - np.median(Y[evenly(_CENTER_SAMPLE, len(Y))], axis=0)
    return Y / (np.abs(Y).max() or 1)
