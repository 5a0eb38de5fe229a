"""A whole table, read and divided into features, carried columns and labels."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import warn
from lowdim.core.text import listed, unique
from lowdim.core.types import Array
from lowdim.io import columns
from lowdim.io.distances import as_distance_matrix
from lowdim.io.labels import label_values, read_labels
from lowdim.io.options import ColumnSelection, ReadOptions
from lowdim.io.readers.base import Source
from lowdim.io.readers.opening import Content, open_source
from lowdim.io.readers.sheet import Sheet
from lowdim.io.readers.unpacking import reraise_as_input_error
from lowdim.preprocessing.block import Block, locate_missing
from lowdim.preprocessing.options import DecimalMark

_NEARLY_A_NUMBER = re.compile(r"[<>~']?\s*[-+−]?(\d*[.,])?\d+(\s+[^\d\s]+)?")
_TOTAL = re.compile(r"((grand|column) )?(totals?|sum|summe|gesamt|mean|average):?", re.I)
# A last row that is named as totals needs little other evidence, and may have been rounded.
_NAMED_TOTALS_ROWS, _NAMED_TOTALS_RTOL = 3, 0.02
# One without such a name needs enough rows and digits to rule out chance.
_UNNAMED_TOTALS_ROWS, _UNNAMED_TOTALS_RTOL = 10, 1e-6
_RISING_ROWS = 10  # a column that rises through so many first rows is worth checking whole
_SAMPLED_TEXT_CELLS = 100  # enough to see whether a column of text holds numbers with units


@dataclass(frozen=True)
class Dataset:
    """A table in memory, with what was decided about its columns and labels."""

    name: str
    table: Block
    embedded: tuple[str, ...]
    named: bool  # False if the names only stand for positions
    reasons: dict[str, str]  # why each carried column is carried
    labels: Array | None
    label_name: str | None
    decimal: DecimalMark
    remarks: tuple[str, ...]
    anndata: Any = None  # what an .h5ad input held, which an .h5ad output keeps
    totals: Block | None = None  # a last row that is written, but gets no coordinates

    @classmethod
    def from_source(
        cls,
        source: Source,
        table: Block,
        reasons: dict[str, str],
        selection: ColumnSelection,
        embedded: list[str],
    ) -> "Dataset":
        """Describe rows that were read from a source, and join their labels to them."""
        label = columns.label_column(source, selection)
        if selection.labels is not None:
            label, cells, _ = read_labels(selection.labels, selection.label, source, table)
            label = unique([label], taken=reasons)[0]
            table = replace(table, carried={**table.carried, label: cells})
            reasons = {**reasons, label: f"from {selection.labels}"}
        return cls(
            source.name,
            table,
            tuple(embedded),
            source.named,
            reasons,
            None if label is None else label_values(table.carried[label], source.decimal),
            label,
            source.decimal,
            tuple(source.remarks),
            source.anndata,
        )


def read_dataset(path: str, read_options: ReadOptions, selection: ColumnSelection) -> Dataset:
    """Read a whole table, and decide which of its columns are embedded."""
    holding: Content = "distances" if selection.distances else "features"
    with open_source(path, read_options, holding) as source, reraise_as_input_error(source.name):
        head = source.head()
        reasons = columns.carried_columns(source, selection, head)
        embedded, table = source.read_apart(reasons)
        # The first rows can mislead: a column may be empty there, and hold numbers further down.
        if any(len(table) > len(head[name]) for name in reasons if name in head):
            judged = columns.carried_columns(source, selection, table.carried)
            if list(judged) != list(reasons):
                embedded, table = source.read_apart(judged)
            reasons = judged
        totals = None
        if isinstance(source, Sheet) and _ends_in_totals(table):
            warn(f"The last row of {source.name} sums up the others, and gets no coordinates.")
            table, totals = _slice_rows(table, slice(-1)), _slice_rows(table, slice(-1, None))
        if selection.distances:
            reasons, embedded, table = as_distance_matrix(source, reasons, embedded, table)
        elif not selection.columns:
            warn_of_doubts(embedded, reasons, table)
    data = Dataset.from_source(source, table, reasons, selection, embedded)
    if totals is not None:
        cells = {name: totals.carried.get(name, np.array([None])) for name in data.table.carried}
        data = replace(data, totals=Block(totals.numbers, cells))
    return data


def _ends_in_totals(table: Block) -> bool:
    """Whether the last row adds up the others, or says so and does in some column."""
    last, others = table.numbers[-1], table.numbers[:-1]
    if len(others) < _NAMED_TOTALS_ROWS:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        for cells in table.carried.values():
            if _TOTAL.fullmatch(str(cells[-1]).strip()):
                sums = np.nansum(others, axis=0)
                means = sums / np.isfinite(others).sum(axis=0)
                is_close = np.isclose(last, [sums, means], _NAMED_TOTALS_RTOL, 0)
                agrees = bool(is_close[:, last != 0].any())
                return agrees and not any(_TOTAL.fullmatch(str(c).strip()) for c in cells[:-1])
        if (
            len(table) < _UNNAMED_TOTALS_ROWS
            or np.count_nonzero(last) < 2
            or not np.isfinite(last).all()
        ):
            return False
        return bool(np.allclose(others.sum(axis=0), last, rtol=_UNNAMED_TOTALS_RTOL, atol=0))


def _slice_rows(table: Block, rows: slice) -> Block:
    numbers, carried = table.numbers[rows], {name: c[rows] for name, c in table.carried.items()}
    return Block(numbers, carried, table.first_missing if locate_missing(numbers) else None)


def warn_of_doubts(embedded: list[str], reasons: dict[str, str], table: Block) -> None:
    """Warn of embedded columns that look like row numbers, and of text that is nearly numeric."""
    if not sp.issparse(table.numbers):
        head = table.numbers[:_RISING_ROWS]
        suspects = [0, *np.flatnonzero((head[1:] > head[:-1]).all(axis=0))]
        found = next((j for j in suspects if columns.may_number_rows(table.numbers[:, j])), None)
        if found is not None:
            warn(
                f"Column {embedded[found]!r} looks like row numbers, and is embedded. "
                "If it is no feature, carry it with --exclude."
            )
    nearly = []
    for name in [name for name, reason in reasons.items() if reason == columns.TEXT]:
        cells = [str(cell).strip() for cell in table.carried[name][:_SAMPLED_TEXT_CELLS].tolist()]
        if 2 * sum(bool(_NEARLY_A_NUMBER.fullmatch(cell)) for cell in cells) > len(cells):
            nearly.append(f"{name} ({cells[0][:60]!r})")
    if nearly:
        warn(f"Not embedded, since their cells are not plain numbers: {listed(nearly)}.")
