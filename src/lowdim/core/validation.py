"""Input validation: whatever the caller passed becomes a two-dimensional matrix of numbers."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from lowdim.core.errors import InputError
from lowdim.core.matrices import csr_arrays, is_valid_csr
from lowdim.core.names import portable_names
from lowdim.core.remote import is_remote, refuse_to_gather
from lowdim.core.types import Array, Matrix

_MOST_LISTED = 5  # feature names under one heading of a message, as in scikit-learn


@dataclass(frozen=True)
class Input:
    """A dense array of any real dtype, or a canonical CSR array.

    It may share memory with the caller's data, so stages read it and keep only copies.
    """

    values: Matrix
    columns: tuple[Any, ...] | None

    def cell(self, row: int, column: int) -> str:
        """A cell's position, as messages give it."""
        name = f" ({self.columns[column]!r})" if self.columns else ""
        return f"row {row}, column {column}{name}"


def check_input(X: Any, name: str = "X") -> Input:
    """Convert an array, sparse matrix or frame to an Input. `name` is what messages call it."""
    if is_remote(X):
        refuse_to_gather("This function")
    columns = tuple(X.columns) if hasattr(X, "columns") else None
    if columns is not None:
        X = _frame_values(X, columns, name)
    elif np.ma.is_masked(X):
        X = X.astype(np.float64).filled(np.nan)
    elif not sp.issparse(X):
        X = _array_values(X, name)
    try:
        values = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    except ValueError as error:
        raise InputError(str(error)) from None
    if sp.issparse(values):
        values = sp.csr_array(values, dtype=np.float64, copy=True)
        if not is_valid_csr(*csr_arrays(values), values.shape):
            raise InputError(f"{name} is not a valid sparse matrix: its indices are out of range.")
        values.sum_duplicates()
    elif values.dtype.kind not in "biuf":
        values = _as_numbers(Input(values, columns), name)
    return Input(values, columns)


def check_same_columns(fitted: tuple[Any, ...] | None, given: tuple[Any, ...] | None) -> None:
    """Refuse a frame whose columns are not the fitted ones in the fitted order."""
    if fitted is None or given is None:
        return
    fitted, given = portable_names(fitted), portable_names(given)
    if fitted == given:
        return
    missing, extra = Counter(fitted) - Counter(given), Counter(given) - Counter(fitted)
    moved = [name for name, expected in zip(given, fitted, strict=False) if name != expected]
    # The headings are those that scikit-learn's own estimators give.
    faults = {"unseen at fit time:": extra, "seen at fit time, yet now missing:": missing}
    if not missing and not extra:
        faults = {"must be in the same order as they were in fit.\nOut of place:": Counter(moved)}
    lines = ["The feature names should match those that were passed during fit."]
    for heading, names in faults.items():
        if names:
            listed = [f"- {name}" for name in sorted(names, key=str)]
            lines += [
                f"Feature names {heading}",
                *listed[:_MOST_LISTED],
                *["- ..."] * (len(listed) > _MOST_LISTED),
            ]
    raise InputError("\n".join(lines) + "\n")


def _frame_values(frame: Any, columns: tuple[Any, ...], name: str) -> Any:
    """A data frame's values, as a sparse matrix if its columns are sparse around zero."""
    if hasattr(frame, "collect"):
        raise InputError(f"{name} is a lazy frame. Call its collect() first.")
    for column, dtype in zip(columns, frame.dtypes, strict=True):
        if str(dtype).lower().startswith(("date", "time", "duration", "period", "cat", "enum")):
            raise InputError(f"Column {column!r} holds {dtype} values. Drop it or make it numeric.")
    if hasattr(frame, "sparse"):
        if all(dtype.fill_value == 0 for dtype in frame.dtypes):
            return frame.sparse.to_coo()
        frame = frame.sparse.to_dense()
    values = frame.to_numpy()
    if values.dtype == object and hasattr(frame, "isna"):
        return np.where(frame.isna(), np.nan, values)
    return values


def _array_values(X: Any, name: str) -> Array:
    try:
        # NumPy would give every cell the room of the longest text.
        return np.asarray(X, object if _holds_text(X) else None)
    except ValueError as error:
        raise InputError(f"{name} must have rows of equal length: {error}") from None


def _holds_text(X: Any) -> bool:
    """Whether X is a list of texts, or of rows with a text among their cells."""
    if not isinstance(X, list | tuple):
        return False
    cells = chain.from_iterable(row if isinstance(row, list | tuple) else [row] for row in X)
    return any(issubclass(kind, str | bytes) for kind in set(map(type, cells)))


def _as_numbers(data: Input, name: str) -> Array:
    """Convert text or objects to float64, or name the first cell that is not a number."""
    if data.values.dtype.kind not in "OSUT":
        raise InputError(f"{name} holds {data.values.dtype} values, not numbers.")
    try:
        return data.values.astype(np.float64)
    except ValueError:
        for (row, column), value in np.ndenumerate(data.values):
            try:
                np.float64(value).item()
            except ValueError:
                cell = f"{str(value)[:60]!r} at {data.cell(row, column)}"
                raise InputError(f"{name} holds {cell}, which is not a number.") from None
        raise InputError(f"{name} holds sequences in its cells, not numbers.") from None
