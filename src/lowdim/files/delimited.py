"""CSV, TSV and space-separated text."""

import codecs
import csv
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import chardet
import numpy as np

from lowdim.core.errors import InputError, ParameterError
from lowdim.core.progress import progress
from lowdim.core.threads import in_blocks, thread_count
from lowdim.core.types import Array
from lowdim.files.dialect import NAMES, ONE_COLUMN, find_dialect
from lowdim.files.grid import Row
from lowdim.files.options import Spelling
from lowdim.files.plain import BROKEN, ODD, Lines
from lowdim.files.sheet import Sheet
from lowdim.files.table import Block

_LARGE_BYTES = 2 << 20  # a smaller file is read before the fast path could compile
_CHUNK_BYTES = 2 << 20
# Windows' other code pages cannot be told from cp1252 by the few words that a table holds.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_LIKE_ASCII = ("utf-8", "ascii", "cp125", "iso8859")


class Delimited(Sheet):
    def __init__(self, file: Path, name: str, spelling: Spelling, scratch: Path) -> None:
        csv.field_size_limit(2**31 - 1)
        self.file, self.name, self.spelling = file, name, spelling
        try:
            encoding = codecs.lookup(spelling.encoding or _encoding(file, name)).name
            "".encode(encoding)
        except LookupError:
            raise ParameterError(f"--encoding {spelling.encoding} is not an encoding.") from None
        self.encoding = encoding.removesuffix("-sig")
        self.dialect = find_dialect(list(islice(self.lines(), 60)), spelling, scratch)
        mark = self.dialect.delimiter
        self.point_is_usual = mark != ";"
        is_alone = self.dialect is ONE_COLUMN
        self.remarks = ["one column" if is_alone else f"{NAMES.get(mark, repr(mark))}-separated"]
        if self.encoding != "utf-8" and spelling.encoding is None:
            self.remarks.append(f"taken as --encoding {self.encoding}")

    def lines(self) -> Iterator[str]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        with self._decoding(), self.file.open(encoding=encoding, newline="") as stream:
            yield from islice(stream, self.spelling.skip, None)

    def rows(self) -> Iterator[Row]:
        reader, line = self.dialect.reader(self.lines()), self.spelling.skip + 1
        try:
            for cells in reader:
                if not (row := Row(line, cells)).is_empty():
                    yield row
                line = self.spelling.skip + reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{self.name}: line {line} has a stray quote ({error}).") from None

    def blocks(self, embedded: Sequence[str], carried: Sequence[str]) -> Iterator[Block]:
        rest: tuple[int, int] | None = self.frame.first_line, 0
        is_simple = self.encoding.startswith(_LIKE_ASCII) and not self.dialect.escape
        is_simple &= self.dialect.delimiter.isascii() and self.dialect.delimiter != self.decimal
        if is_simple and embedded and self.file.stat().st_size > _LARGE_BYTES:
            with self._decoding():
                rest = yield from self._fast_blocks(embedded, carried)
        if rest is not None:
            yield from self.blocks_from(*rest, embedded, carried)

    def _fast_blocks(
        self, embedded: Sequence[str], carried: Sequence[str]
    ) -> Generator[Block, None, tuple[int, int] | None]:
        """Return the line and the count of rows from which the row reader must go on, if any."""
        line, count = self.frame.first_line, 0
        if len(self.frame.positions) <= self.frame.positions[-1]:
            return line, count
        slots = np.full(len(self.names), -1)
        slots[self.positions(embedded)] = range(len(embedded))
        slots[slots < 0] = -1 - np.arange(len(slots) - len(embedded))
        spans = dict(zip(carried, -1 - slots[self.positions(carried)], strict=True))
        with (
            self.file.open("rb") as stream,
            progress("Reading", self.file.stat().st_size) as report,
        ):
            if stream.read(3) != codecs.BOM_UTF8:
                stream.seek(0)
            if b"\r" in b"".join(islice(stream, line - 1)).replace(b"\r\n", b""):
                return line, count
            chunks = iter(lambda: stream.read(_CHUNK_BYTES) + stream.readline(), b"")
            while some := list(islice(chunks, 4 * thread_count())):
                for lines in self._scan(some, slots):
                    if (block := self._mended(lines, line, count, embedded, spans)) is None:
                        return line, count
                    if len(block):
                        yield block
                    line, count = line + len(lines.states), count + len(block)
                report(stream.tell())
        return None

    def _scan(self, chunks: list[bytes], slots: Array) -> list[Lines]:
        marks = self.dialect.delimiter, self.decimal
        return in_blocks(lambda i, _: Lines.scan(chunks[i], slots, *marks), len(chunks), 1)

    def _mended(
        self, lines: Lines, line: int, count: int, embedded: Sequence[str], spans: dict[str, int]
    ) -> Block | None:
        """The lines as a block, with the odd ones from the row reader. None if rows span lines."""
        if (lines.states == BROKEN).any():
            return None
        carried = {name: lines.cells(slot, self.encoding) for name, slot in spans.items()}
        odd = np.flatnonzero(lines.states == ODD).tolist()
        if not odd:
            return Block(lines.numbers, carried)
        try:
            texts = {i: lines.line(i).decode(self.encoding) for i in odd}
            rows = {i: Row(line + i, next(self.dialect.reader([t]))) for i, t in texts.items()}
        except csv.Error:
            return None
        kept = np.ones(len(lines.states), bool)
        kept[odd] = [not row.is_empty() for row in rows.values()]
        odd = [i for i in odd if kept[i]]
        ordinals = (count + kept.cumsum()[odd]).tolist()
        mended = self.block([rows[i] for i in odd], ordinals, embedded, list(spans))
        lines.numbers[odd] = mended.numbers
        for name, cells in carried.items():
            cells[odd] = mended.carried[name]
        return Block(lines.numbers[kept], {n: c[kept] for n, c in carried.items()}, mended.gap)

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise InputError(
                f"{self.name} is not {self.encoding} text. Name its encoding with --encoding."
            ) from None


def _encoding(file: Path, name: str) -> str:
    with file.open("rb") as stream:
        chunks = iter(lambda: stream.read(1 << 16) + stream.readline(), b"")
        telling = next((chunk for chunk in chunks if not chunk.isascii() or b"\0" in chunk), b"")
    found = chardet.detect(telling, include_encodings=_ENCODINGS, max_bytes=len(telling) + 1)
    if found["encoding"] is None:
        raise InputError(f"{name} is neither text nor any other format that lowdim reads.")
    return found["encoding"]
