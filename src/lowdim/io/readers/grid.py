"""Where a table lies among rows of cells: below which titles, and under which header."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lowdim.core.errors import InputError
from lowdim.core.text import unique
from lowdim.core.types import Array
from lowdim.io.readers.base import ROW_NAMES
from lowdim.preprocessing.block import numbered
from lowdim.preprocessing.numbers import holds_numbers, is_missing, numbers, strays
from lowdim.preprocessing.options import DecimalMark

_TYPICAL_ROWS = 50  # the first rows are held against so many; trades time against evidence
_SYMMETRY_RTOL = 1e-3  # the two triangles of distances may have been rounded differently
# How much shows that a row of numbers is a header, and not data that look so by chance:
_APART_FACTOR = 10  # its numbers exceed all of the data's by this factor
_CHANCE_COUNT = 4  # more numbers than this count up by one
_CHANCE_WHOLE = 3  # more distinct whole numbers than this stand above fractions
_CHANCE_ORDER = 6  # more numbers than this are in order


class Row(NamedTuple):
    """A row's cells as the file holds them, and its line."""

    line: int  # where the row starts, counted from 1 as an editor or a spreadsheet shows it
    cells: list[Any]

    def is_empty(self) -> bool:
        return all(map(is_blank, self.cells))

    def filled(self, width: int) -> list[Any]:
        """The cells, cut or padded with blanks to this width."""
        return self.cells[:width] + [""] * (width - len(self.cells))


@dataclass(frozen=True)
class TableExtent:
    """Where a table lies in its file, and the names of its columns."""

    names: list[str]
    positions: list[int]  # of the named columns; margins that hold nothing have no name
    named: bool
    titles: int  # rows above the header or the data
    first_line: int  # of the data


