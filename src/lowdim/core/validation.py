"""Input validation: whatever the caller passed becomes a two-dimensional matrix of numbers."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from lowdim.core.errors import InputError, ParameterError
from lowdim.core.matrices import csr_arrays, is_valid_csr
from lowdim.core.names import portable_names
from lowdim.core.remote import is_remote, refuse_to_gather
from lowdim.core.types import Array, Matrix

_MOST_LISTED = 5  # feature names under one heading of a message, as in scikit-learn
# How pandas, Polars and Arrow spell their types
_NOT_NUMBERS = ("date", "time", "duration", "period", "cat", "enum", "dictionary")
_MAY_HOLD_VECTORS = re.compile("object|list|array|tensor")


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
    """Convert an array, sparse matrix, frame or column of vectors, which messages call `name`."""
    if is_remote(X):
        refuse_to_gather("This function")
    columns = None
    if hasattr(X, "columns"):
        X, columns = _frame_values(X, name)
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


def check_input_features(fitted: Any, input_features: Any) -> None:
    """Refuse names given to `get_feature_names_out` that are not those of the fitted columns."""
    if input_features is None:
        return
    if list(input_features) != list(getattr(fitted, "feature_names_in_", input_features)):
        raise ParameterError("input_features is not equal to feature_names_in_.")
    if len(input_features) != fitted.n_features_in_:
        raise ParameterError(f"input_features should have length equal to {fitted.n_features_in_}.")


def _frame_values(frame: Any, name: str) -> tuple[Any, tuple[Any, ...]]:
    """A data frame's values and their names. They are sparse if its columns are, around zero."""
    if hasattr(frame, "collect"):
        raise InputError(f"{name} is a lazy frame. Call its collect() first.")
    if is_arrow := hasattr(frame, "column_names"):
        index = (frame.schema.pandas_metadata or {}).get("index_columns", [])
        frame = frame.select([j for j, n in enumerate(frame.column_names) if n not in index])
    columns = tuple(frame.column_names if is_arrow else frame.columns)
    kinds = [str(kind).lower() for kind in (frame.schema.types if is_arrow else frame.dtypes)]
    for column, kind in zip(columns, kinds, strict=True):
        if kind.startswith(_NOT_NUMBERS):
            raise InputError(f"Column {column!r} holds {kind} values. Drop it or make it numeric.")
    if columns and (is_arrow or any(_MAY_HOLD_VECTORS.search(kind) for kind in kinds)):
        return _spread(frame, columns)
    if hasattr(frame, "sparse"):
        if all(dtype.fill_value == 0 for dtype in frame.dtypes):
            return frame.sparse.to_coo(), columns
        frame = frame.sparse.to_dense()
    return np.empty((len(frame), 0)) if is_arrow else _with_nan(frame), columns


def _spread(frame: Any, columns: tuple[Any, ...]) -> tuple[Array, tuple[Any, ...]]:
    """A frame's values and their names, with a column of vectors `v` as `v_1`, `v_2` and so on."""
    if hasattr(frame, "iloc"):
        cells = [_with_nan(series) for _, series in frame.items()]
    else:
        cells = [np.asarray(c) for c in getattr(frame, "get_columns", lambda: frame.columns)()]
    parts = [_stacked(part, f"Column {n!r}") for n, part in zip(columns, cells, strict=True)]
    names = chain.from_iterable(
        [column] if part.ndim == 1 else (f"{column}_{j + 1}" for j in range(part.shape[1]))
        for column, part in zip(columns, parts, strict=True)
    )
    return np.column_stack(parts), tuple(names)


def _with_nan(data: Any) -> Array:
    """A frame's or a series' values, with NaN for pandas' other marks of a missing value."""
    values = data.to_numpy()
    if values.dtype == object and hasattr(data, "isna"):
        return np.where(data.isna(), np.nan, values)
    return values


def _stacked(cells: Array, name: str) -> Array:
    """A column of vectors as a matrix. Any other array is returned as it is."""
    if cells.ndim != 1 or cells.dtype != object:
        return cells
    is_vector = [isinstance(cell, list | tuple | np.ndarray) for cell in cells]
    if not any(is_vector):
        return cells
    if not all(is_vector):
        raise InputError(f"{name} holds vectors, but none in row {is_vector.index(False)}.")
    values = _array_values(list(cells), name)
    if values.ndim > 2:
        raise InputError(f"{name} holds lists of lists. Flatten each into one vector.")
    return values


def _array_values(X: Any, name: str) -> Array:
    try:
        # NumPy would give every cell the room of the longest text.
        values = np.asarray(X, object if _holds_text(X) else None)
    except ValueError as error:
        raise InputError(f"{name} must have rows of equal length: {error}") from None
    return values if isinstance(X, list | tuple) else _stacked(values, name)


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
