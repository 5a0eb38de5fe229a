"""Which of a table's columns are embedded, and why the others are carried."""

import fnmatch
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from lowdim.core.errors import InputError, ParameterError
from lowdim.core.text import hint, listed
from lowdim.core.types import Array
from lowdim.io.options import ColumnSelection
from lowdim.io.readers.base import Source
from lowdim.preprocessing.block import Column
from lowdim.preprocessing.numbers import holds_numbers, is_missing, numbers
from lowdim.preprocessing.options import DecimalMark

TEXT, EMPTY, ROW_NUMBERS, IDENTIFIERS = "text", "empty", "row numbers", "identifiers"
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|idx|index|row[\W_]?(n|no|nr|num|number|names?|id)?"
    r"|unnamed: 0|no\.|nr\.?|#)|.*[a-z]I[Dd]"
)
_CODE = re.compile(r"0\d+|[-+]?\d{16,}")  # arithmetic would lose a leading zero, or last digits
_MIN_NUMBERED_ROWS = 10  # fewer whole numbers may rise, or form a shuffled count, by chance


def carried_columns(
    source: Source, selection: ColumnSelection, cells: dict[str, Column]
) -> dict[str, str]:
    """The reason for each column that is not embedded, in the table's order."""
    excluded = select(source, selection.exclude, "--exclude")
    chosen = select(source, selection.columns, "--columns")
    label = label_column(source, selection)
    annotations, reasons = source.annotations(), {}
    for name in source.names:
        reason = None
        if name == label:
            reason = "label"
        elif name in excluded:
            reason = "excluded"
        elif chosen:
            reason = None if name in chosen else "not chosen"
        elif name in annotations:
            reason = "annotation" if name else "row names"
        elif name in cells:
            reason = _reason_to_carry(
                name, cells[name].tolist(), source.decimal, selection.distances
            )
        if reason:
            reasons[name] = reason
    if len(reasons) == len(source.names):
        found = listed([f"{name or '(unnamed)'} ({why})" for name, why in reasons.items()])
        raise InputError(
            f"{source.name} has no column of numbers to embed, only {found}. "
            "If it was misread, see --delimiter, --decimal and --columns."
        )
    return reasons


def label_column(source: Source, selection: ColumnSelection) -> str | None:
    """The name of the table's own column of labels, if --label chooses one."""
    if selection.label is None or selection.labels is not None:
        return None
    return source.names[position(source.names, selection.label, "--label", source.name)]


def select(source: Source, choices: Sequence[str], option: str) -> set[str]:
    """The columns that an option chooses.

    It takes names, positions, patterns and FIRST:LAST ranges, each alone or in lists with commas.
    """
    names, known, found = source.names, set(source.names), set()
    for item in [each for c in choices for each in ([c] if c in known else c.split(","))]:
        if (item := item.strip()) in known:
            found.add(item)
        elif matches := [name for name in names if fnmatch.fnmatchcase(name, item)]:
            found.update(matches)
        elif item.count(":") == 1:
            first, last = (
                position(names, end or default, option, source.name)
                for end, default in zip(item.split(":"), (names[0], names[-1]), strict=True)
            )
            found.update(names[min(first, last) : max(first, last) + 1])
        else:
            found.add(names[position(names, item, option, source.name)])
    return found


def position(names: list[str], item: str, option: str, file: str) -> int:
    """The index of a column that is given by its name, or else by its place from 1."""
    if item in names:
        return names.index(item)
    if item.isdecimal() and 1 <= int(item) <= len(names):
        return int(item) - 1
    advice = hint(item, names) or f" It has {listed(names, 12)}."
    raise ParameterError(f"{option}: {file} has no column {item!r}.{advice}")


def may_number_rows(values: Array) -> bool:
    """Whether these are whole numbers that rise throughout, or count the rows in some order."""
    if len(values) < _MIN_NUMBERED_ROWS or not np.isfinite(values).all() or (values % 1).any():
        return False
    return bool((values[1:] > values[:-1]).all() or (np.diff(np.sort(values)) == 1).all())


def holds_codes(cells: list[Any]) -> bool:
    """Whether any cell has a leading zero, or more digits than a float keeps."""
    return any(_CODE.fullmatch(str(cell).strip()) for cell in cells)


def _reason_to_carry(
    name: str, cells: list[Any], decimal: DecimalMark, distances: bool
) -> str | None:
    """Why a column with these cells is not embedded, or None if it is a feature."""
    values = numbers(cells, decimal)
    if not holds_numbers(cells, values):
        return EMPTY if all(map(is_missing, cells)) else TEXT
    present = values[np.isfinite(values)]
    if distances or (present % 1).any():
        return None
    if holds_codes(cells):
        return IDENTIFIERS
    if len(present) == len(values) > 2:
        is_shuffled = len(values) >= _MIN_NUMBERED_ROWS and values.min() in (0, 1)
        if (np.diff(np.sort(values) if is_shuffled else values) == 1).all():
            return ROW_NUMBERS
    return IDENTIFIERS if _ID_NAME.fullmatch(name) else None