def is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def locate_table(
    rows: list[Row], decimal: DecimalMark, header: bool | None, name: str, distances: bool
) -> TableExtent:
    """Find a table's titles, header and columns from its first rows, none of which is empty."""
    lower = rows[len(rows) // 3 :]
    width = Counter(len(row.cells) for row in reversed(lower)).most_common(1)[0][0]
    typical = [row.cells for row in lower if len(row.cells) == width][-_TYPICAL_ROWS:]
    columns = [list(cells) for cells in zip(*typical, strict=True)]
    body = np.array([numbers(cells, decimal) for cells in columns])
    numeric = np.array([holds_numbers(*pair) for pair in zip(columns, body, strict=True)])
    names_rows = not numeric[0] and not any(map(is_blank, columns[0]))
    table = _TypicalRows(width, numeric, body[numeric].T, decimal, names_rows)

    start = next((i for i, row in enumerate(rows) if table.is_data(row)), 0)
    above = [i for i in range(start) if table.may_head(rows[i])]
    if width == 1:  # a title then looks like a header, which is the last line of words
        above = [i for i in above if not is_missing(rows[i].cells[0])][-1:] or above
    if distances and header is None and not above and table.is_symmetric(rows[start:]):
        header = False
    top = None
    if above and header is not False:
        top = max(above, key=lambda i: (table.count_names(rows[i]), not _is_set_off(rows, i)))
    elif header or (header is None and table.is_header(rows[start], name)):
        top = start
    else:
        while start and table.lacks_text(rows[start - 1]):
            start -= 1
        start = min([start, *above])
    data = rows[start if top is None else top + 1 :]
    if not data:
        raise InputError(f"{name} has a header but no rows.")
    names = [""] * width if top is None else _column_names(rows[top], data, width, name)
    positions = [j for j in range(len(names)) if names[j] or _holds_something(data, j)]
    kept = [names[j] or default for j, default in zip(positions, numbered(width * 2), strict=False)]
    if top is not None and not names[positions[0]]:
        kept[0] = ROW_NAMES
    return TableExtent(
        unique(kept), positions, top is not None, start if top is None else top, data[0].line
    )


@dataclass(frozen=True)
class _TypicalRows:
    """What typical rows look like, to hold the first rows against."""

    width: int
    numeric: Array
    body: Array
    decimal: DecimalMark
    names_rows: bool  # the first column holds text in every row

    def is_data(self, row: Row) -> bool:
        """Whether a row holds over half as many numbers as is usual, and is no comment."""
        found = np.count_nonzero(~np.isnan(self._values(row)[self.numeric]))
        usual = np.median(np.count_nonzero(~np.isnan(self.body), axis=1))
        is_comment = str(row.cells[0]).startswith("#") and len(row.cells) != self.width
        return bool(2 * found > usual) and not is_comment

    def count_names(self, row: Row) -> int:
        """How many column names a row would give as a header."""
        cells = [cell for cell in _uncommented(row.cells, self.width) if not is_blank(cell)]
        # A title can split into more words than the table has columns.
        return len(cells) if len(cells) <= self.width else 0

    def may_head(self, row: Row) -> bool:
        """Whether a row holds enough words to be the header."""
        count = self.count_names(row)
        is_wide = 2 * count > self.numeric.sum() and (count > 1 or self.numeric.sum() < 2)
        return bool(is_wide) and len(row.cells) >= self.width - 1 and not self.lacks_text(row)

    def lacks_text(self, row: Row) -> bool:
        """Whether this is a data row, if one with many missing values. A lone cell is a title."""
        words = strays(row.filled(self.width), self._values(row))
        return (
            len(row.cells) == self.width
            and not self.numeric[words].any()
            and not all(map(is_blank, row.cells[1:]))
        )

    def is_header(self, row: Row, name: str) -> bool:
        """Whether a row of mostly numbers is a header, of years or wavelengths, say.

        If it could be either, the error asks for --header or --no-header.
        """
        cells, values = row.filled(self.width), self._values(row)
        present = ~np.isnan(values[self.numeric])
        own, body = values[self.numeric][present], self.body[:, present]
        if not own.size:
            return not (self.numeric.any() and self.lacks_text(row))
        with np.errstate(invalid="ignore", over="ignore"):
            steps, is_whole = np.diff(own), (own % 1 == 0).all()
            is_ordered = len(own) > 1 and ((steps > 0).all() or (steps < 0).all())
            is_ordered &= (np.sign(np.diff(body)) == np.sign(steps)).all(axis=1).mean() < 0.5
            is_apart = is_whole and (own > _APART_FACTOR * np.nanmax(abs(body), initial=0)).all()
            is_only_whole = is_whole and (body % 1 > 0).mean() > 0.5
        # pandas numbers the columns that have no name.
        counts = (is_ordered or is_only_whole) and own[0] in (0, 1) and (steps == 1).all()
        counts &= all(str(cells[j]).strip().isdigit() for j in np.flatnonzero(~np.isnan(values)))
        has_corner = is_blank(cells[0]) and (counts or self.names_rows)
        has_words = self.numeric[strays(cells, values)].any()
        if (
            (counts and (has_corner or len(own) > (2 if is_only_whole else _CHANCE_COUNT)))
            or (has_words and (is_apart or (is_whole and is_ordered and len(own) > 2)))
            or (is_ordered and (has_corner or len(row.cells) == self.width - 1))
        ):
            return True
        is_even = is_ordered and is_whole and len(own) > 2 and (steps == steps[0]).all()
        is_unlike = len(own) > 1 and (is_apart or (is_only_whole and len(set(own)) > _CHANCE_WHOLE))
        if (
            has_words
            or has_corner
            or counts
            or is_even
            or is_unlike
            or (is_ordered and len(own) > _CHANCE_ORDER)
        ):
            shown = ", ".join(map(str, cells[:5])) + ", ..." * (len(cells) > 5)
            raise InputError(
                f"{name}: line {row.line} ({shown}) may hold column names or data. "
                "Say which with --header or --no-header."
            )
        return False

    def is_symmetric(self, rows: list[Row]) -> bool:
        """Whether the first row equals the first column, as in distances with no header."""
        corner = np.array([self._values(row)[self.numeric] for row in rows[:_TYPICAL_ROWS]])
        size = min(corner.shape)
        return size > 1 and np.allclose(
            corner[0, :size], corner[:size, 0], rtol=_SYMMETRY_RTOL, atol=0
        )

    def _values(self, row: Row) -> Array:
        return numbers(row.filled(self.width), self.decimal)


def _column_names(header: Row, data: list[Row], width: int, name: str) -> list[str]:
    """The header's names, one for each of `width` columns."""
    names = [str(cell).strip() for cell in _uncommented(header.cells, width)]
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) == width - 1:
        # R leaves out the name above its row names. Other programs end each row with a delimiter.
        return ["", *names] if _holds_something(data, width - 1) else [*names, ""]
    if len(names) != width:
        raise InputError(
            f"{name}: the header on line {header.line} has {len(names)} names, but the rows "
            f"have {width} cells. Mend it, or pass over it with --skip {header.line}."
        )
    return names


def _uncommented(cells: list[Any], width: int) -> list[Any]:
    """The cells without a leading #, since NumPy writes a header as a comment."""
    if cells[0] == "#" and len(cells) > width:
        return cells[1:]
    return [cells[0].removeprefix("# "), *cells[1:]] if isinstance(cells[0], str) else cells


def _holds_something(rows: list[Row], j: int) -> bool:
    return any(j < len(row.cells) and not is_blank(row.cells[j]) for row in rows)


def _is_set_off(rows: list[Row], i: int) -> bool:
    """Whether an empty line follows row i, as one often follows a title."""
    return rows[i + 1].line > rows[i].line + 1
