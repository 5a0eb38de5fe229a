"""A text table's delimiter and quoting, and Arrow's CSV reader set to them."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

import pyarrow as pa
from pyarrow import csv

from lowdim.core.errors import ParameterError
from lowdim.io.options import ReadOptions
from lowdim.io.readers.base import check_width
from lowdim.io.readers.text import count_lines
from lowdim.preprocessing.numbers import is_missing, number
from lowdim.preprocessing.options import DecimalMark

# In the order of preference: the later ones are more likely to stand inside a cell.
NAMES = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", " ": "space"}
_MISSING_MARKS = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-", "?"]
_ANY_MARK = re.compile(f"[{''.join(NAMES)}]")
_ONE_NUMBER = re.compile(r"[-+]?(0|[1-9]\d*)(,\d+)?([eE][-+]?\d+)?")
_SAMPLE_CELLS = 20  # of a row, to judge a delimiter by; trades time against evidence
_MASK = "\ud800"  # half of a surrogate pair, which no text holds


@dataclass(frozen=True)
class Dialect:
    """How a text table separates its cells, and escapes its quotes."""

    delimiter: str  # a space stands for any run of spaces and tabs
    escape: bool = False  # with a backslash, as R does

    def stray_quote(self, text: str, start: int = 0) -> int | None:
        """Where the first quote opens a cell and does not close it. Arrow would read on."""
        if '"' not in text:
            return None
        sound = re.compile(rf'(?:[^"]++|{self._quoted}|(?<={self._inside})")*+').match(text, start)
        return sound.end() if sound and sound.end() < len(text) else None

    def rows(self, text: str, name: str) -> list[tuple[int, list[str]]]:
        """Each row's count of lines and its cells, however many. Empty rows are included."""
        # Asked for one column, Arrow hands over each wider row whole, with its count of cells.
        # Before version 20 it would write beyond its buffer on a very wide one.
        ragged: list[Any] = []
        single = self._parse(self._plain(text), _layout(1), ragged.append)["0"].to_pylist()
        check_width(max((row.actual_columns for row in ragged), default=1), name)
        found, ragged = {}, sorted(ragged, key=lambda row: row.actual_columns)
        # Rows of like width are padded and parsed together, as each column has a fixed cost.
        for _, alike in groupby(ragged, lambda row: row.actual_columns.bit_length()):
            width = (group := list(alike))[-1].actual_columns
            lines = [row.text + self._mark * (width - row.actual_columns) for row in group]
            table = self._parse("\n".join(lines), _layout(width))
            for row, *cells in zip(group, *table.to_pydict().values(), strict=True):
                found[row.number - 1] = count_lines(row.text) + 1, cells[: row.actual_columns]
        others = ((count_lines(cell) + 1, [cell]) for cell in single)
        return [found.get(i) or next(others) for i in range(len(found) + len(single))]

    def sample(self, text: str, name: str) -> list[list[str]]:
        """The rows of a text that may be in another dialect or cut short, less its stray quotes."""
        # A cell that is still open at the end is masked, and its row left out.
        opening = f'"(?<!{self._inside}")'
        text = re.sub(
            rf'({self._quoted})|({opening}{self._content}\Z)|{opening}"*',
            lambda found: found[1] or _MASK * bool(found[2]),
            text,
        )
        rows = [cells for _, cells in self.rows(text.replace(_MASK, "-"), name)]
        return rows[:-1] if text.endswith(_MASK) and len(rows) > 1 else rows

    def typed(self, width: int, numeric: list[int], decimal: DecimalMark) -> Callable[[str], Any]:
        """A parser of text into a batch, or into None if a row or a number is irregular."""
        whole, real = (_layout(width, numeric, kind, decimal) for kind in ("int32", "float64"))
        may_be_whole = bool(numeric)

        def parse(text: str) -> Any:
            nonlocal may_be_whole
            # Whole numbers are a quarter quicker, but Arrow would take 0x1F for one, and -0 for 0.
            if may_be_whole and not any(mark in text for mark in "xX-"):
                with suppress(ValueError):
                    return self._batch(text, whole)
                may_be_whole = False
            with suppress(ValueError):
                return self._batch(text, real)

        return parse

    def _batch(self, text: str, layout: Any) -> Any:
        (batch,) = self._parse(self._plain(text), layout, typed=True).to_batches()
        return batch

    def _parse(self, text: str, layout: Any, keep: Any = None, typed: bool = False) -> Any:
        raw, (names, conversion) = (text + "\n" * (text[-1:] not in ("\r", "\n"))).encode(), layout
        parsing = csv.ParseOptions(
            delimiter=self._mark,
            escape_char=self.escape and "\\",
            newlines_in_values=True,
            ignore_empty_lines=typed,
            invalid_row_handler=keep and (lambda row: keep(row) or "skip"),
        )
        reading = csv.ReadOptions(use_threads=False, block_size=len(raw) + 1, column_names=names)
        return csv.read_csv(pa.py_buffer(raw), reading, parsing, conversion)

    def _plain(self, text: str) -> str:
        """The text with one ASCII character between cells, which is all that Arrow takes."""
        if self.delimiter == self._mark != " ":
            return text
        parts = re.split(f"({self._quoted})", text) if '"' in text else [text]
        bare = _MASK.join(parts[::2]).replace(self.delimiter, self._mark)
        if self.delimiter == " ":
            bare = bare.replace("\t", " ")
            for run, kept in [("  ", " "), *((r, e) for e in "\n\r" for r in (f" {e}", f"{e} "))]:
                while run in bare:
                    bare = bare.replace(run, kept)
            bare = bare.strip(" ")
        parts[::2] = bare.split(_MASK)
        return "".join(parts)

    @property
    def _mark(self) -> str:
        return self.delimiter if self.delimiter.isascii() else "\x1f"

    @property
    def _inside(self) -> str:
        """The pattern of a character that does not end a cell."""
        return "[^\r\n" + (" \t" if self.delimiter == " " else re.escape(self.delimiter)) + "]"

    @property
    def _content(self) -> str:
        """The pattern of what stands between a cell's quotes."""
        return r'(?:[^"\\]++|""|\\[\s\S])*+' if self.escape else '(?:[^"]++|"")*+'

    @property
    def _quoted(self) -> str:
        """The pattern of a whole cell in quotes."""
        return f'"(?<!{self._inside}"){self._content}"(?!{self._inside})'


