"""A text table's delimiter and quoting, as DuckDB's sniffer finds them."""

import csv
import glob
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from lowdim.core.errors import ParameterError
from lowdim.core.threads import thread_count
from lowdim.files.numbers import number

NAMES = {",": "comma", "\t": "tab", ";": "semicolon", " ": "space", "|": "pipe"}
_SAMPLE_LINES = 20
_SAMPLE_WIDTH = 2000  # the sniffer spends 0.1 ms on each column


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # a space stands for any run of spaces and tabs
    escape: str | None = None

    def reader(self, lines: Iterable[str], strict: bool = True) -> Any:
        spaced = self.delimiter == " "
        return csv.reader(
            (line.strip().replace("\t", " ") + "\n" for line in lines) if spaced else lines,
            delimiter=self.delimiter,
            escapechar=self.escape,
            skipinitialspace=spaced,
            strict=strict,
        )


def find_dialect(lines: list[str], delimiter: str | None, scratch: Path) -> Dialect:
    """DuckDB prefers the delimiter that gives most columns, which decimal commas mislead.

    So it is asked again with the commas hidden, and the answer that yields more numbers wins.
    """
    lines = [line for line in lines if line.strip()]
    numeric = [line for line in lines if re.search(r"\d", line)] or lines
    sample = [line.rstrip("\r\n")[:_SAMPLE_WIDTH] for line in numeric[len(numeric) // 2 :]]
    text = "\n".join(sample[:_SAMPLE_LINES]) + "\n"
    first = _sniff(text, scratch)
    escape = "\\" if '\\"' in text and _sniff(text, scratch, "Escape") == "\\" else None
    if delimiter is not None:
        return Dialect(_named(delimiter), escape)
    second = _sniff(text.replace(",", "."), scratch) or " "
    if first is None:
        return Dialect(second, escape)
    offers = [Dialect(first, escape), Dialect(second, escape)]
    if second == " " and any("," in c and not _is_number(c) for c in _cells(text, offers[1])):
        return offers[0]
    return max(offers, key=lambda offer: _share_of_numbers(_cells(text, offer)))


@contextmanager
def database() -> Iterator[Any]:
    settings: dict[str, Any] = {
        "threads": thread_count(),
        "autoinstall_known_extensions": False,
        "temp_directory": "",
    }
    with duckdb.connect(config=settings) as connection:
        connection.execute("SET enable_progress_bar = false")
        try:
            yield connection
        except (RuntimeError, duckdb.InterruptException) as error:
            if "interrupt" in str(error).lower():
                raise KeyboardInterrupt from None
            raise


def literal(file: Path) -> str:
    """DuckDB takes a path for a pattern."""
    return glob.escape(str(file.resolve()))


def _sniff(text: str, scratch: Path, field: str = "Delimiter") -> str | None:
    file = scratch / "sample"
    file.write_text(text, "utf-8")
    with database() as connection:
        try:
            found, count = connection.execute(
                f"SELECT {field}, len(Columns) FROM sniff_csv(?, header = false, quote = '\"', "
                "comment = '', all_varchar = true, ignore_errors = true, null_padding = true)",
                [literal(file)],
            ).fetchone()
        except duckdb.InvalidInputException:
            return None
    return str(found) if count > 1 or field != "Delimiter" else None


def _named(delimiter: str) -> str:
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
