"""A table in memory, whether a file or a data frame gave it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import InputError
from lowdim.core.remote import is_remote, refuse_to_gather
from lowdim.core.text import unique
from lowdim.core.types import Array
from lowdim.core.validation import check_input
from lowdim.preprocessing.block import Block, Column, numbered, typed_block
from lowdim.preprocessing.numbers import misspelled, numbers
from lowdim.preprocessing.options import DecimalMark

_LONGEST_WHOLE = 10**15  # a float would change the last digits of a longer identifier


@dataclass(frozen=True)
class Table:
    """Named columns, of which some are held as a matrix of numbers and the others as cells."""

    name: str  # for messages
    names: tuple[str, ...]
    numeric: tuple[str, ...]  # the columns of `block.numbers`
    block: Block
    named: bool = True  # False if the names only stand for positions
    is_matrix: bool = False  # its format says that all of the numbers are features
    decimal: DecimalMark = "."
    first_row: int = 1  # the number that messages give it

    @classmethod
    def from_input(cls, X: Any) -> "Table":
        """The table of a pandas, Polars or Arrow frame, an array or a sparse matrix."""
        if is_remote(X):
            refuse_to_gather("Encoding a table")
        if hasattr(X, "collect"):
            raise InputError("X is a lazy frame. Call its collect() first.")
        is_frame = hasattr(X, "columns")
        if is_frame and not hasattr(X, "sparse"):
            return cls._from_columns(list(_spread(_frame_columns(X))), True)
        if not is_frame and not sp.issparse(X) and (cells := _cells_of(X)) is not None:
            columns = zip(numbered(cells.shape[1]), cells.T, strict=True)
            return cls._from_columns(list(columns), False)
        values = check_input(X).values
        names = tuple(unique(map(str, X.columns)) if is_frame else numbered(values.shape[1]))
        return cls("X", names, names, typed_block(values, names, {}, -1), is_frame, True, ".", 0)

    @classmethod
    def _from_columns(cls, columns: list[tuple[str, Column]], named: bool) -> "Table":
        if not columns or not len(columns[0][1]):
            raise InputError("X has no rows, or no columns.")
        names = tuple(unique(name.strip() for name, _ in columns))
        cells = {name: column for name, (_, column) in zip(names, columns, strict=True)}
        block = Block(np.empty((len(columns[0][1]), 0)), cells)
        table = cls("X", names, (), block, named, first_row=0)
        return table.with_numeric([name for name in names if _is_numeric(cells[name])])

    def __len__(self) -> int:
        return len(self.block)

    def cells(self, name: str) -> Column:
        """A column, however it is held."""
        if name in self.block.carried:
            return self.block.carried[name]
        column = self.block.numbers[:, [self._places[name]]]
        return (column.toarray() if sp.issparse(column) else column)[:, 0]

    def with_numeric(self, numeric: Sequence[str]) -> "Table":
        """The same table, with just these columns held as numbers, in this order."""
        if (numeric := tuple(numeric)) == self.numeric:
            return self
        if numeric and self._places.keys() >= (taken := set(numeric)):
            values = self.block.numbers[:, [self._places[name] for name in numeric]]
        else:
            columns, taken = [self._numbers(name) for name in numeric], set(numeric)
            values = np.column_stack(columns) if columns else np.empty((len(self), 0))
        carried = {name: self.cells(name) for name in self.names if name not in taken}
        block = typed_block(values, numeric, carried, self.first_row - 1)
        return replace(self, numeric=numeric, block=replace(block, first_row=self.first_row))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.numeric)}

    def _numbers(self, name: str) -> Array:
        """A column as floats, with NaN for its gaps."""
        column = self.cells(name)
        if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
            return column if column.dtype == np.float32 else column.astype(np.float64)
        cells = [float(cell) if isinstance(cell, bool) else cell for cell in column.tolist()]
        values = numbers(cells, self.decimal)
        if (i := misspelled(cells, values)) is not None:
            raise InputError(
                f"{self.name}: row {self.first_row + i}, column {name!r} holds "
                f"{str(cells[i])[:60]!r}, which is not a number. Mend it, or exclude the column."
            )
        return values


def _cells_of(X: Any) -> Array | None:
    """An array or a list of rows as objects, if it may hold more than numbers."""
    if isinstance(X, list | tuple):
        cells = np.array(X, object)
        holds_more = any(cell is None or isinstance(cell, str) for cell in cells.flat)
    else:
        cells = np.asarray(X)
        holds_more = cells.dtype.kind in "OUT"
    return cells.astype(object) if holds_more and cells.ndim == 2 else None


def _frame_columns(frame: Any) -> Iterator[tuple[str, Column]]:
    """A frame's columns: NumPy arrays of numbers or objects, or Arrow arrays."""
    import pyarrow as pa  # only here, so that opening a model needs none

    if hasattr(frame, "iloc"):
        return ((str(name), _pandas_column(series)) for name, series in frame.items())
    table = pa.table(frame.to_arrow() if hasattr(frame, "to_arrow") else frame)
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    return (
        (name, _arrow_column(column.combine_chunks()))
        for name, column in zip(table.column_names, table.columns, strict=True)
        if name not in index
    )


