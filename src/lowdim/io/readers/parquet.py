"""Parquet files, and folders of them."""

import copy
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from lowdim.core.errors import InputError
from lowdim.core.text import listed, unique
from lowdim.io.readers.base import check_width
from lowdim.io.readers.columnar import HEAD_ROWS, ColumnarSource
from lowdim.io.readers.stores import refuse_stores
from lowdim.io.readers.unpacking import reraise_as_input_error
from lowdim.preprocessing.block import Column

_PIECE_CELLS = 1 << 24  # what one Dask task reads; trades its memory against the number of tasks
_BUFFER_BYTES = 1 << 16  # trades memory against the number of reads


class _Span(NamedTuple):
    """Consecutive rows of one file."""

    file: Path
    keys: dict[str, str]  # from folders named KEY=VALUE
    groups: range
    skip: int  # rows of those groups that come before
    length: int
    start: int  # in the whole table


class ParquetReader(ColumnarSource):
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
        check_width(len(self._schema), name)
        self._keys = list(dict.fromkeys(key for span in self._spans for key in span.keys))
        _, first = next(self._batches(HEAD_ROWS))
        self._find_columns(unique([*self._schema.names, *self._keys]), first)
        self.remarks = [f"{len(files):,} files"] * (len(files) > 1)

    def annotations(self) -> set[str]:
        index = (self._schema.pandas_metadata or {}).get("index_columns", [])
        return {name for name in [*index, *self._keys] if isinstance(name, str)}

    def count(self) -> int:
        return sum(span.length for span in self._spans)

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

    def _batches(self, size: int) -> Iterator[tuple[int, list[Column]]]:
        for span in self._spans:
            at = -span.skip
            with _open(span.file, self.name) as file:
                for batch in file.iter_batches(size, list(span.groups), use_threads=False):
                    start, at = at, at + len(batch)
                    if at > 0:
                        batch = batch[max(-start, 0) : span.length - start]
                        yield span.start + max(start, 0), self._completed(batch, span)
                    if at >= span.length:
                        break

    def _completed(self, batch: Any, span: _Span) -> list[Column]:
        """A batch's columns in the common schema, and then those that its folders give."""
        if batch.schema != self._schema:
            batch = batch.select(self._schema.names).cast(self._schema)
        keys = (pa.scalar(span.keys.get(key), "string") for key in self._keys)
        return [*batch.columns, *(pa.repeat(key, len(batch)) for key in keys)]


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
