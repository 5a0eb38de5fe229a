"""A text table's delimiter and quoting, as DuckDB's sniffer finds them."""

import csv
import glob
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from lowdim.core.errors import ParameterError
from lowdim.io.options import ReadOptions
from lowdim.preprocessing.numbers import is_missing, number
from lowdim.preprocessing.options import DecimalMark

NAMES = {",": "comma", "\t": "tab", ";": "semicolon", " ": "space", "|": "pipe"}
_ONE_NUMBER = re.compile(r"[-+]?(0|[1-9]\d*)(,\d+)?([eE][-+]?\d+)?")
_SAMPLE_LINES = 20  # for the sniffer; trades its time against its evidence
_SAMPLE_WIDTH = 1000  # the sniffer spends 0.1 ms on each column


@dataclass(frozen=True)
class Dialect:
    """How a text table separates its cells, and escapes its quotes."""

    delimiter: str  # a space stands for any run of spaces and tabs
    escape: str | None = None

    def reader(self, lines: Iterable[str], strict: bool = True) -> Any:
        """A `csv.reader` of these lines."""
        spaced = self.delimiter == " "
        return csv.reader(
            (line.strip().replace("\t", " ") + "\n" for line in lines) if spaced else lines,
            delimiter=self.delimiter,
            escapechar=self.escape,
            skipinitialspace=spaced,
            strict=strict,
        )


ONE_COLUMN = Dialect("\t")


def find_dialect(lines: list[str], read_options: ReadOptions, scratch: Path) -> Dialect:
    """Find the dialect of a text table from its first lines.

    DuckDB prefers the delimiter that gives most columns, such as a decimal comma. So it is asked
    again with that one hidden, and the answer that yields more numbers wins.
    """
    lines, delimiter = [line for line in lines if line.strip()], read_options.delimiter
    if delimiter is None and _is_one_column(lines, read_options.decimal):
        return ONE_COLUMN
    lines = [line for line in lines if line.count('"') % 2 == 0] or lines  # whole rows
    numeric = [line for line in lines if re.search(r"\d", line)] or lines
    sample = [line.rstrip("\r\n")[:_SAMPLE_WIDTH] for line in numeric[len(numeric) // 2 :]]
    text = "\n".join(sample[:_SAMPLE_LINES]) + "\n"
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
        first = _sniff(database, text, scratch)
        # A stray quote leaves it without an answer.
        second = _sniff(database, text.replace(first.delimiter if first else '"', "."), scratch)
    if delimiter is not None:
        return Dialect(_parse_delimiter(delimiter), first.escape if first else None)
    candidates = [dialect for dialect in (first, second) if dialect]
    spaced = Dialect(" ", "\\" if '\\"' in text else None)  # DuckDB does not look for spaces
    if first is None or (
        first.delimiter == "," and all(_is_number(c) for c in _cells(text, spaced) if "," in c)
    ):
        candidates.append(spaced)
    return max(candidates, key=lambda dialect: _share_of_numbers(_cells(text, dialect)))


def _is_one_column(lines: list[str], decimal: DecimalMark | None) -> bool:
    """Whether lines such as 1,5 are shown to hold one number each, and not two whole ones."""
    cells = [line.strip() for line in lines]
    start = next((i for i, cell in enumerate(cells) if _ONE_NUMBER.fullmatch(cell)), len(cells))
    above, body = cells[:start], [cell for cell in cells[start:] if not is_missing(cell)]
    if decimal == "." or not all(map(_ONE_NUMBER.fullmatch, body)) or "," not in "".join(body):
        return False
    if decimal == ",":
        return True
    if above:  # one name, though R also puts just one above its row numbers and a column
        counts_rows = all(cell.startswith(f"{i},") for i, cell in enumerate(body, 1))
        return len(next(Dialect(",").reader(above[-1:], strict=False))) == 1 and not counts_rows
    return any("," not in cell or re.search(r"^-0,|,0\d", cell) for cell in body)


def _sniff(database: Any, text: str, scratch: Path) -> Dialect | None:
    """The dialect that DuckDB finds in the text, or None if it finds a single column."""
    file = scratch / "sample"
    file.write_text(text, "utf-8")
    try:
        delimiter, escape, count = database.execute(
            "SELECT Delimiter, Escape, len(Columns) FROM sniff_csv(?, header = false, "
            """quote = '"', comment = '', all_varchar = true, ignore_errors = true, """
            "null_padding = true)",
            [glob.escape(str(file))],
        ).fetchone()
    except duckdb.InvalidInputException:
        return None
    escapes = escape == "\\" and '\\"' in text
    return Dialect(delimiter, escape if escapes else None) if count > 1 else None


def _parse_delimiter(delimiter: str) -> str:
    """The character that --delimiter names."""
    mark = {"\\t": "\t", **{name: mark for mark, name in NAMES.items()}}.get(delimiter, delimiter)
    if len(mark) != 1 or mark in '"\r\n':
        raise ParameterError(f"--delimiter must be one character, tab or space; got {delimiter!r}.")
    return mark


def _cells(text: str, dialect: Dialect) -> list[str]:
    return [cell for row in dialect.reader(text.split("\n"), strict=False) for cell in row if cell]


def _is_number(cell: str) -> bool:
    return not (math.isnan(number(cell, ".")) and math.isnan(number(cell, ",")))


def _share_of_numbers(cells: list[str]) -> float:
    return sum(map(_is_number, cells)) / max(len(cells), 1)