def _pandas_column(series: Any) -> Column:
    if str(series.dtype) == "category":
        import pyarrow as pa

        codes, levels = series.cat.codes.to_numpy(), list(map(str, series.cat.categories))
        indices, ordered = pa.array(codes, mask=codes < 0), series.cat.ordered
        return pa.DictionaryArray.from_arrays(indices, pa.array(levels, "string"), ordered=ordered)
    if series.dtype.kind in "iuf":
        is_plain = isinstance(series.dtype, np.dtype)
        return series.to_numpy() if is_plain else series.to_numpy(np.float64, na_value=np.nan)
    if series.dtype.kind == "M":  # pandas' own objects are slow to make
        return series.to_numpy("datetime64[us]").astype(object)
    return np.where(series.isna(), None, series.to_numpy(object))


def _arrow_column(column: Any) -> Column:
    import pyarrow as pa

    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column.to_numpy(zero_copy_only=False)
    if pa.types.is_timestamp(column.type):  # Python's times end at microseconds
        return column.cast(pa.timestamp("us", column.type.tz), safe=False)
    return column


def _spread(columns: Iterator[tuple[str, Column]]) -> Iterator[tuple[str, Column]]:
    """The columns, with one of equally long vectors `v` as `v_1`, `v_2` and so on."""
    for name, column in columns:
        vectors = _vectors(column)
        if vectors is None:
            yield name, column
        else:
            yield from ((f"{name}_{j + 1}", values) for j, values in enumerate(vectors.T))


def _is_numeric(column: Column) -> bool:
    if not isinstance(column, np.ndarray) or column.dtype.kind not in "iuf":
        return False
    return column.dtype.kind == "f" or abs(column.astype(np.float64)).max() < _LONGEST_WHOLE


def _vectors(column: Column) -> Array | None:
    """A column of equally long vectors of numbers as a matrix, with NaN for an absent one."""
    if isinstance(column, np.ndarray) and column.dtype != object:
        return None
    cells = column if isinstance(column, np.ndarray) else column.to_numpy(zero_copy_only=False)
    present = [cell for cell in cells if cell is not None]
    if not present or not all(isinstance(cell, list | tuple | np.ndarray) for cell in present):
        return None
    if len({len(cell) for cell in present}) > 1:
        return None
    values = np.array(present)
    if values.dtype.kind not in "iuf" or values.ndim != 2 or not values.size:
        return None
    out = np.full((len(cells), values.shape[1]), np.nan, np.result_type(values, np.float32))
    out[[cell is not None for cell in cells]] = values
    return out
