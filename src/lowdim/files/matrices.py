"""Formats that hold one matrix of features: .npy, .npz, Matrix Market and AnnData."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse as sp

from lowdim.core.errors import InputError
from lowdim.core.extras import optional
from lowdim.core.matrices import as_dense
from lowdim.core.types import Matrix
from lowdim.core.words import listed, unique
from lowdim.files.spool import map_rows
from lowdim.files.table import BLOCK_CELLS, ROW_NAMES, Block, Column, Source, numbered, typed_block


class Stored(Source):
    """A matrix, with any columns that describe its rows."""

    def __init__(
        self,
        name: str,
        matrix: Matrix,
        features: Sequence[str] | None = None,
        sides: dict[str, Column] | None = None,
    ) -> None:
        self.name, self.named = name, features is not None
        self._matrix, self._sides = _as_rows(matrix, name), sides or {}
        features = numbered(self._matrix.shape[1]) if features is None else features
        self.names = unique([*self._sides, *features])

    def head(self) -> dict[str, Column]:
        return self._sides

    def whole(self) -> dict[str, Column]:
        return self._sides or super().whole()

    def annotations(self) -> set[str]:
        return set(self._sides)

    def count(self) -> int:
        return int(self._matrix.shape[0])

    def blocks(self, embedded: Sequence[str], carried: Sequence[str]) -> Iterator[Block]:
        size = max(BLOCK_CELLS // len(self.names), 1024)
        for start in range(0, self._matrix.shape[0], size):
            yield self._block(slice(start, start + size), embedded, carried)

    def read(self, embedded: Sequence[str], carried: Sequence[str]) -> Block:
        return self._block(slice(0, None), embedded, carried)

    def _block(self, rows: slice, embedded: Sequence[str], carried: Sequence[str]) -> Block:
        if sides := [name for name in embedded if name in self._sides]:
            raise InputError(f"{self.name}: {listed(sides)} is not part of the matrix.")
        if embedded and self._matrix.dtype.kind not in "biuf":
            raise InputError(f"{self.name} holds {self._matrix.dtype} values, not real numbers.")
        matrix, offset = self._matrix[rows], len(self._sides)
        chosen = np.array(self.positions(embedded), int) - offset
        is_whole = np.array_equal(chosen, np.arange(matrix.shape[1]))
        kept = {
            name: self._sides[name][rows] if j < offset else as_dense(matrix[:, [j - offset]])[:, 0]
            for name, j in zip(carried, self.positions(carried), strict=True)
        }
        if not embedded:
            return Block(np.empty((matrix.shape[0], 0)), kept)
        if not is_whole:
            matrix = map_rows(lambda some: some[:, chosen], matrix)
        return typed_block(matrix, embedded, kept, rows.start)


class Annotated(Stored):
    """AnnData's X, a layer or an entry of obsm, with obs to describe the rows."""

    def __init__(self, file: Path, name: str, part: str | None) -> None:
        with using_anndata() as anndata:
            self.anndata = data = anndata.read_h5ad(file)
        parts = {**data.obsm, **data.layers, **({} if data.X is None else {"X": data.X})}
        if (part := part or "X") not in parts:
            offered = listed([key for key in parts if key])
            raise InputError(f"{name} has no {part!r}. Choose from {offered} with --layer.")
        columns = [data.obs_names, *(data.obs[key] for key in data.obs)]
        cells = [np.where(column.isna(), None, column.to_numpy(object)) for column in columns]
        sides = unique([data.obs_names.name or ROW_NAMES, *map(str, data.obs)])
        features = None if part in data.obsm else list(data.var_names)
        super().__init__(name, parts[part], features, dict(zip(sides, cells, strict=True)))
        self.remarks = [part]


@contextmanager
def using_anndata() -> Iterator[Any]:
    """The library, with text as plain objects, which every version of it can write and read."""
    anndata, pandas = optional("anndata", "anndata"), optional("pandas", "anndata")
    with (
        warnings.catch_warnings(action="ignore"),
        pandas.option_context("future.infer_string", False),
        anndata.settings.override(allow_write_nullable_strings=True),
    ):
        yield anndata


def load_array(file: Path, kind: str, name: str, part: str | None) -> Matrix:
    """Pickles are refused, since loading one runs its code."""
    if kind == ".mtx":
        with file.open("rb") as stream:
            return scipy.io.mmread(stream, spmatrix=False)
    if kind == ".npy":
        return np.load(file, mmap_mode="r", allow_pickle=False)
    with np.load(file, allow_pickle=False) as arrays:
        if {"format", "shape", "data"} <= set(arrays):
            return sp.load_npz(file)
        if part in arrays or (part is None and len(arrays) == 1):
            return arrays[part or arrays.files[0]]
        raise InputError(f"{name} holds {listed(arrays.files)}. Choose one with --array.")


def _as_rows(matrix: Any, name: str) -> Matrix:
    if not sp.issparse(matrix):
        matrix = np.asarray(matrix)
    if matrix.ndim == 1:
        matrix = matrix.reshape(-1, 1)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"{name} has the shape {matrix.shape}, not that of rows of features.")
    if not sp.issparse(matrix):
        return matrix
    if hasattr(matrix, "check_format"):
        matrix.check_format()  # SciPy trusts the indices when it converts or slices
    matrix = sp.csr_array(matrix)
    matrix.sum_duplicates()
    return matrix
