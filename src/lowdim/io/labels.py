"""Labels from a file of their own, and labels as values to colour by."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lowdim.core.errors import InputError
from lowdim.core.text import counted, listed
from lowdim.core.types import Array
from lowdim.io.columns import position
from lowdim.io.options import ReadOptions
from lowdim.io.readers.base import Source
from lowdim.io.readers.csv import CSVReader
from lowdim.io.readers.opening import open_source
from lowdim.io.readers.sheet import Sheet
from lowdim.preprocessing.block import Block, Column, numbered
from lowdim.preprocessing.numbers import is_missing, numbers, strays
from lowdim.preprocessing.options import DecimalMark
from lowdim.preprocessing.roles.codes import holds_codes

_HEADINGS = {"label", "labels", "class", "cluster", "group", "target", "type", "x", "y"}


class Labels(NamedTuple):
    """A file's labels, in the order of a table's rows."""

    name: str
    cells: Column
    keys: tuple[str, ...] = ()  # the table's columns that they were joined on


def read_labels(path: str, column: str | None, rows: Source, table: Block) -> Labels:
    """Read a name, and a label for each row: by a column that both files have, or else in order."""
    with open_source(path, ReadOptions(), "labels") as source:
        if isinstance(source, Sheet):
            columns, named = _sheet_columns(source, path, column, table)
        else:
            columns, named = source.whole(), source.named
    names = list(columns)
    if column is None and len(names) > 2:
        raise InputError(f"{path} has the columns {listed(names)}. Choose one with --label.")
    name = names[-1 if column is None else position(names, column, "--label", path)]
    labels = np.array(columns[name].tolist(), object)
    for key in names:
        if key != name and key in table.carried and (named or len(names) == 2):
            order = _join_order(columns[key], table.carried[key], key, path)
            if order is not None:
                return Labels(name if named else "label", labels[order], (key,))
    if len(labels) != len(table):
        raise InputError(f"{path} has {counted(len(labels), 'label')} for {len(table):,} rows.")
    return Labels(name if named else "label", labels)


def label_values(column: Column, decimal: DecimalMark) -> Array:
    """The labels as numbers where they are numbers, to sort and shade as such, or else as text."""
    cells = column.tolist()
    values = numbers(cells, decimal)
    is_same_classes = len(np.unique(values)) >= len(
        [c for c in {*map(str, cells)} if not is_missing(c)]
    )
    if strays(cells, values) or not is_same_classes or holds_codes(cells):
        # As objects, since NumPy's own text gives every cell the room of the longest.
        return np.array(["" if cell is None else str(cell) for cell in cells], object)
    is_whole = np.isfinite(values).all() and not (values % 1).any() and abs(values).max() < 2**53
    return values.astype(np.int64) if is_whole else values


def _sheet_columns(
    source: Sheet, path: str, column: str | None, table: Block
) -> tuple[dict[str, Column], bool]:
    """The columns of a text file or sheet of labels, and whether they have a header.

    Labels are mostly text, so only their count tells whether a header stands above them.
    """
    rows: list[list[Any]] = [row.cells for row in source.rows()]
    if isinstance(source, CSVReader):
        is_list = (
            Path(path).suffix == ".txt" and column is None and source.dialect.delimiter != "\t"
        )
        if is_list or source.dialect.delimiter == " ":
            lines = [line.strip() for line in source.lines() if line.strip()]
            rows = rows if all(len(row) == 1 for row in rows) else [[line] for line in lines]
    if not rows or len({len(row) for row in rows}) > 1:
        raise InputError(f"{path} must hold one label a line, or a table with equal rows.")
    grid = np.array(rows, object)
    first = [str(cell).strip() for cell in rows[0]]
    is_lone = first[-1] not in {str(cell) for cell in grid[1:, -1]}
    named = (
        len(rows) == len(table) + 1
        or column in first
        or (len(first) > 1 and first[0] in table.carried)
        or (is_lone and first[-1].lower() in {*_HEADINGS, Path(path).stem.lower()})
    )
    names = first if named else numbered(len(first))
    return dict(zip(names, grid[int(named) :].T, strict=True)), named


def _join_order(keys: Column, table_keys: Column, name: str, path: str) -> list[int] | None:
    """The labels' row for each of the table's rows, or None if their keys are not unique."""
    row_of = {str(key): i for i, key in enumerate(keys.tolist())}
    if len(row_of) < len(keys):
        return None
    try:
        return [row_of[str(key)] for key in table_keys.tolist()]
    except KeyError as error:
        raise InputError(f"{path} has no label for {name or 'the row'} {error}.") from None
