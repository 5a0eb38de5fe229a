"""JSON and JSON Lines: a record for each row."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import json

from lowdim.core.errors import InputError
from lowdim.io.readers.base import ROW_NAMES, check_width
from lowdim.io.readers.columnar import MOST_NESTING, ColumnarSource
from lowdim.io.readers.text import TextFile
from lowdim.preprocessing.block import Column
from lowdim.runtime.memory import require_memory

_START = re.compile(r'\s*(\[\s*)?\{\s*("([^"\\]|\\.)*+"\s*:|\})|\s*\[\s*\[')
_START_CHARACTERS = 1 << 12  # enough for white space and a first key
_RECORD_BYTES = 1_000_000  # Arrow's limit
_BLOCK_BYTES = 1 << 30  # Arrow counts the rows in its errors within a block, so there are few
_KEY = re.compile(rb'"[^"]*+"(?=\s*+:)')
# Python writes these, and they are not JSON.
_NOT_FINITE = re.compile(rb'("(?:[^"\\]++|\\.)*+")|NaN|-?Infinity')
_ADVICE = 'Save a list of records, as pandas does with to_json(orient="records").'


def is_json(text: TextFile) -> bool:
    """Whether a text starts as JSON does."""
    with text.open() as stream:
        return bool(_START.match(stream.read(_START_CHARACTERS)))


class JSONReader(ColumnarSource):
    """The reader of a list of records, of JSON Lines, and of an object of columns."""

    def __init__(self, text: TextFile) -> None:
        self.name, self.remarks = text.name, ["JSON", *text.remarks]
        with text.open() as stream:
            table = self._parse(stream.read().encode())
        if len(table) == 1 and (columns := _as_columns(table.to_pylist()[0])):
            table = pa.table(columns)
        self._table = [column.combine_chunks() for column in table.columns]
        self._find_columns(table.column_names, self._table)
        if not self.names:
            raise InputError(f"{self.name} holds no table.")

    def count(self) -> int:
        return len(self._table[0])

    def _batches(self, size: int) -> Iterator[tuple[int, list[Column]]]:
        for start in range(0, self.count(), size):
            yield start, [column[start : start + size] for column in self._table]

    def _parse(self, raw: bytes) -> Any:
        """The records as an Arrow table."""
        spans = self._spans(raw)
        records = b"\n".join(raw[start:stop] for start, stop in spans)
        if b"NaN" in records or b"Infinity" in records:
            records = _NOT_FINITE.sub(lambda found: found[1] or b"null", records)

        def read(schema: Any) -> Any:
            reading = json.ReadOptions(False, min(len(records) + 1, _BLOCK_BYTES))
            return json.read_json(pa.py_buffer(records), reading, json.ParseOptions(schema, True))

        try:
            table = read(None)
        except pa.ArrowInvalid as error:
            if found := re.search(r"Column\(/(.*)\) (.*) in row (\d+)", str(error)):
                place = _place(raw, spans[int(found[3])][0])
                raise InputError(
                    f"{self.name}: {found[1]!r} {found[2]} in the record at {place}. A key must "
                    "hold one kind of value, or null."
                ) from None
            raise InputError(f"{self.name} is not valid JSON: {error}") from None
        # Arrow takes some text for times, and it must stay as it was written.
        schema = pa.schema(_with_text(pa.struct(table.schema)))
        return table if schema == table.schema else read(schema)

    def _spans(self, raw: bytes) -> list[tuple[int, int]]:
        """Where each record starts and stops. Arrow takes them only one after the other."""
        bare = raw.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        codes = np.frombuffer(bare, np.uint8)
        at = np.flatnonzero(np.isin(np.arange(256), list(b'"[]{}'))[codes])
        is_quote = codes[at] == ord('"')
        at = at[~is_quote & ~np.logical_xor.accumulate(is_quote)]
        opens = np.isin(codes[at], list(b"[{"))
        levels = np.cumsum(np.where(opens, 1, -1)) + ~opens
        if levels.max(initial=0) > MOST_NESTING:
            raise InputError(f"{self.name} is nested more than {MOST_NESTING} levels deep.")
        if not at.size or 2 * opens.sum() != len(at) or levels.min() < 1:
            raise InputError(f"{self.name} is not valid JSON: its brackets or quotes do not pair.")

        def within(low: int, high: int, level: int) -> list[tuple[int, int]]:
            edges = at[(levels == level) & (low <= at) & (at < high)].tolist()
            return [(a, b + 1) for a, b in zip(edges[::2], edges[1::2], strict=True)]

        low, high, level = 0, len(raw), 1
        spans = within(low, high, level)
        self._check_between(raw, spans, low, high)
        if len(spans) == 1:  # a list of records, perhaps under a key of an object
            for level, outer in ((2, spans), (3, within(low, high, 2))):
                lists = [(a, b) for a, b in outer if re.compile(rb"\[\s*[\[{]").match(raw, a)]
                if len(lists) == 1:
                    spans = within(*lists[0], level)
                    self._check_between(raw, spans, lists[0][0] + 1, lists[0][1] - 1)
                    break
        for start, stop in spans:
            if raw[start] != ord("{") or stop - start > _RECORD_BYTES:
                fault = "a list" if raw[start] != ord("{") else "an object of over 1 MB"
                place = _place(raw, start)
                raise InputError(f"{self.name} has {fault} for a record, at {place}. {_ADVICE}")
        keys = len({found[0] for found in _KEY.finditer(bare)})
        check_width(keys, self.name)
        size = f"{self.name}, with {len(spans):,} records and {keys:,} different keys,"
        require_memory(8 * len(spans) * keys, size, "Give the records the same keys.")
        return spans

    def _check_between(self, raw: bytes, spans: list[tuple[int, int]], low: int, high: int) -> None:
        """Refuse anything but commas and white space around the records, as it would be lost."""
        edges = [low, *(edge for span in spans for edge in span), high]
        for start, stop in zip(edges[::2], edges[1::2], strict=True):
            if rest := raw[start:stop].lstrip(b", \t\r\n"):
                shown, place = rest[:20].decode(errors="ignore"), _place(raw, stop - len(rest))
                raise InputError(f"{self.name}: {place} has {shown.strip()!r} outside a record.")


def _place(raw: bytes, at: int) -> str:
    line, start = raw.count(b"\n", 0, at) + 1, raw.rfind(b"\n", 0, at)
    return f"line {line}, column {len(raw[start + 1 : at].decode()) + 1}"


def _with_text(kind: Any) -> Any:
    """The type with text for its times, at any depth."""
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _with_text(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_with_text(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _as_columns(record: dict[str, Any]) -> dict[str, list[Any]] | None:
    """The columns, if a lone record is a whole table: of lists, or of objects as pandas writes."""
    values = list(record.values())
    if len(values) > 1 and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return record
    if not values or not all(isinstance(v, dict) and v.keys() == values[0].keys() for v in values):
        return None
    outer, inner = list(record), list(values[0])
    if outer == [str(i) for i in range(len(outer))] and not "".join(inner).isdecimal():
        return {ROW_NAMES: outer} | {key: [row[key] for row in values] for key in inner}
    return {ROW_NAMES: inner} | {name: [record[name][key] for key in inner] for name in outer}
