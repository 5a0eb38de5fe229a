"""Parquet tables. A column of lists of numbers, as embeddings are kept, counts as many columns."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lowdim.core.errors import InputError
from lowdim.core.types import Array
from lowdim.files.numbers import misspelled, numbers
from lowdim.files.table import BLOCK_CELLS, Block, Column, Source, optional, typed_block, unique


class Parquet(Source):
    def __init__(self, file: Path, name: str) -> None:
        self._arrow = optional("pyarrow", "parquet")
        self._file = optional("pyarrow.parquet", "parquet").ParquetFile(file)
        self.name, self._fields = name, unique(self._file.schema_arrow.names)
        first = next(self._file.iter_batches(200), None)
        if first is None:
            raise InputError(f"{name} has no rows.")
        self._lengths = {
            field: len(column[0])
            for field, column in zip(self._fields, first.columns, strict=True)
            if self._holds_vectors(column)
        }
        self._head = self._columns(first)
        self.names = list(self._head)

    def head(self) -> dict[str, Column]:
        return self._head

    def annotations(self) -> set[str]:
        index = (self._file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        coded = [n for n, c in self._head.items() if self._arrow.types.is_dictionary(c.type)]
        return {name for name in [*index, *coded] if isinstance(name, str)}

    def blocks(self, embedded: Sequence[str], carried: Sequence[str]) -> Iterator[Block]:
        start = 0
        for batch in self._file.iter_batches(max(BLOCK_CELLS // len(self.names), 1024)):
            yield self._block(batch, start, embedded, carried)
            start += len(batch)

    def read(self, embedded: Sequence[str], carried: Sequence[str]) -> Block:
        whole = self._file.read()
        columns = [column.combine_chunks() for column in whole.columns]
        return self._block(
            self._arrow.record_batch(columns, names=self._fields), 0, embedded, carried
        )

    def _block(
        self, batch: Any, start: int, embedded: Sequence[str], carried: Sequence[str]
    ) -> Block:
        self.positions([*embedded, *carried])
        columns = self._columns(batch)
        values = np.array([self._numbers(columns[name], name, start) for name in embedded])
        kept = {name: columns[name] for name in carried}
        return typed_block(np.ascontiguousarray(values.T), embedded, kept, start)

    def _numbers(self, column: Column, name: str, start: int) -> Array:
        if self._is_numeric(column.type) or self._arrow.types.is_boolean(column.type):
            kind = "float32" if column.type in ("float32", "float16") else "float64"
            return column.cast(kind, safe=False).to_numpy(zero_copy_only=False)
        cells = column.to_pylist()
        values = numbers(cells, ".")
        if (i := misspelled(cells, values)) is not None:
            raise InputError(
                f"{self.name}: row {start + i + 1}, column {name!r} holds {cells[i]!r}, which "
                "is not a number. Mend it, or carry the column with --exclude."
            )
        return values

    def _columns(self, batch: Any) -> dict[str, Column]:
        names, columns = [], []
        for field, column in zip(self._fields, batch.columns, strict=True):
            if (length := self._lengths.get(field)) is None:
                names.append(field)
                columns.append(column)
                continue
            compute = optional("pyarrow.compute", "parquet")
            if set(compute.list_value_length(column).tolist()) - {length, None}:
                raise InputError(f"{self.name}: the lists in column {field!r} differ in length.")
            names += [f"{field}_{j + 1}" for j in range(length)]
            columns += [compute.list_element(column, j) for j in range(length)]
        return dict(zip(unique(names), columns, strict=True))

    def _is_numeric(self, kind: Any) -> bool:
        return bool(self._arrow.types.is_integer(kind) or self._arrow.types.is_floating(kind))

    def _holds_vectors(self, column: Column) -> bool:
        if "list" not in str(column.type).partition("<")[0] or not column[0].is_valid:
            return False
        lengths = {len(cell) for cell in column.drop_null()}
        return self._is_numeric(column.type.value_type) and len(lengths) == 1 and 0 not in lengths
