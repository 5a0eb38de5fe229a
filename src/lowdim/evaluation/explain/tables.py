"""Every form of table that can be explained, as a `Table`."""

from collections.abc import Mapping, Sized
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import InputError
from lowdim.core.remote import is_remote, refuse_to_gather
from lowdim.core.text import unique
from lowdim.core.types import Array
from lowdim.preprocessing.block import Block, typed_block
from lowdim.preprocessing.table import Table
from lowdim.quality.labels import one_a_row


def as_table(X: Any) -> Table:
    """The table of whatever `TableEncoder` takes, of AnnData, records, a dict or one column."""
    if isinstance(X, Table):
        return X
    if is_remote(X):
        refuse_to_gather("Explaining a table")
    if sp.issparse(X) or hasattr(X, "collect"):
        return Table.from_input(X)
    if hasattr(X, "var_names"):
        return _of_anndata(X.to_memory() if X.isbacked else X)
    if isinstance(X, Mapping):
        return _of_dict(X)
    if isinstance(X, np.ndarray) and X.dtype.names:
        return _of_dict({name: X[name] for name in X.dtype.names})
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        names = dict.fromkeys(name for row in X for name in row)
        return _of_dict({name: [row.get(name) for row in X] for name in names})
    if isinstance(X, str | bytes) or not (hasattr(X, "__len__") or hasattr(X, "__array__")):
        raise InputError(f"The table must hold rows, such as a data frame; got {X!r:.60}.")
    if hasattr(X, "to_frame") and not hasattr(X, "columns"):
        return Table.from_input(X.to_frame() if X.name else X.to_frame("column1"))
    if _is_one_column(X):
        return _of_dict({"column1": X})
    return Table.from_input(X)


def take_rows(table: Table, rows: Array) -> Table:
    """The table of some rows, given in ascending order."""
    if len(rows) == len(table):
        return table
    cells = {name: column.take(rows) for name, column in table.block.carried.items()}
    return replace(table, block=typed_block(table.block.numbers[rows], table.numeric, cells, -1))


def split(table: Table) -> list[Table]:
    """A matrix and the columns that describe its rows as two tables, or any other table as one.

    Held together, a sparse matrix would become dense, and numbers in AnnData's obs be no codes.
    """
    described = tuple(name for name in table.names if name in table.block.carried)
    if not table.is_matrix or not described:
        return [table]
    cells = Block(np.empty((len(table), 0)), {name: table.cells(name) for name in described})
    return [
        replace(table, names=table.numeric, block=replace(table.block, carried={})),
        replace(table, names=described, numeric=(), block=cells, is_matrix=False, named=True),
    ]


def _is_one_column(X: Any) -> bool:
    if hasattr(X, "columns"):
        return False
    if hasattr(X, "ndim"):
        return bool(X.ndim == 1)
    return hasattr(X, "to_pylist") or (isinstance(X, list | tuple) and not any(map(np.ndim, X[:1])))


def _of_dict(columns: Mapping[Any, Any]) -> Table:
    n_rows = max((len(c) for c in columns.values() if isinstance(c, Sized)), default=0)
    cells = [(str(name), as_column(c, n_rows, f"Column {name!r}")) for name, c in columns.items()]
    return Table._from_columns(cells, True)


def as_column(values: Any, n_rows: int, name: str) -> Array:
    """One value a row. Times end at microseconds, as NumPy turns finer ones into integers."""
    column = one_a_row(values, n_rows, name)
    return column.astype(f"{column.dtype.kind}8[us]") if column.dtype.kind in "Mm" else column


def _of_anndata(data: Any) -> Table:
    """X under the names of the variables, beside the columns of obs."""
    if data.X is None:
        raise InputError("The AnnData object has no X. Pass a layer, as in data.to_df(layer).")
    matrix, cells = Table.from_input(data.X), {}
    if len(data.obs.columns):
        obs = Table.from_input(data.obs)
        cells = {name: obs.cells(name) for name in obs.names}
    genes = tuple(unique(map(str, data.var_names), taken=cells))
    block = replace(matrix.block, carried=cells)
    return replace(matrix, names=(*cells, *genes), numeric=genes, block=block, named=True)
