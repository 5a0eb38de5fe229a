"""CSV, TSV and space-separated text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from io import StringIO
from itertools import islice
from typing import Any, TextIO

import numpy as np

from lowdim.core.errors import InputError
from lowdim.io.options import ReadOptions
from lowdim.io.readers.dialect import NAMES, ONE_COLUMN, find_dialect
from lowdim.io.readers.grid import Row, is_blank
from lowdim.io.readers.sheet import Sheet
from lowdim.io.readers.text import TextFile, count_lines
from lowdim.preprocessing.block import Block, locate_missing
from lowdim.runtime.parallel import run_parallel, thread_count
from lowdim.runtime.progress import progress

_CHUNK = 2 << 20  # characters that a thread parses at once; trades memory against fixed costs
_ROW_CHUNK = 1 << 16  # where only the first rows may be wanted
_CHUNK_LINES = 32  # are added to each chunk, since each of its columns has a fixed cost
_DIALECT_LINES = 60  # enough to reach past titles into the data
_SPARE_ROOM = 1.25  # for later rows that are shorter than the first
_MOST_QUOTED = 1 << 24  # characters; a quote that is open for longer is a stray one


class CSVReader(Sheet):
    """The reader of delimited text. It finds the dialect unless that is given."""

    def __init__(self, text: TextFile, read_options: ReadOptions) -> None:
        self._text, self.name, self.read_options = text, text.name, read_options
        first_lines = list(islice(self.lines(), _DIALECT_LINES))
        self.dialect = find_dialect(first_lines, read_options, self.name)
        self.delimiter = mark = self.dialect.delimiter
        is_alone = self.dialect is ONE_COLUMN
        shape = "one column" if is_alone else f"{NAMES.get(mark, repr(mark))}-separated"
        self.remarks = [shape, *text.remarks]

    def lines(self) -> Iterator[str]:
        """The file's lines, less those that --skip passes over."""
        with self._text.open() as stream:
            yield from islice(stream, self.read_options.skip, None)

    def rows(self) -> Iterator[Row]:
        for line, text in self._chunks(self.read_options.skip + 1, _ROW_CHUNK):
            yield from self._rows(line, text)

    def blocks(self, embedded: Sequence[str], carried: Sequence[str]) -> Iterator[Block]:
        """Let Arrow convert each chunk's numbers, or only split its cells if it is irregular."""
        first, named = self.extent.first_line, self.extent.positions
        numeric, kept = ([named[j] for j in self.positions(names)] for names in (embedded, carried))
        width = max(next(len(r.cells) for r in self.first_rows if r.line == first), named[-1] + 1)
        parse = self.dialect.typed(width, numeric, self.decimal)
        texts, margins = (sorted({*range(width)} - {*taken}) for taken in (numeric, named))

        def convert(text: str) -> Block | None:
            if (batch := parse(text)) is None:
                return None
            values = np.empty((len(batch), 0))
            if numeric:
                values = batch.select(numeric).to_tensor(null_to_nan=True).to_numpy()
            if _has_empty_row(batch, values, texts) or any(any(batch[j].tolist()) for j in margins):
                return None
            cells = (batch[j].to_numpy(zero_copy_only=False) for j in kept)
            return Block(values, dict(zip(carried, cells, strict=True)))

        chunks, count, done = self._chunks(first, _CHUNK), 0, 0
        with progress("Reading", self._text.file.stat().st_size) as report:
            while some := list(islice(chunks, 2 * thread_count())):
                converted = run_parallel([partial(convert, text) for _, text in some])
                for (line, text), block in zip(some, converted, strict=True):
                    if block is None:
                        block = self.block(list(self._rows(line, text)), count, embedded, carried)
                    elif cell := locate_missing(block.numbers):
                        # Only the row as text tells the missing value's line and spelling.
                        row = self._row(line, text, cell[0], len(block))
                        reread = self.block([row], count + cell[0], embedded, [])
                        block = replace(block, first_missing=reread.first_missing)
                    if len(block):
                        yield block
                    count += len(block)
                    report(done := done + len(text))

    def _expected_rows(self) -> int:
        _, text = next(self._chunks(self.extent.first_line, _ROW_CHUNK))
        size = self._text.file.stat().st_size
        return int(min(_SPARE_ROOM * count_lines(text) * size / len(text), size / len(self.names)))

    def _row(self, line: int, text: str, index: int, count: int) -> Row:
        """One of a chunk's `count` rows. If each is one line, the others need not be split."""
        if count != count_lines(text) + (text[-1] not in "\r\n"):
            return next(islice(self._rows(line, text), index, None))
        return next(self._rows(line + index, next(islice(StringIO(text, ""), index, None))))

    def _rows(self, line: int, text: str) -> Iterator[Row]:
        """Split a chunk that starts on this line into the rows that hold cells."""
        for count, cells in self.dialect.rows(text, self.name):
            if not (row := Row(line, cells)).is_empty():
                yield row
            line += count

    def _chunks(self, line: int, size: int) -> Iterator[tuple[int, str]]:
        """Yield the text from a line on in chunks of whole rows, each with its first line."""
        with self._text.open() as stream:
            for _ in range(line - 1):
                stream.readline()
            while text := stream.read(size) + "".join(islice(stream, _CHUNK_LINES)):
                at = self.dialect.stray_quote(text)
                while at is not None:
                    text += self._rest_of_cell(stream)
                    if (later := self.dialect.stray_quote(text, at)) == at:
                        line += count_lines(text[:at])
                        raise InputError(f"{self.name}: line {line} has a stray quote.")
                    at = later
                yield line, text
                line += count_lines(text)

    def _rest_of_cell(self, stream: TextIO) -> str:
        """The next lines, up to one that may close an open quote."""
        lines, size = [], 0
        for line in stream:
            lines.append(line)
            quotes = line.count('"') - self.dialect.escape * line.count('\\"')
            if quotes % 2 or (size := size + len(line)) > _MOST_QUOTED:
                break
        return "".join(lines)


def _has_empty_row(batch: Any, values: Any, texts: list[int]) -> bool:
    """Whether any row may be empty, and so have to be passed over."""
    rows = np.flatnonzero(np.isnan(values[:, :1]).all(axis=1))
    rows = rows[np.isnan(values[rows]).all(axis=1)]
    for j in texts:
        if not rows.size:
            break
        rows = rows[[is_blank(cell) for cell in batch[j].take(rows).tolist()]]
    return bool(rows.size)
