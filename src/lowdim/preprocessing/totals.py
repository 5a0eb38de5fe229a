"""Columns that add up other columns, and a last row that adds up the other rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lowdim.core.types import Array
from lowdim.preprocessing.block import Block

_TOTAL = re.compile(r"((grand|column) )?(totals?|sum|summe|gesamt|mean|average):?", re.I)
# Totals that are named so need little other evidence, and may have been rounded.
_NAMED_ROWS, _NAMED_RTOL = 3, 0.02
# Those without such a name need enough rows and digits to rule out chance.
_UNNAMED_ROWS, _UNNAMED_RTOL = 10, 1e-6
_CHECKED_ROWS = 100  # enough to rule out chance
_ALL_CHECKED_UP_TO = 100  # columns. Of more, only the named, the first and the last may be sums


def sum_columns(sample: Array, is_named: Sequence[bool]) -> list[int]:
    """The columns that are the sum of a run of others, or are named so and are their mean."""
    rows = np.nan_to_num(sample[:_CHECKED_ROWS])  # spreadsheets add an empty cell as 0
    width, found = rows.shape[1], list[int]()
    named = [j for j in range(width) if is_named[j]][:_ALL_CHECKED_UP_TO]
    unnamed = range(width - 1, -1, -1) if width <= _ALL_CHECKED_UP_TO else (width - 1, 0)
    for j in dict.fromkeys([*named, *unnamed]):
        known = ~np.isnan(sample[:_CHECKED_ROWS, j])
        least = _NAMED_ROWS if is_named[j] else _UNNAMED_ROWS
        if known.sum() < least or len(np.unique(rows[known, j])) < _NAMED_ROWS:
            continue
        others = np.delete(np.arange(width), [*found, j])
        before, after = rows[known][:, others[others < j]], rows[known][:, others[others > j]]
        runs = [before[:, ::-1], after, np.c_[before, after]] + [after[:, ::-1]] * is_named[j]
        if any(_adds_up(run, rows[known, j], is_named[j]) for run in runs):
            found.append(j)
    return found


def _adds_up(run: Array, total: Array, is_named: bool) -> bool:
    """Whether the first few columns of a run, of which two or more vary, give the total."""
    with np.errstate(over="ignore", invalid="ignore"):
        sums, n_varying = np.cumsum(run, axis=1), np.cumsum(np.ptp(run, axis=0) > 0)
        tolerance = np.ptp(total) * (_NAMED_RTOL if is_named else _UNNAMED_RTOL)
        return any(
            ((abs(made - total[:, None]) <= tolerance).all(axis=0) & (n_varying > 1)).any()
            for made in [sums] + [sums / np.arange(1, run.shape[1] + 1)] * is_named
        )


@dataclass
class RunningTotals:
    """The sums of the rows that were read so far, to hold a table's last row against."""

    n_rows: int = 0
    sums: Array | float = 0.0
    counts: Array | float = 0.0

    def add(self, block: Block) -> None:
        X = block.numbers
        is_finite = np.isfinite(X) if block.first_missing else True
        with np.errstate(over="ignore", invalid="ignore"):
            self.sums = self.sums + X.sum(axis=0, where=is_finite)
        self.counts = self.counts + (np.sum(is_finite, axis=0) if block.first_missing else len(X))
        self.n_rows += len(X)

    def split(self, block: Block) -> tuple[Block, Block | None]:
        """A table's last block without its row of totals, and that row or None."""
        rows, last = block.sliced(slice(-1)), block.sliced(slice(-1, None))
        self.add(rows)
        return (rows, last) if self._are_in(last, rows) else (block, None)

    def _are_in(self, last: Block, above: Block) -> bool:
        """Whether a row adds up those before it, or says so and does in some column."""
        (values,) = last.numbers
        if self.n_rows < _NAMED_ROWS:
            return False
        is_telling = np.isfinite(values) & (values != 0)
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            for name, cells in last.carried.items():
                if _names_total(str(cells[0])):
                    made = np.array([self.sums, self.sums / self.counts])
                    agrees = np.isclose(values, made, _NAMED_RTOL, 0)[:, is_telling].any()
                    return agrees and not any(_names_total(str(c)) for c in above.carried[name])
            is_close = np.isclose(self.sums, values, rtol=_UNNAMED_RTOL, atol=0) | np.isnan(values)
        return self.n_rows + 1 >= _UNNAMED_ROWS and is_telling.sum() > 1 and bool(is_close.all())


def _names_total(text: str) -> bool:
    return _TOTAL.fullmatch(text.strip()) is not None
