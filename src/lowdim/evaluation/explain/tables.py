"""Every form of table that can be explained, as a `Table`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import InputError
from lowdim.core.remote import is_remote, refuse_to_gather
from lowdim.core.text import unique
from lowdim.preprocessing.table import Table
from lowdim.quality.labels import one_a_row


def as_table(X: Any) -> Table:
    """The table of whatever `TableEncoder` takes, of AnnData, of a dict, or of a single column."""
    if isinstance(X, Table):
        return X
    if is_remote(X):
        refuse_to_gather("Explaining a table")
    if hasattr(X, "var_names"):
        return _of_anndata(X.to_memory() if X.isbacked else X)
    if isinstance(X, Mapping):
        return _of_dict(X)
    if X is None or np.isscalar(X) or hasattr(X, "__fspath__"):
        raise InputError(f"The table must hold rows, such as a data frame; got {X!r:.60}.")
    if hasattr(X, "to_frame") and not hasattr(X, "columns"):
        return Table.from_input(X.to_frame() if X.name else X.to_frame("column1"))
    if _is_one_column(X):
        return _of_dict({"column1": X})
    return Table.from_input(X)


def _is_one_column(X: Any) -> bool:
    if hasattr(X, "columns") or sp.issparse(X):
        return False
    if hasattr(X, "ndim"):
        return bool(X.ndim == 1)
    return hasattr(X, "to_pylist") or (isinstance(X, list | tuple) and not any(map(np.ndim, X[:1])))


def _of_dict(columns: Mapping[Any, Any]) -> Table:
    n_rows = max(map(len, columns.values()), default=0)
    cells = [(str(name), one_a_row(c, n_rows, f"Column {name!r}")) for name, c in columns.items()]
    # As Python's own dates, since NumPy turns nanoseconds into integers.
    coarse = {"M": "datetime64[us]", "m": "timedelta64[us]"}
    cells = [(name, c.astype(coarse.get(c.dtype.kind, c.dtype), copy=False)) for name, c in cells]
    return Table._from_columns(cells, True)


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
