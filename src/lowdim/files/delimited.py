"""CSV, TSV and space-separated text."""

import codecs
import csv
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import chardet
import duckdb
import numpy as np

from lowdim.core.errors import InputError, ParameterError
from lowdim.core.threads import in_blocks
from lowdim.files.dialect import NAMES, database, find_dialect, literal
from lowdim.files.grid import Row
from lowdim.files.options import Spelling
from lowdim.files.sheet import Sheet
from lowdim.files.table import Block

_BULK_BYTES = 4 << 20  # below this, DuckDB saves less time than it takes to start
_BULK_COLUMNS = 4000  # above this, its buffers for each column outweigh the table
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


class Delimited(Sheet):
    def __init__(self, file: Path, name: str, spelling: Spelling, scratch: Path) -> None:
        csv.field_size_limit(2**31 - 1)
        self.file, self.name, self.spelling = file, name, spelling
        try:
            self.encoding = codecs.lookup(spelling.encoding or _encoding(file, name)).name
            "".encode(self.encoding)
        except LookupError:
            raise ParameterError(f"--encoding {spelling.encoding} is not an encoding.") from None
        self.dialect = find_dialect(list(islice(self.lines(), 60)), spelling.delimiter, scratch)
        mark = self.dialect.delimiter
        self.point_is_usual = mark != ";"
        self.remarks = [f"{NAMES.get(mark, repr(mark))}-separated"]
        if not self.encoding.startswith("utf-8"):
            self.remarks.append(f"encoding {self.encoding}")

    def lines(self) -> Iterator[str]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        try:
            with self.file.open(encoding=encoding, newline="") as stream:
                yield from islice(stream, self.spelling.skip, None)
        except UnicodeError:
            raise InputError(
                f"{self.name} is not {self.encoding} text. Name its encoding with --encoding."
            ) from None

    def rows(self) -> Iterator[Row]:
        reader, line = self.dialect.reader(self.lines()), self.spelling.skip + 1
        try:
            for cells in reader:
                if not (row := Row(line, cells)).is_empty():
                    yield row
                line = self.spelling.skip + reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{self.name}: line {line} has a stray quote ({error}).") from None

    def read(self, embedded: Sequence[str], carried: Sequence[str]) -> Block:
        suits = self.file.stat().st_size > _BULK_BYTES and len(self.names) <= _BULK_COLUMNS
        if suits and self.encoding.startswith("utf-8") and not self.dialect.escape:
            block = self._bulk(embedded, carried)
            if block is not None:
                return block
        return super().read(embedded, carried)

    def _bulk(self, embedded: Sequence[str], carried: Sequence[str]) -> Block | None:
        """Read a flawless table on all cores. Any other is read by rows, which names its faults."""
        first = self.first_block(embedded, carried)
        numeric, kept = (
            [f"c{self.frame.positions[j]}" for j in self.positions(names)]
            for names in (embedded, carried)
        )
        types = {f"c{j}": "VARCHAR" for j in range(self.frame.positions[-1] + 1)}
        if len(types) != len(self.names) or first.gap:
            return None
        with database() as connection:
            try:
                columns = connection.read_csv(
                    literal(self.file),
                    auto_detect=False,
                    header=False,
                    skiprows=self.frame.first_line - 1,
                    columns=types | dict.fromkeys(numeric, "DOUBLE"),
                    sep=self.dialect.delimiter,
                    decimal=self.decimal,
                    quotechar='"',
                    escapechar='"',
                    compression="none",
                    hive_partitioning=False,
                ).fetchnumpy()
            except (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.IOException):
                return None
        features = [columns[key] for key in numeric]
        if any(np.ma.is_masked(column) for column in features):
            return None
        values = np.empty((len(features[0]), len(features)))

        def gather(start: int, stop: int) -> bool:
            values[start:stop] = np.array([column[start:stop] for column in features]).T
            return bool(np.isfinite(values[start:stop]).all())

        if not all(in_blocks(gather, len(values), 1024)):
            return None
        # The two readers may count the lines above the table differently.
        if not np.array_equal(values[: len(first)], first.numbers):
            return None
        texts = [np.ma.filled(columns[key], "") for key in kept]
        return Block(values, dict(zip(carried, texts, strict=True)))


def _encoding(file: Path, name: str) -> str:
    with file.open("rb") as stream:
        chunks = iter(lambda: stream.read(1 << 16) + stream.readline(), b"")
        telling = next((chunk for chunk in chunks if not chunk.isascii() or b"\0" in chunk), b"")
    found = chardet.detect(telling, include_encodings=_ENCODINGS, max_bytes=len(telling) + 1)
    if found["encoding"] is None:
        raise InputError(f"{name} is neither text nor any other format that lowdim reads.")
    return found["encoding"]
