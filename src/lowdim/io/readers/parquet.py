"""Parquet files, and folders of them. A column of lists of numbers counts as many columns."""

import copy
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import compute, parquet

from lowdim.core.errors import InputError
from lowdim.core.text import listed, unique
from lowdim.core.types import Array
from lowdim.io.readers.base import BLOCK_CELLS, Source, joined_column
from lowdim.io.readers.stores import refuse_stores
from lowdim.io.readers.unpacking import reraise_as_input_error
from lowdim.preprocessing.block import Block, Column, typed_block
from lowdim.preprocessing.numbers import misspelled, numbers
from lowdim.runtime.memmap import empty_memmap

_PIECE_CELLS = 1 << 24  # what one Dask task reads; trades its memory against the number of tasks
_BATCH_CELLS = 4 * BLOCK_CELLS  # each column of a batch costs a few calls
_MIN_BATCH_ROWS = 256  # for the same reason, however wide the table is
_HEAD_ROWS = 200  # from which the kinds of the columns are first judged
_BUFFER_BYTES = 1 << 16  # trades memory against the number of reads


class _Span(NamedTuple):
    """Consecutive rows of one file."""

    file: Path
    keys: dict[str, str]  # from folders named KEY=VALUE
    groups: range
    skip: int  # rows of those groups that come before
    length: int
    start: int  # in the whole table