ONE_COLUMN = Dialect("\t")


def find_dialect(lines: list[str], read_options: ReadOptions, name: str) -> Dialect:
    """The dialect under which a table's first lines look most like one."""
    lines, given = [line for line in lines if line.strip()], read_options.delimiter
    text = "".join(lines)
    if given is not None:
        return _with_quoting(_parse_delimiter(given), text)
    if _is_one_column(lines, read_options.decimal, name):
        return ONE_COLUMN
    dialects = [_with_quoting(mark, text) for mark in NAMES if mark in text]
    rows = {each: each.sample(text, name) for each in dialects}
    scores = {each: score for each in dialects if (score := _score(rows[each], each.delimiter))}
    rivals = [d.delimiter for d in scores if d.delimiter != " " and d.stray_quote(text) is None]
    if rivals and (spaced := dialects[-1]).delimiter == " ":
        # Spaces split any prose, so they compete only with commas that stand in numbers.
        cells = chain.from_iterable(rows[spaced][len(lines) // 2 :])
        if rivals != [","] or not all(_is_number(cell) for cell in cells if "," in cell):
            scores.pop(spaced, None)
    return max(scores, key=scores.__getitem__, default=ONE_COLUMN)


def _score(rows: list[list[str]], mark: str) -> float:
    """How much these rows look like a table: in equal widths, in numbers, and in a header."""
    lower = rows[len(rows) // 2 :]
    width = Counter(map(len, lower)).most_common(1)[0][0]
    even = [row[:_SAMPLE_CELLS] for row in rows if len(row) == width]
    cells = [cell for row in lower for cell in row[:_SAMPLE_CELLS] if not is_missing(cell)]
    numeric = sum(map(_is_number, cells)) / max(len(cells), 1)
    is_prose = mark == " " and not numeric and len(even) < len(rows)
    is_split = 2 * sum(len(row) > 1 for row in lower) >= len(lower)
    # R prints distances with most of the rows empty.
    is_split |= mark == " " and any(len(r) > 2 and all(map(_is_number, r[1:3])) for r in rows[1:])
    if is_prose or not is_split:
        return 0
    is_headed = any(not any(map(_is_number, _ANY_MARK.split(" ".join(row)))) for row in even)
    return len(even) / len(rows) * (1 + is_headed) + numeric


def _with_quoting(mark: str, text: str) -> Dialect:
    """The dialect with this delimiter. A backslash escapes if that explains more of the quotes."""
    options = [Dialect(mark, escape) for escape in {False, '\\"' in text}]
    return max(options, key=lambda d: len(text) if (at := d.stray_quote(text)) is None else at)


def _is_one_column(lines: list[str], decimal: DecimalMark | None, name: str) -> bool:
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
        return len(Dialect(",").sample(above[-1], name)[0]) == 1 and not counts_rows
    return any("," not in cell or re.search(r"^-0,|,0\d", cell) for cell in body)


def _parse_delimiter(delimiter: str) -> str:
    """The character that --delimiter names."""
    mark = {"\\t": "\t", **{name: mark for mark, name in NAMES.items()}}.get(delimiter, delimiter)
    if len(mark) != 1 or mark in '"\r\n':
        raise ParameterError(f"--delimiter must be one character, tab or space; got {delimiter!r}.")
    return mark


def _layout(width: int, numeric: Sequence[int] = (), kind: str = "", decimal: str = ".") -> Any:
    """Names for so many columns, and Arrow's options that keep all but the numeric ones as text."""
    names = [str(j) for j in range(width)]
    kinds = dict.fromkeys(names, "string") | {names[j]: kind for j in numeric}
    return names, csv.ConvertOptions(
        column_types=kinds, null_values=_MISSING_MARKS, decimal_point=decimal
    )


def _is_number(cell: str) -> bool:
    return not (math.isnan(number(cell, ".")) and math.isnan(number(cell, ",")))
