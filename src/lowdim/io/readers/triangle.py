"""Distances of which a sheet holds one triangle, as PHYLIP, R and road atlases give them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lowdim.core.errors import InputError
from lowdim.core.text import unique
from lowdim.core.types import Array
from lowdim.io.readers.arrays import MatrixReader
from lowdim.io.readers.base import ROW_NAMES
from lowdim.io.readers.grid import Row
from lowdim.io.readers.sheet import Sheet
from lowdim.preprocessing.numbers import is_missing, numbers
from lowdim.preprocessing.options import DecimalMark

_TOP_ROWS = 30  # enough to reach past titles, and to see the rows grow or shrink


class _Filled(NamedTuple):
    """A row without its blanks and its marks for missing values."""

    values: Array  # with NaN for words
    texts: list[str]  # of all cells where the row may be a header, and else of the first

    @classmethod
    def from_row(cls, row: Row, decimal: DecimalMark, may_head: bool) -> "_Filled":
        cells = [cell for cell in row.cells if cell != ""]
        values = numbers(cells, decimal)
        kept = np.ones(len(cells), bool)
        kept[np.isnan(values)] = [not is_missing(cells[j]) for j in np.isnan(values).nonzero()[0]]
        texts = [str(cells[j]).strip() for j in kept.nonzero()[0][: None if may_head else 1]]
        return cls(values[kept], texts)


def read_triangle(sheet: Sheet) -> MatrixReader | None:
    """The whole square of distances, or None if the sheet does not hold a triangle."""
    marks = sheet.find_decimal()
    top = [_Filled.from_row(row, sheet.decimal, False) for row in sheet.first_rows[:_TOP_ROWS]]
    steps = np.diff([len(row.values) for row in top])
    if not any(a == b and abs(a) == 1 for a, b in pairwise(steps)):
        return None
    rows = [_Filled.from_row(r, sheet.decimal, i < _TOP_ROWS) for i, r in enumerate(sheet.rows())]
    rows = _unwrapped([row for row in rows if row.texts])
    start = _start(rows)
    above, header, rows = rows[:start], rows[start - 1].texts if start else [], rows[start:]
    if len(rows) < 2:
        return None
    is_lower = len(rows[0].values) < len(rows[-1].values)
    labels = [row.texts[0] for row in rows] if _has_labels(rows, header, is_lower) else []
    runs = [row.values[bool(labels) :] for row in rows]
    if min(map(len, runs)) > 1 or any(np.isnan(run).any() for run in runs):
        return None
    if any(_holds_distances(row, labels) for row in above):
        return None
    runs = [run for run in runs if len(run)]
    has_diagonal = _has_zero_diagonal(runs, is_lower) or (
        len(labels) == len(runs) and header[-len(runs) :] == labels
    )
    offset = int(not has_diagonal)
    square = np.zeros((count := len(runs) + offset, count))
    for i, run in enumerate(runs):
        row, others = (i + offset, slice(len(run))) if is_lower else (i, slice(i + offset, count))
        square[row, others] = square[others, row] = run
    names = _names(labels, header, count, is_lower, sheet.name)
    has_corner = labels and len(header) >= count and set(header) - set(names) == {header[0]}
    carried = {header[0] if has_corner else ROW_NAMES: np.array(names, object)} if names else None
    source = MatrixReader(sheet.name, square, unique(names) or None, carried)
    source.remarks = [*sheet.remarks, *marks, f"{'lower' if is_lower else 'upper'} triangle"]
    return source


def _unwrapped(rows: list[_Filled]) -> list[_Filled]:
    """The rows joined up, if R has printed a few columns at a time, each time under a header."""
    ends = [i + 1 for i, row in enumerate(rows) if row.texts[0] == rows[-1].texts[0]]
    if len(periods := set(np.diff(ends).tolist())) != 1 or not 2 < min(periods) <= ends[0]:
        return rows
    headers, *lines = zip(*(rows[end - min(periods) : end] for end in ends), strict=True)
    if any(len({part.texts[0] for part in line}) > 1 for line in lines):
        return rows
    names = [headers[0].texts[0], *(line[0].texts[0] for line in lines[:-1])]
    whole = [
        np.concatenate([first.values, *(r.values[1:] for r in rest)]) for first, *rest in lines
    ]
    return [
        _Filled(np.full(len(names), np.nan), names),
        *(_Filled(values, line[0].texts) for values, line in zip(whole, lines, strict=True)),
    ]


def _start(rows: list[_Filled]) -> int:
    """The first of the last rows that grow, or shrink, by one cell each."""
    steps = np.diff([len(row.values) for row in rows])
    if not steps.size or abs(steps[-1]) != 1:
        return len(rows)
    start = int(np.flatnonzero(np.r_[True, steps != steps[-1]])[-1])
    top, below = rows[start], rows[start + 1 :]
    labels = [row.texts[0] for row in below]
    is_header = np.isnan(top.values[1:]).any() or top.texts[1 : len(labels) + 1] == labels
    # PHYLIP starts with the count of rows.
    is_count = top.texts == [str(len(below))] and _has_zero_diagonal(
        [r.values for r in below], True
    )
    return start + bool(is_header or is_count)


def _has_labels(rows: list[_Filled], header: list[str], is_lower: bool) -> bool:
    """Whether the first cells name the rows. They may be numbers, as R's are by default."""
    runs = [row.values for row in rows]
    firsts = np.array([run[0] for run in runs])
    if np.isnan(firsts).any() or min(map(len, runs)) > 1:
        return True
    if _has_zero_diagonal(runs, is_lower):
        return False
    is_announced = header == [str(len(rows))] or {row.texts[0] for row in rows} <= set(header)
    counts = (np.diff(firsts) == 1).all() and any((run[1:] % 1).any() for run in runs)
    return bool(is_announced or counts)


def _has_zero_diagonal(runs: list[Array], is_lower: bool) -> bool:
    return not any(run[-1 if is_lower else 0] for run in runs)


def _holds_distances(row: _Filled, labels: list[str]) -> bool:
    """Whether a row above the triangle holds numbers, and not names, so that it would be lost."""
    values = row.values[1:]
    if not values.size or np.isnan(values).any():
        return False
    if labels:
        return len(set(labels) - set(row.texts)) > 1
    return not (values.size > 1 and (np.diff(values) == 1).all())


def _names(
    labels: list[str], header: list[str], count: int, is_lower: bool, name: str
) -> list[str]:
    """A name for each of `count` rows, or none. R leaves out the row that has no distances."""
    if not labels:
        return header[-count:] if len(header) in (count, count + 1) else []
    if len(labels) >= count:
        return labels[-count:]
    if len(header) < count - 1 or not set(labels[1:-1]) <= set(header):
        raise InputError(
            f"{name} holds a triangle of distances between {count:,} rows, and names only "
            f"{count - 1:,}. If it has a diagonal, that must hold zeros."
        )
    return [header[1 - count], *labels] if is_lower else [*labels, header[-1]]