class ParquetReader(Source):
    """The reader of a Parquet file, or of a folder of them as one table."""

    def __init__(self, path: Path, name: str) -> None:
        self.name, self._spans, self._sizes = name, [], []
        files, schemas, start = _files(path, name), [], 0
        for file, keys in files.items():
            with _open(file, name if file == path else str(file)) as opened:
                schemas.append(opened.schema_arrow)
                sizes = [
                    opened.metadata.row_group(g).num_rows for g in range(opened.num_row_groups)
                ]
            keys = {key: value for key, value in keys.items() if key not in schemas[-1].names}
            if sum(sizes):
                self._spans.append(
                    _Span(file.absolute(), keys, range(len(sizes)), 0, sum(sizes), start)
                )
                self._sizes.append(sizes)
                start += sum(sizes)
        if not start:
            raise InputError(f"{name} has no rows.")
        self._schema = _common_schema(schemas, list(files))
        self._keys = list(dict.fromkeys(key for span in self._spans for key in span.keys))
        self._fields = unique([*self._schema.names, *self._keys])
        first = next(self._batches(self._spans[0], _HEAD_ROWS))
        self._lengths = {
            field: len(column[0])
            for field, column in zip(self._fields, first, strict=True)
            if _holds_vectors(column)
        }
        self._head = self._columns(first)
        self.names = list(self._head)
        self.remarks = [f"{len(files):,} files"] * (len(files) > 1)

    def head(self) -> dict[str, Column]:
        return self._head

    def annotations(self) -> set[str]:
        index = (self._schema.pandas_metadata or {}).get("index_columns", [])
        coded = [n for n, c in self._head.items() if pa.types.is_dictionary(c.type)]
        return {name for name in [*index, *coded, *self._keys] if isinstance(name, str)}

    def count(self) -> int:
        return sum(span.length for span in self._spans)

    def blocks(self, embedded: Sequence[str], carried: Sequence[str]) -> Iterator[Block]:
        self.positions([*embedded, *carried])
        size = max(_BATCH_CELLS // len(self.names), _MIN_BATCH_ROWS)
        for span in self._spans:
            start = span.start
            for batch in self._batches(span, size):
                columns = self._columns(batch)
                values = np.array([self._numbers(columns[name], name, start) for name in embedded])
                values = np.ascontiguousarray(values.reshape(len(embedded), len(batch[0])).T)
                yield typed_block(values, embedded, {n: columns[n] for n in carried}, start)
                start += len(values)

    def read(self, embedded: Sequence[str], carried: Sequence[str]) -> Block:
        values, carried_blocks, missing, start = None, [], None, 0
        for block in self.blocks(embedded, carried):
            if values is None:
                values = empty_memmap((self.count(), len(embedded)), block.numbers.dtype)
            values[start : start + len(block)] = block.numbers
            carried_blocks.append(block.carried)
            missing, start = missing or block.first_missing, start + len(block)
        pa.default_memory_pool().release_unused()
        return Block(
            values,
            {n: joined_column([cells[n] for cells in carried_blocks]) for n in carried},
            missing,
        )

    def pieces(self) -> list["ParquetReader"]:
        """Split the table into readers of consecutive rows, each small to send and to read."""
        most, pieces = max(_PIECE_CELLS // len(self.names), 1), []
        for whole, sizes in zip(self._spans, self._sizes, strict=True):
            edges = np.cumsum([0, *sizes])
            first = 0
            while first < whole.length:
                # A piece ends with a row group if it can, as a group is read from its start.
                last = int(edges[np.searchsorted(edges, first + most, "right") - 1])
                last = last if last > first else first + most
                low, high = np.searchsorted(edges, first, "right") - 1, np.searchsorted(edges, last)
                skip, start = first - int(edges[low]), whole.start + first
                piece = copy.copy(self)
                piece._spans = [_Span(*whole[:2], range(low, high), skip, last - first, start)]
                piece._head, piece._sizes = {}, []
                pieces.append(piece)
                first = last
        return pieces

    def _batches(self, span: _Span, size: int) -> Iterator[list[Column]]:
        """Yield a span's rows, `size` at a time, as Arrow columns of the common schema and keys."""
        at = -span.skip
        with _open(span.file, self.name) as file:
            for batch in file.iter_batches(size, list(span.groups), use_threads=False):
                start, at = at, at + len(batch)
                if at > 0:
                    batch = batch[max(-start, 0) : span.length - start]
                    if batch.schema != self._schema:
                        batch = batch.select(self._schema.names).cast(self._schema)
                    keys = (pa.scalar(span.keys.get(key), "string") for key in self._keys)
                    yield [*batch.columns, *(pa.repeat(key, len(batch)) for key in keys)]
                if at >= span.length:
                    return

    def _numbers(self, column: Column, name: str, start: int) -> Array:
        """A column as floats, with NaN for missing values. `start` is its first row's number."""
        if _is_numeric(column.type) or pa.types.is_boolean(column.type):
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

    def _columns(self, batch: list[Column]) -> dict[str, Column]:
        """A batch's columns by name, with each column of lists spread over several."""
        names, columns = [], []
        for field, column in zip(self._fields, batch, strict=True):
            if (length := self._lengths.get(field)) is None:
                names.append(field)
                columns.append(column)
                continue
            if set(compute.list_value_length(column).tolist()) - {length, None}:
                raise InputError(f"{self.name}: the lists in column {field!r} differ in length.")
            names += [f"{field}_{j + 1}" for j in range(length)]
            columns += [compute.list_element(column, j) for j in range(length)]
        return dict(zip(unique(names), columns, strict=True))


def _open(file: Path, name: str) -> Any:
    """Open a file with a buffer, so that a batch is read without the rest of its row group."""
    with reraise_as_input_error(name):
        return parquet.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)


def _files(path: Path, name: str) -> dict[Path, dict[str, str]]:
    """Each data file under a path, with the KEY=VALUE pairs of its folders.

    Hidden files and the writers' markers are left out, and part.2 comes before part.10.
    """
    if not path.is_dir():
        return {path: {}}
    found = [file.relative_to(path) for file in path.rglob("*") if file.is_file()]
    found = [file for file in found if not any(segment[0] in "._" for segment in file.parts)]
    refuse_stores(path, found, name)
    if not found:
        raise InputError(f"{name} is a folder without Parquet files.")
    found.sort(key=lambda file: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)), file))
    return {
        path / file: {
            unquote(key): unquote(value)
            for key, equals, value in (segment.partition("=") for segment in file.parent.parts)
            if equals
        }
        for file in found
    }


def _common_schema(schemas: list[Any], files: list[Path]) -> Any:
    """The schema to which every file can be cast. All must have the same columns."""
    for schema, file in zip(schemas, files, strict=True):
        if odd := sorted(set(schema.names) ^ set(schemas[0].names)):
            raise InputError(f"Of {files[0]} and {file}, only one has the column {listed(odd)}.")
    if all(schema == schemas[0] for schema in schemas):
        return schemas[0]
    return pa.unify_schemas(schemas, promote_options="permissive")


def _is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _holds_vectors(column: Column) -> bool:
    """Whether a column holds lists of numbers, all of one length."""
    if "list" not in str(column.type).partition("<")[0] or not column[0].is_valid:
        return False
    lengths = {len(cell) for cell in column.drop_null()}
    return _is_numeric(column.type.value_type) and len(lengths) == 1 and 0 not in lengths
