"""CSV, TSV and space-separated text."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import chardet

from lowdim.core.errors import InputError, ParameterError
from lowdim.io.options import ReadOptions
from lowdim.io.readers.dialect import NAMES, ONE_COLUMN, find_dialect
from lowdim.io.readers.grid import Row
from lowdim.io.readers.plain import PlainReader
from lowdim.io.readers.sheet import Sheet
from lowdim.preprocessing.block import Block, locate_missing
from lowdim.runtime.parallel import run_parallel, thread_count
from lowdim.runtime.progress import progress

_CHUNK = 2 << 20  # characters that a thread parses at once; trades memory against fixed costs
_CHUNK_A_COLUMN = 1024  # the least, since each column of a chunk has a fixed cost
_DIALECT_LINES = 60  # enough to reach past titles into the data
_DETECTION_BYTES = 1 << 16  # the encoding is judged from the first such run that is not ASCII
# Windows' other code pages cannot be told from cp1252 by the few words that a table holds.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


class CSVReader(Sheet):
    """The reader of delimited text. It finds the encoding and the dialect unless they are given."""

    def __init__(self, file: Path, name: str, read_options: ReadOptions, scratch: Path) -> None:
        csv.field_size_limit(2**31 - 1)
        self.file, self.name, self.read_options = file, name, read_options
        try:
            encoding = codecs.lookup(read_options.encoding or _detect_encoding(file, name)).name
            "".encode(encoding)
        except LookupError:
            raise ParameterError(
                f"--encoding {read_options.encoding} is not an encoding."
            ) from None
        self.encoding = encoding.removesuffix("-sig")
        first_lines = list(islice(self.lines(), _DIALECT_LINES))
        self.dialect = find_dialect(first_lines, read_options, scratch)
        mark = self.dialect.delimiter
        self.point_is_usual = mark != ";"
        is_alone = self.dialect is ONE_COLUMN
        self.remarks = ["one column" if is_alone else f"{NAMES.get(mark, repr(mark))}-separated"]
        if self.encoding != "utf-8" and read_options.encoding is None:
            self.remarks.append(f"taken as --encoding {self.encoding}")

    def lines(self) -> Iterator[str]:
        """The file's lines, less those that --skip passes over."""
        with self._open() as stream:
            yield from islice(stream, self.read_options.skip, None)

    def rows(self) -> Iterator[Row]:
        return self._rows(self.lines(), self.read_options.skip + 1)

    def blocks(self, embedded: Sequence[str], carried: Sequence[str]) -> Iterator[Block]:
        """Parse each chunk with Arrow if it is plain, and otherwise row by row."""
        line, count, named = self.extent.first_line, 0, self.extent.positions
        numeric, kept = ([named[j] for j in self.positions(names)] for names in (embedded, carried))
        width = max(next(len(r.cells) for r in self._first_rows if r.line == line), named[-1] + 1)
        for text, plain in self._chunks(
            PlainReader(self.dialect, self.decimal, width, numeric, named)
        ):
            rows = self._rows(_lines_of(text), line)
            if plain is None:
                try:
                    some = list(rows)
                except InputError:  # a quoted cell may go on in the next chunk
                    yield from self.blocks_from(line, count, embedded, carried)
                    return
                block = self.block(some, count, embedded, carried)
            else:
                numbers, cells = plain
                block = Block(numbers, {n: cells[j] for n, j in zip(carried, kept, strict=True)})
                if missing := locate_missing(numbers):
                    # The row reader says where it is, and what it holds.
                    row = list(islice(rows, missing[0], missing[0] + 1))
                    reread = self.block(row, count + missing[0], embedded, [])
                    block = replace(block, first_missing=reread.first_missing)
            if len(block):
                yield block
            line, count = line + _count_lines(text), count + len(block)

    def _rows(self, lines: Iterable[str], first: int) -> Iterator[Row]:
        """Parse lines, the first of which has the number `first`, into the rows that hold cells."""
        reader, line = self.dialect.reader(lines), first
        try:
            for cells in reader:
                if not (row := Row(line, cells)).is_empty():
                    yield row
                line = first + reader.line_num
        except csv.Error as error:
            raise InputError(f"{self.name}: line {line} has a stray quote ({error}).") from None

    def _chunks(self, reader: PlainReader) -> Iterator[tuple[str, Any]]:
        """Yield the data in chunks of whole lines, each with the plain reader's result or None."""
        size, done = max(_CHUNK, _CHUNK_A_COLUMN * reader.width), 0
        with self._open() as stream, progress("Reading", self.file.stat().st_size) as report:
            for _ in range(self.extent.first_line - 1):
                stream.readline()
            chunks = iter(lambda: stream.read(size) + stream.readline(), "")
            while some := list(islice(chunks, 2 * thread_count())):
                yield from zip(
                    some, run_parallel([partial(reader.read, c) for c in some]), strict=True
                )
                report(done := done + sum(map(len, some)))

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        try:
            with self.file.open(encoding=encoding, newline="") as stream:
                yield stream
        except UnicodeError:
            raise InputError(
                f"{self.name} is not {self.encoding} text. Name its encoding with --encoding."
            ) from None


def _lines_of(text: str) -> Iterator[str]:
    yield from io.StringIO(text, newline="")


def _count_lines(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _detect_encoding(file: Path, name: str) -> str:
    """Guess the file's encoding from its first bytes that are not ASCII."""
    with file.open("rb") as stream:
        chunks = iter(lambda: stream.read(_DETECTION_BYTES) + stream.readline(), b"")
        telling = next((chunk for chunk in chunks if not chunk.isascii() or b"\0" in chunk), b"")
    found = chardet.detect(telling, include_encodings=_ENCODINGS, max_bytes=len(telling) + 1)
    if found["encoding"] is None:
        raise InputError(f"{name} is neither text nor any other format that lowdim reads.")
    return found["encoding"]
